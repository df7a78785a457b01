"""Two arms on the same items: the mean difference, its interval and a test, all by cluster."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats._inputs import ROUNDING, Labels, Range, check_choice, numbers
from evaluator.stats._intervals import default, resampled, resampled_means
from evaluator.stats._power import observed_gap
from evaluator.stats._resample import RESAMPLES, Settings, Table
from evaluator.stats._sample import Arms, Estimate, cluster_sums
from evaluator.stats._significance import sign_flip, sign_test


@dataclass(frozen=True, slots=True)
class Difference:
    """How much higher `a` scores than `b`. The test gives the verdict, the interval the size."""

    difference: float
    low: float | None
    high: float | None
    p: float
    test: str
    method: str
    """How the interval was made."""
    pairs: int
    clusters: int
    wins: int
    """The clusters (without them, the items) on which `a` has the higher total."""
    losses: int
    ties: int
    detectable: float | None
    """The smallest true gap that data like these would show four times in five."""
    warning: str | None = None


def paired(
    a: ArrayLike,
    b: ArrayLike,
    clusters: Labels | None = None,
    *,
    level: float = 0.95,
    range: Range | None = None,
    binary: bool = False,
    test: str = "auto",
    method: str = "auto",
    seed: int = 0,
) -> Difference:
    """Compare two arms whose scores are given as for `interval`, for the same items in one order.

    `test` is "mcnemar", "permutation", "sign", "bootstrap" or "auto": McNemar's for independent
    0/1 pairs, and otherwise the permutation test. `method`, "auto" or "bootstrap", is the
    interval's. `range` is that of the scores, not of their differences.
    """
    check_choice("test", test, ("auto", "mcnemar", "permutation", "sign", "bootstrap"))
    check_choice("interval method", method, ("auto", "bootstrap"))
    settings = Settings(level, seed)
    arms = Arms({"a": a, "b": b}, clusters, range, binary)
    sample = arms.differences(*arms.scores)
    if test == "mcnemar" and not sample.plain:
        raise InputError(
            "McNemar's test needs independent items with one score of 0 or 1 each, and these are "
            f"{'clustered' if arms.codes is not None else 'averaged or not binary'}. "
            'Use the test "permutation" or "auto".'
        )
    # Resampling equal differences would prove any of them from two items.
    if test == "auto" or (test == "bootstrap" and sample.flat):
        test = "mcnemar" if sample.plain else "permutation"

    wins, losses = int(np.count_nonzero(sample.sums > 0)), int(np.count_nonzero(sample.sums < 0))
    means = None
    if test == "bootstrap":
        means = resampled_means(sample, settings)
        tie = ROUNDING * np.abs(means).max()
        beyond = min(int(np.count_nonzero(means <= tie)), int(np.count_nonzero(means >= -tie)))
        p = min(2 * (1 + beyond) / (1 + len(means)), 1.0)
    else:
        p = sign_flip(sample.sums) if test == "permutation" else sign_test(wins, losses)
    found = default(sample, settings) if method == "auto" else resampled(sample, settings, means)
    return Difference(
        difference=found.estimate,
        low=found.low,
        high=found.high,
        p=p,
        test=test,
        method=found.method,
        pairs=sample.items,
        clusters=sample.clusters,
        wins=wins,
        losses=losses,
        ties=sample.clusters - wins - losses,
        detectable=observed_gap(sample, level),
        warning=found.warning,
    )


def bootstrap_pairs(
    scores: ArrayLike,
    clusters: Labels | None = None,
    resamples: int = RESAMPLES,
    method: str = "bca",
    seed: int = 0,
    *,
    level: float = 0.95,
    range: Range | None = None,
) -> dict[tuple[int, int], Estimate]:
    """Bootstrap intervals of column i minus column j, for all i < j of an items-by-arms array.

    One set of resamples serves every pair, so the cost grows with the arms, not with the pairs.
    """
    settings = Settings(level, seed, resamples, method)
    table = numbers("scores", scores, (2,))
    if table.shape[1] < 2:
        raise InputError("scores has one column, so there is no pair. Pass one column an arm.")
    columns = {f"scores[:, {i}]": np.ascontiguousarray(arm) for i, arm in enumerate(table.T)}
    arms = Arms(columns, clusters, range)
    if arms.codes is None:
        means = Table.of(table).resample(settings) / len(table)
    else:
        totals = [cluster_sums(arm, arms.codes) for arm in arms.scores]
        sums = Table.of(np.column_stack([*totals, np.bincount(arms.codes)])).resample(settings)
        means = sums[:, :-1] / sums[:, -1:]
    return {
        (i, j): resampled(arms.differences(a, b), settings, means[:, i] - means[:, j])
        for (i, a), (j, b) in combinations(enumerate(arms.scores), 2)
    }
