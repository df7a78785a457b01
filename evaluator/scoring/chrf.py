"""chrF of the whole set, as sacrebleu gives it, divided by 100."""

from sacrebleu import CHRF

from evaluator.scoring.translation import TranslationScorer
from evaluator.stats import set_counts


class ChrfScorer(TranslationScorer):
    formula = staticmethod(set_counts.chrf)
    width = 18
    _metric = CHRF()
