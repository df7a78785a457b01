"""What the page says about each scorer. Its tables share a budget of lines, and own up to cuts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import isqrt

from evaluator.report.figures import plots
from evaluator.report.figures.plots import Intervals, Mark, Matrix, Scatter
from evaluator.report.text import notes
from evaluator.report.text.document import Grid
from evaluator.report.text.outline import answer, within
from evaluator.report.text.phrases import PLAIN, axis_name, name_of, slice_name, trails, turned
from evaluator.report.text.tables import Tables, identity, unscored
from evaluator.results.analysis.confusion import confusion
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.task import TaskReport
from evaluator.results.analysis.whole import Analysis
from evaluator.results.measure import Entry

_LINES_IN_ALL, _LEAST_LINES, _MAX_LINES = 3000, 24, 800  # of each kind of table
_SQUARES_IN_ALL = 10_000
_MAX_CONFUSIONS = 24
_TESTS_A_LINE = 4  # slices that would need more are not worked out


@dataclass(frozen=True)
class Slices:
    column: str
    sentences: list[str]
    scores: Intervals
    comparisons: Intervals | None


@dataclass
class Chapter:
    """One scorer of a task, or a task without any."""

    task: str
    task_number: int
    scorer: str | None
    extent: str
    answer: list[str]
    notes: list[str] = field(default_factory=list)
    replies: Grid | None = None
    ranking: Intervals | None = None
    matrix: Matrix | None = None
    sides: list[int] = field(default_factory=list)  # the arm of each place in the ranking
    comparisons: Intervals | None = None
    scatters: list[Scatter] = field(default_factory=list)
    wordings: Intervals | None = None
    slices: list[Slices] = field(default_factory=list)
    confusions: list[Entry] = field(default_factory=list)
    judges: Grid | None = None
    counts: Grid | None = None
    left_out: list[str] = field(default_factory=list)

    @property
    def grids(self) -> list[Grid]:
        plotted = [plot.grid for plot in (self.ranking, self.comparisons) if plot]
        return plotted + [grid for grid in (self.replies, self.judges, self.counts) if grid]


def chapters_of(report: Analysis) -> list[Chapter]:
    count = max(len(report.sections), 1)
    lines = min(max(_LINES_IN_ALL // count, _LEAST_LINES), _MAX_LINES)
    size = min(max(isqrt(_SQUARES_IN_ALL // count), 2), plots.MAX_COMPARED)
    found = []
    for part in report.parts:
        found += [_Writer(part, each, lines).write(size) for each in part.sections]
        if not part.sections:
            said = ["This task has no scorer. Its replies are under Rows."]
            task, replies = part.task, unscored(part.results, part.latency)
            extent = notes.extent(part.facts)
            found.append(Chapter(task.name, task.number, None, extent, said, replies=replies))
    return found


def ranked_arms(section: Section) -> list[int]:
    numbers = {identity(arm.label): number for number, arm in enumerate(section.arms)}
    return [numbers[identity(entry)] for entry in section.ranking]


class _Writer:
    def __init__(self, part: TaskReport, section: Section, lines: int) -> None:
        self._part, self._section, self._lines = part, section, lines
        self._tables, self._order = Tables(section), ranked_arms(section)
        self._ranking = plots.ranking(section, part.latency)
        self._left_out: list[str] = []

    def write(self, matrix_size: int) -> Chapter:
        part, section, tables = self._part, self._section, self._tables
        facts, found, count = part.facts, section.overall, len(plots.scored(section))
        matrix = plots.matrix(section, matrix_size)
        if count > matrix_size:
            self._left_out.append(f"the matrix beyond the best {matrix_size} of {count:,}")
        stopping = [notes.stopping_note(facts)] if facts["early_stop"] else []
        troubled = [e for e in section.ranking if sum(e["counts"].values()) > e["counts"]["scored"]]
        return Chapter(
            part.task.name,
            part.task.number,
            section.measure.scorer,
            notes.extent(facts),
            answer(section),
            notes.section_notes(section) + stopping,
            ranking=self._cut(self._ranking, "the ranking"),
            matrix=matrix,
            sides=self._order,
            comparisons=self._comparisons(),
            scatters=plots.scatters(section),
            wordings=self._wordings(),
            slices=[each for column in part.task.slices if (each := self._slices(column))],
            confusions=self._confusions(),
            judges=self._first(tables.judges(), "the judge's calls")
            if found.cells[0]["judge"]
            else None,
            counts=self._first(tables.statuses(troubled), "the counts") if troubled else None,
            left_out=self._left_out,
        )

    def _first(self, grid: Grid, what: str) -> Grid:
        if (more := len(grid.rows) - self._lines) > 0:
            self._left_out.append(f"the last {more:,} of {len(grid.rows):,} lines of {what}")
        return replace(grid, rows=grid.rows[: self._lines])

    def _cut(self, plot: Intervals, what: str) -> Intervals:
        return replace(plot, grid=self._first(plot.grid, what), marks=plot.marks[: self._lines])

    def _scores(self, title: str, lines: Iterable[tuple[str, str, Entry]]) -> Intervals:
        """Each line is a heading, a name and an entry."""
        units, ranking = self._tables.units, self._ranking
        rows, marks = [], []
        for group, name, entry in lines:
            interval = units.interval(entry) if entry["items"] else ""
            rows.append([name, units.score(entry["estimate"]), interval, f"{entry['items']:,}"])
            marks.append(Mark.of(entry, group=group))
        header = [title, *ranking.grid.header[ranking.grid.labels :][:2], "Items"]
        return Intervals(Grid(header, rows), marks, units, ranking.span)

    def _differences(self, lines: Iterable[tuple[str, str, Entry]]) -> Intervals:
        rows, marks = [], []
        for group, name, entry in lines:
            rows.append(self._tables.compared(name, entry))
            marks.append(Mark.of(entry, entry["verdict"] in ("a", "b"), group))
        grid = Grid(self._tables.compared_header, rows)
        return Intervals(grid, marks, self._tables.units, from_zero=True)

    def _names(self, entry: Entry) -> tuple[str, str]:
        """Where a comparison is made, and between what."""
        axis = entry["axis"]
        shared = name_of(entry["a"], [each for each in self._tables.axes if each != axis])
        setting = f"By {axis_name(axis)}" + f", with {shared}" * bool(shared)
        return setting, " vs ".join(name_of(entry[side], [axis]) for side in "ab")

    def _comparisons(self) -> Intervals | None:
        entries = [turned(e) if trails(e) else e for e in self._section.overall.comparisons]
        lines = _grouped([(*self._names(entry), entry) for entry in entries])
        return self._cut(self._differences(lines), "the comparisons") if lines else None

    def _wordings(self) -> Intervals | None:
        cells = {identity(cell): cell for cell in self._section.overall.cells}
        lines = [
            (
                name_of(family, self._tables.axes),
                prompt,
                cells[identity(family | {"prompt": prompt})],
            )
            for family in self._section.ranking
            if family.get("spread")
            for prompt in family["wordings"]
        ]
        return self._cut(self._scores("Wording", lines), "the wordings") if lines else None

    def _slices(self, column: str) -> Slices | None:
        section, axes = self._section, self._tables.axes
        count = len(self._part.task.slices[column][0])
        if count * (len(section.overall.cells) + len(section.contrasts)) > (
            self._lines * _TESTS_A_LINE
        ):
            self._left_out.append(f"the {count:,} slices by {column}")
            return None
        parts = section.sliced(column)
        entries = [part.arms[number] for part in parts for number in self._order]
        if len(self._order) > 1:
            scores = self._scores(
                "", [(slice_name(e["slice"]), name_of(e, axes), e) for e in entries]
            )
        else:
            scores = self._scores("", [("", slice_name(e["slice"]), e) for e in entries])
        lines = []
        for number, overall in enumerate(section.overall.comparisons):
            turn = turned if trails(overall) else dict
            heading = ": ".join(self._names(turn(overall)))
            own = [turn(part.comparisons[number]) for part in parts]
            lines += [(heading, slice_name(entry["slice"]), entry) for entry in own]
        return Slices(
            column,
            list(within(self._tables, column)),
            self._cut(scores, f"the scores by {column}"),
            self._cut(self._differences(lines), f"the comparisons by {column}") if lines else None,
        )

    def _confusions(self) -> list[Entry]:
        section, most = self._section, min(_MAX_CONFUSIONS, self._lines // 8)
        found: list[Entry] = [
            table | {"name": name_of(table, self._tables.axes)}
            for number in self._order[:most]
            if (table := confusion(section.measure, section.arms[number]))
        ]
        if found and len(self._order) > most:
            self._left_out.append(f"the confusion tables beyond the best {most}")
        return [e | {n: PLAIN.with_interval(e[n]) for n in ("macro_f1", "kappa")} for e in found]


def _grouped(lines: Sequence[tuple[str, str, Entry]]) -> list[tuple[str, str, Entry]]:
    order = {group: n for n, group in enumerate(dict.fromkeys(line[0] for line in lines))}
    return sorted(lines, key=lambda line: order[line[0]])
