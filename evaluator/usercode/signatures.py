"""What a function's parameters say about how to call it."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple


class Signature(NamedTuple):
    """Empty for a function that has none, as some built-in ones do."""

    parameters: list[str]  # the names of those that are not starred
    required: int  # how many of the first have no default


def is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, [function, type(function).__call__]))


def signature_of(function: Callable[..., Any]) -> Signature:
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return Signature([], 0)
    named = [each for each in found if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return Signature([each.name for each in named], sum(p.default is p.empty for p in named))
