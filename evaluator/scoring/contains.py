"""The reply contains a target."""

from collections.abc import Callable

from evaluator.core.wording import shown
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Contains
from evaluator.trial.score import Score, Status


class ContainsScorer(Rule):
    settings: Contains

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        fold: Callable[[str], str] = str.lower if self.settings.ignore_case else str
        folded = fold(text)
        for target in targets:
            if fold(target) in folded:
                return Score(Status.SCORED, 1.0, fold(target))
        return None if cut else Score(Status.SCORED, 0.0, shown(folded.strip()))
