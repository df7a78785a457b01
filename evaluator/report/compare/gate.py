"""A release gate: it passes only on evidence that the candidate is not worse by more than a margin.

Too little data never passes, and neither does a candidate whose calls fail.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from evaluator.core.errors import InputError
from evaluator.report.compare.compare import Comparison, Pairing, outline
from evaluator.report.compare.sides import MeasuredArm, Side, SideLike, open_sides, share_replies
from evaluator.report.text.document import as_text
from evaluator.report.text.phrases import Units
from evaluator.results.measure import Entry
from evaluator.results.report_options import settings_with
from evaluator.runs.results import is_higher_better
from evaluator.sweep.settings import ReportSettings

GateOutcome: TypeAlias = Literal["pass", "worse", "undecided"]

_EXIT_CODES = {"pass": 0, "worse": 5, "undecided": 6}
_NAMES = ("the candidate", "the base")
_VERDICTS = {
    "pass": "PASS: a loss beyond the margin is ruled out.",
    "worse": "WORSE: the candidate loses more than the margin.",
    "undecided": "UNDECIDED: a loss beyond the margin is neither ruled out nor shown.",
}


@dataclass(frozen=True)
class GateResult:
    """What `gate` found. It is true only if it passed."""

    margin: float
    comparison: Comparison
    """The candidate is its side `a`, so a negative difference is a loss."""

    @property
    def comparisons(self) -> list[Entry]:
        return [entry | {"outcome": self._outcome(entry)} for entry in self.comparison.comparisons]

    @property
    def outcome(self) -> GateOutcome:
        """All must pass, so the chance of a false pass needs no correction for their number."""
        found = {entry["outcome"] for entry in self.comparisons}
        if "worse" in found:
            return "worse"
        return "undecided" if "undecided" in found or self.comparison.unmatched["b"] else "pass"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.outcome]

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def to_json(self) -> Entry:
        own = {"format": 1, "outcome": self.outcome, "margin": self.margin}
        return own | self.comparison.to_json() | {"comparisons": self.comparisons}

    def __repr__(self) -> str:
        found = self.comparison
        verdict = _VERDICTS[self.outcome]
        if found.unmatched["b"] and self.outcome == "undecided":
            verdict = (
                "UNDECIDED: the candidate lacks part of the base. Run it, or narrow the base, "
                "as in DIR:task=x,model=y."
            )
        sides = f"The base is {found.b}, and the candidate is {found.a}."
        return as_text([verdict, sides, *outline(found, _NAMES, self._sentence, tested=False)])

    def _outcome(self, entry: Entry) -> GateOutcome:
        if entry["low"] is None:
            return "undecided"
        if entry["low"] >= -self.margin:
            return "pass"
        return "worse" if entry["high"] < -self.margin else "undecided"

    def _sentence(self, entry: Entry, units: Units) -> str:
        outcome = self._outcome(entry)
        if entry["difference"] is None:
            return "Undecided: no item has a score on both sides."
        text = (
            f"{outcome.capitalize()}: the candidate differs from the base by "
            f"{units.gap(entry['difference'])}, {units.interval(entry)}. "
            f"The margin is {units.gap(self.margin)}."
        )
        counts = entry["scores"]["a"]["counts"]
        if counts["failed"] or counts["pending"]:
            text += " The candidate's failed and pending rows count as wrong."
        return text + " More items would narrow the interval." * (outcome == "undecided")


def gate(
    base: SideLike, candidate: SideLike, *, margin: float = 0.01, level: float = 0.95
) -> GateResult:
    """Decide whether a candidate is worse than its base by more than a margin.

    The sides are as for `compare`. `margin` is in the score's units: 0.01 is one point.

    Every result must pass, or where the base's task names a `headline`, that one. The sweeps'
    `report` settings are not used, so none of them can excuse a row.
    """
    if not 0 <= margin < math.inf:
        raise InputError(f"the margin must be 0 or more, such as 0.01 for one point, not {margin}.")
    usual = settings_with(ReportSettings.model_validate({}), {"level": level})
    theirs, ours = open_sides(base, candidate)
    if not (theirs.names_results or ours.names_results):
        headlines = {each.task.name: each.task.settings.headline for each in theirs.selections}
        theirs, ours = _narrowed(theirs, headlines), _narrowed(ours, headlines)
    pairing = Pairing(ours, theirs, settings_with(usual, {"failed": "wrong"}), usual)
    for match in pairing.matches:
        _check(*match, margin)
    return GateResult(margin, pairing.compared())


def _narrowed(side: Side, headlines: dict[str, str | None]) -> Side:
    """The side with only each task's headline, or without one, the results that can be worse."""
    selections = []
    for each in side.selections:
        named = [result for result in each.results if result.name == headlines.get(each.task.name)]
        usual = [result for result in each.results if is_higher_better(result.name)]
        selections.append(replace(each, results=named or usual))
    return replace(side, selections=selections)


def _check(candidate: MeasuredArm, base: MeasuredArm, margin: float) -> None:
    measure = candidate.measure
    if not is_higher_better(measure.scorer):
        raise InputError(
            f'"{measure.scorer}" cannot gate a release, since neither more nor less of it is '
            "better. Pick its scorer, or the scorer's f_score. `compare` shows how it changed."
        )
    if (span := measure.scale.range) and margin >= span[1] - span[0]:
        raise InputError(
            f'a margin of {margin:g} passes anything, since "{measure.scorer}" runs from '
            f"{span[0]:g} to {span[1]:g}. For one point in a hundred, write "
            f"{(span[1] - span[0]) / 100:g}."
        )
    if share_replies(candidate, base):
        raise InputError(
            f'the base and the candidate share stored replies on "{measure.task.name}", so a '
            "change in the model could not show. Pick cells that differ, or run the candidate "
            "with a new --revision or into an empty --out folder."
        )
