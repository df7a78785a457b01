// The view of rows, and the matrices that lead to it. Data enters the page as text nodes only.
"use strict";

const PAGE_SIZE = 5;
const tasks = JSON.parse(document.getElementById("excerpts").textContent);
const form = document.querySelector(".controls");
const field = form.elements;
const [count, list, more, rest] = ["count", "items", "more", "rest"].map((id) =>
  document.getElementById(id),
);
let view, matching;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const whole = (value) => value.toLocaleString("en");
const counted = (size) => `${whole(size)} item${size === 1 ? "" : "s"}`;

// Choosing items. `all` counts them in the whole run, where the page knows that.

const rowsOf = (item, side) => view.task.sides[side].cells.flatMap((cell) => item.cells[cell]);
const rowsShown = (item) => view.sides.flatMap((side) => rowsOf(item, side));
const scoreOf = (item, side) => item.scores[view.scorer]?.[side] ?? NaN;
const higher = (item, a, b) => scoreOf(item, a) > scoreOf(item, b);
const wins = (a, b) => view.task.scorers[view.scorer].higher[a][b];
const statusOf = (score) => view.task.texts[score?.status];
const unread = (row) =>
  "error" in row || (statusOf(row.scores?.[view.scorer]) ?? "pending") !== "pending";

const FILTERS = {
  disagree: {
    label: "where A and B disagree",
    paired: true,
    option: "--disagree",
    test: (item, a, b) => higher(item, a, b) || higher(item, b, a),
    all: (a, b) => wins(a, b) + wins(b, a),
  },
  a: { label: "where A scores higher", paired: true, option: "--disagree", test: higher, all: wins },
  b: {
    label: "where B scores higher",
    paired: true,
    option: "--disagree",
    test: (item, a, b) => higher(item, b, a),
    all: (a, b) => wins(b, a),
  },
  wrong: {
    label: "below the highest score",
    ranged: true,
    option: "--wrong",
    test: (item, ...sides) => sides.some((side) => scoreOf(item, side) < view.range[1]),
  },
  all: { label: "of any kind", test: () => true, all: () => view.task.total },
  unread: {
    label: "without an answer",
    option: "--status unparsed --status truncated --status refused --status failed",
    test: (item) => rowsShown(item).some(unread),
  },
};

function textsOf(item) {
  const rows = rowsShown(item);
  const scores = rows.map((row) => row.scores?.[view.scorer] ?? {});
  const labelled = [
    item.data,
    ...rows.flatMap((row) => [row.asked, row.working]),
    ...scores.map((score) => score.judges),
  ];
  return [
    item.id,
    ...labelled.flatMap((pairs) => (pairs ?? []).map(([, text]) => text)),
    ...rows.flatMap((row) => [row.reply, row.error]),
    ...scores.flatMap((score) => [score.extracted, score.target, score.note]),
  ];
}

function update() {
  const task = tasks[field.task.value];
  const scorer = Number(field.scorer.value);
  const query = field.search.value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const sides = (task.sides.length > 1 ? [field.a, field.b] : [field.a]).map((s) => +s.value);
  const pattern = query && new RegExp(`(${query})`, "i");
  view = { task, scorer, sides, pattern, range: task.scorers[scorer]?.range };
  const filter = FILTERS[field.filter.value];
  const held = task.items.filter((item) => filter.test(item, ...sides));
  const found = pattern && task.texts.map((text) => pattern.test(text));
  matching = found ? held.filter((item) => textsOf(item).some((text) => found[text])) : held;
  count.textContent = summary(filter, held.length);
  rest.replaceChildren(...remarks(filter));
  list.replaceChildren();
  showMore();
}

function summary(filter, held) {
  const { task, sides, pattern } = view;
  const all = filter.all?.(...sides);
  const kind = filter === FILTERS.all ? "" : ` ${filter.label}`;
  let text = `${counted(all ?? held)}${kind}`;
  if (all === undefined && task.items.length < task.total) {
    text += `, among the ${whole(task.items.length)} that this page holds`;
  }
  if (filter === FILTERS.disagree && all) {
    const [a, b] = sides;
    text += `: A scores higher on ${whole(wins(a, b))}, B on ${whole(wins(b, a))}`;
  }
  if (held < all) text += `. This page holds ${whole(held)} of them`;
  return `${text}.${pattern ? ` The search finds ${whole(matching.length)}.` : ""}`;
}

