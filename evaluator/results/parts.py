"""The further scores that a scorer gives its rows, as one column for each key."""

from collections.abc import Mapping
from math import inf, nan

import numpy as np
from numpy.typing import NDArray

from evaluator.store.array_cache import Arrays, from_array, to_array
from evaluator.trial.score import Status
from evaluator.usercode.scores import MAX_PARTS

NOT_GIVEN = max(Status) + 1  # in place of a status: the row has no such part, so it does not count
_NO_VALUE = -inf  # the key is there, with None


class Parts:
    """One scorer's parts. The columns are among a table's `arrays`, under `prefix`."""

    def __init__(self, arrays: Arrays, prefix: str, shape: tuple[int, ...]) -> None:
        self._arrays, self._prefix, self._shape = arrays, f"{prefix}parts", shape
        keys, self.has_too_many = from_array(arrays.get(self._prefix, to_array([[], False])))
        self._columns = {key: arrays[f"{self._prefix}.{n}"] for n, key in enumerate(keys)}

    def __bool__(self) -> bool:
        return bool(self._columns)

    def keys(self) -> list[str]:
        """List the keys by the first item that has each, whenever the replies arrived."""
        given = {key: ~np.isnan(each).all(axis=(0, 2)) for key, each in self._columns.items()}
        return sorted((key for key in given if given[key].any()), key=lambda k: given[k].argmax())

    def write(
        self, at: tuple[NDArray[np.intp], ...], rows: list[Mapping[str, float | None]]
    ) -> None:
        """Store these rows' parts. Keys beyond the limit get no column."""
        for key in dict.fromkeys(key for row in rows for key in row if key not in self._columns):
            if len(self._columns) == MAX_PARTS:
                self.has_too_many = True
                break
            name = f"{self._prefix}.{len(self._columns)}"
            self._columns[key] = self._arrays[name] = np.full(self._shape, nan)
        for key, column in self._columns.items():
            values = (row.get(key, nan) for row in rows)
            column[at] = [_NO_VALUE if value is None else value for value in values]
        self._arrays[self._prefix] = to_array([list(self._columns), self.has_too_many])

    def read(
        self, key: str, status: NDArray[np.uint8]
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """A part's statuses and values, given the scorer's statuses.

        A row without a score that names no keys counts for every part, since any might be its own.
        """
        value = self._columns[key] if key in self._columns else np.full(self._shape, nan)
        is_scored = status == Status.SCORED
        has_keys = is_scored.copy()
        for column in () if is_scored.all() else self._columns.values():
            has_keys |= ~np.isnan(column)
        own = status.copy()
        own[is_scored & (value == _NO_VALUE)] = Status.UNPARSED
        own[has_keys & np.isnan(value)] = NOT_GIVEN
        return own, np.where(own == Status.SCORED, value, nan)
