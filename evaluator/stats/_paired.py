"""Two arms on the same items: the mean difference, its interval and a test, all by cluster."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats._compatible import anchored, melded
from evaluator.stats._formulas import acceleration, z_value
from evaluator.stats._inputs import ROUNDING, Labels, Range, check_choice, numbers
from evaluator.stats._intervals import auto_interval, resampled, resampled_means
from evaluator.stats._power import gap_from_interval
from evaluator.stats._resample import RESAMPLES, ClusterTable, Settings
from evaluator.stats._sample import Arms, Estimate, Sample, cluster_sums, few_clusters
from evaluator.stats._significance import sign_flip, sign_test


@dataclass(frozen=True, slots=True)
class Difference:
    """How much higher `a` scores than `b`. The interval excludes 0 exactly when p <= 1 - level.

    The sign test alone is about something else than the interval: who wins more often.
    """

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
    """A true gap under this would show less than four times in five, by the interval's width."""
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
    p: float | None = None,
) -> Difference:
    """Compare two arms whose scores are given as for `interval`, for the same items in one order.

    `test` is "mcnemar", "permutation", "sign", "bootstrap" or "auto": McNemar's for independent
    0/1 pairs, and otherwise the permutation test. `method`, "auto" or "bootstrap", is the
    interval's. `range` is that of the scores, not of their differences. `p` saves working out
    the permutation test again, if `paired_tests` has given it.

    - "mcnemar" is the exact binomial test on the discordant pairs. It is cautious when few differ.
    - "permutation" flips the sign of each cluster's sum. It is exact when equal arms are
      interchangeable, and rejects too often when the differences are skewed and the clusters few.
    - "sign" counts the clusters won and lost, which does not say who has the higher mean.
    - "bootstrap" is twice the share of resampled differences on the far side of 0. It rejects too
      often on small samples, and gives way to "auto" when all differences are equal.

    Independent 0/1 pairs get Fay and Lumbard's "melded" interval. Other scores get the one that
    `interval` gives their differences, with the limit nearer 0 set by the test (see `anchored`).
    So near 0 an interval shares its test's weaknesses.
    """
    check_choice("test", test, ("auto", "mcnemar", "permutation", "sign", "bootstrap"))
    check_choice("interval method", method, ("auto", "bootstrap"))
    settings = Settings(level, seed)
    by_counts = method == "auto" and test != "bootstrap"
    is_unit = range is None or (isinstance(range, tuple) and range == (0, 1))
    if by_counts and clusters is None and is_unit and (counts := _zero_one_counts(a, b)):
        return _from_counts(*counts, level, test)
    arms = Arms({"a": a, "b": b}, clusters, range, binary)
    sample = arms.differences(*arms.scores)
    if test == "mcnemar" and not sample.plain:
        raise InputError(
            "McNemar's test needs independent items with one score of 0 or 1 each, and these are "
            f"{'clustered' if arms.codes is not None else 'averaged or not binary'}. "
            'Use the test "permutation" or "auto".'
        )
    wins, losses = sample.wins_and_losses
    if by_counts and sample.plain and sample.items > 1:
        return _from_counts(wins, losses, sample.items, level, test)
    # Resampling equal differences would prove any of them from two items.
    if test == "auto" or (test == "bootstrap" and sample.flat):
        test = "mcnemar" if sample.plain else "permutation"

    means = None
    if test == "bootstrap":
        means = resampled_means(sample, settings)
        tie = ROUNDING * np.abs(means).max()
        beyond = min(int(np.count_nonzero(means <= tie)), int(np.count_nonzero(means >= -tie)))
        p = min(2 * (1 + beyond) / (1 + len(means)), 1.0)
    elif test != "permutation":
        p = sign_test(wins, losses)
    elif p is None:
        p = sign_flip(sample.sums)
    found = (
        auto_interval(sample, settings) if method == "auto" else resampled(sample, settings, means)
    )
    limits = _limits(found, sample, p, test, level)
    return Difference(
        difference=found.estimate,
        low=limits[0] if limits else None,
        high=limits[1] if limits else None,
        p=p,
        test=test,
        method=found.method,
        pairs=sample.items,
        clusters=sample.clusters,
        wins=wins,
        losses=losses,
        ties=sample.clusters - wins - losses,
        detectable=sample.clip(gap_from_interval(limits, level, sample.freedom))
        if limits
        else None,
        warning=found.warning,
    )


