"""The base of `bleu` and `chrf`: sacrebleu counts each reply's n-grams against its references."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from evaluator.core.rows import Row
from evaluator.scoring.rule import Asked, Rule
from evaluator.stats.set_counts import Formula
from evaluator.trial.protocols import Names
from evaluator.trial.score import Score, Status


class References(NamedTuple):
    """A row's reference translations, and what measures a reply against them."""

    texts: tuple[str, ...]
    metric: Any


class TranslationScorer(Rule):
    """A row's value is its sentence's score. The result is `formula` of all rows' counts."""

    binary = False
    formula: Formula
    width: int  # how many counts a row has

    @abstractmethod
    def _metric_for(self, row: Row, names: Names) -> Any:
        """Return sacrebleu's metric for this row."""

    def expect(self, row: Row, names: Names) -> References:
        return References(super().expect(row, names), self._metric_for(row, names))

    def spell(self, targets: References) -> str:
        return super().spell(targets.texts)

    def empty_counts(self, row: Row, names: Names) -> Sequence[int]:
        """The counts of an empty translation, which a row without an answer has."""
        return self._counts(self.expect(row, names), "")

    def _read(self, targets: References, text: str, asked: Asked, cut: bool) -> Score:
        counts = self._counts(targets, text.strip())
        value = targets.metric._compute_score_from_stats(counts).score / 100
        return Score(Status.SCORED, min(value, 1.0), counts=counts)

    def _counts(self, references: References, text: str) -> Sequence[int]:
        # sacrebleu's public scores lack chrF's counts. Its own paired tests use this method.
        streams = [[each] for each in references.texts]
        [counts] = references.metric._extract_corpus_statistics([text], streams)
        return tuple(counts)
