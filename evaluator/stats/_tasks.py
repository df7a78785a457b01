"""Every pair of models compared on a weighted mean over tasks, and the ranks that this allows.

The tasks are fixed and their items are random, so a task's own gap adds nothing to the variance.
The test and the interval come from one t statistic, and so always agree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evaluator.stats._inputs import ROUNDING, Floats, Integers
from evaluator.stats._paired import Difference
from evaluator.stats._power import gap_from_interval
from evaluator.stats._sample import few_clusters

_CHUNK = 2**17  # differences held at a time, so that they stay in the processor's cache
_TOO_FEW = "A task has fewer than two independent items or clusters with a score on both sides."


@dataclass(frozen=True)
class TaskScores:
    """One task's part in a mean."""

    shares: Floats
    """One row per model and one column per item, as shares of the range. NaN is a missing score."""
    clusters: Integers
    """Each item's cluster, numbered from 0. Tasks that share items use the same numbers."""
    weight: float = 1.0

    @cached_property
    def _layout(self) -> tuple[Floats, Integers, Integers]:
        """The shares in order of cluster, the clusters' numbers, and where each one starts."""
        order = np.argsort(self.clusters, kind="stable")
        codes, starts = np.unique(self.clusters[order], return_index=True)
        return np.ascontiguousarray(self.shares[:, order]), codes, starts

    @cached_property
    def _is_complete(self) -> bool:
        return not np.isnan(self.shares).any()

    def differences(self, first: Integers, second: Integers) -> tuple[Integers, Floats, Floats]:
        """The clusters, and each pair's sums and sizes in them. One row of sizes may serve all."""
        shares, codes, starts = self._layout
        sums, sizes = shares[first] - shares[second], np.ones((1, shares.shape[1]))
        if not self._is_complete:
            missing = np.isnan(sums)
            sums[missing], sizes = 0, 1.0 - missing
        if len(codes) < shares.shape[1]:
            sums, sizes = (np.add.reduceat(each, starts, axis=1) for each in (sums, sizes))
        return codes, sums, sizes


def paired_means(
    groups: Sequence[Sequence[TaskScores]], level: float = 0.95
) -> dict[tuple[int, int], Difference | None]:
    """Model i's mean minus model j's, for all i < j, on the items that both have a score for.

    The tasks of a group share items, and the groups are independent. A pair that has no item in
    common on some task gets None. With too few for an interval, its p is 1.
    """
    from scipy.special import stdtr, stdtrit

    first, second = np.triu_indices(len(groups[0][0].shares), 1)
    if not len(first):
        return {}
    total = sum(task.weight for group in groups for task in group)
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = np.array([_group_in_chunks(group, total, first, second) for group in groups])
        gaps, variances, scales, steps, effective, *counts = parts.swapaxes(0, 1)
        gap = gaps.sum(axis=0)
        gap[np.abs(gap) < ROUNDING] = 0
        # As in the padded t interval, one cluster is added at each end of the range.
        error = np.sqrt(variances.sum(axis=0) + 2 * (1 + gap**2) * steps.max(axis=0) ** 2)
        # Satterthwaite's degrees of freedom, from the sizes alone.
        freedom = scales.sum(axis=0) ** 2 / (scales**2 / np.maximum(effective - 1, 1)).sum(axis=0)
        p = 2 * stdtr(freedom, -np.abs(gap) / error)
    quantile = stdtrit(freedom, (1 + level) / 2)
    figures = np.array([gap, quantile * error, p, freedom, effective.min(axis=0)]).T.tolist()
    tallies = np.sum(counts, axis=1).astype(int).T.tolist()
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    return {
        pair: _difference(figure, tally, level)
        for pair, figure, tally in zip(pairs, figures, tallies, strict=True)
    }


def _difference(figures: list[float], counts: list[int], level: float) -> Difference | None:
    gap, half, p, freedom, effective = figures
    pairs, clusters, wins, losses = counts
    if np.isnan(gap):
        return None
    tally = (pairs, clusters, wins, losses, clusters - wins - losses)
    if effective <= 1:
        return Difference(gap, None, None, 1.0, "stratified-t", "undefined", *tally, None, _TOO_FEW)
    low, high = max(gap - half, -1.0), min(gap + half, 1.0)
    detectable = min(gap_from_interval((low, high), level, freedom), 1.0)
    warning = few_clusters(freedom + 1, clusters == pairs)
    return Difference(
        gap, low, high, p, "stratified-t", "stratified-t", *tally, detectable, warning
    )


def _group_in_chunks(
    tasks: Sequence[TaskScores], total: float, first: Integers, second: Integers
) -> Floats:
    step = max(_CHUNK // sum(len(task.clusters) for task in tasks), 1)
    chunks = (slice(start, start + step) for start in range(0, len(first), step))
    return np.hstack([_group(tasks, total, first[chunk], second[chunk]) for chunk in chunks])


def _group(tasks: Sequence[TaskScores], total: float, first: Integers, second: Integers) -> Floats:
    """What a group adds to each pair's comparison: one row per figure, in the order returned."""
    gap, scale, step, pairs = np.zeros((4, len(first)))
    fewest = np.full(len(first), np.inf)
    parts = []
    for task in tasks:
        codes, sums, sizes = task.differences(first, second)
        items, weight = sizes.sum(axis=1, keepdims=True), task.weight / total
        sums *= weight / items
        portions, mean = sizes / items, sums.sum(axis=1, keepdims=True)
        # Each residual is enlarged for its cluster's leverage in the task.
        residuals = (sums - mean * portions) * (1 / np.sqrt(1 - portions))
        effective = 1 / np.square(portions).sum(axis=1)
        gap += mean[:, 0]
        scale += weight / np.sqrt(effective)
        step += weight / effective
        pairs += items[:, 0]
        fewest = np.minimum(fewest, effective)
        parts.append((codes, sums, residuals, sizes))
    if len(parts) > 1:
        joined = np.zeros((3, len(first), max(part[0][-1] for part in parts) + 1))
        for codes, *columns in parts:
            for into, column in zip(joined, columns, strict=True):
                into[:, codes] += column
        sums, residuals, sizes = joined
    variance = np.einsum("ij,ij->i", residuals, residuals)
    clusters = np.broadcast_to(np.count_nonzero(sizes, axis=1), len(first))
    tie = ROUNDING * step[:, None]
    wins, losses = (np.count_nonzero(side, axis=1) for side in (sums > tie, sums < -tie))
    return np.array([gap, variance, scale**2, step, fewest, pairs, clusters, wins, losses])


def rank_limits(models: int, beaten: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Each model's best and worst possible rank, given the (winner, loser) of each finding.

    If no finding is false, all the true ranks lie within their limits at once.
    """
    best, worst = [1] * models, [models] * models
    for winner, loser in beaten:
        best[loser] += 1
        worst[winner] -= 1
    return list(zip(best, worst, strict=True))
