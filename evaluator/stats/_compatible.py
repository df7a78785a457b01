"""Intervals of a paired difference that exclude 0 exactly when its test rejects."""

import math
from functools import lru_cache

import numpy as np

from evaluator.stats._inputs import Floats, Range

_STEPS = np.linspace(0, 1, 257)
_BISECTIONS = 7
_TINY = 1e-12
# How far from 0, in half-widths, an exact test's result still moves a limit.
_REACH = 0.5


def melded(wins: int, losses: int, pairs: int, level: float, p: float) -> Range:
    """Fay and Lumbard's (2021) interval for 0/1 pairs, which goes with McNemar's exact `p`.

    The difference is the share of discordant pairs times the lead among them. Each limit is a
    quantile of that product, with the beta distributions of Clopper and Pearson's limits.
    """
    rejected = p <= 1 - level
    tail = (1 - level) / 2
    return (
        _melded_low(wins, losses, pairs, tail, rejected and wins > losses),
        -_melded_low(losses, wins, pairs, tail, rejected and losses > wins),
    )


def _melded_low(wins: int, losses: int, pairs: int, tail: float, positive: bool) -> float:
    # Few discordant pairs make a positive difference smallest, and many a negative one.
    discordant = wins + losses + (not positive)
    edges, weights = _beta(discordant, pairs + 1 - discordant)
    shares = (edges[1:] + edges[:-1]) / 2
    edges, chances = _beta(wins, losses + 1)
    leads, below = 2 * edges - 1, np.concatenate([[0.0], chances.cumsum()])

    def excess(limit: float) -> float:
        return float(weights @ np.interp(limit / shares, leads, below)) - tail

    # The limit is the lead's own quantile times some share.
    lead = float(np.interp(tail, below, leads))
    low, high = sorted([lead * float(shares[0]), lead * float(shares[-1])])
    under, over = -tail, 1 - tail
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if (found := excess(middle)) < 0:
            low, under = middle, found
        else:
            high, over = middle, found
    limit = low + (high - low) * under / (under - over)
    # The test gives the sign, so no error of integration can contradict it.
    return max(limit, _TINY) if positive else min(limit, -_TINY)


@lru_cache(maxsize=1024)
def _beta(a: int, b: int) -> tuple[Floats, Floats]:
    """A beta distribution as the edges of narrow bins and their chances. SciPy is slow to load."""
    mean = a / (a + b)
    reach = max(12 * math.sqrt(mean * (1 - mean) / (a + b + 1)), _TINY)
    low, high = max(mean - reach, 0), min(mean + reach, 1)
    edges = low + (high - low) * _STEPS
    middles = (edges[1:] + edges[:-1]) / 2
    logs = (a - 1) * np.log(middles) + (b - 1) * np.log1p(-middles)
    chances = np.exp(logs - logs.max())
    return edges, chances / chances.sum()


def anchored(limits: Range, difference: float, p: float, level: float, freedom: float) -> Range:
    """Invert the test that gave `p` near 0, and keep the given limits away from it.

    Shifting the data to invert a sign-flip test would give tied scores an interval of no width.
    So each possible gap gets a t statistic: at 0 that of `p`, from `_REACH` on that of the given
    interval, and between them on a straight line. The result holds the gaps that are not rejected.
    """
    from scipy.special import stdtrit

    low, high = limits
    if difference < 0:
        low, high = anchored((-high, -low), -difference, p, level, freedom)
        return -high, -low
    half = (high - low) / 2
    rejected = p <= 1 - level and difference > 0
    side = 1 if rejected else -1
    # Both say how far the result is from the threshold, in half-widths, on the test's side of it.
    statistic = stdtrit(freedom, max(p, 1e-30) / 2) / stdtrit(freedom, (1 - level) / 2)
    by_test, by_interval = max(abs(float(statistic) - 1), _TINY), side * low / half
    reach = min(_REACH, difference / half / 2) if rejected else _REACH
    if min(by_test, by_interval) >= reach:
        return limits
    if by_interval >= by_test:
        distance = by_test + (by_interval - by_test) * by_test / reach
    else:
        distance = reach * by_test / (by_test - by_interval + reach)
    return side * distance * half, high
