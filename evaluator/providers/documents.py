"""Reads the fields of a provider's JSON. A garbled optional one must not cost us the reply."""

from typing import Any, TypeAlias

from evaluator.core import jsonio

Json: TypeAlias = dict[str, Any]

# What reading a required field raises when a document has another shape.
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def parse(data: bytes) -> Any:
    """Parse JSON, replacing bytes that are not UTF-8: a token cap can cut a character in half."""
    try:
        return jsonio.loads(data)
    except UnicodeDecodeError:
        return jsonio.loads(data.decode(errors="replace"))


def count(value: Any) -> int | None:
    """A token count, or None for anything that cannot be one."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**31 else None


def section(parent: Json, field: str) -> Json:
    """An optional object, or an empty one."""
    value = parent.get(field)
    return value if type(value) is dict else {}


def optional_text(value: Any) -> str:
    return value if type(value) is str else ""


def required_id(value: Any) -> str:
    if not optional_text(value):
        raise TypeError("an id must be text")
    return str(value)
