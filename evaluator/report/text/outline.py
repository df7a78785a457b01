"""What a report says, and in which order: the answer first, and detail on request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from evaluator.core.wording import counted
from evaluator.report.text import notes
from evaluator.report.text.document import Block, Grid, Heading
from evaluator.report.text.phrases import (
    axis_name,
    differs,
    is_tested,
    name_of,
    sentence,
    series,
    sides_of,
    slice_name,
    turned,
)
from evaluator.report.text.tables import Tables, model_means, unscored
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.task import TaskReport
from evaluator.results.analysis.whole import Analysis
from evaluator.results.measure import Entry

# Without `detail`, no list or table beside the ranking grows beyond these.
_MAX_SENTENCES = 6
_MAX_NAMES = 3
_MAX_LINES = 12
_MAX_SLICE_ENTRIES = 48

_LEGEND = {
    "Group": "Rows that share a letter under Group cannot be told apart.",
    "Wordings": "Wordings: the lowest and highest score within a prompt family.",
    "Tokens": "Tokens: the mean a reply, in and out.",
    "Cost": "Cost: of all the rows.",
    "Latency": "Latency: the median.",
    "Bounds": "Bounds: the score if all left-out rows were wrong, or right.",
    "p": "A star marks a detectable difference.",
    "W-L": "W-L: the items, or clusters, on which A scored higher and lower.",
    "Lost": "Lost: the items that lack a score on a side.",
}


def outline(report: Analysis) -> list[Block]:
    blocks: list[Block] = [*notes.run_notes(report)]
    for part in report.parts:
        blocks += _task(part)
    if any(model["estimate"] is not None for model in report.models):
        blocks += [
            Heading(f"Mean of {series(notes.averaged(report.models))}"),
            model_means(report.models, report.settings.level),
            notes.means_note(report.models),
        ]
    else:
        blocks += notes.absent_means(report.models)
    closing = f"{notes.method_note(report)} {notes.totals_note(report)}".strip()
    return [*blocks, legend(blocks), closing]


def answer(section: Section) -> list[str]:
    """Up to a few comparisons, the leader's first. Otherwise its nearest rivals and a tally."""
    tables, compared, by_ranks = Tables(section), section.overall.comparisons, section.by_ranks
    units, axes, leader = tables.units, tables.axes, section.ranking[0]
    if leader["estimate"] is None:
        return ["No row has a score."]
    name, score = name_of(leader, axes), units.with_interval(leader)
    if not compared:
        return [f"{name} scores {score}."]
    if len(compared) <= _MAX_SENTENCES:
        first = sorted(by_ranks, key=lambda at: (not is_tested(by_ranks[at]), sorted(at)))
        return [sentence(by_ranks[at], units, axes) for at in first]
    said = [f"Highest: {name}, at {score}."]
    if tied := [name_of(entry, axes) for entry in section.ranking[1:] if 0 in entry["groups"]]:
        others = tied[0] if len(tied) == 1 else f"the next {len(tied)}"
        said[0] += f" It cannot be told apart from {others}."
    with_leader = [entry for at, entry in by_ranks.items() if 0 in at and entry["pairs"]]
    for axis, own in _by_axis(compared):
        if rivals := [entry for entry in with_leader if entry["axis"] == own[0]["axis"]]:
            said.append(sentence(min(rivals, key=lambda e: abs(e["difference"])), units, axes))
        said.append(f"By {axis}: {_tally(own)}.")
    return said


def _by_axis(compared: Sequence[Entry]) -> list[tuple[str, list[Entry]]]:
    return [(axis_name(axis), list(own)) for axis, own in groupby(compared, lambda e: e["axis"])]


