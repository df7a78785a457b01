"""A row of a task's data."""

import ast
import warnings
from typing import Any

from evaluator.core import jsonio


def fold(column: str) -> str:
    """A column's name without what people vary freely: letter case and outer spaces."""
    return column.strip().casefold()


def cell_text(value: Any) -> str:
    """A cell as a label or an id, in which 7, "7" and " 7" are the same, and null is empty."""
    return "" if value is None else str(value).strip()


def as_list(value: Any) -> list[Any] | None:
    """Read a list, also from a table's cell that holds one as JSON or as pandas writes it."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return None
    try:
        parsed = jsonio.loads(value)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    return parsed if isinstance(parsed, list) else None


class Row(dict[str, Any]):
    """A dict whose columns are also found under another letter case or with outer spaces."""

    __slots__ = ()

    def __missing__(self, column: str) -> Any:
        if isinstance(column, str):
            wanted = fold(column)
            for name, value in self.items():
                if fold(name) == wanted:
                    return value
        raise KeyError(column)

    def __contains__(self, column: object) -> bool:
        return self.get(column, _ABSENT) is not _ABSENT

    def get(self, column: Any, default: Any = None) -> Any:
        try:
            return self[column]
        except KeyError:
            return default


_ABSENT = object()
