// Single-key shortcuts. An element with data-key is pressed by that key.

const moves = {
  j: () => openTurn(1),
  k: () => openTurn(-1),
  n: () => focusLine(1),
  p: () => focusLine(-1),
};

export function startKeys() {
  const enabled = document.querySelector("#use-keys");
  enabled.checked = localStorage.getItem("shortcuts") !== "off";
  enabled.onchange = () => localStorage.setItem("shortcuts", enabled.checked ? "on" : "off");

  document.addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, select, textarea");
    if (event.key === "Escape") {
      typing?.blur();
      for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
    }
    const combined = event.ctrlKey || event.metaKey || event.altKey;
    if (!enabled.checked || typing || combined || document.querySelector("dialog[open]")) return;
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (!control && !moves[event.key]) return;
    event.preventDefault();
    if (!control) moves[event.key]();
    else if (control.matches("input, textarea")) control.focus();
    else control.click();
  });
}

function openTurn(direction) {
  const rows = [...document.querySelectorAll("[data-turn] > a")];
  const focused = rows.indexOf(document.activeElement);
  const index = focused >= 0 ? focused : rows.findIndex((row) => row.ariaCurrent);
  const turnPage = document.querySelector(`#turn-pager [rel=${direction > 0 ? "next" : "prev"}]`);
  const next = rows[index < 0 ? 0 : index + direction] ?? turnPage;
  next?.focus();
  next?.click();
}

function focusLine(direction) {
  const lines = [...document.querySelectorAll(".line, .event")];
  const index = lines.indexOf(document.activeElement);
  lines[index < 0 ? 0 : index + direction]?.focus();
}
