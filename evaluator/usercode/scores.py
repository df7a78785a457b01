"""Reads what a Python scorer returns. Not in scoring/, since a worker should start quickly."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.request import Role

MAX_PARTS = 100  # the keys of one scorer, over all its rows
_LONGEST_KEY = 100


def _read_score(value: Any) -> Outcome:
    if value is None:
        return Reply("")
    if isinstance(value, Mapping):
        return _read_parts(value)
    if problem := _problem(value):
        return _failure(f"{problem}, not a finite number")
    return Reply(repr(float(value)), value=float(value))


def _read_parts(given: Mapping[Any, Any]) -> Outcome:
    if len(given) > MAX_PARTS:
        return _failure(f"{len(given):,} scores, and the limit is {MAX_PARTS}")
    parts = {}
    for key, value in given.items():
        if not (isinstance(key, str) and key.isprintable() and 0 < len(key) <= _LONGEST_KEY):
            return _failure(
                f"the key {ascii(key)[:_LONGEST_KEY]}; a key must be text on one line, of at most "
                f"{_LONGEST_KEY} characters"
            )
        if value is not None and (problem := _problem(value)):
            return _failure(f'{problem} for "{key}", not a finite number')
        parts[str.__str__(key)] = None if value is None else float(value)
    return Reply("", value=parts)


def _problem(value: Any) -> str | None:
    """What the value is, if it is no finite number."""
    if not hasattr(value, "__float__") or isinstance(value, str | bytes):
        return f"a {type(value).__name__}"
    return None if math.isfinite(float(value)) else str(float(value))


def _failure(what: str) -> Failure:
    return Failure(Cause.SCORER, f"the scorer returned {what}")


SCORER = Role("scorer", _read_score, partial(Failure, Cause.SCORER))
