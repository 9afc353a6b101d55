"use strict";
// Every choice lives in the address, as #section?name=value&…, and the page is drawn from that alone.
// A board's slug names its candidate set. Users' text reaches the page through text nodes alone.

const byId = (id) => document.getElementById(id);

function parse(hash) {
  const [target, query] = hash.slice(1).split(/\?(.*)/s);
  return { target, choices: new URLSearchParams(query) };
}

/** Lay the changes over the present choices. An empty value withdraws one. */
function choose(target, changes, { replace = false } = {}) {
  const { choices } = parse(location.hash);
  for (const [name, value] of changes) value ? choices.set(name, value) : choices.delete(name);
  const hash = `#${target}${choices.size ? "?" : ""}${choices}`;
  history[replace || hash === location.hash ? "replaceState" : "pushState"](null, "", hash);
  draw();
}

function draw() {
  const { choices } = parse(location.hash);
  for (const section of document.querySelectorAll("section:has(.tabs)")) {
    const tabs = [...section.querySelectorAll("[data-tab]")];
    const chosen = tabs.find((tab) => tab.dataset.tab === choices.get(section.id)) ?? tabs[0];
    for (const tab of tabs) tab.ariaPressed = tab === chosen;
    for (const panel of section.querySelectorAll("[data-panel]")) panel.hidden = panel.dataset.panel !== chosen.dataset.tab;
  }
  if (boards.length) browse(choices);
}

function visit(target) {
  byId(target)?.scrollIntoView();
  byId(target)?.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const [tab, link] = [event.target.closest("[data-tab]"), event.target.closest("a[href^='#']")];
  if (tab) {
    const { id } = tab.closest("section");
    choose(id, [[id, tab.dataset.tab]]);
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    const { target, choices } = parse(link.hash);
    choose(target, choices);
    visit(target);
  }
});

// A heat map is one stop for Tab, and the arrows move within it.
document.addEventListener("keydown", (event) => {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  const cell = event.target.closest(".heat td");
  if (!step || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
  const link = next?.querySelector("a");
  if (!link) return;
  [event.target.tabIndex, link.tabIndex] = [-1, 0];
  link.focus();
});

// What is wider than the screen says so, and the keyboard can scroll it.
const overflow = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    const isWide = target.scrollWidth > target.clientWidth + 1;
    target.previousElementSibling.hidden = !isWide;
    target.tabIndex = isWide ? 0 : -1;
  }
});
for (const each of document.querySelectorAll(".scroll")) overflow.observe(each);

const filters = document.querySelector(".filters");
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", ({ target }) => {
  const name = target.name === "candidates" ? filters.elements.results.value : target.name;
  // A word that is being typed is one step of the history.
  const replace = name === "search" && parse(location.hash).choices.has("search");
  choose("examples", [[name, target.value], ["cards", ""]], { replace });
});
byId("more").addEventListener("click", () => {
  const shown = byId("cards").children.length;
  choose("examples", [["cards", shown + 2 * PAGE]], { replace: true });
  byId("cards").children[shown].focus();
});

addEventListener("hashchange", draw);
addEventListener("pageshow", draw); // by then a browser has put its own memory into the form
draw();
// After Back or a reload, the browser returns to where the reader was.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") visit(parse(location.hash).target);
