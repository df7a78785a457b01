"""Reading a benchmark's columns, whichever copy they come from. A fault names its row."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.core import jsonio
from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row, fold


@dataclass(frozen=True)
class Record:
    """A row of a benchmark. Methods take a column's name in each of the known copies."""

    benchmark: str
    number: int
    row: Row

    def fault(self, what: str) -> InputError:
        return InputError(
            f"row {self.number} {what}. Give a copy of {self.benchmark} in the Hub's or the "
            "original columns, or write a task of your own for other data."
        )

    def value(self, *names: str) -> Any:
        for name in names:
            if self.row.get(name) is not None:
                return self.row[name]
        wanted = " or ".join(f'"{name}"' for name in names)
        raise self.fault(f"has no {wanted} (its columns: {listing(self.row)})")

    def text(self, *names: str) -> str:
        value = self.value(*names)
        if not isinstance(value, str | int) or not str(value).strip():
            raise self.fault(f'needs text in "{self._name(names)}"')
        return str(value).strip()

    def index(self, name: str, size: int) -> int:
        text = self.text(name)
        if text not in map(str, range(size)):
            raise self.fault(f'needs a number from 0 to {size - 1} in "{name}", not {text!r}')
        return int(text)

    def elements(self, *names: str) -> list[Any]:
        """A list that is not empty. A table's cell holds one as JSON, or as Python prints it."""
        value = self.value(*names)
        if isinstance(value, str):
            value = _parsed(value)
        if not isinstance(value, list) or not value:
            raise self.fault(f'needs a list that is not empty in "{self._name(names)}"')
        return value

    def texts(self, *names: str) -> list[str]:
        elements = self.elements(*names)
        if not all(isinstance(element, str | int | float) for element in elements):
            raise self.fault(f'needs a list of texts in "{self._name(names)}"')
        return [str(element).strip() for element in elements]

    def records(self, name: str) -> list["Record"]:
        """The objects in a list, whose faults are this row's."""
        elements = self.elements(name)
        if not all(isinstance(element, Mapping) for element in elements):
            raise self.fault(f'needs a list of objects in "{name}"')
        return [Record(self.benchmark, self.number, Row(element)) for element in elements]

    def rewritten(self, columns: dict[str, Any], *, dropping: Iterable[str]) -> dict[str, Any]:
        """`columns`, and those that the user added to the benchmark, such as recorded replies."""
        taken = {*columns, *dropping}
        return columns | {name: cell for name, cell in self.row.items() if fold(name) not in taken}

    def _name(self, names: tuple[str, ...]) -> str:
        return next(name for name in names if name in self.row)


def records(benchmark: str, rows: Iterable[Row]) -> Iterator[Record]:
    return (Record(benchmark, number, row) for number, row in enumerate(rows, 1))


def digest(*parts: object) -> str:
    """A short name for some content, the same on every machine."""
    return hashlib.blake2b(jsonio.dumps(parts), digest_size=6).hexdigest()


def distinct(texts: Iterable[str]) -> list[str]:
    """The texts in order, each on one line, without empty ones and repeats."""
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if text.strip()))


def _parsed(cell: str) -> Any:
    for parse in (jsonio.loads, ast.literal_eval):
        try:
            return parse(cell)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            continue
    return None
