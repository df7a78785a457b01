"""What a whole report says, and in which order: the answer first, and detail on request."""

from collections.abc import Iterator, Sequence

from evaluator.core.wording import counted
from evaluator.report.text import notes
from evaluator.report.text.blocks import Block, Grid, Heading
from evaluator.report.text.findings import (
    MAX_SENTENCES,
    answer,
    has_many,
    with_unscored_rows,
    within,
)
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.report.text.phrases import series
from evaluator.report.text.tables import Tables, per_row, unscored
from evaluator.results.analysis.run import Analysis
from evaluator.results.analysis.task import TaskReport
from evaluator.results.measure import Entry

# Without `detail`, no table beside the scores grows beyond these.
MAX_LINES = 12
MAX_SLICE_ENTRIES = 48

_LEGEND = {
    "Group": "Rows that share a letter under Group cannot be told apart.",
    "Wordings": "Wordings: the lowest and highest score within a prompt family.",
    "Tokens": "Tokens: the mean per reply, in and out.",
    "Cost": "Cost: of all the rows.",
    "Latency": "Latency: the median.",
    "Bounds": "Bounds: the score if all left-out rows were wrong, or right.",
    "p": "A star marks a detectable difference.",
    "W-L": "W-L: the items, or clusters, on which A scored higher and lower.",
    "Lost": "Lost: the items that lack a score on a side.",
}


def outline(report: Analysis, models: Models) -> list[Block]:
    blocks: list[Block] = [*notes.run_notes(report)]
    detail = report.settings.detail
    if report.models:
        table = ModelTable(report, models)
        blocks += [table.heading, table.grid, table.answer, table.notes]
        if detail:
            blocks += [table.differences(), table.methods]
    for task_report in report.task_reports:
        blocks += _task(task_report, models)
    closing = notes.totals_note(report)
    if detail:
        compared = [entry for each in report.sections for entry in each.overall.comparisons]
        closing = f"{notes.method_note(report, compared)} {closing}".strip()
    return [*blocks, models.revisions_note(), legend(blocks), closing]


def heading(task_report: TaskReport, scorer: str | None = None) -> Heading:
    name = task_report.task.name + (f": {scorer}" if scorer else "")
    return Heading(f"{name} ({notes.extent(task_report.facts)})")


def without_scorer(task_report: TaskReport) -> Iterator[Block]:
    yield heading(task_report)
    yield notes.NO_SCORER
    yield unscored(task_report.results, task_report.latency)
    if capped := sum(entry["capped"] for entry in task_report.results):
        yield f"Cut off by max_tokens: {counted(capped, 'reply', 'replies')}."


def _task(task_report: TaskReport, models: Models) -> Iterator[Block]:
    if not task_report.sections:
        yield from without_scorer(task_report)
    for section in sorted(task_report.sections, key=lambda each: each is not task_report.headline):
        yield heading(task_report, section.measure.scorer)
        # All of a task's scorers read the same replies, so their usage is given once.
        yield from _section(
            Tables(section, models), task_report.latency * (section is task_report.headline)
        )
        if section is task_report.headline:
            yield per_row([section])
            yield notes.stopping_note(task_report.facts)


def _section(tables: Tables, latency: Sequence[Entry]) -> Iterator[Block]:
    section = tables.section
    detail, found = section.measure.settings.detail, section.overall
    if section.ranking[0]["estimate"] is None:
        yield [*answer(section), *notes.row_notes(section)]
        yield tables.statuses(found.arms)
        return
    yield answer(section)
    yield tables.by_prompts()
    yield tables.ranking(latency)
    if detail or len(found.cells) <= MAX_LINES:
        yield tables.wordings()
    yield tables.judges()
    yield notes.section_notes(section)
    shown = lacking = with_unscored_rows(section)
    if not detail and len(lacking) > MAX_SENTENCES:
        shown = [arm for arm in lacking if arm["bounds"] != [arm["estimate"]] * 2][:MAX_LINES]
    yield tables.statuses(shown)
    hidden = ["every comparison"] * has_many(section)
    hidden += ["every row count"] * (len(shown) < len(lacking))
    for column, (values, _) in section.measure.task.slices.items():
        if detail or len(values) * len(found.arms) <= MAX_SLICE_ENTRIES:
            yield tables.slices(column, compact=not detail)
            yield list(within(tables, column))
        else:
            hidden.append(f"the {len(values)} slices by {column}")
    if detail:
        yield tables.comparisons()
        yield from map(tables.slice_comparisons, section.measure.task.slices)
        yield from map(tables.confusion, section.arms)
    elif hidden:
        yield f"For {series(hidden)}: evaluator report --detail."


def legend(blocks: Sequence[Block]) -> str:
    grids = [block for block in blocks if isinstance(block, Grid) and block]
    shown = {name for grid in grids for name in grid.cells()[0][grid.labels :]}
    return " ".join(text for name, text in _LEGEND.items() if name in shown)