function remarks(filter) {
  const { task, scorer, sides } = view;
  const said = [];
  if (task.items.length < task.total) {
    const held = `${whole(task.items.length)} of ${counted(task.total)}`;
    said.push(`This page holds ${held}, with disagreements taken first.`);
  }
  if (task.cellsLeftOut) said.push(`It lacks the last ${whole(task.cellsLeftOut)} cells.`);
  if (task.repeats > task.mostRepeats) {
    said.push(`It shows ${task.mostRepeats} of ${task.repeats} repeats, and scores over all.`);
  }
  // The command takes several models and prompts, but one value of a parameter or var.
  const own = sides.map((side) => task.sides[side].options);
  const options = [...new Set(own.flat())].filter(
    (option) => /^--(model|prompt) /.test(option) || own.every((each) => each.includes(option)),
  );
  const words = [
    "evaluator show DIR",
    tasks.length > 1 && task.option,
    task.scorers.length > 1 && task.scorers[scorer].option,
    ...options,
    filter.option,
    "--all --full",
  ];
  said.push("For every such row, with long texts whole, and the run's folder as DIR: ");
  return [said.join(" "), make("code", "", words.filter(Boolean).join(" "))];
}

// Drawing an item.

function text(place, tag = "span") {
  const content = view.task.texts[place];
  const pieces = view.pattern ? content.split(view.pattern) : [content];
  const node = make(tag, content.trim() ? "text" : "text empty");
  pieces.forEach((piece, n) => node.append(n % 2 ? make("mark", "", piece) : piece));
  return node;
}

function labelled(pairs) {
  const lines = pairs.flatMap(([label, place]) => [
    make("dt", "", view.task.texts[label]),
    text(place, "dd"),
  ]);
  return make("dl", "labelled", ...lines);
}

function folded(title, pairs, open) {
  if (!pairs?.length) return null;
  const node = make("details", "", make("summary", "", title), labelled(pairs));
  node.open = open || Boolean(node.querySelector("mark"));
  return node;
}

function badge(value, status) {
  const [low, high] = view.range ?? [];
  const tone = value >= high ? "better" : value <= low ? "worse" : "level";
  return make("span", `badge ${status ? "unread" : tone}`, status ?? number(value));
}

function drawRow(row, title, asked) {
  const score = row.scores?.[view.scorer];
  const part = (name) =>
    score?.[name] !== undefined && make("span", "", `${name} `, text(score[name]));
  return make(
    "div",
    "row",
    make(
      "p",
      "verdict",
      title && make("strong", "", title),
      score && badge(score.value, statusOf(score)),
      ...["extracted", "target"].map(part),
      score?.note !== row.error && part("note"),
      !score && !("reply" in row) && badge(null, "error" in row ? "failed" : "pending"),
      row.capped && make("span", "", "cut by the token cap"),
    ),
    asked && folded("Prompt", row.asked),
    folded("Before the reply", row.working),
    "reply" in row && make("div", "reply", text(row.reply, "div")),
    "error" in row && make("div", "reply error", text(row.error, "div")),
    folded("The judge's reply", score?.judges),
  );
}

function drawSide(item, side, letter, asked) {
  const { name, cells } = view.task.sides[side];
  const rows = cells.flatMap((cell) =>
    item.cells[cell].map((row, repeat) => {
      const title = [
        cells.length > 1 && view.task.prompts[cell],
        view.task.repeats > 1 && `repeat ${repeat}`,
      ];
      return drawRow(row, title.filter(Boolean).join(", "), asked);
    }),
  );
  const score = scoreOf(item, side);
  const mean = rows.length > 1 && !Number.isNaN(score) && `mean ${number(score)}`;
  const heading = make("h4", "", letter && make("span", "letter", letter), make("bdi", "", name));
  if (mean) heading.append(make("small", "", mean));
  if (!rows.length) rows.push(make("p", "verdict", "Not asked, or not in this page."));
  return make("div", "side", heading, ...rows);
}

function drawItem(item) {
  const rows = rowsShown(item);
  const shared = new Set(rows.map((row) => String(row.asked))).size === 1 && rows[0].asked;
  const sides = view.sides.map((side, n) =>
    drawSide(item, side, view.sides.length > 1 && "AB"[n], !shared),
  );
  const heading = make("h3", "", `Row ${item.row} `, make("small", "", "id ", text(item.id)));
  heading.tabIndex = -1;
  return make(
    "article",
    "item",
    heading,
    folded("Prompt", shared, true),
    folded("Data", item.data, !shared),
    make("div", "sides", ...sides),
  );
}

