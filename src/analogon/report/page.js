"use strict";
// Users' text reaches the page through text nodes alone.

const { boards, texts } = JSON.parse(document.getElementById("data").textContent);
const filters = document.querySelector(".filters").elements;
const PAGE = 5;
let limit = PAGE;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function showTab(section, name) {
  for (const panel of section.querySelectorAll("[data-panel]")) panel.hidden = panel.dataset.panel !== name;
  for (const tab of section.querySelectorAll("[data-tab]")) tab.ariaPressed = tab.dataset.tab === name;
}

/** Give a filter its [value, text] options, and keep the choice if it is still among them. */
function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => value === chosen)) select.value = chosen;
}

/** [value, text] options for the values, each with how often it occurs, after one for all of them. */
function counted(values, all, describe) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [["", all], ...[...counts].map(([value, count]) => [String(value), `${describe(value)} (${count})`])];
}

/** The text, with the words marked that are not in its longest common subsequence with d. */
function against(text, d) {
  const [own, other] = [text.split(" "), d.split(" ")];
  const same = (i, j) => own[i] === other[j];
  const common = Array.from({ length: own.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = own.length - 1; i >= 0; i--)
    for (let j = other.length - 1; j >= 0; j--)
      common[i][j] = same(i, j) ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  if (2 * common[0][0] < own.length) return [text];
  let j = 0;
  return own.flatMap((word, i) => {
    while (j < other.length && !same(i, j) && common[i][j + 1] >= common[i + 1][j]) j++;
    if (j === other.length || !same(i, j)) return [i ? " " : "", element("mark", "", word)];
    j++;
    return [i ? " " : "", word];
  });
}

function tag(text) {
  return element("span", text === "d" ? "tag right" : "tag", text);
}

function retrieved([landed, rank, ...top], [a, b, c, ...accepted]) {
  if (texts[landed] === "unknown word") return [tag("unknown word")];
  const role = (text) => (accepted.includes(text) ? "d" : "abc"[[a, b, c].indexOf(text)]);
  const lines = top.map((text, place) => {
    const named = place ? role(text) : texts[landed];
    const words = place || named === "d" ? [texts[text]] : against(texts[text], texts[accepted[0]]);
    return element("div", place ? "lesser" : "", `${place + 1}. `, ...words, ...(named ? [tag(named)] : []));
  });
  const where = rank ? `d has rank ${rank.toLocaleString("en")}` : "d is not a candidate";
  return rank && rank <= top.length ? lines : [...lines, element("div", "lesser", where)];
}

function generated([landed, , answer, output], [, , , d]) {
  const words = texts[landed] === "d" ? [texts[answer]] : against(texts[answer], texts[d]);
  const line = element("div", "", ...(texts[answer] ? words : [element("i", "", "empty")]), tag(texts[landed]));
  if (texts[output].trim() === texts[answer]) return [line];
  return [line, element("details", "", element("summary", "", "whole output"), texts[output])];
}

function card(board, chosen, number) {
  const [relation, ...terms] = board.analogies[number];
  const question = element("dl", "question");
  terms.slice(0, 4).forEach((term, place) => {
    const text = place < 3 ? texts[term] : terms.slice(3).map((each) => texts[each]).join(" / ");
    question.append(element("dt", "", "abcd"[place]), element("dd", "", text));
  });
  const retrieval = board.ranks;
  const answers = element("dl", "answers");
  for (const entry of board.entries) {
    const answer = entry.answers[number];
    if (!answer || (retrieval && entry.system !== chosen.system)) continue;
    // The other candidate sets show their first answer alone.
    const lines = (retrieval ? retrieved : generated)(answer, terms);
    answers.append(
      element("dt", entry === chosen ? "chosen" : "", retrieval ? entry.candidates : entry.label),
      element("dd", "", ...(retrieval && entry !== chosen ? lines.slice(0, 1) : lines)),
    );
  }
  return element("article", "", element("h4", "", texts[relation]), question, answers);
}

function browse() {
  const board = boards[filters.board.value];
  const systems = new Map(board.entries.map((entry) => [entry.system, entry.label]));
  offer(filters.system, [...systems]);
  const own = board.entries.filter((entry) => entry.system === filters.system.value);
  offer(filters.candidates, own.map((entry) => [entry.candidates, entry.candidates]));
  filters.candidates.parentElement.hidden = !board.ranks;
  const chosen = own.find((entry) => entry.candidates === filters.candidates.value);

  let numbers = [...board.analogies.keys()].filter((number) => chosen.answers[number]);
  const narrow = (select, all, of, describe) => {
    offer(select, counted(numbers.map(of), all, describe));
    if (select.value) numbers = numbers.filter((number) => String(of(number)) === select.value);
  };
  narrow(filters.relation, "all", (number) => board.analogies[number][0], (name) => texts[name]);
  narrow(filters.outcome, "any", (number) => chosen.answers[number][0], (landed) =>
    texts[landed] === "d" ? "right" : `wrong: ${texts[landed]}`,
  );

  // Relations take turns, so that the first cards are not all of one.
  const seen = new Map();
  const turns = numbers.map((number) => {
    const relation = board.analogies[number][0];
    seen.set(relation, (seen.get(relation) ?? 0) + 1);
    return [seen.get(relation), number];
  });
  const first = turns.sort(([one], [other]) => one - other).slice(0, limit);
  document.getElementById("cards").replaceChildren(...first.map(([, number]) => card(board, chosen, number)));
  document.getElementById("more").hidden = numbers.length <= limit;

  const [size, asked] = [board.analogies.length, board.asked].map((count) => count.toLocaleString("en"));
  document.getElementById("sample").textContent = [
    `${numbers.length} found in`,
    size === asked ? `all ${asked} analogies.` : `a random sample of ${size} of the ${asked} analogies.`,
    systems.size < board.systems ? `It has ${systems.size} of the ${board.systems} systems.` : "",
    board.seeds ? "Answers are those of the first seed." : "",
    "Where an answer is close to d, the words that differ are marked.",
  ].join(" ");
}

for (const control of document.querySelectorAll("[data-tab]"))
  control.addEventListener("click", () => {
    const section = control.hash ? document.getElementById(control.hash.slice(1)) : control.closest("section");
    showTab(section, control.dataset.tab);
  });

if (boards.length) {
  document.getElementById("examples").hidden = false;
  offer(filters.board, boards.map((board, place) => [String(place), board.name]));
  document.querySelector(".filters").addEventListener("change", () => {
    limit = PAGE;
    browse();
  });
  document.getElementById("more").addEventListener("click", () => {
    limit += 2 * PAGE;
    browse();
  });
  browse();
}
