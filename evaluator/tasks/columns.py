"""Reads a benchmark's columns, whichever copy they come from. An error names its row."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any, TypeAlias

from evaluator.core import jsonio
from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row, as_list, cell_text, fold

Prepared: TypeAlias = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Record:
    """A row of a benchmark. Methods take a column's name in each of the known copies."""

    benchmark: str
    number: int
    row: Row

    def error(self, what: str) -> InputError:
        return InputError(
            f"row {self.number} {what}. Give a copy of {self.benchmark} in the Hub's or the "
            "original columns, or write a task of your own for other data."
        )

    def cell(self, *names: str) -> tuple[str, Any]:
        """Find the first of these columns that has a value, and give its name and the value."""
        for name in names:
            if self.row.get(name) is not None:
                return name, self.row[name]
        wanted = " or ".join(f'"{name}"' for name in names)
        raise self.error(f"has no {wanted} (its columns: {listing(self.row)})")

    def text(self, *names: str) -> str:
        name, value = self.cell(*names)
        if not isinstance(value, str | int) or not str(value).strip():
            raise self.error(f'needs text in "{name}"')
        return str(value).strip()

    def optional(self, *names: str) -> str:
        """Read the first of these columns that has a text. If none has, it is empty."""
        return next(filter(None, (cell_text(self.row.get(name)) for name in names)), "")

    def index(self, name: str, size: int) -> int:
        text = self.text(name)
        if text not in map(str, range(size)):
            raise self.error(f'needs a number from 0 to {size - 1} in "{name}", not {text!r}')
        return int(text)

    def elements(self, kind: type | UnionType, plural: str, *names: str) -> list[Any]:
        """Read a list of one or more values of a kind."""
        name, value = self.cell(*names)
        elements = as_list(value)
        if not elements or not all(isinstance(element, kind) for element in elements):
            raise self.error(f'needs a list of one or more {plural} in "{name}"')
        return elements

    def texts(self, name: str) -> list[str]:
        return [str(each).strip() for each in self.elements(str | int | float, "texts", name)]

    def records(self, name: str) -> list["Record"]:
        """Read a list of objects. Their errors name this row."""
        return [replace(self, row=Row(each)) for each in self.elements(Mapping, "objects", name)]

    def rewritten(self, columns: dict[str, Any], *, dropping: Iterable[str] = ()) -> dict[str, Any]:
        """Give `columns`, and those that the user added, such as recorded replies."""
        taken = {*columns, *dropping}
        return columns | {name: cell for name, cell in self.row.items() if fold(name) not in taken}


class Copies:
    """Tells apart rows with the same content. All count, as in published scores."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def identify(self, *parts: object) -> dict[str, Any]:
        """Return the next such row's `id`, and the `content` that its copies share as a cluster."""
        content = digest(*parts)
        self._seen[content] += 1
        return {"id": f"{content}-{self._seen[content]}", "content": content}


def warn_of_default(benchmark: str, rows: Iterable[Row], column: str, default: str) -> None:
    """Say so if rows lack a column, and are about to be given a default."""
    if any(not cell_text(row.get(column)) for row in rows):
        logging.getLogger("evaluator").warning(
            f'{benchmark}: rows without a "{column}" are taken to have "{default}". '
            "If that is wrong, add the column."
        )


def records(benchmark: str, rows: Iterable[Row]) -> Iterator[Record]:
    return (Record(benchmark, number, row) for number, row in enumerate(rows, 1))


def digest(*parts: object) -> str:
    """A short name for some content, the same on every machine."""
    return hashlib.blake2b(jsonio.dumps(parts), digest_size=6).hexdigest()


def distinct(texts: Iterable[str]) -> list[str]:
    """The texts in order, each on one line, without empty ones and repeats."""
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if text.strip()))
