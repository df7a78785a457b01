// Draws an item, with its sides next to each other.
//
// A `context` has its `task`, the `result` that is in view, the `pattern` to mark, and the
// `source` of media.

function text(content, context, tag = "span") {
  const node = make(tag, content.trim() ? "text" : "text empty");
  const pieces = context.pattern ? content.split(context.pattern) : [content];
  pieces.forEach((piece, n) => node.append(n % 2 ? make("mark", "", piece) : piece));
  return node;
}

function medium({ digest, type }, context) {
  const src = type && context.source.medium(digest, type);
  const name = `media/${digest}`;
  if (!src) {
    return make("span", "absent", `${name} ${type ? "is not in this file" : "is missing"}`);
  }
  if (type.startsWith("image/")) return Object.assign(make("img"), { src, alt: name });
  if (type.startsWith("audio/")) return Object.assign(make("audio"), { src, controls: true });
  return link(src, `Download ${name}`);
}

function labelled(lines, context) {
  const piece = (each) =>
    typeof each === "string" ? text(each, context, "div") : medium(each, context);
  const list = make("dl", "labelled");
  for (const [label, ...pieces] of lines) {
    list.append(make("dt", "", label), make("dd", "", ...pieces.map(piece)));
  }
  return list;
}

function fold(title, content, open) {
  const node = make("details", "", make("summary", "", title), content);
  node.open = Boolean(open || node.querySelector("mark"));
  return node;
}

const foldedLines = (title, lines, context, open) =>
  lines?.length ? fold(title, labelled(lines, context), open) : null;

// A reply may have thousands of tokens, so their table is made when it is opened.
function logprobs(tokens) {
  const node = fold(`Log-probabilities of ${counted(tokens.length, "token")}`);
  const spelled = (token, value) =>
    `${JSON.stringify(token)} ${value === null ? "" : number(value)}`;
  const line = ([token, value, top]) => [
    spelled(token, value),
    top.map((each) => spelled(...each)).join(" · ") || "no alternatives",
  ];
  node.addEventListener("toggle", () => node.append(labelled(tokens.map(line), {})), {
    once: true,
  });
  return node;
}

function badge(value, range, label = number(value)) {
  const [low, high] = range ?? [];
  const tone = value >= high ? "better" : value <= low ? "worse" : "level";
  return make("span", `badge ${tone}`, label);
}

const statusBadge = (status) => make("span", "badge unread", status);

function drawScore(score, scorer, row, context) {
  const part = (name) => name in score && make("span", "", `${name} `, text(score[name], context));
  const parts = (score.parts ?? []).map(([key, value]) =>
    make("span", "", `${key} `, value === null ? statusBadge("none") : badge(value, scorer.range)),
  );
  return [
    make(
      "p",
      "verdict",
      context.task.scorers.length > 1 && make("strong", "", scorer.name),
      score.status !== "scored" && statusBadge(score.status),
      "value" in score && badge(score.value, scorer.range ?? [0, 1]),
      ...parts,
      part("extracted"),
      part("target"),
      score.note !== row.error && part("note"),
      score.flipped && make("span", "", "changed with the order"),
    ),
    foldedLines("The judge's words", score.judges, context, context.isAlone),
  ];
}

