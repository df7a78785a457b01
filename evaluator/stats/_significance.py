"""Two-sided p-values that involve no random draw, and their correction for many comparisons."""

import math

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats._inputs import Floats, check_choice, numbers

_MAX_CONVOLVED = 500
_GRID_POINTS = 2**15
_MAX_ENUMERATED = 16


def sign_test(wins: int, losses: int) -> float:
    """The exact binomial test of even odds. On 0/1 pairs it is McNemar's exact test."""
    fewer, more = sorted((wins, losses))
    if more - fewer < 2:
        return 1.0
    ways = math.lgamma(fewer + more + 1) - math.lgamma(fewer + 1) - math.lgamma(more + 1)
    steps = np.arange(fewer)
    tail = 1 + float(np.cumprod((fewer - steps) / (more + 1 + steps)).sum())
    return min(2 * tail * math.exp(ways - (fewer + more) * math.log(2)), 1.0)


def sign_flip(sums: Floats) -> float:
    """The chance of a total this far from 0 if each cluster's sum could have had either sign.

    The distribution is computed, not sampled: a sampled p cannot fall below one over the number
    of draws, which is too high to survive a correction for a thousand comparisons.
    """
    sums = sums[sums != 0]
    if len(sums) <= _MAX_ENUMERATED:
        totals = np.zeros(1)
        for value in sums:
            totals = np.concatenate([totals - value, totals + value])
        return float(np.mean(np.abs(totals) >= abs(sums.sum()) - 1e-9 * np.abs(sums).sum()))

    # The largest sums are convolved on a grid. Rounding them ignores their signs, so the test
    # keeps its level. The others, if any, are each too small to keep their total from normal.
    cut = max(len(sums) - _MAX_CONVOLVED, 0)
    rest, largest = np.split(sums[np.argpartition(np.abs(sums), cut)], [cut])
    step = _grid_step(np.abs(largest))
    units = np.rint(largest / step)
    chances = np.zeros(int(np.abs(units).sum()) + 1)
    chances[0], reach = 1.0, 1
    for unit in np.sort(np.abs(units)).astype(int).tolist():
        chances[unit : unit + reach] += chances[:reach]
        reach += unit
    chances /= chances.sum()
    # Totals lie two steps apart, so one step is the correction for continuity.
    excess = 2 * np.arange(reach) - (reach - 1) - abs(units.sum() + rest.sum() / step) + 1
    if cut == 0:
        return min(2 * float(chances[excess > 0].sum()), 1.0)
    from scipy.special import ndtr

    spread = math.sqrt(np.square(rest / step).sum())
    return min(2 * float((chances * ndtr(excess / spread)).sum()), 1.0)


def _grid_step(magnitudes: Floats) -> float:
    """The greatest common divisor, by Euclid's method, or else the finest affordable step."""
    finest = float(magnitudes.sum()) / _GRID_POINTS
    step = float(magnitudes.max())
    while step > finest:
        remainders = np.abs(magnitudes - step * np.rint(magnitudes / step))
        remainders = remainders[remainders > 1e-6 * finest]
        if len(remainders) == 0:
            return step
        step = float(remainders.min())
    return finest


def adjust(p_values: ArrayLike, method: str = "holm") -> list[float]:
    """Correct p-values for their number, keeping their order.

    "holm" bounds the chance of any false finding; "bh" (Benjamini-Hochberg) their expected share.
    """
    check_choice("correction", method, ("holm", "bh"))
    if np.size(p_values) == 0:
        return []
    values = numbers("p_values", p_values)
    if values.min() < 0 or values.max() > 1:
        raise InputError(
            f"p_values must lie from 0 to 1, but run from {values.min():g} to {values.max():g}."
        )
    order = np.argsort(values)
    ranks = np.arange(1, len(values) + 1)
    adjusted = np.empty_like(values)
    if method == "holm":
        adjusted[order] = np.maximum.accumulate(values[order] * ranks[::-1])
    else:
        adjusted[order] = np.minimum.accumulate((values[order] * len(values) / ranks)[::-1])[::-1]
    return [min(value, 1.0) for value in adjusted.tolist()]
