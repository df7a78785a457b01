"""Intervals and paired tests for figures of a whole set, by leaving out one cluster at a time.

An interval and its test rest on the same standard error and the same t distribution, so p is at
most 1 - level exactly when the interval excludes 0. Nothing is drawn at random.
"""

import math
from dataclasses import dataclass

import numpy as np

from evaluator.stats._inputs import (
    ROUNDING,
    Floats,
    Integers,
    Labels,
    check_share,
    cluster_codes,
    same_length,
)
from evaluator.stats._paired import Difference
from evaluator.stats._power import POWER
from evaluator.stats._sample import ONE_CLUSTER, Estimate, few_clusters
from evaluator.stats.set_counts import SetCounts

METHOD = "jackknife-t"


@dataclass(frozen=True)
class _Jackknife:
    """A figure, or a difference of two, with how it changes as each cluster is left out."""

    value: float
    changes: Floats
    bias: float
    unseen_variance: float
    sizes: Integers  # of the clusters

    @classmethod
    def of(cls, counts: SetCounts, clusters: Integers) -> "_Jackknife":
        value, sizes = counts.figure(), np.bincount(clusters)
        changes = counts.without_each(clusters) - value
        bias = counts.bias(float(changes @ (1 - sizes / len(counts))))
        return cls(value, changes, bias, counts.unseen_variance(_effective(sizes)), sizes)

    def minus(self, other: "_Jackknife") -> "_Jackknife":
        return _Jackknife(
            self.value - other.value,
            self.changes - other.changes,
            self.bias - other.bias,
            max(self.unseen_variance, other.unseen_variance),
            self.sizes,
        )

    @property
    def error(self) -> float:
        seen = (1 - 1 / len(self.sizes)) * float(self.changes @ self.changes)
        return math.sqrt(seen + self.unseen_variance)

    @property
    def freedom(self) -> float:
        return max(_effective(self.sizes) - 1, 1)

    @property
    def centres(self) -> list[float]:
        """The figure with and without its bias, in order. The interval reaches out from both."""
        return sorted([self.value, self.value - self.bias])

    @property
    def warning(self) -> str | None:
        if len(self.sizes) < 2:
            return ONE_CLUSTER
        return few_clusters(_effective(self.sizes), are_items=self.sizes.max() == 1)

    def margin(self, chance: float) -> float:
        """How far the estimate strays upwards with at most 1 - `chance`."""
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, chance)) * self.error

    def limits(self, level: float, lowest: float) -> tuple[float, float] | tuple[None, None]:
        check_share("level", level)
        if len(self.sizes) < 2:
            return None, None
        (low, high), half = self.centres, self.margin((1 + level) / 2)
        return max(low - half, lowest), min(high + half, 1.0)

    def p_value(self) -> float:
        """1 minus the level at which the interval just reaches 0."""
        from scipy.special import stdtr

        low, high = self.centres
        distance = max(low, -high, 0) if len(self.sizes) > 1 else 0
        return float(2 * stdtr(self.freedom, -distance / self.error))


def set_interval(
    counts: SetCounts, clusters: Labels | None = None, *, level: float = 0.95
) -> Estimate:
    """The figure and its interval. Every item must have counts."""
    found = _Jackknife.of(counts, _codes(clusters, len(counts)))
    low, high = found.limits(level, lowest=0.0)
    method = "undefined" if low is None else METHOD
    value = min(max(found.value, 0.0), 1.0)
    return Estimate(value, low, high, method, len(counts), len(found.sizes), warning=found.warning)


def set_difference(
    a: SetCounts, b: SetCounts, clusters: Labels | None = None, *, level: float = 0.95
) -> Difference:
    """The figure of `a` minus that of `b`, which hold the same items in one order."""
    same_length(a=len(a), b=len(b))
    codes = _codes(clusters, len(a))
    found = _Jackknife.of(a, codes).minus(_Jackknife.of(b, codes))
    low, high = found.limits(level, lowest=-1.0)
    leads = np.bincount(codes, a.scores - b.scores)
    wins, losses = int((leads > ROUNDING).sum()), int((leads < -ROUNDING).sum())
    detectable = min(found.margin((1 + level) / 2) + found.margin(POWER) + abs(found.bias), 1.0)
    return Difference(
        difference=found.value,
        low=low,
        high=high,
        p=found.p_value(),
        test=METHOD,
        method="undefined" if low is None else METHOD,
        pairs=len(a),
        clusters=len(leads),
        wins=wins,
        losses=losses,
        ties=len(leads) - wins - losses,
        detectable=None if low is None else detectable,
        warning=found.warning,
    )


def pseudo_values(counts: SetCounts) -> Floats:
    """One number per item, whose mean is the figure and whose spread gives its standard error.

    They can lie outside the figure's range. An item without counts has NaN.
    """
    values, known = np.full(len(counts), np.nan), ~np.isnan(counts.scores)
    if size := int(known.sum()):
        counts = counts[known]
        without = counts.without_each(np.arange(size))
        values[known] = counts.figure() + (size - 1) * (without.mean() - without)
    return values


def _codes(clusters: Labels | None, items: int) -> Integers:
    codes = cluster_codes(clusters, items)
    return np.arange(items) if codes is None else codes


def _effective(sizes: Integers) -> float:
    """How many clusters of one size would carry as much."""
    return float(sizes.sum()) ** 2 / float(sizes @ sizes)