def _limits(found: Estimate, sample: Sample, p: float, test: str, level: float) -> Range | None:
    """The interval's limits, made to agree with the test wherever that is a test of the mean."""
    if found.low is None or found.high is None:
        return None
    limits = found.low, found.high
    if (test != "sign" or sample.plain) and (found.method, test) != ("melded", "mcnemar"):
        limits = anchored(limits, found.estimate, p, level, sample.freedom)
    low, high = _stretched(limits, sample, level) if found.method == "bootstrap-t" else limits
    return sample.clip(low), sample.clip(high)


def _stretched(limits: Range, sample: Sample, level: float) -> Range:
    """Move out the limit that is further from 0, for the large gaps that the sample may lack.

    Gaps between unbounded scores grow with the scores, and their mixed signs hide the skew. So the
    longer margin is taken, and grows by Johnson's correction for the skew of the gaps' sizes.
    """
    (low, high), mean, z = limits, sample.mean, z_value(level)
    sizes = np.abs(sample.sums)
    growth = max(acceleration(sizes - sizes.mean()), 0) * (2 * z**2 + 1) / z
    margin = max(high - mean, mean - low) * (1 + growth)
    return (mean - margin if mean <= 0 else low), (mean + margin if mean >= 0 else high)


def _zero_one_counts(a: ArrayLike, b: ArrayLike) -> tuple[int, int, int] | None:
    """The wins, losses and pairs of two arrays of 0 and 1, which need no other check."""
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return None
    if a.ndim != 1 or a.shape != b.shape or len(a) < 2 or {a.dtype.kind, b.dtype.kind} - {*"biuf"}:
        return None
    in_a, in_b = a == 1, b == 1
    right_a, right_b = int(np.count_nonzero(in_a)), int(np.count_nonzero(in_b))
    if right_a + right_b != np.count_nonzero(a != 0) + np.count_nonzero(b != 0):
        return None
    both = int(np.count_nonzero(in_a & in_b))
    return right_a - both, right_b - both, len(a)


@lru_cache(maxsize=2**15)
def _from_counts(wins: int, losses: int, pairs: int, level: float, test: str) -> Difference:
    """Compare independent 0/1 pairs, on which McNemar's, the sign and the permutation test are one.

    A large report meets the same counts many times.
    """
    difference, p = (wins - losses) / pairs, sign_test(wins, losses)
    low, high = melded(wins, losses, pairs, level, p)
    low, high = min(low, difference), max(high, difference)
    return Difference(
        difference=difference,
        low=low,
        high=high,
        p=p,
        test="mcnemar" if test == "auto" else test,
        method="melded",
        pairs=pairs,
        clusters=pairs,
        wins=wins,
        losses=losses,
        ties=pairs - wins - losses,
        detectable=min(gap_from_interval((low, high), level), 1.0),
        warning=few_clusters(pairs, are_items=True),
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
        raise InputError("scores has one column, so there is no pair. Pass one column per arm.")
    columns = {f"scores[:, {i}]": np.ascontiguousarray(arm) for i, arm in enumerate(table.T)}
    arms = Arms(columns, clusters, range)
    if arms.codes is None:
        means = ClusterTable.of(table).resample(settings) / len(table)
    else:
        totals = [cluster_sums(arm, arms.codes) for arm in arms.scores]
        sums = ClusterTable.of(np.column_stack([*totals, np.bincount(arms.codes)])).resample(
            settings
        )
        means = sums[:, :-1] / sums[:, -1:]
    return {
        (i, j): resampled(arms.differences(a, b), settings, means[:, i] - means[:, j])
        for (i, a), (j, b) in combinations(enumerate(arms.scores), 2)
    }
