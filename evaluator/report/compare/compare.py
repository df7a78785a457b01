"""Two runs, or two choices of cells, paired by item id, with a count of all that did not pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.report.compare.sides import (
    MeasuredArm,
    Side,
    SideLike,
    matched_arms,
    matched_by_name,
    open_sides,
    picked_arms,
)
from evaluator.report.text import notes
from evaluator.report.text.blocks import Block, Grid, Heading
from evaluator.report.text.document import as_text
from evaluator.report.text.phrases import Units, interval_name, name_of, series, verdict_sentence
from evaluator.results.analysis.comparisons import decide, difference
from evaluator.results.analysis.estimates import counts, estimate
from evaluator.results.measure import Entry, Measure, Sample, has_score
from evaluator.results.report_options import ReportOptions, settings_with
from evaluator.results.rows.selection import Selection
from evaluator.results.table import score_table
from evaluator.runs.results import Result, counter_of
from evaluator.sweep.settings import ReportSettings

NO_ITEM_IN_COMMON = (
    "have no item in common. Items pair by id, which by default comes from a row's whole content: "
    "give both tasks the same `id` column."
)
STOPPED_EARLY = (
    "A side stopped early, which this test does not allow for: it may overstate the gap."
)
_CHANGES_NO_SCORE = dict.fromkeys(["metrics", "timeout", "concurrency", "index"])


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Print it, or read its entries."""

    a: str
    b: str
    comparisons: list[Entry]
    """As a report's, with each side's score on the paired items and what did not pair."""
    unmatched: dict[str, list[str]]
    """The tasks, scorers and cells of each side that match none of the other's."""
    settings: ReportSettings

    def to_json(self) -> Entry:
        return {"format": 1, **vars(self), "settings": self.settings.model_dump(exclude={"detail"})}

    def __repr__(self) -> str:
        def verdict(entry: Entry, units: Units) -> str:
            return verdict_sentence(entry | {"pairs_lost": 0}, units, "A", "B", self.settings.level)

        return as_text([f"A is {self.a}, and B is {self.b}.", *outline(self, ("A", "B"), verdict)])


def compare(a: SideLike, b: SideLike, **options: Unpack[ReportOptions]) -> Comparison:
    """Compare two runs, or two choices of cells, on the items that they share.

    A minus B. A side is a run, its folder, or `DIR:model=x,prompt=y` to pick cells.

    The options replace the `report` settings of A's sweep, which apply to both sides.
    """
    first, second = open_sides(a, b)
    settings = settings_with(first.run.sweep.report, options)
    return Pairing(first, second, settings).compared()


class Pairing:
    """Matches the cells of two sides, and compares each pair."""

    def __init__(
        self,
        a: Side,
        b: Side,
        settings: ReportSettings | None = None,
        b_settings: ReportSettings | None = None,
    ) -> None:
        """`settings` default to those of A's sweep. `b_settings` replace them for B's scores."""
        self.a, self.b, self.settings = a, b, settings or a.run.sweep.report
        self.b_settings = b_settings or self.settings
        self._unmatched: dict[str, list[str]] = {"a": [], "b": []}
        tasks = [{each.task.name: each for each in side.selections} for side in (self.a, self.b)]
        matched = matched_by_name("task", *tasks)
        self._note_unmatched("task", tasks, matched)
        self.matches = [match for first, second in matched for match in self._match(first, second)]
        if not self.matches:
            raise InputError(
                f"no cell of {self.a.name} matches a cell of {self.b.name}. "
                "Pick one of each, as in DIR:model=x,prompt=y."
            )

    def compared(self) -> Comparison:
        entries = [_paired(*match) for match in self.matches]
        if not any(entry["pairs"] + entry["pairs_lost"] for entry in entries):
            raise InputError(f"{self.a.name} and {self.b.name} {NO_ITEM_IN_COMMON}")
        for key in {(entry["task"], entry["scorer"]) for entry in entries}:
            decide((e for e in entries if (e["task"], e["scorer"]) == key), self.settings)
        return Comparison(self.a.name, self.b.name, entries, self._unmatched, self.settings)

    def _match(
        self, first: Selection, second: Selection
    ) -> Iterator[tuple[MeasuredArm, MeasuredArm]]:
        arms = [picked_arms(each) for each in (first, second)]
        scorers = [{result.name: result for result in each.results} for each in (first, second)]
        matched, pairs = matched_arms(*arms), matched_by_name("scorer", *scorers)
        named = [{name_of(a.label): a for a in own} for own in arms]
        self._note_unmatched(f"{first.task.name}: cell", named, matched)
        self._note_unmatched(f"{first.task.name}: scorer", scorers, pairs)
        ours, theirs = self.a.run, self.b.run
        tables = score_table(ours, first.task), score_table(theirs, second.task)
        for one, other in pairs:
            a = Measure.of(first.task, tables[0], one, self.settings, ours.sweep.seed, first.wanted)
            b = Measure.of(
                second.task, tables[1], other, self.b_settings, ours.sweep.seed, second.wanted
            )
            a.check()
            b.check()
            if (one.is_of_set or other.is_of_set) and _formula(one) != _formula(other):
                raise InputError(
                    f'"{a.scorer}" and "{b.scorer}" are different kinds of figure, so they cannot '
                    "be paired. Pick the same on both sides, as in DIR:scorer=NAME."
                )
            if one.scorer.range != other.scorer.range or a.whole != b.whole:
                raise InputError(
                    f'the scorers "{a.scorer}" and "{b.scorer}" differ in range or in `aggregate`, '
                    "so their scores cannot be paired. Run both sides with one scorer."
                )
            scale = a.scale.joined(b.scale)
            a, b = replace(a, scale=scale), replace(b, scale=scale)
            for x, y in matched:
                yield MeasuredArm(ours, a, x), MeasuredArm(theirs, b, y)

    def _note_unmatched(
        self, kind: str, sides: list[dict[str, Any]], matched: list[tuple[Any, Any]]
    ) -> None:
        for number, (side, own) in enumerate(zip("ab", sides, strict=True)):
            used = {id(pair[number]) for pair in matched}
            self._unmatched[side] += [f"{kind} {n}" for n, it in own.items() if id(it) not in used]


