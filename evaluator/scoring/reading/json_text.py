"""Reads the JSON in a reply, despite the mistakes that models make. What was cut off is not read.

It follows only strings and brackets, so an error in one field does no harm to the others. A general
repair could change a field, close an unfinished object, or promote a nested field of the same name.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evaluator.core import jsonio
from evaluator.core.json_path import ABSENT, at_path

_MAX_DEPTH = 100
_DECODER = json.JSONDecoder(strict=False)  # takes raw newlines in strings
_START = re.compile(r"""(?:\[\s{0,80})?\{\s*+(["'])""")
_PYTHON_WORDS = {"True": True, "False": False, "None": None}

# The closing quote is optional, so that a string that was cut off is scanned only once.
_STRING = r"Q(?:[^Q\\]++|\\.)*+Q?"
# Here a quote closes its string only if JSON could go on after it. That reads `"5'7" tall"`.
_GOES_ON = r"""\s*+(?:[:}\]]|,\s*+(?:["'{}\[\]\d-]|true|false|null|//|\Z)|//|\Z)|[ \r]*+\n\s*+Q"""
_STRING_WITH_QUOTES = rf"Q(?:[^Q\\]++|\\.|Q(?!{_GOES_ON}))*+Q?"


def _tokens(string: str) -> dict[str, re.Pattern[str]]:
    """For each quote that an object can open with, the pattern of its strings and marks."""
    double, single = string.replace("Q", '"'), string.replace("Q", "'")
    marks = r"(?P<colon>\s*+:)?|[{}\[\],]|```|(?<=\s)(?P<comment>//[^\n]*+(?=\n))"
    return {
        '"': re.compile(f"(?P<string>{double}){marks}", re.DOTALL),
        "'": re.compile(f"(?P<string>{single}|{double}){marks}", re.DOTALL),
    }


_TOKENS = [_tokens(_STRING), _tokens(_STRING_WITH_QUOTES)]


def readings(text: str) -> Iterator[list[Any]]:
    """Yield the reply's complete objects, once for each rule, from strict to lenient."""
    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        return
    if text.find("{", end) < 0:
        with suppress(ValueError):
            source = text[start : end + 1]
            if source.count("{") + source.count("[") <= _MAX_DEPTH:
                yield [jsonio.loads(source)]
    for tokens in _TOKENS:
        yield _objects(text, tokens)


def json_field(text: str, path: str) -> str | None:
    """A field of the last JSON object that has it, as text. Null is no answer."""
    keys = path.split(".")
    for objects in readings(text):
        for each in reversed(objects):
            if (value := at_path(each, keys)) is not ABSENT:
                is_text = value is None or isinstance(value, str)
                return value if is_text else jsonio.dumps(value).decode()
    return None


@dataclass(slots=True)
class _Open:
    """An object or a list whose closing bracket has not come yet."""

    members: Any
    start: int | None  # of the member being read; None between an object's members
    key: str = ""
    nested: Any = None  # that member, if it is an object or a list

    def end_member(self, text: str, end: int) -> None:
        source = "" if self.start is None else text[self.start : end].strip()
        if source:
            value = self.nested if self.nested is not None and source[0] in "{[" else _plain(source)
            if isinstance(self.members, dict):
                self.members[self.key] = value
            else:
                self.members.append(value)
        self.start = self.nested = None


def _objects(text: str, tokens: dict[str, re.Pattern[str]]) -> list[Any]:
    found: list[Any] = []
    position = 0
    while opening := _START.search(text, position):
        value, position = _object(text, tokens[opening[1]].finditer(text, opening.start()))
        if value is None:  # whatever came before was a draft of the one that is unfinished
            found.clear()
        else:
            found.append(value)
    return found


def _object(text: str, tokens: Iterator[re.Match[str]]) -> tuple[Any, int]:
    """Read one object or list, or None if it never closes, and say where it ends."""
    stack: list[_Open] = []
    for token in tokens:
        mark, (start, end) = token[0], token.span()
        if mark in ("{", "["):
            stack.append(_Open({}, None) if mark == "{" else _Open([], end))
            if len(stack) > _MAX_DEPTH:
                break
            continue
        inner = stack[-1]
        is_list = isinstance(inner.members, list)
        if mark == "```":
            return None, end
        if mark in ("}", "]"):
            stack.pop().end_member(text, start)
            if not stack:
                return inner.members, end
            stack[-1].nested = inner.members
        elif token["colon"] and not is_list:
            inner.end_member(text, start)
            inner.key, inner.start = str(_plain(token["string"])), end
        elif token["comment"] or (mark == "," and (is_list or not text[end : end + 1].isdigit())):
            is_awaited = inner.start is not None and not text[inner.start : start].strip()
            inner.end_member(text, start)
            inner.start = end if is_list or is_awaited else None
    return None, len(text)


def _plain(source: str) -> Any:
    """The value of a string, a number or a word. What is not JSON is taken as text."""
    if source[0] not in "{[":
        with suppress(ValueError):
            value, end = _DECODER.raw_decode(source)
            rest = source[end:].lstrip()
            if not rest or rest.startswith(("//", "#", "/*")):
                return value
    if source[0] in "\"'" and source[0] == source[-1]:
        return source[1:-1].replace("\\" + source[0], source[0])
    return _PYTHON_WORDS.get(source, source)
