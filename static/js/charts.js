// The overview's period, and the words that follow the pointer over a chart's marks.

const tip = document.querySelector("#tip");
const period = document.querySelector("#period");

period.elements.time.addEventListener("change", ({ target }) => {
  const address = new URL(location);
  for (const name of ["time", "since", "until", "page"]) address.searchParams.delete(name);
  if (target.value) address.searchParams.set("time", target.value);
  location.assign(address);
});

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const words = target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !words;
  if (!words) return;
  tip.textContent = words;
  tip.style.left = `${Math.max(4, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${clientY + 18}px`;
});
