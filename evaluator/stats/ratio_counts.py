"""A figure of the whole set that is the mean, over groups of items, of a ratio of two totals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evaluator.stats._inputs import Floats, Integers
from evaluator.stats.set_counts import SetCounts


@dataclass(frozen=True)
class RatioCounts(SetCounts):
    """Each item adds to the numerator and the denominator of its group. Ratios lie in 0 to 1."""

    groups: Integers
    numerators: Floats
    denominators: Floats  # at least 1

    @cached_property
    def _codes(self) -> Integers:
        """The groups that occur, numbered without gaps."""
        return np.unique(self.groups, return_inverse=True)[1]

    def _totals(self, by: Integers) -> tuple[Floats, Floats]:
        above, below = (np.bincount(by, each) for each in (self.numerators, self.denominators))
        return above.astype(np.float64), below.astype(np.float64)

    def figure(self) -> float:
        above, below = self._totals(self._codes)
        return float(np.mean(above / below))

    def without_each(self, clusters: Integers) -> Floats:
        above, below = self._totals(self._codes)
        size, ratios = len(above), above / below
        pairs, pair_of = np.unique(clusters * np.int64(size) + self._codes, return_inverse=True)
        cluster, group = np.divmod(pairs, size)
        own_above, own_below = self._totals(pair_of)
        left = below[group] - own_below
        is_gone = left < 0.5  # the cluster was all of its group
        without = np.where(is_gone, 0, (above[group] - own_above) / np.maximum(left, 0.5))
        totals = ratios.sum() + np.bincount(cluster, without - ratios[group])
        return np.asarray(totals / np.maximum(size - np.bincount(cluster, is_gone), 1))

    def unseen_variance(self, clusters: float) -> float:
        """Add the variance of one more right item and one more wrong one in each group.

        Where clusters are large, one more cluster of each kind weighs more than that.
        """
        sizes = np.bincount(self._codes)
        by_group = float(np.mean(1 / (sizes + 2) ** 2)) / len(sizes)
        return max(by_group, 2 / (clusters + 2) ** 2)
