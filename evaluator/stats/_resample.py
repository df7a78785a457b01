"""The bootstrap: every path draws from its exact distribution, in memory that does not grow.

A table has one row per cluster, and a statistic is a function of the table's column sums.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evaluator.stats import _inputs as inputs
from evaluator.stats._formulas import NORMAL, acceleration, z_value
from evaluator.stats._inputs import ROUNDING, Floats, Integers, Range

RESAMPLES = 10_000
METHODS = ("bca", "percentile")

_BLOCK = 4096  # rows that stay in the processor's cache while they are drawn from
_CHUNK = 65_536  # indices drawn at a time
_BREAK_EVEN = 20  # drawing a row's count costs about as much as gathering this many rows


@dataclass(frozen=True, slots=True)
class Settings:
    """The checked settings of an interval."""

    level: float
    seed: int
    resamples: int = RESAMPLES
    method: str = "bca"

    def __post_init__(self) -> None:
        inputs.check_choice("bootstrap method", self.method, METHODS)
        inputs.check_share("level", self.level)
        inputs.check_count("seed", self.seed, 0)
        inputs.check_count("resamples", self.resamples, 2)

    @property
    def name(self) -> str:
        return f"{self.method}-bootstrap"


@dataclass(frozen=True, slots=True)
class ClusterTable:
    """The rows that are resampled, one a cluster."""

    rows: Floats
    counts: Floats | None = None
    """How many clusters each row stands for; None when each stands for one."""

    @classmethod
    def of(cls, rows: Floats) -> "ClusterTable":
        """Merge equal rows where that pays, as it does for scores that take few values."""
        if rows.shape[1] == 1:
            values, counts = np.unique(rows, return_counts=True)
            merged, chosen = values[:, None], np.arange(len(values))
        else:
            # Sorting by one random projection is far quicker than sorting whole rows.
            keys = np.einsum("ij,j->i", rows, np.random.default_rng(0).random(rows.shape[1]))
            _, chosen, counts = np.unique(keys, return_index=True, return_counts=True)
            merged = rows
        if len(counts) * _BREAK_EVEN > len(rows):
            return cls(rows)
        return cls(merged[chosen], counts.astype(np.float64))

    def total(self) -> Floats:
        total: Floats = self.rows.sum(axis=0) if self.counts is None else self.counts @ self.rows
        return total

    def resample(self, settings: Settings) -> Floats:
        """The column sums of each resample."""
        random = np.random.default_rng(settings.seed)
        sums = np.zeros((settings.resamples, self.rows.shape[1]))
        if self.counts is not None:
            clusters = int(self.counts.sum())
            for part in _slices(settings.resamples, _CHUNK // len(self.counts)):
                drawn = random.multinomial(clusters, self.counts / clusters, len(sums[part]))
                sums[part] = drawn.astype(np.float64) @ self.rows
            return sums
        # Each resample's draws are shared out among blocks whose lengths are powers of two.
        left = len(self.rows)
        undrawn = np.full(settings.resamples, left)
        # Fresh arrays come with page faults, which cost more than the draws do. A slice's draws
        # average at most _CHUNK, and twice that is over 250 standard deviations away.
        scratch = np.empty(2 * _CHUNK, np.intp), np.empty(2 * _CHUNK)
        while left:
            length = min(_BLOCK, 1 << (left.bit_length() - 1))
            draws = random.binomial(undrawn, length / left)
            block = np.ascontiguousarray(self.rows[left - length : left])
            for part in _slices(settings.resamples, _CHUNK // length):
                sums[part] += _draw(block, draws[part], random, scratch)
            undrawn -= draws
            left -= length
        return sums

    def acceleration(self, left_out: Floats) -> float:
        """BCa's acceleration, from the statistic with each row left out in turn."""
        influences = np.average(left_out, weights=self.counts) - left_out
        return acceleration(influences, 1.0 if self.counts is None else self.counts)


def _slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def _draw(
    block: Floats, draws: Integers, random: np.random.Generator, scratch: tuple[Integers, Floats]
) -> Floats:
    """For each count in `draws`, the column sums of that many random rows of the block."""
    length, columns = block.shape
    total = int(draws.sum())
    # A 64-bit word holds four indices, and masking needs no rejection at a power of two.
    words = random.bit_generator.random_raw(total // 4 + 1).view(np.uint16)[:total]
    words &= np.uint16(length - 1)
    indices, values = scratch[0][:total], scratch[1][:total]
    indices[:] = words
    if columns > 2:
        indices += np.repeat(np.arange(len(draws)) * length, draws)
        counts = np.bincount(indices, minlength=len(draws) * length).reshape(-1, length)
        return counts.astype(np.float64) @ block
    sums = np.zeros((len(draws), columns))
    some = draws > 0
    starts = (np.cumsum(draws) - draws)[some]
    for column in range(columns):
        block[:, column].take(indices, mode="wrap", out=values)
        sums[some, column] = np.add.reduceat(values, starts)
    return sums


def limits(replicates: Floats, observed: float, skew: float, settings: Settings) -> Range | None:
    """Percentile or BCa limits, or None where they would meet. `skew` is the acceleration."""
    z = z_value(settings.level)
    ends = [-z, z]
    tie = ROUNDING * float(np.abs(replicates).max())
    if settings.method == "bca":
        # Ties count as half, or scores that take few values would look biased.
        below = np.mean(replicates < observed - tie) + np.mean(replicates <= observed + tie)
        least = 0.5 / len(replicates)
        bias = NORMAL.inv_cdf(min(max(float(below) / 2, least), 1 - least))
        ends = [bias + (bias + end) / max(1 - skew * (bias + end), ROUNDING) for end in ends]
    low, high = np.quantile(replicates, [NORMAL.cdf(end) for end in ends])
    return (float(low), float(high)) if high - low > tie else None
