// Shows the view that the address names, and makes the results' matrices and theme work.

function currentView() {
  const [, name, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = [...new URLSearchParams(query)].filter(([key, value]) => value || key === "answer");
  return {
    name,
    screen: Object.hasOwn(screens, name) ? name : "results",
    query: new URLSearchParams(given),
  };
}

screens.results = () => {};

function showView() {
  const { screen, query } = currentView();
  for (const name of Object.keys(screens)) byId(name).hidden = name !== screen;
  for (const tab of document.querySelectorAll("header nav a")) {
    tab.ariaCurrent = tab.hash === `#${screen}` ? "page" : null;
  }
  return screens[screen](query);
}

// After a link, the view opens at its top or its anchor. After Back or a reload, where it was left.
async function navigate(isByLink) {
  const [{ name, screen }, left] = [currentView(), history.state?.scroll];
  const shown = showView();
  const anchor = screen === "results" && name !== screen && byId(name);
  if (isByLink && left === undefined) {
    const heading = (anchor || byId(screen)).querySelector("h2");
    if (heading) Object.assign(heading, { tabIndex: -1 }).focus({ preventScroll: true });
  }
  if (left === undefined) return anchor ? anchor.scrollIntoView() : scrollTo(0, 0);
  await shown;
  scrollTo(0, left);
}

const saveScroll = () => history.replaceState({ ...history.state, scroll: scrollY }, "");

// A matrix is one stop for the Tab key, and the arrow keys move within it.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function addMatrixLinks(figure) {
  const { task, scorer, keys } = JSON.parse(figure.dataset.links);
  const rows = [...figure.querySelector("tbody").rows];
  const readout = figure.querySelector(".readout");
  const square = (row, column) => (column >= 0 ? rows[row]?.cells[column + 1] : undefined);
  const linkAt = (row, column) => square(row, column)?.querySelector("a");

  rows.forEach((line, row) =>
    rows.forEach((other, column) => {
      if (row === column) return;
      const href = address("rows", { task, scorer, a: keys[row], b: keys[column], disagree: 1 });
      const anchor = link(href, ...square(row, column).childNodes);
      const said = square(Math.min(row, column), Math.max(row, column)).dataset.said;
      const names = `${line.cells[0].title} and ${other.cells[0].title}`;
      anchor.tabIndex = row === 0 && column === 1 ? 0 : -1;
      anchor.setAttribute(
        "aria-label",
        said ?? `${names} differ in several ways or share no item.`,
      );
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
  on("keydown", (anchor, event) => {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    const [row, column] = [
      anchor.closest("tr").sectionRowIndex,
      anchor.closest("td").cellIndex - 1,
    ];
    const [down, right] = ARROWS[event.key];
    (linkAt(row + down, column + right) ?? linkAt(row + 2 * down, column + 2 * right))?.focus();
    event.preventDefault();
  });
}

// The theme is the system's until the reader chooses. A browser may refuse to store the choice.

function setTheme(chosen) {
  try {
    if (chosen) localStorage.setItem("theme", chosen);
    else chosen = localStorage.getItem("theme");
  } catch {}
  if (chosen) document.documentElement.dataset.theme = chosen;
}

byId("theme").addEventListener("click", () =>
  setTheme(getComputedStyle(document.documentElement).colorScheme === "dark" ? "light" : "dark"),
);

let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll(".fold:not([open])")];
  closed.forEach((fold) => (fold.open = true));
});
addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select"))
    return;
  if (currentView().screen !== "rows") {
    history.pushState(null, "", "#rows");
    navigate(false);
  }
  controls.elements.search.focus();
  event.preventDefault();
});
addEventListener("hashchange", () => navigate(true));
addEventListener("scrollend", saveScroll);
addEventListener("click", saveScroll, true);
history.scrollRestoration = "manual";
setTheme();
document.querySelectorAll(".pairs").forEach(addMatrixLinks);
document.querySelectorAll(".scripted").forEach((node) => (node.hidden = false));
navigate(false);
