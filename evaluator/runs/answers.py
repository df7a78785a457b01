"""A row's answer as the metrics need it: as a vote among repeats, and as a class."""

from collections.abc import Sequence
from typing import NamedTuple

from evaluator.core.text import SENTENCE_END, bare
from evaluator.scoring.reading.statements import statements
from evaluator.trial.protocols import Scorer
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import Score

_MAX_WORDS, _MAX_CHARACTERS = 6, 60  # of a reply that is taken as an answer by itself


class Vote(NamedTuple):
    answer: str | None  # None for no vote
    is_free_text: bool = False  # no answer was found, so the whole reply stands for one


def vote_of(number: int, scorers: Sequence[Scorer], scores: Sequence[Score], reply: str) -> Vote:
    """The answer behind one scorer's score of a row.

    A judge reads only its own verdict, and some other scorers read no answer. Then it is what
    another scorer's `extract` finds, or else what the reply states.
    """
    score = scores[number]
    if score.vote or (score.extracted and _reads_answers(scorers[number])):
        return Vote(score.vote or score.extracted)
    for scorer, other in zip(scorers, scores, strict=True):
        if scorer.settings.extract and not scorer.asks_models:
            return Vote(other.vote or other.extracted)
    text = without_reasoning(reply).strip()
    if stated := next((each.text for each in statements(text) if each.text), None):
        return Vote(bare(SENTENCE_END.split(stated, maxsplit=1)[0]).casefold())
    if len(text) > _MAX_CHARACTERS or len(text.split()) > _MAX_WORDS:
        return Vote(text, is_free_text=True)
    read = not scorers[number].asks_models and score.extracted
    return Vote(read or bare(text).casefold())


def _reads_answers(scorer: Scorer) -> bool:
    """Whether what it extracts from a long reply is that reply's answer, right or wrong."""
    searches = getattr(scorer.settings, "type", None) in ("contains", "recall")
    return not scorer.asks_models and (scorer.settings.extract is not None or not searches)


def classes_of(scorer: Scorer, score: Score) -> tuple[str, str | None]:
    """A row's target and answer, spelled alike if and only if the scorer found the answer right."""
    target, answer = score.target or "", None if score.value is None else score.extracted
    if scorer.has_classes or scorer.asks_models:
        return target, answer
    settings = vars(scorer.settings)

    def spelled(label: str) -> str:
        if settings.get("strict"):
            return label
        return bare(label).casefold() if settings.get("ignore_case", True) else bare(label)

    target = spelled(target.partition(" | ")[0])  # the first of the accepted answers
    if score.value == 1:
        return target, target
    answer = answer and spelled(answer)
    return target, None if answer == target else answer
