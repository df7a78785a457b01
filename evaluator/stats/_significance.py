"""Two-sided p-values that involve no random draw, and their correction for many comparisons."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats._inputs import Floats, check_choice, numbers

_MAX_CONVOLVED = 500
_GRID_POINTS = 2**15
_MAX_ENUMERATED = 16
_MAX_COUNTED = 256  # steps in the largest sum
_TERMS_AT_ONCE = 2**16
_LOG_NEGLIGIBLE = -36  # of a term beside the first


@lru_cache(maxsize=2**16)  # a large report meets the same counts many times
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

    Up to 16 sums are enumerated. Up to 500 are convolved on a grid, which is exact if they share a
    step, as counts do. More that share a step go to `counted_sign_flips`. Otherwise those beyond
    the 500 largest enter as a normal term.
    """
    sums = sums[sums != 0]
    if len(sums) <= _MAX_ENUMERATED:
        totals = np.zeros(1)
        for value in sums:
            totals = np.concatenate([totals - value, totals + value])
        return float(np.mean(np.abs(totals) >= abs(sums.sum()) - 1e-9 * np.abs(sums).sum()))

    if len(sums) > _MAX_CONVOLVED and (step := common_step(np.abs(sums), _MAX_COUNTED)):
        units = np.rint(sums / step).astype(np.intp)
        counts = np.bincount(np.abs(units)).astype(np.float64)
        return float(counted_sign_flips(counts[None], units.sum(keepdims=True) * 1.0)[0])

    # The largest sums are convolved on a grid. Rounding them ignores their signs, so the test
    # keeps its level. The others, if any, are each too small to keep their total from normal.
    cut = max(len(sums) - _MAX_CONVOLVED, 0)
    rest, largest = np.split(sums[np.argpartition(np.abs(sums), cut)], [cut])
    step = _divisor(np.abs(largest), float(np.abs(largest).sum()) / _GRID_POINTS)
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


def counted_sign_flips(counts: Floats, totals: Floats) -> Floats:
    """`sign_flip` for many rows of whole numbers, of which `counts[row, k]` have the size k.

    Let H be the total size of the sums that come out positive. Its tail is read from its generating
    function by a discrete Fourier transform. The signs are first tilted so that the observed H is a
    typical one, which keeps ten digits of even a tiny p and lets a short transform do.
    """
    sizes = np.arange(counts.shape[1])
    whole, squares = counts @ sizes, counts @ sizes**2
    observed = (whole + np.abs(totals)) / 2
    # Where all the sums have one sign no tilt is enough, and p is known.
    p = np.where(np.abs(totals) < 2, 1.0, 2 ** (1 - counts[:, 1:].sum(axis=1)))
    rows = np.flatnonzero((np.abs(totals) >= 2) & (observed < whole))
    counts, observed, squares = counts[rows], observed[rows], squares[rows]
    tilts = np.zeros(len(rows))
    for _ in range(12):  # Newton's method, which rises to the root since the mean is concave
        chances = 1 / (1 + np.exp(-tilts[:, None] * sizes))
        weighted = counts * sizes * chances
        excess, variances = observed - weighted.sum(axis=1), (weighted * (1 - chances)) @ sizes
        tilts += excess / variances
        if (excess**2 < variances).all():
            break
    # Half a transform spans over 7 standard deviations of H, or all of its values.
    lengths = 32 * np.ceil(np.minimum(3.6 * np.sqrt(squares), whole[rows] + 1) / 16)
    # Rows whose tilts round to the same, and whose transforms are as long, share their factors.
    kinds = lengths + 1j * np.rint(tilts * lengths / 8)
    for kind in np.unique(kinds):
        own = np.flatnonzero(kinds == kind)
        length, tilt = int(kind.real), max(kind.imag, 0.5) * 8 / kind.real
        for part in np.array_split(own, -(-len(own) * length // _TERMS_AT_ONCE)):
            tails = _tails(counts[part], observed[part], whole[rows[part]], tilt, length)
            p[rows[part]] = 2 * tails
    return np.minimum(p, 1.0)


def _tails(counts: Floats, observed: Floats, whole: Floats, tilt: float, length: int) -> Floats:
    """The chance that H is `observed` or more, from a transform of this `length`."""
    # The other half of the terms are the conjugates of these.
    points = tilt + 2j * np.pi * np.arange(length // 2 + 1) / length
    powers = np.arange(counts.shape[1])[:, None] * points
    factors = np.log((1 + np.exp(-powers)) / 2)  # of the generating function of H - whole
    logs = np.column_stack([counts, whole - observed]) @ np.vstack([factors, points]).view(float)
    window = np.expm1(-points * (length // 2)) / np.expm1(-points)  # adds up half a transform
    window[1:-1] *= 2
    kept = (logs[:, ::2] - logs[:, :1]).max(axis=0) > _LOG_NEGLIGIBLE
    tails: Floats = (np.exp(logs.view(complex)[:, kept]) @ window[kept]).real / length
    return tails


def common_step(magnitudes: Floats, most: float) -> float | None:
    """A step that divides all the magnitudes, and the largest at most `most` times, if any does."""
    if not (largest := float(magnitudes.max())):
        return 1.0
    finest = largest / (most + 0.5)
    step = _divisor(magnitudes, finest)
    errors = np.abs(magnitudes - step * np.rint(magnitudes / step))
    return step if step > finest and errors.max() <= 1e-9 * step else None


def _divisor(magnitudes: Floats, finest: float) -> float:
    """The greatest common divisor, by Euclid's method, or else the `finest` affordable step."""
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
    capped: list[float] = np.minimum(adjusted, 1.0).tolist()
    return capped
