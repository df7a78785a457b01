"""Which tables and plots the page has room for. It names whatever it leaves out."""

from dataclasses import replace
from math import isqrt

from evaluator.report.figures import plots
from evaluator.report.text import notes
from evaluator.report.text.blocks import Grid
from evaluator.report.text.findings import answer, with_unscored_rows, within
from evaluator.report.text.models import Models
from evaluator.report.text.tables import Tables, per_row, unscored
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.task import TaskReport

_LINES_IN_ALL, _LEAST_LINES, _MAX_LINES = 3000, 24, 800  # of each kind of table
_SQUARES_IN_ALL = 10_000
_MAX_CONFUSIONS = 24
_TESTS_A_LINE = 4  # slices that would need more are not worked out


class Chapter:
    """One scorer of a task, or a task without any. `sharing` scorers share the page's room."""

    def __init__(
        self, part: TaskReport, section: Section | None, sharing: int, models: Models
    ) -> None:
        self.task, self.section, self.extent = part.task, section, notes.extent(part.facts)
        self.left_out: list[str] = []
        self.grids: list[Grid] = []  # all that it shows, for the legend
        self._lines = min(max(_LINES_IN_ALL // sharing, _LEAST_LINES), _MAX_LINES)
        if section is None:
            self.answer = [notes.NO_SCORER]
            self.grids.append(unscored(part.results, part.latency))
            return
        tables = Tables(section, models)
        self.answer = answer(section)
        self.notes = [*notes.section_notes(section), notes.stopping_note(part.facts)]
        self.ranking = self._cut(tables.ranking(part.latency))
        self.by_prompts, self.curve = tables.by_prompts(), plots.curve(section, models)
        if self.by_prompts and (more := len(self.by_prompts.rows) - self._lines) > 0:
            self.left_out.append(f"{more:,} rows of the scores by prompt")
            self.by_prompts = self.by_prompts.cut(self._lines, len(self.by_prompts.columns))
        self.per_row = self._cut(per_row([section] * (section is part.headline)))
        self.counts = self._cut(tables.statuses(with_unscored_rows(section)))
        self.wordings = self._cut(tables.wordings())
        self.judges = self._cut(tables.judges())
        self.comparisons = self._cut(tables.comparisons())
        size = min(max(isqrt(_SQUARES_IN_ALL // sharing), 2), plots.MAX_COMPARED)
        self.matrix, self.scatters = plots.matrix(section, size), plots.scatters(section)
        if (count := len(plots.scored(section))) > size:
            self.left_out.append(f"the matrix beyond the best {size} of {count:,}")
        self.slices = {column: self._slices(tables, column) for column in part.task.slices}
        self.confusions = self._confusions(tables)

    def _cut(self, grid: Grid) -> Grid:
        if (more := len(grid.rows) - self._lines) > 0:
            what = grid.caption or "Ranking"
            self.left_out.append(f'the last {more:,} of {len(grid.rows):,} lines of "{what}"')
        self.grids.append(replace(grid, rows=grid.rows[: self._lines]))
        return self.grids[-1]

    def _slices(self, tables: Tables, column: str) -> tuple[list[str], Grid, Grid] | None:
        """The findings, the scores and the comparisons within a column's slices."""
        count = len(self.task.slices[column][0])
        tests = count * (len(self.task.cells) + len(tables.section.contrasts))
        if tests > self._lines * _TESTS_A_LINE:
            self.left_out.append(f"the {count:,} slices by {column}")
            return None
        scores, compared = tables.slices(column), tables.slice_comparisons(column)
        return list(within(tables, column)), self._cut(scores), self._cut(compared)

    def _confusions(self, tables: Tables) -> list[Grid]:
        section, most = tables.section, min(_MAX_CONFUSIONS, self._lines // 8)
        found = [grid for n in section.order[:most] if (grid := tables.confusion(section.arms[n]))]
        if found and len(section.order) > most:
            self.left_out.append(f"the confusion tables beyond the best {most}")
        return found