def _formula(result: Result) -> object:
    """What makes a figure of the whole set from a result's rows."""
    counter = counter_of(result.scorer)
    return counter.formula if counter else result.metric


def _paired(first: MeasuredArm, second: MeasuredArm) -> Entry:
    a, b, ids = first.measure, second.measure, (first.ids(), second.ids())
    _, in_a, in_b = np.intersect1d(*ids, assume_unique=True, return_indices=True)
    # In A's own order, so that the figures are those of its report.
    order = np.argsort(in_a)
    in_a, in_b = in_a[order], in_b[order]
    ours, theirs = a.sample(first.arm.cells)[in_a], b.sample(second.arm.cells)[in_b]
    declared = [m.clusters[at] for m, at in ((a, in_a), (b, in_b)) if m.clusters is not None]
    clusters = min(declared, key=lambda each: len(np.unique(each)), default=None)
    found = difference(a, ours, theirs, clusters)
    kept = has_score(ours) & has_score(theirs)
    unasked = a.not_given(first.arm.cells)[in_a] & b.not_given(second.arm.cells)[in_b]
    found["pairs_lost"] -= int(np.count_nonzero(unasked))

    def side(measured: MeasuredArm, values: Sample, count: int) -> Entry:
        _, measure, arm = measured
        return {
            **estimate(measure, values[kept], None if clusters is None else clusters[kept]),
            "counts": counts(measure.scores.status, measure.rows, arm.cells),
            "unpaired": count - len(in_a),
        }

    return {
        **a.heading,
        "a": first.arm.label,
        "b": second.arm.label,
        **found,
        "range": a.scale.range and list(a.scale.range),
        "scores": {"a": side(first, ours, len(ids[0])), "b": side(second, theirs, len(ids[1]))},
        "notes": list(_notes(a, b)),
    }


def _notes(a: Measure, b: Measure) -> Iterator[str]:
    if a.task.settings.id and a.task.items.name != b.task.items.name:
        yield "The sides' data differ, so one id may stand for different content."
    ours, theirs = (m.result.scorer.settings.model_copy(update=_CHANGES_NO_SCORE) for m in (a, b))
    if ours != theirs:
        yield "The sides' scorers have different settings."
    if any(min(each.wanted) < len(each.task) for each in (a, b)):
        yield STOPPED_EARLY


def outline(
    found: Comparison,
    names: tuple[str, str],
    verdict: Callable[[Entry, Units], str],
    *,
    tested: bool = True,
) -> Iterator[Block]:
    """Each comparison's verdict, both sides' scores on the paired items, and what did not pair."""
    compared, level = found.comparisons, found.settings.level
    for entry in compared:
        scores = entry["scores"].values()
        units, rows, unpaired = Units.of(entry["range"], scores), [], []
        for name, side, score in zip(names, "ab", scores, strict=True):
            label = f"{name.removeprefix('the ')}: {name_of(entry[side])}"
            lacking = [
                f"{n:,}" if n else "" for n in map(score["counts"].get, ("failed", "pending"))
            ]
            rows.append([label, *units.columns(score), *lacking])
            if score["unpaired"]:
                unpaired.append(f"{score['unpaired']:,} only in {name}")
        if entry["pairs_lost"]:
            unpaired.append(f"{entry['pairs_lost']:,} without a score on both sides")
        extent = counted(entry["pairs"], "pair")
        if entry["clusters"] < entry["pairs"]:
            extent += f" in {counted(entry['clusters'], 'cluster')}"
        yield Heading(f"{entry['task']}: {entry['scorer']} ({extent})")
        yield verdict(entry, units)
        yield Grid(["", "Score", interval_name(level), "Failed", "Pending"], rows, together=2)
        remarks = [f"Not paired: {series(unpaired)}."] if unpaired else []
        yield [*remarks, *entry["notes"], *notes.warnings([entry])]
    for name, own in zip(names, found.unmatched.values(), strict=True):
        if own:
            yield f"Only in {name}, and not compared: {'; '.join(own)}."
    estimates = [*compared, *(score for entry in compared for score in entry["scores"].values())]
    yield notes.methods(estimates, compared * tested, level, found.settings.correction)
