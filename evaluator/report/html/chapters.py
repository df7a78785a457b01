"""Which tables and plots the page has room for. It names whatever it leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import isqrt

from evaluator.core.wording import shown
from evaluator.report.figures import plots
from evaluator.report.text import notes
from evaluator.report.text.blocks import Grid
from evaluator.report.text.findings import answer, with_unscored_rows, within
from evaluator.report.text.models import Models
from evaluator.report.text.tables import Tables, per_row, unscored
from evaluator.results.analysis.estimates import estimate
from evaluator.results.analysis.run import Analysis
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.task import TaskReport
from evaluator.results.measure import Entry

_MIN_LINES = 24
_MIN_BYTES_PER_LINE = 350  # on the low side, so that whatever might fit is tried
_SQUARES_PER_LINE = 12  # of a matrix, that take about the room of one line of a table
_LINES_PER_CONFUSION = 4


@dataclass(frozen=True)
class Limits:
    """The most lines of any one table. Tests give way first, and scores only after them."""

    tests: int
    scores: int

    @classmethod
    def estimated(cls, report: Analysis, room: int) -> "Limits":
        """The limits for so many bytes, from the tables' sizes alone."""
        tests, scores = _sizes(report)
        whole = cls(max([_MIN_LINES, *tests]), max([_MIN_LINES, *scores]))
        return whole._within(report, room // _MIN_BYTES_PER_LINE)

    def lowered(self, report: Analysis, share: float) -> "Limits":
        """The limits for a little less than this share of the present size."""
        return self._within(report, int(0.9 * share * self._lines(*_sizes(report))))

    def _lines(self, tests: list[int], scores: list[int]) -> int:
        return sum(min(n, self.tests) for n in tests) + sum(min(n, self.scores) for n in scores)

    def _within(self, report: Analysis, lines: int) -> "Limits":
        limits, sizes = self, _sizes(report)
        for name in ("tests", "scores"):
            while limits._lines(*sizes) > lines and (most := getattr(limits, name)) > _MIN_LINES:
                limits = replace(limits, **{name: max(most * 9 // 10, _MIN_LINES)})
        return limits


def _sizes(report: Analysis) -> tuple[list[int], list[int]]:
    """About how many lines each table of tests has, and each table of scores."""
    tests, scores = [len(report.models) ** 2 // 2], []
    for section in report.sections:
        arms, task = len(section.arms), section.measure.task
        counts = [1, *(len(labels) for labels, _ in task.slices.values())]
        tests += [count * len(section.contrasts) for count in counts]
        tests += [arms**2 // _SQUARES_PER_LINE + 1]
        tests += [arms * _LINES_PER_CONFUSION] * section.measure.result.scorer.has_classes
        scores += [*(count * arms for count in counts), len(task.cells)]
    return tests, scores


class Chapter:
    """One scorer of a task, or a task without any."""

    def __init__(
        self,
        task_report: TaskReport,
        section: Section | None,
        limits: Limits,
        models: Models,
        is_standalone: bool,
    ) -> None:
        """A standalone page may be passed on, so it gets no text that may quote a private task."""
        self.task, self.section, self.extent = (
            task_report.task,
            section,
            notes.extent(task_report.facts),
        )
        self.is_withheld = is_standalone and task_report.task.settings.private
        self.left_out: list[str] = []
        self.grids: list[Grid] = []  # all that it shows, for the legend
        self.compared: Sequence[Entry] = ()  # the comparisons that it lists
        self._lines, self._tests = limits.scores, limits.tests
        if section is None:
            self.answer = [notes.NO_SCORER]
            self.grids.append(unscored(task_report.results, task_report.latency))
            return
        tables = Tables(section, models)
        self.answer = answer(section)
        self.notes = [*notes.section_notes(section), notes.stopping_note(task_report.facts)]
        for reason in section.measure.scores.notes if self.is_withheld else ():
            self.notes = [each for each in self.notes if shown(reason) not in (each or "")]
        self.ranking = self._cut(tables.ranking(task_report.latency))
        self.by_prompts, self.curve = tables.by_prompts(), plots.curve(section, models)
        if self.by_prompts and (more := len(self.by_prompts.rows) - self._lines) > 0:
            self.left_out.append(f"{more:,} rows of the scores by prompt")
            self.by_prompts = self.by_prompts.cut(self._lines, len(self.by_prompts.columns))
        self.per_row = self._cut(per_row([section] * (section is task_report.headline)))
        self.counts = self._cut(tables.statuses(with_unscored_rows(section)))
        self.wordings = self._cut(tables.wordings())
        self.judges = self._cut(tables.judges())
        compared = tables.comparisons(self._tests)
        self.compared = compared.marks
        self.comparisons = self._cut(compared, self._tests, len(section.contrasts))
        size = isqrt(self._tests * _SQUARES_PER_LINE)
        self.matrix, self.scatters = plots.matrix(section, size), plots.scatters(section)
        if (count := len(plots.scored(section))) > size:
            self.left_out.append(f"the matrix beyond the best {size} of {count:,}")
        self.slices = {column: self._slices(tables, column) for column in task_report.task.slices}
        self.confusions = [] if self.is_withheld else self._confusions(tables)

    def _cut(self, grid: Grid, limit: int | None = None, total: int | None = None) -> Grid:
        """Keep a table's first lines. `total` counts them if the table is already cut."""
        limit, total = limit or self._lines, total or len(grid.rows)
        if total > limit:
            what = grid.caption or "Ranking"
            self.left_out.append(f'the last {total - limit:,} of {total:,} lines of "{what}"')
        self.grids.append(replace(grid, rows=grid.rows[:limit]))
        return self.grids[-1]

    def _slices(self, tables: Tables, column: str) -> tuple[list[str], Grid, Grid | None]:
        """The findings, the scores and the comparisons within a column's slices."""
        count, section = len(self.task.slices[column][0]), tables.section
        if count * len(section.contrasts) <= self._tests:
            scores, compared = tables.slices(column), tables.slice_comparisons(column)
            return list(within(tables, column)), self._cut(scores), self._cut(compared, self._tests)
        self.left_out.append(f"the tests within the {count:,} slices by {column}")
        if (more := count * len(section.arms) - self._lines) > 0:
            self.left_out.append(f"the last {more:,} scores by {column}")
        entries = list(islice(_slice_scores(section, column), self._lines))
        return [], self._cut(tables.slice_scores(column, entries)), None

    def _confusions(self, tables: Tables) -> list[Grid]:
        section, most = tables.section, self._tests // _LINES_PER_CONFUSION
        found = [grid for n in section.order[:most] if (grid := tables.confusion(section.arms[n]))]
        if found and len(section.order) > most:
            self.left_out.append(f"the confusion tables beyond the best {most}")
        return found


def _slice_scores(section: Section, column: str) -> Iterator[Entry]:
    """The estimates within a column's slices, without their tests, which take far longer."""
    for measure in section.measure.sliced(column):
        for arm in (section.arms[number] for number in section.order):
            found = estimate(measure, measure.sample(arm.cells), measure.clusters)
            yield {**measure.heading, **arm.label, "slice": measure.slice, **found}
