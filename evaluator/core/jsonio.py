"""JSON through orjson, with the standard library for the values that orjson refuses.

Models do send lone surrogates, and data does hold integers beyond 64 bits.
"""

import json
import re
from typing import Any

import orjson

_BEYOND_ASCII = re.compile("[\x7f-\U0010ffff]+")


def dumps(value: Any, *, sort_keys: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else None)
    except TypeError:
        text = json.dumps(value, sort_keys=sort_keys, separators=(",", ":"), ensure_ascii=False)
        return text.encode(errors="backslashreplace")


def loads(data: bytes | str) -> Any:
    """Raises ValueError for anything that is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(data)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def parsed(value: Any) -> Any:
    """Parse a text that is JSON. Return any other value as it is."""
    try:
        return loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


def pretty(value: Any) -> str:
    """Indented JSON for people and terminals: control characters come out escaped."""
    try:
        # With an indent, the standard library is far slower, and a report can be huge.
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    except TypeError:
        return json.dumps(value, indent=2, allow_nan=False)
    if text.isascii() and "\x7f" not in text:
        return text
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)
