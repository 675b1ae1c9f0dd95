// The search box's suggestions, and the marks on what it found in the open turn.

const PAUSE_MS = 80;
const MOST_MARKS = 500;

export function startSearch() {
  let timer;
  for (const type of ["input", "focusin"]) {
    document.addEventListener(type, ({ target }) => {
      if (target.id !== "q") return;
      clearTimeout(timer);
      timer = setTimeout(() => suggest(target), PAUSE_MS);
    });
  }
  mark(true);
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    document.addEventListener(type, () => (following = false), { passive: true });
  }
  document.addEventListener("studio:redrawn", () => mark(false));
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    mark(target.id === "pane" || target.id === "app" || (following && target.matches(".value")));
  });
}

async function suggest(box) {
  const typed = box.value;
  const response = await fetch(`${box.dataset.suggests}?${new URLSearchParams({ q: typed })}`);
  if (!response.ok || response.redirected || box.value !== typed) return;
  box.list.replaceChildren(...(await response.json()).items.map((query) => new Option("", query)));
}

// Until the reader moves. A value that loads may hold the hit, or push it out of sight.
let following = false;

function mark(goThere) {
  CSS.highlights.delete("hit");
  const words = new URLSearchParams(location.search).get("hit")?.match(/[\p{L}\p{N}\p{M}]+/gu);
  const view = document.querySelector("#view");
  if (!words || !view) return;
  const pattern = new RegExp(words.join("[^\\p{L}\\p{N}]*"), "giu");
  const ranges = rangesOf(pattern, view);
  CSS.highlights.set("hit", new Highlight(...ranges));
  if (!goThere) return;
  const step = new URLSearchParams(location.search).get("step");
  const focus = (step && view.querySelector("[data-focus]")) || view;
  const inside = ranges.filter((range) => focus.contains(range.startContainer));
  const first = inside.find((range) => !range.startContainer.parentElement.closest("summary, .request"));
  following = true;
  if (first) reveal(first);
  else focus.querySelector("details[open] .preview button")?.click();
}

// A phrase may run through several elements, as a JSON name and its value do.
function rangesOf(pattern, view) {
  const nodes = [];
  const walker = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  let text = "";
  while (walker.nextNode()) {
    nodes.push({ node: walker.currentNode, start: text.length });
    text += `${walker.currentNode.data} `;
  }
  const place = (offset) => {
    const { node, start } = nodes.findLast((each) => each.start <= offset);
    return [node, offset - start];
  };
  return [...text.matchAll(pattern)].slice(0, MOST_MARKS).map((match) => {
    const range = new Range();
    range.setStart(...place(match.index));
    range.setEnd(...place(match.index + match[0].length));
    return range;
  });
}

// Opens and scrolls every box around it, since one text may be taller than its box.
function reveal(range) {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    if (box.matches("details")) box.open = true;
  }
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    const [hit, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (hit.top < frame.top || hit.bottom > frame.bottom) box.scrollTop += hit.top - frame.top - frame.height / 2;
  }
}
