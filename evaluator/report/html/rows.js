// The screen of rows. The address holds the whole view, and the controls only edit the address.
//
// A source has the run's `tasks` and its `folder`, gives the address of a `medium`, and can `find`
// a query's items. It answers with some `found` items and the counts so far, until it `isDone`.

const ITEMS_PER_PAGE = 10;
const ROWS_PER_PAGE = 120;
const COUNTING_TIME = 3000; // ms for which a search goes on, although its page is full
const STATUSES = ["scored", "unparsed", "truncated", "refused", "failed", "pending"];
const controls = document.querySelector(".controls");
let rowsRequest = new AbortController();

const tasksOf = (query) =>
  source.tasks.filter((task) => !query.has("task") || task.name === query.get("task"));
const sidesOf = (query) => [...new Set([query.get("a"), query.get("b")])].filter(Boolean);
const sideIndex = (task, key) => task.sides.findIndex((side) => side.key === key);

function resultOf(task, query) {
  const named = task.results.findIndex((each) => each.name === query.get("scorer"));
  return named < 0 ? task.headline : named;
}

// The controls. A list's options are pieces of a query, over the names in its data-names.

const encoded = (pairs) => String(new URLSearchParams(pairs));
const namesOf = (select) => (select.dataset.names ?? select.name).split(" ");

function setOptions(select, query, none, choices, least = 2) {
  const current = namesOf(select).flatMap((name) => query.getAll(name).map((v) => [name, v]));
  const entries = choices.map(([pairs, label]) => [encoded(pairs), label]);
  const options = new Map([["", none], ...entries]);
  select.parentElement.hidden = options.size <= least && !current.length;
  if (!options.has(encoded(current))) {
    const values = current.map(([, value]) => value).join(" or ");
    const clauses = current.map(([name, value]) => `the ${name} is ${value}`).join(" and ");
    options.set(encoded(current), namesOf(select).length > 1 ? `where ${clauses}` : values);
  }
  select.replaceChildren(
    ...[...options].map(([value, label]) => new Option(printable(label), value)),
  );
  select.value = encoded(current);
}

function fillControls(query) {
  const [tasks, field] = [tasksOf(query), controls.elements];
  const named = (name, values) => values.map((value) => [[[name, value]], value]);
  const list = (name, none, valuesOf, among = tasks, least = 2) =>
    setOptions(field[name], query, none, named(name, among.flatMap(valuesOf)), least);
  list("task", "all", (task) => task.name, source.tasks);
  list("scorer", "any", (task) => task.results.map((each) => each.name));
  list("model", "all", (task) => task.cells.map((cell) => cell.model));
  list("prompt", "all", (task) => task.cells.flatMap((cell) => cell.prompts));
  const slicesOf = (task) => task.slices.flatMap(([name, all]) => all.map((v) => `${name}=${v}`));
  list("slice", "all", (task) =>
    slicesOf(task).sort(new Intl.Collator("en", { numeric: true }).compare),
  );
  const unanswered = STATUSES.slice(1, 5).map((status) => ["status", status]);
  setOptions(field.status, query, "any", [
    ...named("status", STATUSES),
    [unanswered, "without an answer"],
  ]);
  for (const name of "ab") {
    const label = (side) => (side.isWording ? "\u2003" : "") + side.name;
    const sides = tasks.flatMap((task) => task.sides.map((s) => [[[name, s.key]], label(s)]));
    setOptions(field[name], query, name === "a" ? "all cells" : "none", sides);
  }
  const hasScores = tasks.some((task) => task.results.length);
  const isPair = sidesOf(query).length === 2;
  const canDiffer =
    isPair || (!sidesOf(query).length && tasks.some((task) => task.cells.length > 1));
  const kinds = [
    canDiffer && [[["disagree", 1]], `where ${isPair ? "A and B" : "the cells"} disagree`],
    isPair && [[["ahead", "a"]], "where A scores higher"],
    isPair && [[["ahead", "b"]], "where B scores higher"],
    [[["wrong", 1]], "below the highest score"],
  ];
  setOptions(field.kind, query, "of any kind", hasScores ? kinds.filter(Boolean) : [], 1);
  field.min_score.closest(".range").hidden = !hasScores;
  for (const input of controls.querySelectorAll("input")) {
    const value = query.get(input.name) ?? "";
    if (input.value.trim() !== value) input.value = value;
  }
}

function editQuery({ target }) {
  const before = currentView().query;
  let query = changed(before, { from: null });
  if (target.tagName === "SELECT") {
    namesOf(target).forEach((name) => query.delete(name));
    new URLSearchParams(target.value).forEach((value, name) => query.append(name, value));
  } else {
    query = changed(query, { [target.name]: target.value.trim() || null });
  }
  // An id is looked up among all rows, and another task has other names.
  const kept = { id: ["id"], task: ["task", "status", "search", "wrong", "disagree"] }[target.name];
  if (kept) query = new URLSearchParams([...query].filter(([name]) => kept.includes(name)));
  if (sidesOf(query).length < 2) query.delete("ahead");
  if (String(query) === String(before)) return;
  // What is typed into one field is one step for Back.
  const isSameField = target.tagName === "INPUT" && history.state?.typed === target.name;
  history[isSameField ? "replaceState" : "pushState"](
    { typed: target.name },
    "",
    address("rows", query),
  );
  showView();
}

// What is said about the rows.

