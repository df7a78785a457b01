"""The entry of a cell or a family: its estimate, what became of its rows, and what they cost.

Nothing in an entry depends on when a reply arrived, so reports can be diffed. Unknown is None.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator import stats
from evaluator.results.contrasts import Arm
from evaluator.results.measure import Entry, Floats, Measure, Ranks, Sample, Scale, has_score
from evaluator.results.table import Spent, Table
from evaluator.stats.set_counts import SetCounts
from evaluator.stats.sets import set_interval
from evaluator.trial.score import Status

Rows: TypeAlias = Callable[[NDArray[Any], int], NDArray[Any]]  # as `Measure.rows`
PerRow: TypeAlias = dict[tuple[object, ...], Entry]
"""What the solver counted, by cells and slice. It is the same for all of a task's results."""

_STATUSES = [(kind.label, kind.value) for kind in Status]
NO_ESTIMATE: Entry = {
    "estimate": None,
    "low": None,
    "high": None,
    "method": "undefined",
    "items": 0,
    "clusters": 0,
    "warning": "No row has a score.",
}


def figure(found: stats.Estimate) -> Entry:
    return {name: getattr(found, name) for name in NO_ESTIMATE}


def interval_options(measure: Measure) -> dict[str, Any]:
    """The arguments that `stats.interval` and `stats.paired` share."""
    return {
        "level": measure.settings.level,
        "range": measure.scale.range,
        "binary": measure.scale.binary,
        "method": measure.settings.interval,
        "seed": measure.seed,
    }


def estimate(measure: Measure, values: Sample, clusters: Ranks | None) -> Entry:
    kept = has_score(values)
    if not kept.any():
        return dict(NO_ESTIMATE)
    values, clusters = values[kept], None if clusters is None else clusters[kept]
    if isinstance(values, SetCounts):
        return figure(set_interval(values, clusters, level=measure.settings.level))
    return figure(stats.interval(values, clusters, **interval_options(measure)))


def result(measure: Measure, arm: Arm, values: Sample, per_row: PerRow) -> Entry:
    table, scores, cells = measure.table, measure.scores, arm.cells
    found = estimate(measure, values, measure.clusters)
    return {
        **measure.heading,
        **arm.label,
        **({"slice": measure.slice} if measure.slice else {}),
        **found,
        "bounds": _bounds(measure, cells, found["estimate"]),
        **usage(table, scores.status, measure.rows, arm),
        "judge": scores.judging and _judge(measure, scores.judging, cells),
        **({"per_row": _per_row(measure, cells, per_row)} if table.counts else {}),
    }


def counts(status: NDArray[np.uint8], rows: Rows, cells: Sequence[int]) -> dict[str, int]:
    found = np.zeros(256, np.intp)  # a count for each value of a byte
    for cell in cells:
        found += np.bincount(rows(status, cell).ravel(), minlength=256)
    return {label: found.item(value) for label, value in _STATUSES}


def usage(table: Table, status: NDArray[np.uint8], rows: Rows, arm: Arm) -> Entry:
    """The rows by status, what their replies cost, and how many were read despite the cap."""
    unknown = {"tokens": {"input": None, "output": None}, "cost_usd": None}
    capped = (rows(status, cell)[rows(table.capped, cell)] for cell in arm.cells)
    return {
        "counts": counts(status, rows, arm.cells),
        **(unknown if arm.is_recorded else _totals(table.spent, rows, arm.cells)),
        "replies": counts(table.answered, rows, arm.cells)["scored"],
        "capped": sum(int(np.count_nonzero(each == Status.SCORED.value)) for each in capped),
    }


def latency(table: Table, rows: Rows, arm: Arm) -> Entry:
    """Return the median and the 95th percentile, in seconds, of the rows that have a reply."""
    seconds = np.concatenate(
        [rows(table.spent.latency, c)[rows(table.answered, c) == Status.SCORED] for c in arm.cells]
    )
    seconds = seconds[~np.isnan(seconds)]
    if arm.is_recorded or not len(seconds):
        return {"median": None, "p95": None}
    median, slow = np.quantile(seconds, [0.5, 0.95]).tolist()
    return {"median": round(median, 3), "p95": round(slow, 3)}


def _totals(spent: Spent, rows: Rows, cells: Sequence[int]) -> Entry:
    def total(column: NDArray[Any], kind: Callable[[float], float]) -> float | None:
        summed = sum(float(rows(column, cell).sum(dtype=np.float64)) for cell in cells)
        return None if np.isnan(summed) else kind(summed)

    return {
        "tokens": {"input": total(spent.input, int), "output": total(spent.output, int)},
        "cost_usd": total(spent.cost, lambda usd: round(usd, 12)),
    }


def _bounds(measure: Measure, cells: Sequence[int], found: float | None) -> list[float] | None:
    status = measure.scores.status
    if not any(measure.left_out(measure.rows(status, cell)).any() for cell in cells):
        return None if found is None else [found, found]
    if measure.scale.range is None or measure.result.is_of_set:
        return None
    return [float(np.nanmean(measure.values(cells, end))) for end in measure.scale.range]


def _per_row(measure: Measure, cells: Sequence[int], known: PerRow) -> Entry:
    """The mean of each thing that the solver counts, such as an agent's turns."""
    key = (*cells, *(measure.slice or {}).items())
    if key in known:
        return known[key]
    found = known[key] = {}
    options: Entry = {"level": measure.settings.level, "seed": measure.seed, "binary": False}
    for name, column in measure.table.counts.items():
        counted = side_by_side(measure, column, cells)
        means = item_means(counted, ~np.isnan(counted))
        kept = np.flatnonzero(~np.isnan(means))
        found[name] = dict(NO_ESTIMATE)
        if len(kept):
            found[name] = figure(stats.interval(means[kept], measure.row_clusters[kept], **options))
    return found


def _judge(measure: Measure, judging: Spent, cells: Sequence[int]) -> Entry:
    """Total the judges' tokens and cost, and estimate their flip rate.

    The flip rate is the share of verdicts that changed when the two answers were swapped.
    """
    assert measure.scores.flipped is not None
    flips = side_by_side(measure, measure.scores.flipped, cells)
    shares, clusters = item_means(flips, ~np.isnan(flips)), measure.row_clusters[: len(flips)]
    rate = estimate(replace(measure, scale=Scale(None, True, 0)), shares, clusters)
    return {**_totals(judging, measure.rows, cells), "flip_rate": rate if rate["items"] else None}


def item_means(values: NDArray[Any], where: NDArray[np.bool_]) -> Floats:
    """The mean of each line's chosen values, or NaN if it has none."""
    with np.errstate(invalid="ignore"):
        means: Floats = values.sum(axis=1, where=where, dtype=np.float64) / where.sum(axis=1)
    return means


def side_by_side(measure: Measure, column: NDArray[Any], cells: Sequence[int]) -> NDArray[Any]:
    """Join a column's values for these cells, which want the same items, into a line per item."""
    return np.hstack([measure.rows(column, cell) for cell in cells])
