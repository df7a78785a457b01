"""Reads `algebra.check`'s result. A module of its own, so only a worker imports SymPy."""

from typing import Any

from evaluator.core.calls import Reply
from evaluator.core.request import Role

CHECK = "evaluator.usercode.algebra:check"


def _checked(result: dict[str, Any]) -> Reply:
    return Reply("", value=result)


def _gave_up(message: str) -> Reply:
    """An answer that hangs or crashes SymPy would do so again, so this is stored as a result."""
    return Reply("", value={"gave_up": message})


ALGEBRA = Role("check", _checked, _gave_up)
