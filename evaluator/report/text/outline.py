"""What a report says, and in which order: the answer first, and detail on request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evaluator.core.wording import counted
from evaluator.report.text import notes
from evaluator.report.text.document import Block, Grid, Heading, Paragraph
from evaluator.report.text.phrases import (
    axis_name,
    is_tested,
    name_of,
    sentence,
    series,
    slice_name,
    turned,
)
from evaluator.report.text.tables import Tables, identity, model_means, unscored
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
    blocks: list[Block] = [Paragraph(note) for note in notes.run_notes(report)]
    for part in report.parts:
        blocks += _task(part)
    if any(model["estimate"] is not None for model in report.models):
        blocks += _across_tasks(report.models, report.settings.level)
    closing = [legend(blocks), f"{notes.method_note(report)} {notes.totals_note(report)}".strip()]
    return blocks + [Paragraph(text) for text in closing if text]


def _across_tasks(models: Sequence[Entry], level: float) -> Iterator[Block]:
    yield Heading(f"Mean of {series([task['task'] for task in models[0]['tasks']])}")
    yield model_means(models, level)
    text = f"{models[0]['averaging']} The interval (MOVER) is about these tasks, not others."
    if any(model["estimate"] is None for model in models):
        text += " A model that has no score on one of them has no mean."
    yield Paragraph(text)


def answer(section: Section) -> list[str]:
    """Up to a few comparisons, the leader's first. Otherwise its nearest rivals and a tally."""
    tables, compared = Tables(section), section.overall.comparisons
    units, axes, leader = tables.units, tables.axes, section.ranking[0]
    if leader["estimate"] is None:
        return ["No row has a score."]
    name, score = name_of(leader, axes), units.with_interval(leader)
    if not compared:
        return [f"{name} scores {score}."]
    if len(compared) <= _MAX_SENTENCES:
        place = {identity(entry): n for n, entry in enumerate(section.ranking)}
        first = sorted(
            compared, key=lambda e: (not is_tested(e), sorted(place[identity(e[s])] for s in "ab"))
        )
        return [sentence(entry, units, axes) for entry in first]
    said = [f"Highest: {name}, at {score}.{_ties(section, axes)}"]
    for axis in dict.fromkeys(entry["axis"] for entry in compared):
        own = [entry for entry in compared if entry["axis"] == axis]
        rivals = [
            entry
            for entry in own
            if identity(leader) in (identity(entry["a"]), identity(entry["b"])) and entry["pairs"]
        ]
        if rivals:
            said.append(sentence(min(rivals, key=lambda e: abs(e["difference"])), units, axes))
        said.append(f"By {_tally(axis, own)}")
    return said


def _ties(section: Section, axes: Sequence[str]) -> str:
    tied = [name_of(entry, axes) for entry in section.ranking[1:] if 0 in entry["groups"]]
    if len(tied) == 1:
        return f" It cannot be told apart from {tied[0]}."
    return f" It cannot be told apart from the next {len(tied)}." if tied else ""


def _tally(axis: str, compared: Sequence[Entry]) -> str:
    tested = [entry for entry in compared if is_tested(entry)]
    found = [_findings(axis, tested)] if tested else []
    return f"{axis_name(axis)}: {'; '.join(found + _untested(compared))}."


def _findings(axis: str, tested: Sequence[Entry]) -> str:
    def named(entry: Entry) -> tuple[str, str]:
        return name_of(entry["a"], [axis]), name_of(entry["b"], [axis])

    wins = Counter(named(turned(e) if e["verdict"] == "b" else e) for e in tested if _differs(e))
    settings = Counter(frozenset(named(entry)) for entry in tested)
    if not wins:
        return f"no detectable difference in {counted(len(tested), 'comparison')}"
    if len(tested) > len(settings) and len(settings) <= _MAX_NAMES:
        return "; ".join(
            f"{a} beats {b} in {count} of {counted(settings[frozenset((a, b))], 'setting')}"
            for (a, b), count in wins.most_common()
        )
    return f"a difference shows in {wins.total()} of {counted(len(tested), 'comparison')}"


def _untested(compared: Sequence[Entry]) -> list[str]:
    count = sum(not is_tested(entry) for entry in compared)
    return [f"{counted(count, 'comparison')} could not be tested, for lack of pairs"] * bool(count)


def _differs(entry: Entry) -> bool:
    return entry["verdict"] in ("a", "b")


