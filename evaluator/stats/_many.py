"""The tests of `paired` for many pairs of arms at once, as arrays and without their intervals."""

import math
from dataclasses import dataclass

import numpy as np

from evaluator.stats._compatible import anchored
from evaluator.stats._formulas import t_value
from evaluator.stats._inputs import ROUNDING, Floats, Integers, check_choice
from evaluator.stats._paired import Difference
from evaluator.stats._power import gap_from_interval
from evaluator.stats._sample import few_clusters
from evaluator.stats._significance import common_step, counted_sign_flips, sign_flip, sign_test

_CHUNK = 2**16  # differences held at a time, so that they stay in the processor's cache
_PAIRS_AT_ONCE = 2**14
_MAX_STEPS = 256  # in one cluster's sum; beyond it, counting the sums by size does not pay


@dataclass(frozen=True)
class PairTests:
    """As the fields of `Difference`, with one value per pair. Without items, the floats are NaN."""

    difference: Floats
    p: Floats
    pairs: Integers
    wins: Integers
    losses: Integers
    squares: Floats
    """The sum of the squares of the clusters' summed differences."""
    on_grid: bool
    """Whether the scores share a step. Otherwise the permutation test goes pair by pair."""

    def of_averages(self, number: int, test: str, level: float) -> Difference | None:
        """Return what `paired` gives for unclustered items whose scores are means of 0/1 rows.

        This reads only the pair's totals, which is ten times as fast. It returns None for a pair
        that may need another method: one whose differences are all whole, or that has one item.
        """
        mean, p, squares = (each.item(number) for each in (self.difference, self.p, self.squares))
        items, wins, losses = (each.item(number) for each in (self.pairs, self.wins, self.losses))
        if items < 2 or math.isclose(squares, wins + losses):
            return None
        # The padded t interval, with one more item at -1 and one at 1.
        centre, freedom = mean * items / (items + 2), items - 1
        residuals = (squares - items * centre * (2 * mean - centre)) * items / freedom
        half = t_value(level, freedom) * math.sqrt(residuals + 2 + 2 * centre**2) / (items + 2)
        low, high = max(min(centre - half, mean), -1.0), min(max(centre + half, mean), 1.0)
        if test != "sign":
            low, high = anchored((low, high), mean, p, level, freedom)
            low, high = max(low, -1.0), min(high, 1.0)
        return Difference(
            difference=mean,
            low=low,
            high=high,
            p=p,
            test="sign" if test == "sign" else "permutation",
            method="padded-t",
            pairs=items,
            clusters=items,
            wins=wins,
            losses=losses,
            ties=items - wins - losses,
            detectable=min(gap_from_interval((low, high), level, freedom), 1.0),
            warning=few_clusters(items, are_items=True),
        )


def paired_tests(
    scores: Floats,
    first: Integers,
    second: Integers,
    clusters: Integers | None = None,
    *,
    test: str = "permutation",
) -> PairTests:
    """Test row `first[n]` of an arms-by-items array against row `second[n]`, for every n.

    NaN is a missing score, and a pair is tested on the items that both have. `test` is "sign" or
    "permutation", which on independent 0/1 pairs is McNemar's test.
    """
    check_choice("test", test, ("permutation", "sign"))
    arms = _Arms(scores, clusters)
    parts = [
        _tests(arms, first[at : at + _PAIRS_AT_ONCE], second[at : at + _PAIRS_AT_ONCE], test)
        for at in range(0, len(first), _PAIRS_AT_ONCE)
    ]
    difference, p, squares, *counts = np.hstack([np.empty((6, 0)), *parts])
    pairs, wins, losses = (each.astype(np.intp) for each in counts)
    return PairTests(difference, p, pairs, wins, losses, squares, arms.step is not None)


class _Arms:
    """The scores in order of cluster. Where they lie on a grid, they are counted in its steps."""

    def __init__(self, scores: Floats, clusters: Integers | None) -> None:
        self._starts, largest = None, 1
        if clusters is not None:
            scores = scores[:, np.argsort(clusters, kind="stable")]
            sizes = np.unique(clusters, return_counts=True)[1]
            self._starts, largest = np.cumsum(sizes) - sizes, int(sizes.max())
        known = ~np.isnan(scores)
        self._known = None if known.all() else known
        values = np.unique(scores[known]) if known.any() else np.zeros(1)
        self.step = common_step(values - values[0], _MAX_STEPS / largest)
        self.most_steps = round((values[-1] - values[0]) / self.step) * largest if self.step else 0
        self.items = scores.shape[1]
        self._scores = np.where(known, scores, values[0])
        if self.step:
            self._scores = np.rint((self._scores - values[0]) / self.step).astype(np.int16)

    def sums(self, first: Integers, second: Integers) -> tuple[Floats, Integers | int]:
        """Each pair's differences summed by cluster, and its number of items."""
        a, items = self._scores[first], self.items
        gaps = a - self._scores[second]
        if self._known is not None:
            both = self._known[first] & self._known[second]
            gaps *= both
            items = both.sum(axis=1)
        sums = self._by_cluster(gaps)
        if not self.step:  # A tie must stay a tie, though 0.1 + 0.2 - 0.3 is not 0.
            sums[np.abs(sums) <= ROUNDING * self._by_cluster(np.abs(a))] = 0
        return sums, items

    def _by_cluster(self, values: Floats) -> Floats:
        return values if self._starts is None else np.add.reduceat(values, self._starts, axis=1)


def _tests(arms: _Arms, first: Integers, second: Integers, test: str) -> Floats:
    """One row for each field of `PairTests`."""
    totals, p, squares, items, wins, losses = found = np.zeros((6, len(first)))
    by_signs = test == "sign" or (arms.step is not None and arms.most_steps <= 1)
    width, at_once = arms.most_steps + 1, max(_CHUNK // arms.items, 1)
    counts = np.zeros((len(first), width))  # of the clusters whose sum has each size
    for start in range(0, len(first), at_once):
        part = slice(start, start + at_once)
        sums, items[part] = arms.sums(first[part], second[part])
        totals[part], squares[part] = sums.sum(axis=1), np.square(sums, dtype=float).sum(axis=1)
        wins[part], losses[part] = (sums > 0).sum(axis=1), (sums < 0).sum(axis=1)
        if not by_signs and arms.step:
            bins = np.abs(sums) + width * np.arange(len(sums))[:, None]
            counts[part] = np.bincount(bins.ravel(), None, width * len(sums)).reshape(-1, width)
        elif not by_signs:
            p[part] = [sign_flip(each) for each in sums]
    if by_signs:
        records = zip(wins.astype(int).tolist(), losses.astype(int).tolist(), strict=True)
        p[:] = [sign_test(*record) for record in records]
    elif arms.step:
        p[:] = counted_sign_flips(counts, totals)
    totals *= (arms.step or 1) / np.maximum(items, 1)
    squares *= (arms.step or 1) ** 2
    found[:2, items == 0] = np.nan
    return found
