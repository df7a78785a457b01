"""Intervals in closed form. Those for bounded scores keep their width when all scores are equal.

SciPy takes longer to import than a small report takes to compute, so it is imported on use.
"""

import math
from statistics import NormalDist

import numpy as np

from evaluator.stats._inputs import Floats, Range
from evaluator.stats._sample import Sample

NORMAL = NormalDist()


def z_value(level: float) -> float:
    return NORMAL.inv_cdf((1 + level) / 2)


def t_value(level: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def effective_items(sample: Sample) -> float:
    """How many independent 0/1 rows would pin down a share as well as the sample does."""
    if sample.plain:
        return sample.items
    spread = sample.mean * (1 - sample.mean)
    if spread == 0:
        return sample.effective_clusters
    return spread / max(sample.standard_error**2, spread / sample.items)


def wilson(sample: Sample, level: float) -> Range:
    """Wilson's interval, widened near 0 and 1 as in Brown, Cai and DasGupta (2001)."""
    size = effective_items(sample)
    quantile = z_value(level) if sample.plain else t_value(level, sample.freedom)

    def lower(share: float) -> float:
        count = share * size
        if count == 0:
            return 0.0
        half = quantile * math.sqrt(count * (1 - share) + quantile**2 / 4)
        limit = (count + quantile**2 / 2 - half) / (size + quantile**2)
        if round(count, 6) > (3 if size > 50 else 2):
            return limit
        from scipy.special import gammaincinv

        return min(limit, float(gammaincinv(count, 1 - level)) / size)

    return lower(sample.mean), 1 - lower(1 - sample.mean)


def clopper_pearson(sample: Sample, level: float) -> Range:
    """The exact binomial interval; with clusters, on Korn and Graubard's effective size."""
    from scipy.special import betaincinv

    size = effective_items(sample)
    if not sample.plain:
        size *= (z_value(level) / t_value(level, sample.freedom)) ** 2

    def lower(share: float) -> float:
        count = share * size
        return float(betaincinv(count, size - count + 1, (1 - level) / 2)) if count else 0.0

    return lower(sample.mean), 1 - lower(1 - sample.mean)


def bonett_price(differences: Sample, level: float) -> Range:
    """Wald's interval for a paired difference of shares, after adding one win and one loss."""
    size = differences.items + 2
    centre = float(differences.sums.sum()) / size
    discordance = (int(np.count_nonzero(differences.sums)) + 2) / size
    half = z_value(level) * math.sqrt((discordance - centre**2) / size)
    return centre - half, centre + half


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


def needs_padding(sample: Sample) -> bool:
    """Whether the sample may be too small or too uniform to have met its rare scores."""
    if sample.binary or sample.effective_clusters < 200 or sample.flat:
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
