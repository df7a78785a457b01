"""Rows from JSON Lines and JSON. Integers stay exact, and a fault is named by its line."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from evaluator.core.errors import InputError, listing, unknown
from evaluator.core.rows import Row
from evaluator.data.files import shown
from evaluator.data.settings import FileData
from evaluator.data.text import pieces, whole_lines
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
_SPACE = re.compile(r"[\s\ufeff]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_LOOK_AHEAD = 4096  # characters


def jsonl_rows(source: FileData) -> Iterator[tuple[int, Row]]:
    """Read one object a line and, from the first line that is not one, JSON of any layout."""
    number = 0
    chunks = whole_lines(pieces(source.file, source.encoding), source.file)
    for chunk in chunks:
        # orjson would silently round an integer beyond 64 bits.
        has_long_number = _LONG_NUMBER in chunk.encode().translate(_DIGITS_AS_ZEROS)
        first, lines = number + 1, chunk.split("\n")
        for number, line in enumerate(lines, first):
            if not line or line.isspace():
                continue
            row = None if has_long_number else _fast_row(line)
            try:
                yield number, row or plain_row(_DECODER.decode(line.lstrip("\ufeff")))
            except (ValueError, RecursionError):
                rest = chain(["\n".join(lines[number - first :])], chunks)
                yield from _Scanner(source, (text + "\n" for text in rest), number).rows()
                return


def _fast_row(line: str) -> Row | None:
    """Parse a line with orjson. None is for NaN, a lone surrogate, deep nesting or an error."""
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


def json_rows(source: FileData) -> Iterator[tuple[int, Row]]:
    """A list of rows, an object that holds one, or one object after another."""
    survey = _scanner(source)
    if survey.peek() != "{":
        return survey.rows()
    holders = []
    for name in survey.fields():
        if survey.is_at_rows():
            holders.append(name)
        survey.skip()
    if survey.peek():
        return _scanner(source).rows()
    reader = _scanner(source)
    reader.find(_chosen_field(source, holders))
    return reader.listed_rows()


def json_field(source: FileData, name: str) -> Any:
    """One field of the file's object, or None, without reading further than that."""
    reader = _scanner(source)
    return reader.value() if reader.peek() == "{" and reader.find(name) else None


def _scanner(source: FileData) -> "_Scanner":
    return _Scanner(source, pieces(source.file, source.encoding), 1)


def _chosen_field(source: FileData, holders: list[str]) -> str:
    if source.field in holders or (source.field is None and len(holders) == 1):
        return source.field or holders[0]
    if not holders:
        fault = 'this object holds no list of rows. Write [{"question": "..."}, ...].'
    elif source.field is None:
        fault = (
            f"several fields hold rows: {listing(holders)}. "
            f"Choose one, as in `field: {holders[0]}`."
        )
    else:
        fault = unknown("field", source.field, holders)
    raise InputError(f"{shown(source.file)}: {fault}")


class _Scanner:
    """Walks the outer levels of JSON of any size, holding one row's text at a time.

    The standard library parses each row. ijson cannot take over: it knows no lines, refuses NaN,
    and turns half a surrogate pair into "?", which would change the row's id.
    """

    def __init__(self, source: FileData, text: Iterable[str], line: int) -> None:
        self._source = source
        self._pieces = iter(text)
        self._text = ""
        self._at = 0
        self._line = line

    def rows(self) -> Iterator[tuple[int, Row]]:
        while start := self.peek():
            if start == "[":
                yield from self.listed_rows()
            else:
                yield self._next_row()
            self._take(",")

    def listed_rows(self) -> Iterator[tuple[int, Row]]:
        return (self._next_row() for _ in self._members("[", "]"))

    def fields(self) -> Iterator[str]:
        """An object's names. The caller reads or skips each value."""
        for _ in self._members("{", "}"):
            name = self.value()
            if not self._take(":"):
                raise self._fault("a colon is missing")
            yield str(name)

    def find(self, field: str) -> bool:
        for name in self.fields():
            if name == field:
                return True
            self.skip()
        return False

    def is_at_rows(self) -> bool:
        self.peek()
        self._read(_LOOK_AHEAD)
        return bool(_LIST_OF_OBJECTS.match(self._text, self._at))

    def skip(self) -> None:
        for _ in self._members("[", "]") if self.peek() == "[" else [None]:
            self.value()

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._advance(space.end())
            if self._at < len(self._text) or not self._read(1):
                return self._text[self._at : self._at + 1]

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while not self._take(closing):
            yield
            if not self._take(",") and self.peek() != closing:
                raise self._fault(f'a comma or "{closing}" is missing')

    def _next_row(self) -> tuple[int, Row]:
        self.peek()
        line = self._line
        try:
            return line, plain_row(self.value())
        except BadRow as error:
            raise InputError(f"{shown(self._source.file)}:{line}: {error}") from None

    def value(self) -> Any:
        self.peek()
        self._read(_LOOK_AHEAD)  # a number that is cut short would still parse
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                held = len(self._text) - self._at
                may_be_cut = error.pos > len(self._text) - 20 or "Unterminated" in error.msg
                if may_be_cut and held > MAX_ROW_CHARACTERS:
                    raise self._error(TOO_LARGE) from None
                if not (may_be_cut and self._read(min(4 * held, MAX_ROW_CHARACTERS) + 1)):
                    raise self._syntax_fault(error) from None
            except RecursionError:
                raise self._error(TOO_DEEP) from None
            except ValueError:
                raise self._error("a number has thousands of digits. Put it in quotes.") from None
            else:
                self._advance(end)
                return value

    def _take(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read(self, wanted: int) -> bool:
        """Hold `wanted` characters if there are as many, and say whether any were added."""
        held = length = len(self._text) - self._at
        if held >= wanted:
            return False
        parts = [self._text[self._at :]]
        while length < wanted and (piece := next(self._pieces, None)) is not None:
            parts.append(piece)
            length += len(piece)
        if length > held:
            self._text, self._at = "".join(parts), 0
        return length > held

    def _syntax_fault(self, error: json.JSONDecodeError) -> InputError:
        what = error.msg.removesuffix(" at").removesuffix(" starting")
        line = self._line + self._text.count("\n", self._at, error.pos)
        found = self._text[error.pos : error.pos + 20].partition("\n")[0]
        near = f"at {found!r}" if found else "at the end"
        later = f" on line {line}" if line > self._line else ""
        return self._fault(f"{what[0].lower()}{what[1:]} {near}{later}")

    def _fault(self, what: str) -> InputError:
        return self._error(
            f"not valid JSON: {what}. Check the row's commas, brackets and straight double "
            "quotes, and that the file is complete."
        )

    def _error(self, message: str) -> InputError:
        return InputError(f"{shown(self._source.file)}:{self._line}: {message}")
