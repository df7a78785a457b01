"""The reply contains a target."""

from collections.abc import Callable

from evaluator.core.wording import shown
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Contains
from evaluator.trial.protocols import Pins
from evaluator.trial.score import Score, Status


class ContainsScorer(Rule):
    def __init__(self, name: str, settings: Contains, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._fold: Callable[[str], str] = str.lower if settings.ignore_case else str

    def _read(self, expected: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        folded = self._fold(text)
        for target in expected:
            if self._fold(target) in folded:
                return Score(Status.SCORED, 1.0, self._fold(target))
        return None if cut else Score(Status.SCORED, 0.0, shown(folded.strip()))
