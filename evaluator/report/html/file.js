// The source of a single file: the items that it holds, filtered as `evaluator show` filters rows.

const source = (() => {
  const { tasks, texts, media, rules } = pageData();

  function unpacked(value) {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(unpacked);
    if ("t" in value) return texts[value.t];
    return Object.fromEntries(Object.entries(value).map(([name, v]) => [name, unpacked(v)]));
  }

  const itemsOf = (task) => (task.unpacked ??= task.items.map(unpacked));
  const contents = (lines) => (lines ?? []).flatMap((line) => line.slice(1));

  function containsText(item, row, scorers, needle) {
    const scores = scorers.map((n) => row.scores[n]);
    return [
      item.id,
      ...[item.data, row.asked, row.turns, row.calls].flatMap(contents),
      ...[row.reply, row.reasoning, row.error, row.output],
      ...scores.flatMap((s) => [s.extracted, s.target, s.note, ...contents(s.judges)]),
    ].some((each) => typeof each === "string" && each.toLowerCase().includes(needle));
  }

  // The sides that a query compares: those that it names, or else each of its cells.
  function chosenSides(task, query) {
    const allows = (name, values) =>
      !query.has(name) || values.some((value) => query.getAll(name).includes(value));
    const isChosen = (n) =>
      allows("model", [task.cells[n].model]) && allows("prompt", task.cells[n].prompts);
    const keys = sidesOf(query);
    const indexes = keys.length
      ? keys.map((key) => sideIndex(task, key))
      : task.cells.map((c) => c.side);
    return indexes
      .filter((index) => index >= 0)
      .map((index) => ({ index, cells: task.sides[index].cells.filter(isChosen) }))
      .filter(({ cells }) => cells.length)
      .map(({ index, cells }) => ({
        index: cells.length > 1 ? index : task.cells[cells[0]].side,
        cells,
        key: task.sides[index].key,
      }));
  }

  function matching(task, query) {
    const named = query.get("scorer");
    const indexes = [...task.results.keys()];
    const exact = indexes.filter((n) => task.results[n].name === named);
    const ofScorer = indexes.filter((n) => task.scorers[task.results[n].scorer].name === named);
    const withoutMetrics = indexes.filter((n) => !task.results[n].isMetric);
    const results = named === null ? withoutMetrics : exact.length ? exact : ofScorer;
    if (named !== null && !results.length) return [];
    const scorers = [...new Set(results.map((n) => task.results[n].scorer))];
    const sides = chosenSides(task, query);
    const cells = new Set(sides.flatMap((side) => side.cells));
    const statuses = query.getAll("status");
    const needle = query.get("search")?.toLowerCase();
    const ahead = sides.findIndex((side) => side.key === query.get(query.get("ahead")));
    const [least, most] = ["min_score", "max_score"].map((name) => query.get(name));
    const has = (...names) => names.some((name) => query.has(name));
    const readsValues = has(
      "wrong",
      "disagree",
      "ahead",
      "min_score",
      "max_score",
      "target",
      "answer",
    );

    function itemPasses(item, result) {
      if (!has("disagree", "ahead")) return true;
      const scores = sides.map(({ index }) => item.scores[result][index]);
      const known = scores.filter((score) => score !== null);
      const best = Math.max(...known);
      const leads = scores[ahead] === best && known.filter((score) => score === best).length === 1;
      return best > Math.min(...known) && (!has("ahead") || leads);
    }

    function rowPasses([status, value, isWrong, target, answer]) {
      return (
        status !== null &&
        (!statuses.length || statuses.includes(STATUSES[status])) &&
        (!has("wrong") || isWrong) &&
        (least === null || (value !== null && value >= least - 1e-9)) &&
        (most === null || (value !== null && value <= Number(most) + 1e-9)) &&
        (!has("target") || target === query.get("target")) &&
        (!has("answer") || answer === query.get("answer"))
      );
    }

    const isInSlice = (item, slice) =>
      task.slices.some(([name, labels], n) => slice === `${name}=${labels[item.slices[n]]}`);
    const stateOf = (row) => ("reply" in row ? "scored" : "error" in row ? "failed" : "pending");
    return itemsOf(task).flatMap((item) => {
      if (has("id") && !query.getAll("id").includes(item.id)) return [];
      if (!query.getAll("slice").every((slice) => isInSlice(item, slice))) return [];
      const passed = results.filter((result) => itemPasses(item, result));
      const byScores = (row) =>
        results.length || readsValues
          ? passed.some((result) => rowPasses(row.results[result]))
          : statuses.includes(stateOf(row));
      const rows = item.rows.filter(
        (row) =>
          cells.has(row.cell) &&
          (has("status", "id") || stateOf(row) !== "pending") &&
          (!(readsValues || statuses.length) || byScores(row)) &&
          (!needle || containsText(item, row, scorers, needle)),
      );
      return rows.length ? [{ task, item: { ...item, rows } }] : [];
    });
  }

  function wins(found, query) {
    const beats = (a, b) =>
      found.filter(({ task, item }) => {
        const [own, other] = [a, b].map(
          (key) => item.scores[resultOf(task, query)]?.[sideIndex(task, key)],
        );
        return own != null && other != null && own > other;
      }).length;
    const [a, b] = sidesOf(query);
    return b && [beats(a, b), beats(b, a)];
  }

  // How many items of the whole run a pair disagrees on, if that is all that the query asks.
  function inWholeRun(task, query) {
    const plain = ["task", "scorer", "a", "b", "disagree", "from"];
    const { keys, counts } = task.higher?.[resultOf(task, query)] ?? { keys: [] };
    const [a, b] = ["a", "b"].map((name) => keys.indexOf(query.get(name)));
    const isPlain =
      query.has("disagree") && [...query.keys()].every((name) => plain.includes(name));
    if (!isPlain || a < 0 || b < 0 || !(query.has("scorer") || task.results.length === 1))
      return "";
    const [ab, ba] = [counts[a][b], counts[b][a]];
    return ` In the whole run they disagree on ${integer(ab + ba)}: A scores higher on ${integer(ab)}, B on ${integer(ba)}.`;
  }

  function notes(query) {
    return tasksOf(query).flatMap((task) => [
      task.private &&
        `${task.name} is private, so this file holds its scores, and none of its questions, options or replies. Read those with evaluator view DIR.`,
      task.items.length < task.total &&
        `Of ${task.name}, this file holds ${integer(task.items.length)} of ${counted(task.total, "item")}, disagreements first, and counts and searches only those.${inWholeRun(task, query)} For all of them, raise --max-size or run evaluator view DIR.`,
    ]);
  }

  return {
    tasks,
    rules,
    folder: "DIR",
    medium: (digest, type) => media[digest] && `data:${type};base64,${media[digest]}`,
    async find(query, from, count) {
      const found = tasksOf(query).flatMap((task) => matching(task, query));
      return {
        found: found.slice(from, from + count).map(({ task, item }) => ({ task: task.name, item })),
        items: found.length,
        rows: found.reduce((sum, { item }) => sum + item.rows.length, 0),
        wins: wins(found, query),
        notes: notes(query).filter(Boolean),
        isDone: true,
      };
    },
  };
})();
