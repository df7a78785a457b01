"""How a function that stands in for a model is called, and how what it returns is read."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.errors import InputError
from evaluator.core.request import Role

TEXT = "text"  # the last user message's, as the first argument
_BY_NAME = ("messages", "row")


def application_arguments(function: Callable[..., Any]) -> list[str]:
    """Say what a function is given. Raises InputError if it cannot be called with that."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # some built-in ones have none
        return [TEXT]
    named = [name for name in _BY_NAME if name in signature.parameters]
    text = [] if next(iter(signature.parameters), None) in named else [TEXT]
    try:
        signature.bind(*text, **dict.fromkeys(named))
    except TypeError as error:
        raise InputError(
            f"its function cannot be called ({error}). It gets the prompt's text first, and "
            "`messages` and `row` if it names them. Give any other parameter a default."
        ) from None
    return [*text, *named]


def _read_reply(value: Any) -> Outcome:
    if isinstance(value, str):
        return Reply(str.__str__(value))  # a subclass may exist only in this process
    if isinstance(value, Mapping) and isinstance(text := value.get("text"), str):
        from pydantic_core import to_jsonable_python

        others = {str(name): each for name, each in value.items() if name != "text"}
        output = to_jsonable_python(others, bytes_mode="base64", fallback=_plain)
        return Reply(str.__str__(text), value=output or None)
    problem = f"returned {reprlib.repr(value)}, and must return text, or a mapping with `text`"
    return Failure(Cause.REJECTED, f"the application {problem}", is_final=False)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


APPLICATION = Role("application", _read_reply, partial(Failure, Cause.SERVER))
