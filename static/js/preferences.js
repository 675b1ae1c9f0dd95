// The theme and the time zone, kept in cookies so that the server draws pages with them.

import { redraw } from "./live.js";

const remember = (name, value) => {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
};

function followZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (document.cookie.split("; ").includes(`zone=${zone}`)) return;
  remember("zone", zone);
  if (zone !== "UTC") redraw();
}

export function startPreferences() {
  // Asking for the zone takes longer than all the other scripts, and a known one seldom changes.
  if (/(^|; )zone=/.test(document.cookie)) setTimeout(followZone, 1000);
  else followZone();
  document.querySelector("#theme").onclick = () => {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    remember("theme", root.dataset.theme);
  };
}
