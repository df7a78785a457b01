"""What a task's comparisons come to, in a few sentences.

Of a large task only the comparisons that are named are read, since each takes time to work out.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from math import comb

from evaluator.core.wording import counted
from evaluator.report.text import notes
from evaluator.report.text.phrases import (
    axis_name,
    beats,
    differs,
    is_tested,
    name_of,
    sides_of,
    slice_name,
    swapped,
)
from evaluator.report.text.tables import Tables
from evaluator.results.analysis.comparisons import between
from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry

MAX_SENTENCES = 6
_MAX_NAMES = 3
_MAX_TALLIED = 150  # comparisons


def pair(section: Section, first: int, second: int) -> Entry | None:
    """Return the comparison of two arms by their ranks, if they differ on one axis."""
    return section.by_ranks.get((first, second)) or section.by_ranks.get((second, first))


def top_two(section: Section) -> Entry | None:
    """Compare the best two arms. If they differ on several axes, it is the ranking's own test."""
    size = sum(entry["estimate"] is not None for entry in section.ranking)
    if size < 2:
        return None
    if (found := pair(section, 0, 1)) or section.stopped:
        return found
    measure, (a, b) = section.measure, (section.arms[n] for n in section.order[:2])
    found = between(measure, a, b, measure.sample(a.cells), measure.sample(b.cells))
    others = comb(size, 2) - len(section.by_ranks)
    if size < len(section.arms):
        others += sum(max(ranks) >= size for ranks in section.by_ranks)
    if (p := found["p"]) is not None and measure.settings.correction != "none":
        p = min(p * others, 1.0)
    verdict = None if 0 in section.ranking[1]["groups"] else "a"
    sides = {"a": a.label, "b": b.label, "axis": None, "slice": None}
    return measure.heading | found | sides | {"p_adjusted": p, "verdict": verdict}


def has_many(section: Section) -> bool:
    """Whether the answer leaves comparisons out."""
    return len(section.by_ranks) > MAX_SENTENCES


def answer(section: Section) -> list[str]:
    """State up to a few comparisons, the leader's first. Of many, state its closest and a tally."""
    tables, leader = Tables(section), section.ranking[0]
    if leader["estimate"] is None:
        return ["No row has a score."]
    name, score = name_of(leader, tables.axes), tables.units.with_interval(leader)
    top = top_two(section)
    if not has_many(section):
        by_ranks = section.by_ranks
        first = sorted(by_ranks, key=lambda at: (not is_tested(by_ranks[at]), sorted(at)))
        compared = [top] if top and top["axis"] is None else []
        compared += [by_ranks[at] for at in first]
        return list(map(tables.sentence, compared)) or [f"{name} scores {score}."]
    said = [f"Highest: {name}, at {score}."]
    tied = sum(0 in entry["groups"] for entry in section.ranking[1:])
    if tied > 1 and not section.stopped:
        said[0] += f" It cannot be told apart from the next {tied:,}."
    rivals = {top["axis"]: top} if top else {}
    for axis, rank in _nearest_rivals(section, tables.axes).items():
        if axis not in rivals and (found := pair(section, 0, rank)) and found["pairs"]:
            rivals[axis] = found
    return [*said, *map(tables.sentence, rivals.values()), *tallies(section)]


def _nearest_rivals(section: Section, axes: Sequence[str]) -> dict[str, int]:
    """For each axis, the rank of the best arm that differs from the leader on that alone."""
    leader = {axis: name_of(section.ranking[0], [axis]) for axis in axes}
    found: dict[str, int] = {}
    for rank, entry in enumerate(section.ranking):
        differing = [axis for axis in axes if name_of(entry, [axis]) != leader[axis]]
        if len(differing) == 1:
            found.setdefault(differing[0], rank)
    return found


def tallies(section: Section) -> list[str]:
    """What the comparisons on each axis come to. A large task has none."""
    if len(section.by_ranks) > _MAX_TALLIED:
        return []
    return [f"By {axis}: {_tally(own)}." for axis, own in _by_axis(section.overall.comparisons)]


def _by_axis(compared: Sequence[Entry]) -> list[tuple[str, list[Entry]]]:
    return [(axis_name(axis), list(own)) for axis, own in groupby(compared, lambda e: e["axis"])]


def _tally(compared: Sequence[Entry]) -> str:
    """What many comparisons come to. If they repeat a few pairs of sides, those are named."""
    tested = [entry for entry in compared if is_tested(entry)]
    wins = Counter(sides_of(swapped(e) if e["verdict"] == "b" else e) for e in tested if differs(e))
    settings = Counter(frozenset(sides_of(entry)) for entry in tested)
    if not wins:
        said = [f"no detectable difference in {counted(len(tested), 'comparison')}"] * bool(tested)
    elif len(tested) > len(settings) and len(settings) <= _MAX_NAMES:
        said = [
            f"{a} {beats(tested[0])} {b} in {count} of "
            f"{counted(settings[frozenset((a, b))], 'setting')}"
            for (a, b), count in wins.most_common()
        ]
    else:
        said = [f"a difference shows in {wins.total()} of {counted(len(tested), 'comparison')}"]
    if untested := len(compared) - len(tested):
        said.append(f"{counted(untested, 'comparison')} could not be tested, for lack of pairs")
    return "; ".join(said)


def within(tables: Tables, column: str) -> Iterator[str]:
    """What the comparisons in a column's slices come to."""
    parts = tables.section.sliced(column)
    compared = [entry for part in parts for entry in part.comparisons]
    differing = [entry for entry in compared if differs(entry)]
    if len(differing) <= _MAX_NAMES:
        yield from map(tables.sentence, differing)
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
