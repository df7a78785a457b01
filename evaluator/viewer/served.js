// The viewer's source, which asks the server, and what keeps the page up to date with a live run.

const STOPPED = "The viewer does not answer. Start evaluator view again.";

async function fetched(url, signal) {
  const response = await fetch(url, { signal }).catch(() => Promise.reject(new Error(STOPPED)));
  if (response.status === 400 || response.status === 404) throw new Error(await response.text());
  if (response.status >= 500) throw new Error("The viewer failed. Its terminal says why.");
  return response;
}

const ask = async (name, query, signal) => (await fetched(`${name}.json?${query}`, signal)).json();
const urlOf = (name) => `../${encodeURIComponent(name).replaceAll("%40", "@")}/`;

const source = {
  ...pageData(),
  rules: [],
  medium: (digest) => `media/${digest}`,
  find: (query, from, count, signal) => ask("rows", changed(query, { from, count }), signal),
};

function drawProgress({ summary, lanes }) {
  const drawLane = ({ name, share, figures, problems }) =>
    make(
      "div",
      "lane",
      make("bdi", "", name),
      Object.assign(make("progress"), { value: share, ariaLabel: name }),
      ...figures.map((figure) => make("span", "", figure)),
      ...problems.map((each) => make("p", "", each)),
    );
  byId("progress").hidden = !summary;
  byId("progress").replaceChildren(make("p", "", summary), ...lanes.map(drawLane));
}

function showNotice(...children) {
  const notice = byId("notice");
  const said = make("span", "", ...children);
  notice.hidden = !children.length;
  if (notice.textContent !== said.textContent) notice.replaceChildren(said);
}

// Fetches the page again, and replaces the results. Open tables stay open, and the focus stays put.
async function reloadResults() {
  const html = await (await fetched(".")).text();
  const page = new DOMParser().parseFromString(html, "text/html");
  if (!page.getElementById("data")) return; // it is still being scored
  const results = byId("results");
  const nameOf = (fold) => `${fold.closest("section").id} ${fold.firstElementChild.textContent}`;
  const folds = () => [...results.querySelectorAll(".fold")];
  const wasOpen = new Map(folds().map((fold) => [nameOf(fold), fold.open]));
  const focusable = () => [...results.querySelectorAll("a, summary")];
  const [focused, scrolled] = [focusable().indexOf(document.activeElement), scrollY];
  results.replaceChildren(...page.getElementById("results").children);
  folds().forEach((fold) => (fold.open = wasOpen.get(nameOf(fold)) ?? fold.open));
  results.querySelectorAll(".pairs").forEach(addMatrixLinks);
  focusable()[focused]?.focus({ preventScroll: true });
  scrollTo(scrollX, scrolled);
  const tabs = page.querySelectorAll("#tabs a");
  document.querySelectorAll("#tabs a").forEach((tab, n) => (tab.hidden = tabs[n].hidden));
  document.title = page.title;
  Object.assign(source, pageData(page));
  showNotice();
}

// Scores follow the run, but take at most a third of the server's time. Rows that are being read
// change only when the reader asks.
let nextUpdate = 0;

async function updateResults() {
  const started = performance.now();
  nextUpdate = Infinity;
  await reloadResults().catch((error) => showNotice(error.message));
  nextUpdate = performance.now() + 2 * (performance.now() - started);
}

async function follow() {
  let pause = 3000;
  try {
    const progress = document.hidden ? null : await ask("progress", "");
    if (progress) drawProgress(progress);
    if (progress?.isLive) pause = 1000;
    if (!progress || progress.stamp === source.stamp) {
      showNotice();
    } else if (currentView().screen !== "results") {
      const button = make("button", "", "Show them");
      button.addEventListener("click", () => updateResults().then(showView));
      showNotice("The run has new results.", button);
    } else {
      showNotice();
      if (performance.now() > nextUpdate) updateResults();
    }
  } catch (error) {
    showNotice(error.message);
  }
  setTimeout(follow, pause);
}

addEventListener("DOMContentLoaded", follow);
