"""Works on the texts in a JSON value: finds one by a path such as `choices.0.text`, or maps all."""

import re
from collections.abc import Callable
from typing import Any

from evaluator.core import jsonio

_MAX_SHOWN = 200  # characters of a response, in a message


def text_at(document: Any, path: str | None) -> str:
    """Return the value at `path`, as JSON unless it is text. Raises LookupError for none."""
    value = document
    for step in re.findall(r"[^.\[\]]+", (path or "").removeprefix("$.")):
        if isinstance(value, list) and re.fullmatch("-?[0-9]{1,9}", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    if value is None:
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
