"""Intervals in closed form. Those for bounded scores keep their width when all scores are equal.

SciPy takes longer to import than a small report takes to compute, so it is imported on use.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from evaluator.stats._inputs import Floats, Range
from evaluator.stats._sample import Sample

NORMAL = NormalDist()


def z_value(level: float) -> float:
    return NORMAL.inv_cdf((1 + level) / 2)


@lru_cache(maxsize=1024)
def t_value(level: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def wilson(sample: Sample, level: float) -> Range:
    """Wilson's interval, widened near 0 and 1 as in Brown, Cai and DasGupta (2001)."""
    quantile = z_value(level) if sample.plain else t_value(level, sample.freedom)

    def lower(share: float, size: float) -> float:
        count = share * size
        half = quantile * math.sqrt(count * (1 - share) + quantile**2 / 4)
        limit = (count + quantile**2 / 2 - half) / (size + quantile**2)
        if round(count, 6) > (3 if size > 50 else 2):
            return limit
        from scipy.special import gammaincinv

        return min(limit, float(gammaincinv(count, 1 - level)) / size)

    return _share_limits(sample, lower)


def clopper_pearson(sample: Sample, level: float) -> Range:
    """The exact binomial interval; with clusters, on Korn and Graubard's effective size."""
    from scipy.special import betaincinv

    shrink = 1 if sample.plain else (z_value(level) / t_value(level, sample.freedom)) ** 2

    def lower(share: float, size: float) -> float:
        size *= shrink
        return float(betaincinv(share * size, (1 - share) * size + 1, (1 - level) / 2))

    return _share_limits(sample, lower)


def _share_limits(sample: Sample, lower: Callable[[float, float], float]) -> Range:
    """Both limits, given the `lower` limit of a share among a number of independent items."""
    spread = sample.mean * (1 - sample.mean)
    if sample.plain or spread == 0:
        size = sample.effective_clusters
    else:
        size = spread / max(sample.standard_error**2, spread / sample.items)
    # A few scattered failures look independent, but say no more about clusters that fail whole
    # than a perfect score does. So they may not raise the limit above that of a perfect score.
    ceiling = lower(1, sample.effective_clusters)
    shares = (sample.mean, 1 - sample.mean)
    right, wrong = (min(lower(share, size), ceiling) if share else 0.0 for share in shares)
    return right, 1 - wrong


def padded(sample: Sample, ends: Range) -> tuple[float, float]:
    """The mean and its standard error after adding a cluster of the usual size at each end."""
    weight = sample.size / sample.clusters
    size = sample.size + 2 * weight
    centre = (sample.mean * sample.size + weight * sum(ends)) / size
    padding = sum((weight * (end - centre)) ** 2 for end in ends)
    return centre, math.sqrt(sample.squares(centre) + padding) / size


def padded_t(sample: Sample, ends: Range, level: float) -> Range:
    centre, error = padded(sample, ends)
    half = t_value(level, sample.freedom) * error
    return centre - half, centre + half


def needs_padding(sample: Sample, ends: Range) -> bool:
    """Whether the sample may be too small or too uniform to have met its rare scores."""
    if sample.binary or sample.effective_clusters < 200 or sample.flat:
        return True
    # Where two extreme clusters would matter this much, their absence may be luck.
    if padded(sample, ends)[1] > 1.1 * sample.standard_error:
        return True
    means = sample.sums / sample.sizes
    return int(np.count_nonzero(~np.isclose(means, np.median(means), rtol=1e-9, atol=0))) < 30


def acceleration(influences: Floats, counts: Floats | float = 1.0) -> float:
    """A sixth of the estimate's skewness, from what each cluster contributes to it."""
    largest = np.abs(influences).max()
    if not 0 < largest < math.inf:
        return 0.0
    scaled = influences / largest
    squares = counts * scaled * scaled
    return float((squares * scaled).sum() / (6 * squares.sum() ** 1.5))


def abc(sample: Sample, level: float) -> Range:
    """What BCa tends to in a large sample, without resampling (DiCiccio and Efron, 1992)."""
    residuals = sample.residuals(sample.mean)
    length = math.sqrt(np.square(residuals).sum())
    skew = acceleration(residuals)
    size_slope = float((residuals * sample.sizes).sum()) / length

    def limit(z: float) -> float:
        tilt = (skew + z) / (1 - skew * (skew + z)) ** 2
        return sample.mean + tilt * length / (sample.size + tilt * size_slope)

    return limit(-z_value(level)), limit(z_value(level))
