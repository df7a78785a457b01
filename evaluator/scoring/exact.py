"""The reply, or the answer that it states, equals a target."""

from collections.abc import Callable

from evaluator.core.text import SENTENCE_END, bare
from evaluator.core.wording import shown
from evaluator.scoring.reading.statements import statements
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Exact
from evaluator.trial.score import Score, Status


class ExactScorer(Rule):
    settings: Exact

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        fold: Callable[[str], str] = str.casefold if self.settings.ignore_case else str
        answer = fold(bare(text))
        if text in targets:
            return Score(Status.SCORED, 1.0, answer)
        folded = [fold(bare(target)) for target in targets]
        if answer not in folded and not text.isalnum():
            for statement in statements(text):
                sentence = SENTENCE_END.split(statement.text, 1)[0]
                stated = [fold(bare(span)) for span in (statement.text, sentence)]
                answer = stated[0] if stated[0] in folded else stated[1]
                cut = cut and not statement.rest
                if statement.firm or answer in folded:
                    break
        if answer in folded:
            return Score(Status.SCORED, 1.0, answer)
        return None if cut or not answer else Score(Status.SCORED, 0.0, shown(answer))
