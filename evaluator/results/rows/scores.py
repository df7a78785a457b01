"""The filters that read scores. They count a row exactly as its result's estimate does."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.results.analysis.confusion import NO_ANSWER_LABEL
from evaluator.results.measure import Floats, Measure
from evaluator.results.parts import NOT_GIVEN
from evaluator.trial.score import Status

Mask: TypeAlias = NDArray[np.bool_]
_ROUNDING = 1e-9


class RowScores(NamedTuple):
    """A cell's wanted rows under one result, by item and repeat."""

    status: NDArray[np.uint8]
    value: Floats  # NaN if the row does not count; its item's, under a majority or pass@k
    is_wrong: Mask


def row_scores(measure: Measure, cell: int) -> RowScores:
    scores, scale = measure.scores, measure.scale
    status, value = measure.rows(scores.status, cell), measure.rows(scores.value, cell)
    counts = ~measure.left_out(status) & (status != NOT_GIVEN)
    if measure.metric != "mean" and not measure.result.is_of_set:  # it scores whole items
        value = np.broadcast_to(measure.item_values([cell])[: len(status), None], status.shape)
        counts &= ~np.isnan(value)
    high = scale.range[1] if scale.range else np.nanmax(scores.value, initial=1)
    is_wrong = counts & ~(value >= high - _ROUNDING)
    value = np.where(counts, np.nan_to_num(value, nan=scale.lowest), np.nan)
    return RowScores(status, value, is_wrong)


def row_classes(measure: Measure, cell: int) -> dict[str, NDArray[Any]]:
    """Each row's `target` and `answer`, as the confusion table names them. Empty without one."""
    scores = measure.scores
    if scores.target is None or scores.answer is None:
        return {}
    status, found = measure.rows(scores.status, cell), {}
    for name, column in (("target", scores.target), ("answer", scores.answer)):
        codes, found[name] = measure.rows(column, cell), np.full(status.shape, None, object)
        for code, label in scores.labels.items():
            found[name][codes == code] = label
    found["answer"][status != Status.SCORED] = NO_ANSWER_LABEL
    found["answer"][measure.left_out(status)] = None
    return found


def disagree(scores: Floats) -> Mask:
    """The items on which these sides' scores differ. A side without a score does not count."""
    differing: Mask = np.fmax.reduce(scores) > np.fmin.reduce(scores)
    return differing


def ahead(scores: Floats, side: int) -> Mask:
    """The items on which one side scores higher than every other that has a score."""
    others = np.fmax.reduce(np.delete(scores, side, axis=0), initial=np.nan)
    is_ahead: Mask = scores[side] > others
    return is_ahead


def passing(
    measure: Measure,
    sides: Mapping[str, Sequence[int]],
    statuses: Sequence[Status],
    chosen: Mapping[str, Any],
) -> Mask:
    """The rows of these sides' cells that pass the filters, by cell, rank and repeat."""
    mask = np.zeros(measure.task.shape, bool)
    for cell in {cell for cells in sides.values() for cell in cells}:
        status, value, is_wrong = row_scores(measure, cell)
        own = np.isin(status, statuses)
        if chosen.get("wrong"):
            own &= is_wrong
        if chosen.get("min_score") is not None:
            own &= value >= chosen["min_score"] - _ROUNDING
        if chosen.get("max_score") is not None:
            own &= value <= chosen["max_score"] + _ROUNDING
        for name in ("target", "answer"):
            if chosen.get(name) is not None:
                own &= row_classes(measure, cell).get(name) == chosen[name]
        mask[cell, : len(own)] = own
    if chosen.get("disagree") or chosen.get("ahead"):
        values = np.array([measure.item_values(cells) for cells in sides.values()])
        items = disagree(values)
        if key := chosen.get("ahead"):
            items &= ahead(values, list(sides).index(key)) if key in sides else False
        mask &= items[None, :, None]
    return mask
