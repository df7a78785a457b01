"""The counts of the metrics that are ratios: macro_mean, not_attempted and f_score."""

import numpy as np
from numpy.typing import NDArray

from evaluator.results.table import NO_ANSWER, label_code
from evaluator.runs.results import Result, declining_verdict
from evaluator.stats._inputs import Floats
from evaluator.stats.ratio_counts import RatioCounts
from evaluator.sweep.metric_settings import F_SCORE


def macro_mean(scores: Floats, groups: NDArray[np.int16]) -> RatioCounts:
    """The mean of the groups' mean scores."""
    return RatioCounts(scores, groups.astype(np.intp), scores, np.ones(len(scores)))


def of_attempts(
    result: Result, scores: Floats, verdicts: NDArray[np.uint32], weights: Floats
) -> RatioCounts:
    """Count for f_score or not_attempted.

    `verdicts` and `weights` are by item and try. A row without an answer is not attempted.
    """
    is_declined = np.isin(verdicts, [NO_ANSWER, label_code(declining_verdict(result.scorer))])
    declined, one_group = (weights * is_declined).sum(axis=1), np.zeros(len(scores), np.intp)
    if result.metric == F_SCORE:
        # The harmonic mean of right/all and right/attempted is 2 right / (all + attempted).
        return RatioCounts(scores, one_group, 2 * scores, 2 - declined)
    declined[np.isnan(scores)] = np.nan
    return RatioCounts(declined, one_group, declined, np.ones(len(scores)))
