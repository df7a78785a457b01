"""Answers the page's queries for rows, with the filters of `evaluator show`."""

import math
from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError, unknown
from evaluator.report.html.items import shown_items, side_scores
from evaluator.results.analysis.task import TaskReport
from evaluator.results.measure import Entry, Measure
from evaluator.results.rows.reading import in_data_order
from evaluator.results.rows.scores import Mask, ahead
from evaluator.results.rows.search import Search
from evaluator.results.rows.selection import RowFilter, ranks_of, select
from evaluator.results.rows.sides import Sides
from evaluator.trial.score import Status
from evaluator.viewer.served_run import Snapshot

Query = Sequence[tuple[str, str]]
_SEARCH_SECONDS = (
    0.3  # seconds of searching, after which the page gets what there is and asks again
)
_LISTS = {name: name for name in ("task", "scorer", "model", "prompt", "id", "status")}
_LISTS |= {"a": "side", "b": "side"}
_TEXTS, _FLAGS = ("search", "target", "answer"), ("wrong", "disagree")
_NUMBERS = ("min_score", "max_score")


def filter_of(query: Query) -> RowFilter:
    chosen: dict[str, Any] = {}
    for name, value in query:
        if name in _LISTS:
            chosen.setdefault(_LISTS[name], []).append(value)
        elif name in _TEXTS or name in _FLAGS:
            chosen[name] = name in _FLAGS or value
        elif name in _NUMBERS:
            chosen[name] = _number(name, value)
        elif name == "ahead":
            chosen[name] = dict(query).get(value, value)
        elif name == "slice":
            column, _, label = value.partition("=")
            chosen.setdefault("slices", {})[column] = label
        else:
            known = [*_LISTS, *_TEXTS, *_FLAGS, *_NUMBERS, "ahead", "slice"]
            raise InputError(unknown("filter", name, known))
    return cast(RowFilter, chosen)


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f'{name} must be a number, and is "{text}".') from None


class _Found(NamedTuple):
    """One task's part of a listing."""

    task_report: TaskReport
    measure: Measure | None  # the result in view
    mask: Mask
    ranks: NDArray[np.int32] | list[int]  # a search adds to this and to the mask


class Listing:
    """The items that one query picks from one snapshot. A search goes on where it left off."""

    def __init__(self, snapshot: Snapshot, query: Query) -> None:
        self.snapshot, self.query = snapshot, query
        run, chosen = snapshot.run, filter_of(query)
        text = chosen.pop("search", None)
        self._sides = list(dict.fromkeys(chosen.get("side") or ()))
        self._found: list[_Found] = []
        self._searches: list[Search] = []
        if (ids := chosen.get("id")) and not any(ranks_of(task, ids) for task in run.tasks):
            return  # as while an id is being typed
        for each in select(run, chosen):
            task_report, mask = snapshot.report.task_reports[each.task.number], each.mask
            if not (chosen.get("status") or ids):  # as in `show`, pending rows come only by name
                mask &= task_report.table.answered != Status.PENDING
            measure = _in_view(task_report, dict(query).get("scorer"))
            if text:
                self._searches.append(search := Search(run, each.task, each.scorers, mask, text))
                self._found.append(_Found(task_report, measure, search.mask, search.ranks))
            else:
                self._found.append(
                    _Found(task_report, measure, mask, in_data_order(each.task, mask))
                )
        self._search_for(math.inf, monotonic() + _SEARCH_SECONDS / 2)  # enough for a small run

    def page(self, start: int, count: int) -> Entry:
        """Some of the items, and the counts so far."""
        self._search_for(start + count + 1, monotonic() + _SEARCH_SECONDS)
        read, total = (sum(getattr(s, name) for s in self._searches) for name in ("read", "total"))
        return {
            "found": list(self._items(start, count)),
            "items": self._size,
            "rows": sum(int(np.count_nonzero(each.mask)) for each in self._found),
            "wins": self._wins() if len(self._sides) == 2 else None,
            "searched": read / max(total, 1),
            "isDone": read == total,
        }

    @property
    def _size(self) -> int:
        return sum(len(each.ranks) for each in self._found)

    def _search_for(self, items: float, deadline: float) -> None:
        """Search until there are enough items. Tasks go in turn, so that the order holds."""
        for search in self._searches:
            while not search.is_done:
                if self._size >= items or monotonic() > deadline:
                    return
                search.step()

    def _items(self, start: int, count: int) -> Iterator[Entry]:
        for task_report, measure, mask, ranks in self._found:
            own = [int(rank) for rank in ranks[start : start + count]]
            start, count = max(start - len(ranks), 0), count - len(own)
            for item in items_in_view(self.snapshot, task_report, measure, own, mask):
                yield {"task": task_report.task.name, "item": item}

    def _wins(self) -> list[int]:
        wins = [0, 0]
        for task_report, measure, _, ranks in self._found:
            sides = Sides(task_report.task.cells)
            if measure and len(ranks) and all(key in sides for key in self._sides):
                scores = np.array([measure.item_values(sides[k].cells)[ranks] for k in self._sides])
                wins = [count + int(ahead(scores, n).sum()) for n, count in enumerate(wins)]
        return wins


def _in_view(task_report: TaskReport, name: str | None) -> Measure | None:
    section = next(
        (each for each in task_report.sections if each.measure.scorer == name), task_report.headline
    )
    return section.measure if section else None


def items_in_view(
    snapshot: Snapshot,
    task_report: TaskReport,
    measure: Measure | None,
    ranks: list[int],
    mask: Mask,
) -> Iterator[Entry]:
    """Items for the page, with their sides' scores under the one result that it shows."""
    if not ranks:
        return
    scores = side_scores(measure, Sides(task_report.task.cells), ranks) if measure else []
    for number, item in enumerate(shown_items(snapshot.run, task_report.task, ranks, mask)):
        own = [scores[number] if each.measure is measure else None for each in task_report.sections]
        yield item | {"scores": own}
