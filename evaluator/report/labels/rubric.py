"""What people may write for a row, and the classes in which they are compared with a scorer."""

import math
from dataclasses import dataclass

from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.text import label_key
from evaluator.results.measure import Scale
from evaluator.results.table import Scores
from evaluator.trial.protocols import Scorer
from evaluator.trial.score import Status

_RIGHT_OR_WRONG = {"right": 1.0, "wrong": 0.0}
_SYNONYMS = dict.fromkeys(["right", "correct", "yes", "y", "true", "pass"], 1.0)
_SYNONYMS |= dict.fromkeys(["wrong", "incorrect", "no", "n", "false", "fail"], 0.0)
_SPLIT = "(split)"  # a panel's mean that lies halfway between two labels
_MAX_STEPS = 10  # of a scale whose every whole number is a class
_BANDS = 5


@dataclass(frozen=True)
class Rubric:
    """The labels or numbers that fit one scorer."""

    labels: dict[str, float] | None  # None: people write a number
    low: float
    high: float
    bounded: bool  # if not, `low` and `high` only span the scores seen

    @classmethod
    def of(cls, scorer: Scorer, scores: Scores) -> "Rubric":
        seen, scale = scores.value[scores.status == Status.SCORED], Scale.of(scorer, scores)
        if scale.range and (scorer.verdicts or scale.binary):
            return cls(scorer.verdicts or _RIGHT_OR_WRONG, *scale.range, True)
        if scorer.range:
            return cls(None, *scorer.range, True)
        return cls(None, float(seen.min(initial=0)), float(seen.max(initial=1)), False)

    @property
    def choices(self) -> str:
        if self.labels:
            return f"one of {listing(self.labels)}"
        return f"a number from {self.low:g} to {self.high:g}" if self.bounded else "a number"

    def read(self, text: str) -> tuple[float, str]:
        """The score and the class of what a person wrote: a label, or a label's score."""
        key = label_key(text)
        for label, value in (self.labels or {}).items():
            if label_key(label) == key:
                return value, label
        number = _number(text)
        if self.labels is None:
            if number is not None and (self.low <= number <= self.high or not self.bounded):
                return number, self.classify(number)
        else:
            if number is None and sorted(self.labels.values()) == [0, 1]:
                number = _SYNONYMS.get(key)
            # Where the labels are themselves numbers, a number names a label and never a score.
            numeric = {label: _number(label) for label in self.labels}
            meanings = numeric if any(n is not None for n in numeric.values()) else self.labels
            found = [label for label, meaning in meanings.items() if meaning == number]
            if number is not None and len(found) == 1:
                return self.labels[found[0]], found[0]
        hint = did_you_mean(text, self.labels or ())
        raise InputError(f'the label "{text[:60]}" is not {self.choices}.{hint}')

    def classify(self, value: float, verdict: str | None = None) -> str:
        if self.labels:
            if verdict in self.labels and self.labels[verdict] == value:
                return verdict
            gaps = {label: abs(score - value) for label, score in self.labels.items()}
            nearest = [each for each in gaps if math.isclose(gaps[each], min(gaps.values()))]
            return nearest[0] if len({self.labels[each] for each in nearest}) == 1 else _SPLIT
        span = self.high - self.low
        if self.low % 1 == self.high % 1 == 0 and 1 < span <= _MAX_STEPS:
            return str(math.floor(value + 0.5))
        band = min(max(math.floor(round((value - self.low) / span * _BANDS, 9)), 0), _BANDS - 1)
        return " to ".join(f"{self.low + span * end / _BANDS:.3g}" for end in (band, band + 1))


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))  # a spreadsheet's decimal comma
    except ValueError:
        return None
    return number if math.isfinite(number) else None
