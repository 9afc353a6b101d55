"use strict";
// The example browser. report/examples.py describes its data.

const { boards, texts } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 5;
const UNANSWERED = ["cut off", "refused"];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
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
  if (texts[landed] === "unknown word") return [tag("unknown word")];
  const words = ["d", ...UNANSWERED].includes(texts[landed]) ? [texts[answer]] : against(texts[answer], texts[d]);
  const line = element("div", "", ...(texts[answer] ? words : [element("i", "", "empty")]), tag(texts[landed]));
  if (output === undefined || texts[output].trim() === texts[answer]) return [line];
  return [line, element("details", "", element("summary", "", "whole output"), texts[output])];
}

function card(board, chosen, number) {
  const [relation, ...terms] = board.analogies[number];
  const question = element("dl", "question");
  terms.slice(0, 4).forEach((term, place) => {
    const text = place < 3 ? texts[term] : terms.slice(3).map((each) => texts[each]).join(" / ");
    question.append(element("dt", "", "abcd"[place]), element("dd", "", text));
  });
  const answers = element("dl", "answers");
  for (const entry of board.entries) {
    const answer = entry.answers?.[number];
    if (!answer || (board.ranks && entry.system !== chosen.system)) continue;
    // The other candidate sets show their first answer alone.
    const lines = (board.ranks ? retrieved : generated)(answer, terms);
    answers.append(
      element("dt", entry === chosen ? "chosen" : "", board.ranks ? entry.candidates : entry.label),
      element("dd", "", ...(board.ranks && entry !== chosen ? lines.slice(0, 1) : lines)),
    );
  }
  const made = element("article", "", element("h3", "", texts[relation]), element("h3", "", chosen.system), question, answers);
  made.tabIndex = -1;
  return made;
}

/** Fill a list with [value, text] options, and return the value that it then shows. */
function offer(name, options, wanted, otherwise = options[0][0]) {
  const select = document.querySelector(".filters").elements[name];
  // In place, since a list whose options are replaced forgets the letters that were typed to find one.
  select.length = options.length;
  options.forEach(([value, text], place) => Object.assign(select.options[place], { value, text }));
  return (select.value = options.some(([value]) => value === wanted) ? wanted : otherwise);
}

/** Why an entry has no cards, if it has none. */
function absence(entry) {
  if (!entry) return "was not run";
  return entry.answers ? "" : entry.file ? "is in its file alone" : "did not finish";
}

/** Set the filters to the choices, and return what they select. No choice is dropped for having no hits. */
function select(choices) {
  const fields = document.querySelector(".filters").elements;
  const slug = offer("results", boards.map((each) => [each.slug, each.name]), choices.get("results"));
  const board = boards.find((each) => each.slug === slug);
  const candidates = offer("candidates", board.candidates.map((name) => [name, name]), choices.get(slug));
  fields.candidates.parentElement.hidden = !board.ranks;
  const own = new Map(board.entries.filter((each) => each.candidates === candidates).map((each) => [each.system, each]));
  const systems = [...new Map(board.entries.map((each) => [each.system, each.label]))];
  const marked = systems.map(([name, label]) => [name, absence(own.get(name)) ? `${label} (${absence(own.get(name))})` : label]);
  const system = offer("system", marked, choices.get("system"), own.keys().next().value);
  const entry = own.get(system);

  const search = choices.get("search") ?? "";
  if (fields.search.value !== search) fields.search.value = search;
  const folded = (text) => text.normalize().toLowerCase();
  const sought = folded(search.trim());
  const words = (number) => [...board.analogies[number], ...entry.answers[number].slice(2)];
  const asked = [...board.analogies.keys()].filter((number) => entry?.answers?.[number]);
  const found = asked.filter((number) => words(number).some((text) => folded(texts[text]).includes(sought)));

  const byRelation = Map.groupBy(found, (number) => texts[board.analogies[number][0]]);
  const placeOf = (number) => texts[entry.answers[number][0]];
  const landed = (place) => (number) => !place || (place === "wrong" ? !["d", ...UNANSWERED].includes(placeOf(number)) : placeOf(number) === place);
  const places = ["", "d", "wrong", ...board.places];
  const wanted = places.includes(choices.get("answer")) ? choices.get("answer") : "";
  // A failure that was added to the sample is shown only where its relation would else have none.
  const hits = (name, place) => {
    const all = (name ? (byRelation.get(name) ?? []) : found).filter(landed(place));
    const sampled = all.filter((number) => number < board.sampled);
    return sampled.length || !name || place !== "wrong" ? sampled : all;
  };
  const relations = ["", ...board.relations].map((name) => [name, `${name || "all"} (${hits(name, wanted).length})`]);
  const relation = offer("relation", relations, choices.get("relation"));
  const named = (place) => ({ "": "any", d: "right", wrong: "all wrong" })[place] ?? `${UNANSWERED.includes(place) ? "no answer" : "wrong"}: ${place}`;
  offer("answer", places.map((place) => [place, `${named(place)} (${hits(relation, place).length})`]), wanted);
  const lacking = ["results", "system", "relation", "answer"].filter((name) => choices.has(name) && fields[name].value !== choices.get(name));
  const unanswered = wanted === "wrong" ? UNANSWERED.flatMap((place) => hits(relation, place)).length : 0;
  return { board, candidates, system, entry, unanswered, numbers: hits(relation, wanted), lacking: lacking.map((name) => choices.get(name)) };
}

function status({ board, candidates, system, entry, unanswered, numbers, lacking }) {
  const [size, asked] = [board.sampled, board.asked].map((count) => count.toLocaleString("en"));
  const among = size === asked ? `all ${asked} analogies` : `a random sample of ${size} of the ${asked} analogies`;
  const count = numbers[0] >= board.sampled ? `None found in ${among}, so these are from outside it. ` : `${numbers.length || "None"} found in ${among}. `;
  const shown = new Set(board.entries.map((each) => each.system)).size;
  return [
    absence(entry) ? `${system} ${absence(entry)}${candidates && ` on “${candidates}”`}. ` : count,
    unanswered ? `Replies that were cut off or refused (${unanswered}) are under “no answer”. ` : "",
    ...lacking.map((name) => `“${name}” is not in these results, so that choice is set aside. `),
    shown < board.systems ? `The page has ${shown} of the ${board.systems} systems. ` : "",
    board.seeds ? "Answers are those of the first seed. " : "",
    ...(entry?.file ? ["Every analogy is in ", Object.assign(element("a", "", entry.file), { href: entry.file }), "."] : []),
  ];
}

function browse(choices) {
  const chosen = select(choices);
  const { board, entry, numbers } = chosen;
  // Relations take turns, so that the first cards are not all of one.
  const seen = new Map();
  const turns = numbers.map((number) => {
    const relation = board.analogies[number][0];
    seen.set(relation, (seen.get(relation) ?? 0) + 1);
    return [seen.get(relation), number];
  });
  const first = turns.sort(([one], [other]) => one - other).slice(0, Math.max(PAGE, Number(choices.get("cards")) || 0));
  document.getElementById("cards").replaceChildren(...first.map(([, number]) => card(board, entry, number)));
  document.getElementById("more").hidden = first.length === numbers.length;
  document.getElementById("sample").replaceChildren(...status(chosen));
}