function summary(query, counts) {
  if (!counts.isDone) {
    const share = Math.floor(100 * counts.searched);
    return `${counted(counts.items, "item")} found so far, with ${share}% searched.`;
  }
  const kind = controls.elements.kind;
  let said = counted(counts.items, "item") + (kind.value ? ` ${kind.selectedOptions[0].text}` : "");
  if (counts.rows !== counts.items) said += `, with ${counted(counts.rows, "row")}`;
  if (counts.wins && counts.items && query.has("disagree")) {
    said += `: A scores higher on ${integer(counts.wins[0])}, B on ${integer(counts.wins[1])}`;
  }
  return `${said}.`;
}

function shortcuts(query, counts) {
  const widened = (name) => address("rows", { [name]: query.get(name) });
  const others = [...query.keys()].filter((name) => !["search", "from"].includes(name));
  if (query.has("search") && others.length) return [link(widened("search"), "Search all rows")];
  if (query.has("search") || query.has("id") || !counts.items || sidesOf(query).length) {
    return others.length ? [link("#rows", "Clear the filters")] : [];
  }
  const [task] = tasksOf(query);
  const result = task?.results[resultOf(task, query)];
  const [a, b] = result?.best ?? [];
  const best = { task: task?.name, scorer: result?.name, a, b, disagree: 1 };
  return [
    b && link(address("rows", best), `Where the best two on ${task.name} disagree`),
    others.length && link("#rows", "Clear the filters"),
  ].filter(Boolean);
}

// Quotes a word for a shell. Within $'...', control characters can be spelled out.
function quoted(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (printable(word) !== word) return `$'${printable(word.replace(/[\\']/g, "\\$&"))}'`;
  return `'${word.replaceAll("'", `'"'"'`)}'`;
}

// The command that prints the same rows.
function command(query) {
  const options = [...query].flatMap(([name, value]) => {
    if (name === "from") return [];
    if (name === "disagree" || name === "wrong") return [`--${name}`];
    const option = name === "a" || name === "b" ? "side" : name.replace("_", "-");
    return [`--${option}`, name === "ahead" ? (query.get(value) ?? "") : value];
  });
  const words = [
    "evaluator",
    "show",
    source.folder,
    ...options,
    ...source.rules,
    "--all",
    "--full",
  ];
  return words.map(quoted).join(" ");
}

function drawFound({ task: name, item }, query, pattern) {
  const task = source.tasks.find((each) => each.name === name);
  const result = resultOf(task, query);
  const context = { task, result, pattern, source, isAlone: query.has("id") };
  const chosen = sidesOf(query).map((key) => sideIndex(task, key));
  const cells = new Set(item.rows.map((row) => task.cells[row.cell].side));
  const indexes = chosen.length ? chosen.filter((index) => index >= 0) : [...cells];
  const tagOf = (index) => chosen.length > 1 && "AB"[chosen.indexOf(index)];
  return drawItem(indexes.map((index) => ({ item, index, tag: tagOf(index), context })));
}

function pageSize(query) {
  const rowsOf = (task) => {
    const sides = sidesOf(query).flatMap((key) => task.sides[sideIndex(task, key)]?.cells ?? []);
    return (sides.length || task.cells.length) * task.repeats;
  };
  const most = Math.max(1, ...tasksOf(query).map(rowsOf));
  return Math.min(Math.max(Math.floor(ROWS_PER_PAGE / most), 2), ITEMS_PER_PAGE);
}

screens.rows = async (query) => {
  rowsRequest.abort();
  const { signal } = (rowsRequest = new AbortController());
  const [list, size, from] = [byId("items"), pageSize(query), Number(query.get("from")) || 0];
  const literal = query.get("search")?.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = literal && new RegExp(`(${literal})`, "i");
  fillControls(query);
  byId("command").textContent = command(query);
  list.setAttribute("aria-busy", "true");
  list.className = "outdated";
  const started = performance.now();
  try {
    for (let drawn = 0, next = from; ;) {
      const answer = await source.find(query, next, size - drawn, signal);
      if (signal.aborted) return;
      if (list.className) list.replaceChildren();
      list.className = "";
      for (const each of answer.found) {
        list.append(drawFound(each, query, pattern));
        revealMarks(list.lastChild);
      }
      drawn += answer.found.length;
      // Once the page is full, asking for items beyond those found keeps the search counting.
      next = drawn < size ? from + drawn : answer.items + 1000;
      const hasMore = answer.items > from + size;
      byId("count").textContent = summary(query, answer);
      byId("shortcuts").replaceChildren(...shortcuts(query, answer));
      byId("limits").replaceChildren(...(answer.notes ?? []).map((note) => make("p", "cut", note)));
      byId("pager").replaceChildren(...pager("rows", query, size, drawn, hasMore));
      const isEnough = hasMore && performance.now() - started > COUNTING_TIME;
      if (answer.isDone || isEnough || byId("rows").hidden) break;
    }
  } catch (error) {
    if (signal.aborted) return;
    for (const id of ["items", "pager", "limits"]) byId(id).replaceChildren();
    byId("count").textContent = error.message;
    byId("shortcuts").replaceChildren(link("#rows", "Clear the filters"));
  }
  list.removeAttribute("aria-busy");
};

let typing;
controls.addEventListener("submit", (event) => event.preventDefault());
controls.addEventListener("input", (event) => {
  clearTimeout(typing);
  if (event.target.tagName === "SELECT") editQuery(event);
  else typing = setTimeout(() => byId("rows").hidden || editQuery(event), 200);
});