function showMore() {
  const items = matching.slice(list.children.length, list.children.length + PAGE_SIZE);
  const drawn = items.map(drawItem);
  list.append(...drawn);
  more.hidden = list.children.length >= matching.length;
  more.textContent = `Show more (${whole(matching.length - list.children.length)} left)`;
  return drawn[0];
}

// The controls.

function offer(select, choices, shown = choices.length > 1) {
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  select.parentElement.hidden = !shown;
}

function chooseTask() {
  const { scorers, sides } = tasks[field.task.value];
  offer(field.scorer, [...scorers.map((scorer) => scorer.name).entries()]);
  const names = sides.map((side) => (side.key.includes("/") ? "\u2003" : "") + side.name);
  for (const select of [field.a, field.b]) offer(select, [...names.entries()]);
  const opening = scorers[0]?.opening ?? [0, 1];
  [field.a.value, field.b.value] = sides.length > 1 ? opening : [0, 0];
  chooseScorer();
}

// Opens on the first kind of item that there is any of.
function chooseScorer() {
  const { scorers, sides } = tasks[field.task.value];
  const scorer = scorers[field.scorer.value];
  const filters = Object.entries(FILTERS).filter(
    ([, each]) => (!each.paired || (scorer && sides.length > 1)) && (!each.ranged || scorer?.range),
  );
  offer(field.filter, filters.map(([name, each]) => [name, each.label]));
  for (const [name] of filters) {
    field.filter.value = name;
    update();
    if (matching.length) break;
  }
}

function compare(taskNumber, scorerName, keys) {
  const { scorers, sides } = tasks[taskNumber];
  field.task.value = taskNumber;
  field.search.value = "";
  chooseTask();
  field.scorer.value = scorers.findIndex((scorer) => scorer.name === scorerName);
  chooseScorer();
  const places = keys.map((key) => sides.findIndex((side) => side.key === key));
  if (places.includes(-1)) {
    list.replaceChildren();
    more.hidden = true;
    count.textContent = "This page lacks the rows of these two. See evaluator show --help.";
    return;
  }
  [field.a.value, field.b.value] = places;
  field.filter.value = "disagree";
  update();
}

// A matrix is one stop for the Tab key, and the arrow keys move within it.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function enliven(figure) {
  const { task, scorer, sides } = figure.dataset;
  const keys = sides.split(" ");
  const rows = [...figure.querySelector("tbody").rows];
  const readout = figure.querySelector(".readout");
  const square = (row, column) => (column >= 0 ? rows[row]?.cells[column + 1] : undefined);
  const link = (row, column) => square(row, column)?.querySelector("a");
  const placeOf = (node) => [node.closest("tr").sectionRowIndex, node.closest("td").cellIndex - 1];

  rows.forEach((line, row) =>
    rows.forEach((other, column) => {
      if (row === column) return;
      const anchor = make("a", "", ...square(row, column).childNodes);
      const said = square(Math.min(row, column), Math.max(row, column)).dataset.said;
      const names = `${line.cells[0].title} and ${other.cells[0].title}`;
      Object.assign(anchor, { href: "#rows", tabIndex: row === 0 && column === 1 ? 0 : -1 });
      anchor.setAttribute("aria-label", said ?? `${names} differ in several ways or share no item.`);
      square(row, column).append(anchor);
    }),
  );
  const on = (type, handle) =>
    figure.addEventListener(type, (event) => {
      const anchor = event.target.closest("a");
      if (anchor) handle(anchor, event);
    });
  for (const type of ["mouseover", "focusin"]) {
    on(type, (anchor) => (readout.textContent = anchor.getAttribute("aria-label")));
  }
  on("focusin", (anchor) => {
    figure.querySelector('[tabindex="0"]').tabIndex = -1;
    anchor.tabIndex = 0;
  });
  on("click", (anchor) => compare(task, scorer, placeOf(anchor).map((place) => keys[place])));
  on("keydown", (anchor, event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    const [[row, column], [down, right]] = [placeOf(anchor), ARROWS[event.key]];
    (link(row + down, column + right) ?? link(row + 2 * down, column + 2 * right))?.focus();
    event.preventDefault();
  });
}

offer(field.task, [...tasks.map((task) => task.task).entries()]);
chooseTask();
form.hidden = false;
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) =>
  (({ task: chooseTask, scorer: chooseScorer })[target.name] ?? update)(),
);
more.addEventListener("click", () => showMore().firstChild.focus({ preventScroll: true }));
document.querySelectorAll(".pairs").forEach(enliven);

let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll(".fold:not([open])")];
  closed.forEach((fold) => (fold.open = true));
});
addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));
