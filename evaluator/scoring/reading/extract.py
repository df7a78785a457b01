"""Finds the part of a reply that holds its answer."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import regex

from evaluator.core import jsonio
from evaluator.core.errors import InputError
from evaluator.sweep.scorers import Extract
from evaluator.trial.score import ScoringError

_REGEX_SECONDS = 1
_LENIENT = json.JSONDecoder(strict=False)  # takes raw newlines in strings
_JSON_START = re.compile(r"""(?:\[\s{0,80})?\{\s*(["'])""")
# The closing quote is optional, so that a string that was cut off is scanned only once.
_STRING = r"{0}[^{0}\\]*(?:\\.[^{0}\\]*)*{0}?"
_JSON_TOKENS = {
    opening: re.compile(
        "(" + "|".join(map(_STRING.format, quotes)) + r")(\s*:)?|[{}\[\]]|,(?!\d)|```", re.DOTALL
    )
    for opening, quotes in {'"': '"', "'": "'\""}.items()
}


class Part(NamedTuple):
    text: str
    open_ended: bool  # it runs to the end of the reply, so a token cap may have cut it


class Extractor:
    """Finds a reply's part by a JSON field or a regex. A bad regex is an InputError."""

    def __init__(self, extract: Extract) -> None:
        self._field, self._pattern = extract.json_field, None
        self.lacking = f'the reply has no complete JSON object with the field "{self._field}"'
        """The note for a reply in which it finds nothing."""
        if extract.regex is not None:
            self.lacking = "the extract regex matches nothing in the reply"
            try:
                self._pattern = regex.compile(extract.regex)
            except (regex.error, OverflowError, RecursionError) as error:
                raise InputError(
                    f"has an extract regex that is not valid: {error}. "
                    "Put a backslash before a bracket or other sign that is meant literally."
                ) from None

    def find(self, text: str) -> Part | None:
        if self._pattern is None:
            found = json_field(text, str(self._field))
            return None if found is None else Part(found, False)
        try:
            matches = list(self._pattern.finditer(text, timeout=_REGEX_SECONDS))
        except TimeoutError:
            raise ScoringError(
                f"the extract regex took over {_REGEX_SECONDS} s on this reply. Rewrite it without "
                "a repeat inside a repeat"
            ) from None
        for match in reversed(matches):
            # In `(a)|(b)` the first group is the first that took part.
            group = next((n for n, held in enumerate(match.groups(), 1) if held is not None), 0)
            if match[group]:
                return Part(match[group], match.end(group) == len(text))
        return None


def json_field(text: str, path: str) -> str | None:
    """A field of the last JSON object that has it, as text. JSON that was cut off has no fields."""
    start, end = text.find("{"), text.rfind("}")
    if not 0 <= start < end:
        return None
    keys = path.split(".")
    if text.find("{", end) < 0:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = jsonio.loads(text[start : end + 1])
            for key in keys:
                value = value[key]
            return _field_text(value)
    source = _field_source(text, [key.casefold() for key in keys])
    if source is None:
        return None
    with suppress(ValueError, RecursionError):
        value, end = _LENIENT.raw_decode(source)
        rest = source[end:].lstrip()
        if not rest or rest.startswith(("//", "#", "/*")):
            return _field_text(value)
    return source[1:-1] if source[:1] in "\"'" and source[:1] == source[-1:] else source


def _field_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else jsonio.dumps(value).decode()


def _field_source(text: str, path: Sequence[str]) -> str | None:
    """Follow only strings and brackets, so that errors elsewhere in an object do no harm.

    Models write raw newlines, LaTeX escapes, inner quotes and trailing commas. Repairing those
    could change the field, or promote a nested field of the same name.
    """
    found = None
    position = 0
    while opening := _JSON_START.search(text, position):
        keys: list[str | None] = []  # the current key at each depth
        source = value_start = None
        for token in _JSON_TOKENS[opening[1]].finditer(text, opening.start()):
            mark = token[0]
            if value_start is not None and len(keys) == len(path) and (token[2] or mark in ",}"):
                source, value_start = text[value_start : token.start()].strip(), None
            if token[2]:
                keys[-1] = token[1][1:-1].casefold()
                if keys == path:
                    value_start = token.end()
            elif mark in ("{", "["):
                keys.append(None)
            elif mark in ("}", "]"):
                keys.pop()
            if not keys or mark == "```":
                break
        else:
            return None  # whatever came before was a draft of the object that was cut off
        if source is not None:
            found = None if keys else source
        position = token.end()
    return found
