"""Renders a scorer's fields for a row. Errors read as the end of `scorer "accuracy" ...`."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from evaluator.core import jsonio
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.core.templates import template
from evaluator.core.wording import shown

Field: TypeAlias = Callable[[Row, Mapping[str, Any]], Any]


def field(source: Any) -> Field:
    """A template, a list of fields, or a literal."""
    if isinstance(source, str):
        return template(source).value
    if isinstance(source, list | tuple):
        parts = [field(part) for part in source]
        return lambda row, names: [part(row, names) for part in parts]
    return lambda row, names: source


def expression(source: Any) -> str | None:
    """A field as it would be written inside `{{ }}`, for a hint. None if it cannot be."""
    if isinstance(source, list | tuple):
        parts = [part for each in source if (part := expression(each))]
        return f"[{', '.join(parts)}]" if len(parts) == len(source) else None
    if not isinstance(source, str) or "{" not in source:
        return json.dumps(source, ensure_ascii=False)
    lone = re.fullmatch(r"\s*\{\{\s*([^{}]+?)\s*\}\}\s*", source)
    return lone and (lone[1] if lone[1].isidentifier() else f"({lone[1]})")


def as_text(value: Any, name: str) -> str:
    """One value as a reply would spell it. A missing one is empty."""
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


def as_list(value: Any) -> list[Any] | None:
    """A list, also from a table's cell that holds one as JSON or as pandas writes it."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return None
    try:
        parsed = jsonio.loads(value)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    return parsed if isinstance(parsed, list) else None


def accepted(target: Any) -> tuple[str, ...]:
    """The answers that a target accepts: at least one, and none empty."""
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
