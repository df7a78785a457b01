"""A row of a task's data."""

from typing import Any


def fold(column: str) -> str:
    """A column's name without what people vary freely: letter case and outer spaces."""
    return column.strip().casefold()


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
