"""Rows as a flat table. A nested field's column is its path, as in `scores.accuracy.value`.

The columns and their types are decided before the first row, so a table can be streamed. One whose
values are of several types, or are lists or objects, holds text.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from evaluator.core import jsonio
from evaluator.results.rows.reading import ResultRow, further_fields
from evaluator.results.rows.selection import Selection

_SPENDING = {"tokens.input": int, "tokens.output": int, "cost_usd": float, "latency": float}
_SCORE = {"value": float, "status": str, "extracted": str, "target": str, "note": str}
_JUDGED = {"flipped": float, **_SPENDING, "judges": str}
_ITEM = {"task": str, "id": str, "row": int, "cluster": str, "model": str, "prompt": str}
_TEXTS = dict.fromkeys(["version", "reasoning", "earlier_replies", "messages"], str)
_EXACT_AS_FLOAT, _LARGEST_INT = 2**53, 2**63 - 1

Columns: TypeAlias = dict[tuple[str, ...], type]  # each column's type, by its path


def columns_of(selections: Sequence[Selection]) -> Columns:
    cells = [cell for each in selections for cell in each.task.cells]
    columns = _fixed(_ITEM)
    columns |= _found("params", (cell.point for cell in cells))
    columns |= _found("vars", (cell.variant.vars for cell in cells))
    columns |= _fixed({"repeat": int, "reply": str})
    for scorer in (scorer for each in selections for scorer in each.scorers):
        columns |= _fixed(_SCORE | _JUDGED if scorer.asks_models else _SCORE, "scores", scorer.name)
    for result in (r for each in selections for r in each.results if r.part is not None):
        columns["scores", result.scorer.name, "parts", str(result.part)] = float
    columns |= _fixed({"finish": str, "error": str, **_SPENDING, **_TEXTS})
    columns |= {(name,): str for cell in cells for name in further_fields(cell)}
    return columns | _found("data", _data(selections))


def flatten(row: ResultRow, columns: Columns) -> list[Any]:
    cells = []
    for path, kind in columns.items():
        value: Any = row
        for field in path:
            value = value.get(field)
            if value is None:
                break
        else:
            if kind is str and type(value) is not str:
                value = jsonio.dumps(value).decode()
        cells.append(value)
    return cells


def _fixed(types: Mapping[str, type], *parents: str) -> Columns:
    return {(*parents, *name.split(".")): kind for name, kind in types.items()}


def _data(selections: Sequence[Selection]) -> Iterator[Mapping[str, Any]]:
    for each in selections:
        for position in np.sort(each.task.positions[each.mask.any(axis=(0, 2))]).data:
            yield each.task.items[position].row


def _found(parent: str, records: Iterable[Mapping[str, Any]]) -> Columns:
    types: dict[str, set[type]] = defaultdict(set)
    largest: dict[str, int] = defaultdict(int)
    for record in records:
        for name, value in record.items():
            types[name].add(type(value))
            if type(value) is int and abs(value) > largest[name]:
                largest[name] = abs(value)
    return {(parent, name): _common(seen, largest[name]) for name, seen in types.items()}


def _common(types: set[type], largest_int: int) -> type:
    types = types - {type(None)}
    if types == {bool} or (types == {int} and largest_int <= _LARGEST_INT):
        return types.pop()
    if types in ({float}, {int, float}) and largest_int <= _EXACT_AS_FLOAT:
        return float
    return str
