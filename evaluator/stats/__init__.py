"""Intervals and paired tests on plain arrays: arrays in, frozen dataclasses out.

Related items are resampled as whole clusters, no interval has zero width, and one that cannot be
had is "undefined" with the reason. The same input and seed give the same result.
"""

from evaluator.stats._intervals import bootstrap, interval, ratio
from evaluator.stats._judges import corrected
from evaluator.stats._labels import Agreement, Confusion, agreement, confusion
from evaluator.stats._many import PairTests, paired_tests
from evaluator.stats._paired import Difference, bootstrap_pairs, paired
from evaluator.stats._power import detectable_gap, items_needed
from evaluator.stats._repeats import majority, pass_at_k
from evaluator.stats._sample import Estimate
from evaluator.stats._sequence import ConfidenceSequence
from evaluator.stats._significance import adjust
from evaluator.stats._tasks import TaskScores, paired_means, rank_limits

__all__ = [
    "Agreement",
    "ConfidenceSequence",
    "Confusion",
    "Difference",
    "Estimate",
    "PairTests",
    "TaskScores",
    "adjust",
    "agreement",
    "bootstrap",
    "bootstrap_pairs",
    "confusion",
    "corrected",
    "detectable_gap",
    "interval",
    "items_needed",
    "majority",
    "paired",
    "paired_means",
    "paired_tests",
    "pass_at_k",
    "rank_limits",
    "ratio",
]
