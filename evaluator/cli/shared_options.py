"""Options that several commands take, declared once as the parameters of a function."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

Command: TypeAlias = Callable[..., None]


def sharing(name: str, parse: Callable[..., Any]) -> Callable[[Command], Command]:
    """Show Typer the parameters of `parse` in place of a command's `name`, its result."""
    shared = inspect.signature(parse).parameters

    def decorate(command: Command) -> Command:
        shown = [
            each.replace(kind=each.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (shared.values() if own.name == name else [own])
        ]

        @wraps(command)
        def parsed(**given: Any) -> None:
            value = parse(**{option: given.pop(option) for option in shared})
            command(**{name: value}, **given)

        parsed.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        parsed.__annotations__ = {each.name: each.annotation for each in shown}
        return parsed

    return decorate
