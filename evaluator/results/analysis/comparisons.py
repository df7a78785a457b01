"""Paired comparisons: only items that both sides have a score for, and a count of the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator import stats
from evaluator.core.errors import InputError
from evaluator.results.analysis.estimates import (
    figure,
    interval_options,
    item_means,
    side_by_side,
)
from evaluator.results.contrasts import Arm
from evaluator.results.early_stopping import SequentialTest
from evaluator.results.measure import Entry, Floats, Measure, Sample, has_score
from evaluator.stats.set_counts import SetCounts
from evaluator.stats.sets import set_difference
from evaluator.sweep.settings import ReportSettings
from evaluator.trial.score import Status

# Token totals are smooth, so these are enough for the two decimals that a ratio is given to.
_RATIO_RESAMPLES = 2000
_NO_MCNEMAR = "McNemar's test needs independent scores of 0 or 1, so the permutation test is used."
VERDICTS = {1: "a", -1: "b", 0: None}
_FIELDS = [field.name for field in fields(stats.Difference)]
NO_PAIRS: Entry = {
    **dict.fromkeys(_FIELDS),
    **dict.fromkeys(["pairs", "pairs_lost", "clusters"], 0),
    **dict.fromkeys(["test", "method"], "undefined"),
    "p_adjusted": None,
    "verdict": None,
    "warning": "No item has a score on both sides.",
}


def difference(
    measure: Measure, a: Sample, b: Sample, clusters: NDArray[Any] | None, p: float | None = None
) -> Entry:
    """Test A minus B. Both hold the wanted items in one order, with NaN for a missing score.

    `p` is the permutation test's, if that is known already.
    """
    kept = has_score(a) & has_score(b)
    lost = {"pairs_lost": len(kept) - int(np.count_nonzero(kept))}
    if not kept.any():
        return NO_PAIRS | lost
    if not kept.all():
        a, b, clusters = a[kept], b[kept], None if clusters is None else clusters[kept]
    if isinstance(a, SetCounts):
        assert isinstance(b, SetCounts)
        gap = set_difference(a, b, clusters, level=measure.settings.level)
        return as_entry(gap) | lost
    assert not isinstance(b, SetCounts)
    test, options = measure.settings.test, interval_options(measure)
    try:
        found = as_entry(stats.paired(a, b, clusters, test=test, p=p, **options))
    except InputError:
        if test != "mcnemar":
            raise
        # One clustered task must not cost a sweep its whole report.
        found = as_entry(stats.paired(a, b, clusters, test="permutation", p=p, **options))
        found["warning"] = _NO_MCNEMAR
    return found | lost


def as_entry(found: stats.Difference) -> Entry:
    # `asdict` copies, and is slow.
    return NO_PAIRS | {name: getattr(found, name) for name in _FIELDS}


def between(
    measure: Measure, first: Arm, second: Arm, a: Sample, b: Sample, p: float | None = None
) -> Entry:
    """Compare two arms on the items before either one's early stop. The rest are not lost pairs."""
    end = min(measure.items_wanted(arm.cells[0]) for arm in (first, second))
    clusters = None if measure.clusters is None else measure.clusters[:end]
    found = difference(measure, a[:end], b[:end], clusters, p)
    if found["pairs_lost"]:
        unasked = measure.not_given(first.cells + second.cells)[:end]
        found["pairs_lost"] -= int(np.count_nonzero(unasked))
    return found


def from_sequence(test: SequentialTest, measure: Measure, level: float) -> Entry:
    """The figures of an early stop's sequential test, which replace those of a fixed test.

    Its `level` decided which calls were made, so a report at another level cannot change it.
    """
    sequence = test.sequence
    if not sequence.items:
        return dict(NO_PAIRS)
    low, high = sequence.limits()
    read = int(np.count_nonzero(measure.starts < test.ranks)) if measure.whole else test.ranks
    return NO_PAIRS | {
        "difference": sequence.difference,
        "low": low,
        "high": high,
        "test": "sequence",
        "pairs": sequence.items,
        "pairs_lost": read - sequence.items,
        "verdict": sequence.decision,
        "method": "confidence-sequence",
        "clusters": sequence.clusters,
        "warning": None,
        **({} if level == measure.settings.level else {"level": level}),
    }


def decide(comparisons: Iterable[Entry], settings: ReportSettings) -> None:
    """Correct the p-values of each axis for their number, and fill in the verdicts."""
    by_axis = defaultdict(list)
    for each in comparisons:
        if each["p"] is not None:
            by_axis[each.get("axis")].append(each)
    for tested in by_axis.values():
        p, leads = np.array([(each["p"], lead_of(each)) for each in tested]).T
        adjusted, signs = corrected(p, leads, settings)
        for each, value, sign in zip(tested, adjusted.tolist(), signs.tolist(), strict=True):
            each.update(p_adjusted=value, verdict=VERDICTS[sign])


def lead_of(entry: Entry) -> float:
    """Return a number that is positive if A leads. For the sign test, that means more wins."""
    lead: float = (
        entry["wins"] - entry["losses"] if entry["test"] == "sign" else entry["difference"]
    )
    return lead


def corrected(
    p: Floats, leads: Floats, settings: ReportSettings
) -> tuple[Floats, NDArray[np.int8]]:
    """One family's corrected p-values, and the signs of the leads that they show to be real."""
    if settings.correction != "none":
        p = np.array(stats.adjust(p, settings.correction))
    return p, (np.sign(leads) * (p <= 1 - settings.level)).astype(np.int8)


def token_ratio(measure: Measure, a: Floats | None, b: Floats | None) -> Entry | None:
    """Divide A's tokens by B's on the same items. Each side is as `tokens_per_reply` gives it."""
    if a is None or b is None:
        return None
    end = min(len(a), len(b))
    kept = ~np.isnan(a[:end] + b[:end])
    a, b = a[:end][kept], b[:end][kept]
    if not b.any():
        return None
    clusters, level = measure.row_clusters[:end][kept], measure.settings.level
    return figure(stats.ratio(a, b, clusters, _RATIO_RESAMPLES, seed=measure.seed, level=level))


def tokens_per_reply(measure: Measure, arm: Arm) -> Floats | None:
    """Return each item's mean tokens, input and output together. A recorded arm has none."""
    if arm.is_recorded:
        return None
    spent = measure.table.spent
    replied = side_by_side(measure, measure.table.answered, arm.cells) == Status.SCORED
    used = side_by_side(measure, spent.input, arm.cells)
    used += side_by_side(measure, spent.output, arm.cells)
    return item_means(used, replied)