def _task(part: TaskReport) -> Iterator[Block]:
    facts = part.facts
    if not part.sections:
        yield Heading(f"{facts['task']} ({notes.extent(facts)})")
        yield Paragraph(
            "This task has no scorer. Read its replies with evaluator show or export, or add a "
            "scorer and run again: no reply is bought twice."
        )
        yield unscored(part.results, part.latency)
        if capped := sum(entry["capped"] for entry in part.results):
            yield Paragraph(f"Cut off by max_tokens: {counted(capped, 'reply', 'replies')}.")
    for number, section in enumerate(part.sections):
        yield Heading(f"{facts['task']}: {section.measure.scorer} ({notes.extent(facts)})")
        # All of a task's scorers read the same replies, so their usage is given once.
        yield from _section(section, None if number else part.latency)
        if facts["early_stop"] and not number:
            yield Paragraph(notes.stopping_note(facts))


def _section(section: Section, latency: Sequence[Entry] | None) -> Iterator[Block]:
    tables, detail, found = Tables(section), section.measure.settings.detail, section.overall
    if section.ranking[0]["estimate"] is None:
        yield from _statements([*answer(section), *notes.row_notes(found.cells, section)])
        yield tables.statuses(found.arms)
        return
    yield from _statements(answer(section))
    yield tables.ranking(latency, wordings=detail or len(found.cells) <= _MAX_LINES)
    if found.cells[0]["judge"]:
        yield tables.judges()
    yield from _statements(notes.section_notes(section))
    troubled = sorted((arm for arm in found.arms if _unread(arm)), key=_unread, reverse=True)
    left_out = [arm for arm in troubled if arm["bounds"] != [arm["estimate"]] * 2]
    if shown := troubled if detail or len(troubled) <= _MAX_SENTENCES else left_out[:_MAX_LINES]:
        yield tables.statuses(shown)
    hidden = ["every comparison"] * (len(found.comparisons) > _MAX_SENTENCES)
    hidden += ["every row count"] * (len(shown) < len(troubled))
    for column, (values, _) in section.measure.task.slices.items():
        if detail or len(values) * len(found.arms) <= _MAX_SLICE_ENTRIES:
            yield tables.slices(column)
            yield from _statements(within(tables, column))
        else:
            hidden.append(f"the {len(values)} slices by {column}")
    if detail:
        yield from tables.comparisons()
        yield from tables.confusions()
    elif hidden:
        yield Paragraph(f"For {series(hidden)}: evaluator report --detail.")


def within(tables: Tables, column: str) -> Iterator[str]:
    """What the comparisons in a column's slices come to."""
    parts = tables.section.sliced(column)
    compared = [entry for part in parts for entry in part.comparisons]
    differing = [entry for entry in compared if _differs(entry)]
    tested, untested = sum(map(is_tested, compared)), _untested(compared)
    if len(differing) <= _MAX_NAMES:
        yield from (sentence(entry, tables.units, tables.axes) for entry in differing)
        rest = tested - len(differing)
        others = counted(rest, "other comparison" if differing else "comparison")
        if found := [f"no detectable difference in {others}"] * bool(rest) + untested:
            yield f"Within these slices, {'; '.join(found)}."
    elif len(parts) <= _MAX_NAMES:
        for part in parts:
            axes = dict.fromkeys(entry["axis"] for entry in part.comparisons)
            for axis in axes:
                tally = _tally(axis, [each for each in part.comparisons if each["axis"] == axis])
                yield f"On {slice_name(part.arms[0]['slice'])}, by {tally}"
    else:
        shown = f"a difference shows in {len(differing)} of {tested} comparisons"
        yield f"In slices, {'; '.join([shown, *untested])}."
    overall = {entry["warning"] for entry in tables.section.overall.arms}
    arms = [arm for part in parts for arm in part.arms if arm["warning"] not in overall]
    yield from notes.without_scores(arms, tables.axes)
    arms = [arm for arm in arms if arm["items"]]
    yield from (
        f"In a slice, {warning[0].lower()}{warning[1:]}" for warning in notes.warnings(arms)[:1]
    )


def _unread(entry: Entry) -> int:
    counts: dict[str, int] = entry["counts"]
    return sum(counts.values()) - counts["scored"]


def _statements(texts: Iterator[str] | Sequence[str]) -> list[Paragraph]:
    said = list(texts)
    return [Paragraph(text, listed=len(said) > 1) for text in said]


def legend(blocks: Sequence[Block]) -> str:
    grids = [block for block in blocks if isinstance(block, Grid)]
    shown = {name for grid in grids for name in grid.lines()[0][grid.labels :]}
    return " ".join(text for name, text in _LEGEND.items() if name in shown)
