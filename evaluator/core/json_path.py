"""Finds a part of a JSON value by a path such as `choices.0.text`, or changes all its texts."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from evaluator.core import jsonio

_MAX_SHOWN = 200  # characters of a response, in a message
_INDEX = re.compile(r"-?[0-9]{1,9}")
ABSENT: Any = object()
"""The value of a field that is not there, which differs from null."""


def at_path(value: Any, keys: Sequence[str]) -> Any:
    """Follow keys, in any letter case, and list indices. Gives `ABSENT` if they lead nowhere."""
    for key in keys:
        if isinstance(value, dict):
            folded = value if key in value else {k.casefold(): v for k, v in value.items()}
            value = folded.get(key if key in value else key.casefold(), ABSENT)
        elif isinstance(value, list) and _INDEX.fullmatch(key):
            value = value[int(key)] if -len(value) <= int(key) < len(value) else ABSENT
        else:
            return ABSENT
    return value


def text_at(document: Any, path: str | None) -> str:
    """Return the value at `path`, as JSON unless it is text. Raises LookupError for none."""
    value = at_path(document, re.findall(r"[^.\[\]]+", (path or "").removeprefix("$.")))
    if value is None or value is ABSENT:
        shown = "which is not JSON" if document is None else _outline(document)
        raise LookupError(f'the `reply` path "{path}" finds nothing in the response, {shown}')
    return value if isinstance(value, str) else jsonio.dumps(value).decode()


def _outline(document: Any) -> str:
    """Long texts are cut first, so that the names of later fields still show."""
    text = re.sub(
        r'"((?:[^"\\]|\\.){0,40})((?:[^"\\]|\\.)*)"',
        lambda found: f'"{found[1]}..."' if found[2] else found[0],
        jsonio.dumps(document).decode(),
    )
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy with each text changed. The names of fields stay."""
    if isinstance(value, dict):
        return {name: map_texts(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