function drawRow(row, title, showsPrompt, context) {
  const block = (name, className) =>
    name in row && make("div", className, text(row[name], context, "div"));
  const scores = (row.scores ?? []).map((score, n) => [score, context.task.scorers[n]]);
  const inView = context.task.scorers[context.task.results[context.result]?.scorer];
  scores.sort(([, a], [, b]) => (b === inView) - (a === inView));
  const state = "error" in row ? "failed" : "pending";
  const texts = () => [
    showsPrompt && foldedLines("Prompt", row.asked, context, context.isAlone),
    foldedLines("Transcript", row.turns, context, true),
    "reasoning" in row && fold("Reasoning", block("reasoning", "reply reasoning"), context.isAlone),
    (row.reply || !row.calls) && block("reply", "reply"),
    row.calls && labelled(row.calls, context),
    block("error", "reply error"),
    "output" in row && fold("Output", block("output", "reply"), context.isAlone),
    foldedLines("Log-likelihoods", row.likelihoods, context, true),
    row.logprobs && logprobs(row.logprobs),
  ];
  const drawn = scores.map(([score, scorer]) => drawScore(score, scorer, row, context));
  return make(
    "div",
    "row",
    title && make("p", "verdict", make("strong", "", title)),
    !scores.length && !("reply" in row) && make("p", "verdict", statusBadge(state)),
    ...drawn.map(([verdict]) => verdict),
    ...(context.task.private ? [] : texts()),
    ...drawn.map(([, judges]) => judges),
    make("p", "spent", row.finish && make("strong", "", `${row.finish} `), row.spent),
  );
}

// `index` is the side's number among the task's, and `tag` its letter or run.
function drawSide({ item, index, tag, name, context }, showsPrompt) {
  const { task } = context;
  const side = task.sides[index];
  const rows = item.rows.filter((row) => side.cells.includes(row.cell));
  const titleOf = (row) =>
    [
      side.cells.length > 1 && task.cells[row.cell].prompts[1],
      task.repeats > 1 && `repeat ${row.repeat}`,
    ]
      .filter(Boolean)
      .join(", ");
  const [result, score] = [task.results[context.result], item.scores[context.result]?.[index]];
  const isPooled = score != null && side.cells.length * task.repeats > 1;
  return make(
    "div",
    "side",
    make(
      "h4",
      "",
      tag && make("span", "letter", tag),
      make("bdi", "", name ?? side.name),
      isPooled && badge(score, result.range, `${result.over} ${number(score)}`),
    ),
    ...rows.map((row) => drawRow(row, titleOf(row), showsPrompt, context)),
    !rows.length && make("p", "verdict", "No row of this side is among those chosen."),
  );
}

function drawItem(sides) {
  const [{ item, context }] = sides;
  const { task } = context;
  const prompts = [...new Set(sides.map((side) => side.item))].flatMap((each) =>
    each.rows.map((row) => row.asked),
  );
  const shared = new Set(prompts.map((each) => JSON.stringify(each))).size === 1 && prompts[0];
  const own = link(
    address("rows", { task: task.name, id: item.id }),
    "id ",
    text(printable(item.id), context),
  );
  own.title = "This item in all cells, with nothing folded";
  const facts = task.slices.map(([column, labels], n) => `${column}=${labels[item.slices[n]]}`);
  const heading = make("h3", "", `Row ${item.row} `, make("small", "", own));
  heading.append(make("small", "", make("bdi", "", [task.name, ...facts].join(" · "))));
  const prompt = foldedLines("Prompt", shared || null, context, true);
  const drawn = make("div", "sides", ...sides.map((side) => drawSide(side, !shared)));
  const data = foldedLines("Data", [...(item.data ?? []), ...(item.recorded ?? [])], context);
  // The data stands in for a prompt that the rows lack or do not share.
  const isFoundElsewhere = [prompt, drawn].some((each) => each?.querySelector("mark"));
  if (data) data.open = context.isAlone || !prompt || (data.open && !isFoundElsewhere);
  const body = prompt ? [prompt, drawn, data] : [data, drawn];
  return make("article", context.isAlone ? "item alone" : "item", heading, ...body);
}

// Scrolls each long text to its first mark.
function revealMarks(root) {
  for (const box of root.querySelectorAll(".reply, .labelled")) {
    const mark = box.querySelector("mark");
    if (!mark || box.scrollHeight <= box.clientHeight) continue;
    const below = mark.getBoundingClientRect().top - box.getBoundingClientRect().top;
    box.scrollTop += below - box.clientHeight / 3;
  }
}
