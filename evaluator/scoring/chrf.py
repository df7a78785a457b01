"""chrF of the whole set, as sacrebleu gives it, divided by 100."""

from sacrebleu import CHRF

from evaluator.core.rows import Row
from evaluator.scoring.translation import TranslationScorer
from evaluator.stats import set_counts
from evaluator.trial.protocols import Names


class ChrfScorer(TranslationScorer):
    formula = staticmethod(set_counts.chrf)
    width = 18
    _metric = CHRF()

    def _metric_for(self, row: Row, names: Names) -> CHRF:
        return self._metric
