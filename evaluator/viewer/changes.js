// The viewer's screens of flipped items and of a folder's versions.

const changeControls = document.querySelector("#changes .controls");
let changesRequest = new AbortController();

function drawFlips({ sides, pairs, pair }, against) {
  const other = { medium: (digest) => `${urlOf(against)}media/${digest}` };
  const sideOf = (n, at) => {
    const { task, result, index, items } = sides[n];
    const name = `${n ? against : source.name}: ${task.sides[index].name}`;
    return {
      item: items[at],
      index,
      tag: "AB"[n],
      name,
      context: { task, result, source: n ? other : source },
    };
  };
  byId("flipped").replaceChildren(
    ...sides[0].items.map((_, at) => drawItem([sideOf(0, at), sideOf(1, at)])),
  );
  const { sentence, wins, paired } = pairs[pair];
  const flipped = `Of ${counted(paired, "item")}, ${integer(wins[0] + wins[1])} flipped`;
  const said = [
    sentence,
    `${flipped}: A scores higher on ${integer(wins[0])}, B on ${integer(wins[1])}.`,
  ];
  byId("verdict").replaceChildren(...said.map((each) => make("li", "", each)));
}

screens.changes = async (query) => {
  changesRequest.abort();
  const { signal } = (changesRequest = new AbortController());
  const field = changeControls.elements;
  const against = query.get("against") ?? source.others[0] ?? "";
  const fill = (select, choices, value) => {
    select.replaceChildren(...choices.map(([own, label]) => new Option(printable(label), own)));
    select.value = value;
  };
  fill(
    field.against,
    [...new Set([...source.others, against])].map((name) => [name, name]),
    against,
  );
  const ways = [
    ["", "that flipped"],
    ["a", "where A scores higher"],
    ["b", "where B scores higher"],
  ];
  fill(field.ahead, ways, query.get("ahead") ?? "");
  byId("flipped").setAttribute("aria-busy", "true");
  try {
    const answer = await ask("changes", changed(query, { against, count: ITEMS_PER_PAGE }), signal);
    const named = ({ name, wins }, n) => [n, `${name} (${integer(wins[0] + wins[1])} flipped)`];
    fill(field.pair, answer.pairs.map(named), answer.pair);
    drawFlips(answer, against);
    const hasMore = answer.items > (Number(query.get("from")) || 0) + ITEMS_PER_PAGE;
    const links = pager("changes", query, ITEMS_PER_PAGE, answer.sides[0].items.length, hasMore);
    byId("flipped-pager").replaceChildren(...links);
  } catch (error) {
    if (signal.aborted) return;
    for (const node of [byId("flipped"), byId("flipped-pager"), field.pair]) node.replaceChildren();
    byId("verdict").replaceChildren(make("li", "", error.message));
  }
  byId("flipped").removeAttribute("aria-busy");
};

changeControls.addEventListener("input", ({ target }) => {
  const { against, pair, ahead } = changeControls.elements;
  const chosen = {
    against: against.value,
    pair: target === against ? null : pair.value,
    ahead: ahead.value || null,
  };
  history.pushState(null, "", address("changes", chosen));
  showView();
});

function drawVersion(version, before) {
  const isShown = version.name === source.version;
  const url = isShown ? "" : urlOf(version.name);
  const marks = [
    version.started,
    version.current && "current",
    version.complete === false && "incomplete",
    isShown && "shown here",
  ];
  const flips =
    before &&
    link(
      url + address("changes", { against: before.name }),
      `What flipped since ${before.version}`,
    );
  const line = (tag, texts) =>
    make("tr", "", ...texts.map((each, n) => make(tag, n < 2 ? "name" : "", each)));
  const head = make("thead", "", line("th", ["Task", "", "Score", "Items"]));
  const body = make("tbody", "", ...version.scores.map((each) => line("td", each)));
  return make(
    "article",
    "version",
    make(
      "h3",
      "",
      link(`${url}#results`, `Version ${version.version}`),
      make("small", "", marks.filter(Boolean).join(" · "), flips),
    ),
    make(
      "ul",
      "findings",
      ...[...version.changes, version.problem].filter(Boolean).map((each) => make("li", "", each)),
    ),
    version.scores.length && make("div", "scroll", make("table", "plain", head, body)),
  );
}

screens.history = async () => {
  try {
    const { versions } = await ask("versions", "");
    byId("versions").replaceChildren(
      ...versions.map((each, n) => drawVersion(each, versions[n + 1])),
    );
  } catch (error) {
    byId("versions").replaceChildren(error.message);
  }
};