def _tally(compared: Sequence[Entry]) -> str:
    """What many comparisons come to. If they repeat a few pairs of sides, those are named."""
    tested = [entry for entry in compared if is_tested(entry)]
    wins = Counter(sides_of(turned(e) if e["verdict"] == "b" else e) for e in tested if differs(e))
    settings = Counter(frozenset(sides_of(entry)) for entry in tested)
    if not wins:
        said = [f"no detectable difference in {counted(len(tested), 'comparison')}"] * bool(tested)
    elif len(tested) > len(settings) and len(settings) <= _MAX_NAMES:
        said = [
            f"{a} beats {b} in {count} of {counted(settings[frozenset((a, b))], 'setting')}"
            for (a, b), count in wins.most_common()
        ]
    else:
        said = [f"a difference shows in {wins.total()} of {counted(len(tested), 'comparison')}"]
    if untested := len(compared) - len(tested):
        said.append(f"{counted(untested, 'comparison')} could not be tested, for lack of pairs")
    return "; ".join(said)


def _task(part: TaskReport) -> Iterator[Block]:
    name, extent = part.task.name, notes.extent(part.facts)
    if not part.sections:
        yield Heading(f"{name} ({extent})")
        yield notes.NO_SCORER
        yield unscored(part.results, part.latency)
        if capped := sum(entry["capped"] for entry in part.results):
            yield f"Cut off by max_tokens: {counted(capped, 'reply', 'replies')}."
    for number, section in enumerate(part.sections):
        yield Heading(f"{name}: {section.measure.scorer} ({extent})")
        # All of a task's scorers read the same replies, so their usage is given once.
        yield from _section(section, () if number else part.latency)
        if not number:
            yield notes.stopping_note(part.facts)


def _section(section: Section, latency: Sequence[Entry]) -> Iterator[Block]:
    tables, detail, found = Tables(section), section.measure.settings.detail, section.overall
    if section.ranking[0]["estimate"] is None:
        yield [*answer(section), *notes.row_notes(section)]
        yield tables.statuses(found.arms)
        return
    yield answer(section)
    yield tables.ranking(latency)
    if detail or len(found.cells) <= _MAX_LINES:
        yield tables.wordings()
    yield tables.judges()
    yield notes.section_notes(section)
    shown = lacking = with_unscored_rows(section)
    if not detail and len(lacking) > _MAX_SENTENCES:
        shown = [arm for arm in lacking if arm["bounds"] != [arm["estimate"]] * 2][:_MAX_LINES]
    yield tables.statuses(shown)
    hidden = ["every comparison"] * (len(found.comparisons) > _MAX_SENTENCES)
    hidden += ["every row count"] * (len(shown) < len(lacking))
    for column, (values, _) in section.measure.task.slices.items():
        if detail or len(values) * len(found.arms) <= _MAX_SLICE_ENTRIES:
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


def within(tables: Tables, column: str) -> Iterator[str]:
    """What the comparisons in a column's slices come to."""
    parts = tables.section.sliced(column)
    compared = [entry for part in parts for entry in part.comparisons]
    differing = [entry for entry in compared if differs(entry)]
    if len(differing) <= _MAX_NAMES:
        yield from (sentence(entry, tables.units, tables.axes) for entry in differing)
        if rest := [entry for entry in compared if not differs(entry)]:
            yield f"{'Otherwise' if differing else 'Within these slices'}, {_tally(rest)}."
    elif len(parts) <= _MAX_NAMES:
        for part in parts:
            for axis, own in _by_axis(part.comparisons):
                yield f"On {slice_name(own[0]['slice'])}, by {axis}: {_tally(own)}."
    else:
        yield f"Within these slices, {_tally(compared)}."
    overall = {entry["warning"] for entry in tables.section.overall.arms}
    arms = [arm for part in parts for arm in part.arms if arm["warning"] not in overall]
    yield from notes.without_scores(arms, tables.axes)
    for warning in notes.warnings(arm for arm in arms if arm["items"])[:1]:
        yield f"In a slice, {warning[0].lower()}{warning[1:]}"


def with_unscored_rows(section: Section) -> list[Entry]:
    """The arms that have rows without a score, those with the most first."""

    def count(arm: Entry) -> int:
        return int(sum(arm["counts"].values()) - arm["counts"]["scored"])

    return sorted(filter(count, section.overall.arms), key=count, reverse=True)


def legend(blocks: Sequence[Block]) -> str:
    grids = [block for block in blocks if isinstance(block, Grid) and block]
    shown = {name for grid in grids for name in grid.cells()[0][grid.labels :]}
    return " ".join(text for name, text in _LEGEND.items() if name in shown)
