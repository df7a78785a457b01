"""The reply, or the answer that it states, equals a target."""

from collections.abc import Callable
from contextlib import suppress

from evaluator.core import jsonio
from evaluator.core.text import SENTENCE_END, bare
from evaluator.core.wording import shown
from evaluator.scoring.reading.statements import statements
from evaluator.scoring.rule import Asked, Rule
from evaluator.scoring.values import same_value
from evaluator.sweep.scorers import Exact
from evaluator.trial.score import Score, Status


class ExactScorer(Rule):
    settings: Exact

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        if self.settings.strict:
            is_right = text in targets
            return (
                None if cut and not is_right else Score(Status.SCORED, float(is_right), shown(text))
            )
        fold: Callable[[str], str] = str.casefold if self.settings.ignore_case else str
        answer = fold(bare(text))
        if text in targets:
            return Score(Status.SCORED, 1.0, answer)
        if text.startswith(("[", "{")) and (target := _same_json(text, targets, fold)):
            return Score(Status.SCORED, 1.0, fold(target))
        folded = [fold(bare(target)) for target in targets]
        if answer not in folded and not text.isalnum():
            for statement in statements(text):
                if statement.is_hedged:
                    return None
                sentence = SENTENCE_END.split(statement.text, 1)[0]
                stated = [fold(bare(span)) for span in (statement.text, sentence)]
                answer = stated[0] if stated[0] in folded else stated[1]
                cut = cut and not statement.rest
                if statement.firm or answer in folded:
                    break
        if answer in folded:
            return Score(Status.SCORED, 1.0, answer)
        return None if cut or not answer else Score(Status.SCORED, 0.0, shown(answer))


def _same_json(text: str, targets: tuple[str, ...], fold: Callable[[str], str]) -> str | None:
    """The target that is the same list or object. A list of targets may itself be the answer."""
    for target in (*targets, jsonio.dumps(targets).decode()):
        with suppress(ValueError):
            wanted = jsonio.loads(target)
            if isinstance(wanted, list | dict) and same_value(jsonio.loads(text), wanted, fold):
                return bare(target)
    return None
