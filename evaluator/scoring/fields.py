"""Renders a scorer's fields for a row. Errors read as the end of `scorer "accuracy" ...`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from evaluator.core.errors import InputError
from evaluator.core.rows import Row, as_list
from evaluator.core.templates import template
from evaluator.core.wording import shown

Field: TypeAlias = Callable[[Row, Mapping[str, Any]], Any]


def field(source: Any) -> Field:
    """Compile a template, a list or mapping of fields, or a literal."""
    if isinstance(source, str):
        return template(source).value
    if isinstance(source, list | tuple):
        parts = [field(part) for part in source]
        return lambda row, names: [part(row, names) for part in parts]
    if isinstance(source, Mapping):
        named = {key: field(part) for key, part in source.items()}
        return lambda row, names: {key: part(row, names) for key, part in named.items()}
    return lambda row, names: source


def as_text(value: Any, name: str) -> str:
    """Spell one value as a reply would. A missing one is empty."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how tables mark an empty cell
        return ""
    if isinstance(value, list | tuple | dict):
        raise InputError(
            f"needs text in its {name} but finds {shown(str(value))}. "
            "Pick the text out of it, as in {{ answer.text }} or {{ answers[0] }}."
        )
    return str(value).lower() if isinstance(value, bool) else str(value)


def accepted(target: Any) -> tuple[str, ...]:
    """List the answers that a target accepts: at least one, and none empty."""
    if isinstance(target, str) and "[" not in target and target.strip():
        return (target,)
    values = as_list(target)
    # The text `[1, 2]` is one answer, as a program's output or an interval would be.
    if values is None or (isinstance(target, str) and not all(isinstance(v, str) for v in values)):
        values = [target]
    texts = tuple(text for value in values if (text := as_text(value, "target")).strip())
    if not texts:
        raise empty_target()
    return texts


def empty_target() -> InputError:
    return InputError("has an empty target. Fill it in, or leave the row out.")
