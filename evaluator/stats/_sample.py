"""Scores reduced to the sums and sizes of their clusters, which is all that any method reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evaluator.stats import _inputs as inputs
from evaluator.stats._inputs import ROUNDING, Floats, Integers, Labels, Range

_FEW_CLUSTERS = 20


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its interval."""

    estimate: float
    low: float | None
    high: float | None
    """Both limits are None when the method is "undefined", and the warning says why."""
    method: str
    items: int
    clusters: int
    seed: int | None = None
    """None when the method draws nothing at random."""
    warning: str | None = None


@dataclass(frozen=True)
class Sample:
    """Independent clusters. An item that belongs to none is a cluster of one."""

    sums: Floats
    sizes: Floats
    """What the sums are divided by: counts of items or, in a ratio, the denominator's sums."""
    items: int
    range: Range | None = None
    binary: bool = False
    """Whether the rows behind the scores, or behind both sides of a difference, are 0 or 1."""
    plain: bool = False
    """Whether they are also neither averaged nor clustered."""

    @classmethod
    def of(
        cls,
        scores: Floats,
        codes: Integers | None,
        range: Range | None = None,
        binary: bool = False,
    ) -> "Sample":
        sizes = np.ones(len(scores)) if codes is None else np.bincount(codes).astype(np.float64)
        plain = binary and codes is None and bool((scores == np.rint(scores)).all())
        return cls(cluster_sums(scores, codes), sizes, len(scores), range, binary, plain)

    @property
    def clusters(self) -> int:
        return len(self.sums)

    @cached_property
    def size(self) -> float:
        return float(self.sizes.sum())

    @cached_property
    def mean(self) -> float:
        return self.clip(float(self.sums.sum()) / self.size)

    @cached_property
    def effective_clusters(self) -> float:
        """How many clusters of one size would carry as much."""
        return self.size**2 / float(np.square(self.sizes).sum())

    @property
    def freedom(self) -> float:
        return max(self.effective_clusters - 1, 1)

    @cached_property
    def flat(self) -> bool:
        """Whether all clusters have one mean, so that resampling them shows no spread."""
        largest = max(self.sums.max(), -self.sums.min())
        return bool(np.ptp(self.residuals(self.mean)) <= ROUNDING * largest)

    @property
    def wins_and_losses(self) -> tuple[int, int]:
        """Of differences: how many clusters were won, and how many lost."""
        return int(np.count_nonzero(self.sums > 0)), int(np.count_nonzero(self.sums < 0))

    def residuals(self, centre: float) -> Floats:
        return self.sums - centre * self.sizes

    def squares(self, centre: float) -> float:
        """The squared residuals, each enlarged for its cluster's leverage."""
        return float((np.square(self.residuals(centre)) / (1 - self.sizes / self.size)).sum())

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.squares(self.mean)) / self.size

    def clip(self, value: float) -> float:
        return value if self.range is None else min(max(value, self.range[0]), self.range[1])

    def estimate(
        self, limits: Range, method: str, seed: int | None = None, value: float | None = None
    ) -> Estimate:
        """The mean, or another `value` from these clusters, within limits that hold it."""
        value = self.mean if value is None else value
        low, high = self.clip(min(limits[0], value)), self.clip(max(limits[1], value))
        warning = few_clusters(self.effective_clusters, self.clusters == self.items)
        return Estimate(value, low, high, method, self.items, self.clusters, seed, warning)

    def undefined(self, reason: str, value: float | None = None) -> Estimate:
        value = self.mean if value is None else value
        return Estimate(value, None, None, "undefined", self.items, self.clusters, None, reason)


class Arms:
    """The checked scores of one or more arms, on the same items: one score per item for each."""

    def __init__(
        self,
        named: Mapping[str, ArrayLike],
        clusters: Labels | None,
        range: Range | None = None,
        binary: bool = False,
    ) -> None:
        rows = {name: inputs.numbers(name, values, (1, 2)) for name, values in named.items()}
        inputs.same_length(**{name: len(values) for name, values in rows.items()})
        self.range, self.binary = inputs.scale_of(rows, range, binary)
        # The repeats or wordings in a row are not independent of each other, so they count once.
        self.scores = [each.mean(axis=1) if each.ndim == 2 else each for each in rows.values()]
        self.codes = inputs.cluster_codes(clusters, len(self.scores[0]))

    def sample(self) -> Sample:
        return Sample.of(self.scores[0], self.codes, self.range, self.binary)

    def differences(self, a: Floats, b: Floats) -> Sample:
        """Subtract one of the arms from another."""
        span = self.range and (self.range[0] - self.range[1], self.range[1] - self.range[0])
        sample = Sample.of(a - b, self.codes, span, self.binary)
        # A tie must stay a tie, though 0.1 + 0.2 - 0.3 is not 0.
        noise = ROUNDING * cluster_sums(np.abs(a), self.codes)
        sums = np.where(np.abs(sample.sums) > noise, sample.sums, 0.0)
        return replace(sample, sums=sums, plain=sample.plain and inputs.zero_or_one(a))


ONE_CLUSTER = "An interval needs at least two independent items or clusters."


def few_clusters(effective: float, are_items: bool) -> str | None:
    """The warning for a small sample, if this is one."""
    if effective >= _FEW_CLUSTERS:
        return None
    units = "items" if are_items else "effective clusters"
    return f"Only {effective:.3g} {units}: the interval is rough."


def cluster_sums(values: Floats, codes: Integers | None) -> Floats:
    return values if codes is None else np.asarray(np.bincount(codes, values), dtype=np.float64)
