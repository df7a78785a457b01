"""The overlap of words between the reply and the closest reference."""

import re
from collections import Counter

from evaluator.core.text import bare, tokens
from evaluator.core.wording import shown
from evaluator.scoring.reading.statements import statements
from evaluator.scoring.rule import Asked, Rule
from evaluator.trial.score import Score, Status

_CLOSES = re.compile(r"(?:[\s}$.*]|\\[)\]]|<[/|][\w|]{1,20}>|\[/\w{1,20}\])*+")


class F1Scorer(Rule):
    binary = False

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        last = next(statements(text), None)
        if last is not None and last.is_hedged:
            return None
        # What follows the last statement may only close it, as `}` and `</answer>` do.
        if last is not None and last.firm and last.text and _CLOSES.fullmatch(last.rest):
            text = last.text
        given = Counter(tokens(text))
        best = max(_overlap(given, Counter(tokens(target))) for target in targets)
        return (
            None if cut and not best else Score(Status.SCORED, best, shown(bare(text).casefold()))
        )


def _overlap(given: Counter[str], wanted: Counter[str]) -> float:
    shared = (wanted & given).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0
