"""Reads what a Python scorer returns. Not in scoring/, since a worker should start quickly."""

import math
from functools import partial
from typing import Any

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.request import Role


def _read_score(value: Any) -> Outcome:
    if value is None:
        return Reply("")
    is_number = hasattr(value, "__float__") and not isinstance(value, str | bytes)
    if not (is_number and math.isfinite(value := float(value))):
        what = value if is_number else f"a {type(value).__name__}"
        return Failure(Cause.SCORER, f"the scorer returned {what}, not a finite number")
    return Reply(repr(value), value=value)


SCORER = Role("scorer", _read_score, partial(Failure, Cause.SCORER))
