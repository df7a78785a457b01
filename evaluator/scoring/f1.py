"""The overlap of words between the reply and the closest reference."""

from collections import Counter

from evaluator.core.text import bare, tokens
from evaluator.core.wording import shown
from evaluator.scoring.reading.statements import statements
from evaluator.scoring.rule import Asked, Rule
from evaluator.trial.score import Score, Status


class F1Scorer(Rule):
    binary = False

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        last = next(statements(text), None)
        if last is not None and last.firm and last.text and text.rstrip().endswith(last.text):
            text = last.text
        given = Counter(tokens(text))
        best = max(_overlap(given, Counter(tokens(target))) for target in targets)
        return (
            None if cut and not best else Score(Status.SCORED, best, shown(bare(text).casefold()))
        )


def _overlap(given: Counter[str], wanted: Counter[str]) -> float:
    shared = (wanted & given).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0
