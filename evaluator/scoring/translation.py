"""The base of `bleu` and `chrf`: sacrebleu counts each reply's n-grams against its references."""

from collections.abc import Sequence
from typing import Any

from evaluator.core.rows import Row
from evaluator.scoring.rule import Asked, Rule
from evaluator.stats.set_counts import Formula
from evaluator.trial.protocols import Names
from evaluator.trial.score import Score, Status


class TranslationScorer(Rule):
    """A row's value is its sentence's score. The result is `formula` of all rows' counts."""

    binary = False
    formula: Formula
    width: int  # how many counts a row has
    _metric: Any  # sacrebleu's

    def empty_counts(self, row: Row, names: Names) -> Sequence[int]:
        """The counts of an empty translation, which a row without an answer has."""
        return self._counts(self.expect(row, names), "")

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score:
        counts = self._counts(targets, text.strip())
        value = self._metric._compute_score_from_stats(counts).score / 100
        return Score(Status.SCORED, min(value, 1.0), counts=counts)

    def _counts(self, references: tuple[str, ...], text: str) -> Sequence[int]:
        # sacrebleu's public scores lack chrF's counts. Its own paired tests use this method.
        [counts] = self._metric._extract_corpus_statistics([text], [[each] for each in references])
        return tuple(counts)
