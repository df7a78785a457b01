"""The default text report, which fits a screen whatever the size of the sweep.

Each passage has several forms, from the fullest to the least. All start at their least, which keeps
the answer and what rows are lacking. Then, the most important first, each takes the fullest form
that there is room for. The report ends by naming what is left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from evaluator.core.wording import counted
from evaluator.report.text import findings, notes
from evaluator.report.text.blocks import Block, Grid, ScoreGrid
from evaluator.report.text.document import as_text
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.report.text.outline import (
    MAX_LINES,
    MAX_SLICE_ENTRIES,
    heading,
    legend,
    without_scorer,
)
from evaluator.report.text.phrases import series
from evaluator.report.text.tables import Tables, by_results, per_row, unscored
from evaluator.results.analysis.run import Analysis
from evaluator.results.analysis.task import TaskReport

SCREEN = 42  # lines
_ROWS = (30, 24, 20, 16, 12, 10, 8, 6, 5, 4, 3, 2)
_COLUMNS = (40, 30, 24, 20, 16, 14, 12, 10, 9, 8, 7, 6, 5, 4, 3, 2)
_MIN_GRID_ROWS = 5  # beyond which a grid keeps columns rather than rows
_MAX_LEFT_OUT = 6


class Form(NamedTuple):
    blocks: Iterable[Block]  # made only while they fit
    left_out: str = ""


@dataclass
class Passage:
    """Something that the report says. The lower its `priority`, the sooner it grows."""

    priority: int
    least: Form
    fuller: Iterable[Form] = ()  # the fullest first
    blocks: list[Block] = field(default_factory=list)
    left_out: str = ""
    height: int = 0

    def take(self, form: Form, width: int, room: int | None = None) -> bool:
        """Take this form, unless it needs more than `room` lines."""
        blocks: list[Block] = []
        height = 0
        for block in filter(None, form.blocks):
            if room and isinstance(block, Grid | ScoreGrid) and height + len(block.rows) > room:
                return False
            blocks.append(block)
            height += _height([block], width)
            if room is not None and height > room:
                return False
        self.blocks, self.left_out, self.height = blocks, form.left_out, height
        return True


def brief(report: Analysis, models: Models, width: int) -> list[Block]:
    passages = [Passage(0, Form(notes.run_notes(report, 1)), [Form(notes.run_notes(report, 3))])]
    scored = [each for each in report.task_reports if each.headline]
    if len(scored) > 1:
        passages += _several_tasks(report, scored, models)
    elif scored:
        passages += _one_task(scored[0], models)
    if others := [each for each in report.task_reports if not each.headline]:
        passages.append(_without_scorers(others, alone=not scored))
    if models.revisions:
        few = Form([models.revisions_note(2)], "the other revisions" * (len(models.revisions) > 2))
        passages.append(Passage(4, few, [Form([models.revisions_note()])]))
    totals = notes.totals_note(report)

    def closing() -> list[Block]:
        blocks = [block for passage in passages for block in passage.blocks]
        return [legend(blocks), f"{_left_out(passages, len(scored) > 1)} {totals}".strip()]

    def spare() -> int:
        return SCREEN + 1 - sum(passage.height for passage in passages) - _height(closing(), width)

    for passage in passages:
        passage.take(passage.least, width)
    for passage in sorted(passages, key=lambda each: each.priority):
        least = Form(passage.blocks, passage.left_out)
        room = passage.height + max(spare(), 0)
        for form in passage.fuller:
            height = passage.height
            # A form also changes the legend, and the list of what is left out.
            if passage.take(form, width, room + 1) and (spare() >= 0 or passage.height <= height):
                break
            if passage.blocks != least.blocks or passage.left_out != least.left_out:
                passage.take(least, width)
    return [*(block for passage in passages for block in passage.blocks), *closing()]


def _height(blocks: Iterable[Block], width: int) -> int:
    """Count the lines of some blocks, with the empty one after them."""
    text = as_text(blocks, width)
    return text.count("\n") + 2 if text else 0


def _left_out(passages: Sequence[Passage], has_table: bool) -> str:
    ranked = sorted(passages, key=lambda each: each.priority)  # the list may be cut
    names = list(dict.fromkeys(passage.left_out for passage in ranked if passage.left_out))
    if not names:
        return ""
    if len(names) > _MAX_LEFT_OUT:
        names[_MAX_LEFT_OUT - 1 :] = ["and more"]
    table = ", or --table for the whole table" * (has_table and bool(passages[1].left_out))
    return f"Not shown: {'; '.join(names)}. Use evaluator report --detail{table}."


def _table(priority: int, grid: Grid, what: str, least: int = 0) -> Passage:
    """A table that can lose rows. `what` names the rows."""

    def form(rows: int) -> Form:
        more = len(grid.rows) - rows
        cut = f"{more:,} of {len(grid.rows):,} {what}" if rows else f"the {what}"
        return Form([grid.cut(rows)], cut * (more > 0))

    sizes = [len(grid.rows), *(rows for rows in _ROWS if least < rows < len(grid.rows))]
    return Passage(priority, form(least), map(form, sizes))


def _grid(
    priority: int, grid: ScoreGrid, rows: str, columns: str, *, optional: bool = False
) -> Passage:
    """A grid that can lose rows and columns, which `rows` and `columns` name."""
    height, width = len(grid.rows), len(grid.columns) - grid.summaries

    def form(size: tuple[int, int]) -> Form:
        sides = zip(size, (height, width), (rows, columns), strict=True)
        cut = [
            f"{whole - kept:,} of {whole:,} {what}" for kept, whole, what in sides if kept < whole
        ]
        return Form([grid.cut(*size)], ", ".join(cut))

    def worth(size: tuple[int, int]) -> tuple[int, int, int]:
        return min(size[0], _MIN_GRID_ROWS), size[0] * size[1], size[0]

    sizes = {(min(r, height), min(c, width)) for r in _ROWS for c in _COLUMNS}
    # No screen has room for more squares than these.
    fitting = sorted((s for s in sizes if s[0] * s[1] <= 3 * SCREEN), key=worth, reverse=True)
    least = Form([], f"the {counted(width, columns[:-1])}") if optional else form(fitting[-1])
    return Passage(priority, least, map(form, fitting))


def _sentences(
    priority: int, said: list[str], least: int, what: str, always: bool = False
) -> Passage:
    """Statements that can lose the last ones. `always` names them as left out even if all fit."""
    said = list(filter(None, said))
    counts = range(min(len(said), SCREEN), least, -1)
    forms = [Form([said[:n]], what * (always or n < len(said))) for n in (*counts, least)]
    return Passage(priority, forms[-1], forms[:-1])


def _optional(priority: int, blocks: Iterable[Block], what: str) -> Passage:
    return Passage(priority, Form([], what), [Form(blocks)])


def _one_task(task_report: TaskReport, models: Models) -> Iterator[Passage]:
    section = task_report.headline
    assert section is not None
    tables, found = Tables(section, models), section.overall
    yield Passage(0, Form([heading(task_report, section.measure.scorer)]))
    said, many = findings.answer(section), findings.has_many(section)
    yield _sentences(5, said, 1 + many, "the other comparisons", many)
    if section.ranking[0]["estimate"] is not None:
        ranking = tables.ranking(task_report.latency)
        if grid := tables.by_prompts():
            yield _grid(3, grid, "models" if len(tables.axes) == 2 else "rows", "prompts")
            yield _optional(8, [ranking], "the ranking with tokens and cost")
        else:
            what = {"model": "models", "prompt": "prompts"}.get(" ".join(tables.axes), "scores")
            is_crowded = len(task_report.sections) > 1 or bool(per_row([section]))
            yield _table(6 if is_crowded else 3, ranking, what, least=5 if is_crowded else 3)
    yield _table(2, per_row([section]), "counts of turns and tool calls", least=2)
    stopping = notes.stopping_note(task_report.facts)
    least = Form([notes.rows_in_all([section], 1), stopping], "some notes")
    yield Passage(1, least, [Form([notes.section_notes(section), stopping])])
    # Of a single arm without a score, the notes have said all.
    is_said = len(section.arms) == 1 and section.ranking[0]["estimate"] is None
    if not is_said and (lacking := findings.with_unscored_rows(section)):
        yield _table(9, tables.statuses(lacking), "row counts")
    if judges := tables.judges():
        yield _table(10, judges, "judge's costs")
    if wordings := tables.wordings():
        few = len(found.cells) <= MAX_LINES
        yield Passage(11, Form([], "the wordings"), [Form([wordings])] * few)
    for column, (values, _) in task_report.task.slices.items():
        few = len(values) * len(found.arms) <= MAX_SLICE_ENTRIES
        left_out = Form([], f"the {len(values):,} slices by {column}")
        yield Passage(7, left_out, [Form(_slices(tables, column))] * few)
    # Last, or the headline's tables would stand under another result's heading.
    if others := [each for each in task_report.sections if each is not section]:
        yield from _other_results(task_report, tables, [Tables(each, models) for each in others])


def _slices(tables: Tables, column: str) -> Iterator[Block]:
    yield tables.slices(column, compact=True)
    yield list(findings.within(tables, column))


def _other_results(
    task_report: TaskReport, headline: Tables, others: list[Tables]
) -> Iterator[Passage]:
    """Give each further result a section if they are few, or else one grid to all."""
    scorer = headline.section.measure.result.scorer
    own = [each.section for each in others if each.section.measure.result.scorer is not scorer]
    shared = _grid(4, by_results([headline, *others]), "rows", "other scores", optional=True)
    rows = notes.rows_in_all(own, 1)

    def with_rows(form: Form) -> Form:
        return Form([*form.blocks, rows], form.left_out or "the other scores' comparisons" * rivals)

    rivals = len(headline.section.arms) > 1
    sections = Form(chain.from_iterable(_section(task_report, each) for each in others))
    few = [sections] * (len(headline.section.arms) <= findings.MAX_SENTENCES)
    yield Passage(4, with_rows(shared.least), chain(few, map(with_rows, shared.fuller)))


def _section(task_report: TaskReport, tables: Tables) -> Iterator[Block]:
    section = tables.section
    yield heading(task_report, section.measure.scorer)
    yield findings.answer(section)
    if section.ranking[0]["estimate"] is not None and len(section.arms) > 1:
        yield tables.by_prompts() or tables.ranking()
    yield tables.judges()
    yield notes.section_notes(section)


def _several_tasks(
    report: Analysis, task_reports: list[TaskReport], models: Models
) -> Iterator[Passage]:
    table = ModelTable(report, models)
    grid = _grid(3, table.grid, "models", "tasks")

    def headed(form: Form) -> Form:
        return Form([table.heading, *form.blocks], form.left_out)

    yield Passage(3, headed(grid.least), map(headed, grid.fuller))
    yield _sentences(4, table.answer, 1, "the comparison of the best two")
    yield _sentences(2, table.notes, 1, "some notes")
    least, fuller = (notes.rows_in_all(report.sections, reasons) for reasons in (1, 3))
    yield Passage(5, Form([least], "some notes" * (least != fuller)), [Form([fuller])])
    headlines = [task_report.headline for task_report in task_reports if task_report.headline]
    yield _table(2, per_row(headlines), "counts of turns and tool calls", least=2)
    stopped = notes.stopping_note(*(each.facts for each in task_reports))
    yield _sentences(6, [stopped] if stopped else [], 0, "what early stopping saved")
    arms = [arm for section in headlines for arm in section.overall.arms if arm["items"]]
    yield _sentences(6, notes.warnings(arms), 0, "some notes")
    tables = [(p, Tables(each, models)) for p, each in zip(task_reports, headlines, strict=True)]
    extras = ["other scores"] * (len(report.sections) > len(task_reports))
    extras += ["slices"] * any(task_report.task.slices for task_report in task_reports)
    rest = f"each task's {series(['comparisons', 'costs', *extras])}"
    varied = [each for _, each in tables if each.axes != ["model"]]
    forms = [Form(_answers(varied, grids), rest) for grids in (True, False)] * bool(varied)
    whole = Form(
        chain.from_iterable(_section(*each) for each in tables),
        f"each task's {series(['costs', *extras])}",
    )
    yield Passage(6, Form([], rest), [whole, *forms])


def _answers(varied: Sequence[Tables], grids: bool) -> Iterator[Block]:
    """Say how prompts and settings compare, which the table of models by tasks pools."""
    for tables in varied:
        section = tables.section
        said = findings.answer(section)[:1]
        said += [each for each in findings.tallies(section) if not each.startswith("By model:")]
        yield f"{section.measure.task.name}: {' '.join(said)}"
        yield tables.by_prompts() if grids else None


def _without_scorers(task_reports: Sequence[TaskReport], *, alone: bool) -> Passage:
    names = f"Without a scorer: {series([each.task.name for each in task_reports[:3]])}"
    more = f", and {len(task_reports) - 3:,} more" * (len(task_reports) > 3)
    whole = Form(chain.from_iterable(map(without_scorer, task_reports)))
    blocks: list[Block] = [f"{names}{more}."]
    if alone:
        first = task_reports[0]
        blocks += [heading(first), notes.NO_SCORER, unscored(first.results, first.latency).cut(20)]
    return Passage(7, Form(blocks, "the counts of unscored replies"), [whole])
