"""Rows from JSON Lines and JSON. Integers stay exact, and a syntax error is named by its line.

orjson reads a line, and the standard library all that orjson refuses or would change. ijson cannot
stand in for it: it knows no lines, and refuses the NaN that Python's programs write.
"""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from evaluator.core.errors import InputError, listing, unknown
from evaluator.core.rows import Row
from evaluator.data.files import error_at, relative
from evaluator.data.settings import FileData
from evaluator.data.text import lines, take
from evaluator.data.values import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    TOO_DEEP,
    TOO_LARGE,
    BadRow,
    plain_row,
)

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_NESTED = frozenset([list, dict])
_LONG_NUMBER = b"0" * 19
_DECODER = json.JSONDecoder(strict=False)  # a raw tab or line break in a string has one meaning
_BETWEEN_ROWS = re.compile(r"[\s\ufeff,\[\]]*")
_LONGEST_TOKEN = 20  # an error this near the end of a piece may only mean that the piece ends
_PART = 100_000  # characters


class _Value(NamedTuple):
    line: int
    is_listed: bool
    value: Any


def jsonl_rows(source: FileData) -> Iterator[tuple[int, Row]]:
    """Read one object a line and, from the first line that is not one, JSON of any layout."""
    text = lines(source.file, source.encoding)
    for number, line in enumerate(text, 1):
        try:
            if line.strip():
                yield number, _fast_row(line) or plain_row(_DECODER.decode(line))
        except (ValueError, RecursionError):
            yield from _rows(source.file, chain([line], text), number)


def _rows(path: str, text: Iterator[str], first_line: int) -> Iterator[tuple[int, Row]]:
    for line, _, value in _values(path, text, first_line):
        try:
            yield line, plain_row(value)
        except BadRow as error:
            raise error_at(path, line, str(error)) from None


def _fast_row(line: str) -> Row | None:
    """Parse a line with orjson. None is for NaN, a lone surrogate, deep nesting or an error."""
    if _LONG_NUMBER in line.encode().translate(_DIGITS_AS_ZEROS):
        return None  # orjson would silently round an integer beyond 64 bits
    try:
        record = orjson.loads(line)
    except ValueError:
        return None
    if type(record) is not dict or (
        len(line) > 2 * MAX_NESTING
        and not _NESTED.isdisjoint(map(type, record.values()))
        and line.count("[") + line.count("{") > MAX_NESTING
    ):
        return None
    return Row(record)


def json_records(source: FileData) -> Iterator[object]:
    """Read a list of rows, an object that holds one, or one object after another."""
    values = _values(source.file, lines(source.file, source.encoding, cut=True))
    head = list(islice(values, 2))
    if len(head) == 1 and not head[0].is_listed and isinstance(head[0].value, dict):
        return iter(_held_rows(source, head[0].value))
    return (each.value for each in chain(head, values))


def json_object(path: Path) -> Any:
    """Read the object that a file starts with, whole. An empty file gives an empty one."""
    return next((each.value for each in _values(path, lines(path, None, cut=True))), {})


def _held_rows(source: FileData, document: dict[str, Any]) -> list[object]:
    holders = [
        name
        for name, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if source.field in holders or (source.field is None and len(holders) == 1):
        return list(document[source.field or holders[0]])
    if not holders:
        problem = 'this object holds no list of rows. Write [{"question": "..."}, ...].'
    elif source.field is None:
        problem = f"several fields hold rows: {listing(holders)}. Choose one with `field: NAME`."
    else:
        problem = unknown("field", source.field, holders)
    raise InputError(f"{relative(source.file)}: {problem}")


def _values(path: str | Path, text: Iterator[str], line: int = 1) -> Iterator[_Value]:
    """Decode one value after another. A list is not built: its members come one at a time."""
    held, at, open_lists = "", 0, 0
    while True:
        gap = _BETWEEN_ROWS.match(held, at)[0]  # type: ignore[index]  # it matches everywhere
        at, line = at + len(gap), line + gap.count("\n")
        open_lists += gap.count("[") - gap.count("]")
        if open_lists not in (0, 1):
            raise error_at(path, line, 'a bracket is out of place. Write [{"question": "?"}, ...].')
        try:
            value, end = _DECODER.raw_decode(held, at)
        except json.JSONDecodeError as error:
            may_be_cut = error.pos > len(held) - _LONGEST_TOKEN or "Unterminated" in error.msg
            if may_be_cut and open_lists and len(held) - at > MAX_ROW_CHARACTERS:
                raise error_at(path, line, TOO_LARGE) from None
            # What is held grows severalfold, so that a long value is decoded only a few times.
            if may_be_cut and (more := take(text, _PART + 2 * (len(held) - at))):
                held, at = held[at:] + more, 0
                continue
            if at == len(held) and not open_lists:
                return
            raise error_at(path, line, _syntax_problem(error, at, line)) from None
        except RecursionError:
            raise error_at(path, line, TOO_DEEP) from None
        except ValueError:
            raise error_at(path, line, "a number has thousands of digits. Quote it.") from None
        yield _Value(line, open_lists > 0, value)
        at, line = end, line + held.count("\n", at, end)


def _syntax_problem(error: json.JSONDecodeError, start: int, line: int) -> str:
    what = error.msg.removesuffix(" at").removesuffix(" starting")
    found = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    line += error.doc.count("\n", start, error.pos)
    near = f"at {found!r} (line {line})" if found else "at the end"
    return (
        f"not valid JSON: {what[0].lower()}{what[1:]} {near}. Check the row's commas, brackets "
        "and straight double quotes, and that the file is complete."
    )
