"""Declares arguments and options to Typer. Those that commands share are rows of a table."""

import re
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import typer

Command: TypeAlias = Callable[..., None]


def argument(metavar: str, help: str, **more: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False, **more)


def option(usage: str, help: str, **more: Any) -> Any:
    """`usage` has the flags and then the name of the value, if any: `--output -o FILE`."""
    flags = [word for word in usage.split() if word.startswith("-")]
    metavar = "" if usage.endswith(flags[-1]) else usage.split()[-1]  # None would show as <bool>
    return typer.Option(*flags, metavar=metavar, help=help, **more)


Folder = Annotated[str, argument("DIR", "A run folder, or DIR@N for one of its versions.")]
Format = Annotated[
    Literal["text", "json"], option("--format FORMAT", "text for people, json for programs.")
]


class Option(NamedTuple):
    """A keyword of the Python interface, as the command line takes it."""

    usage: str
    type: Any
    help: str
    renamed: str | None = None
    """The keyword, where it is not named after the flag."""
    parse: Callable[[Any], Any] = lambda value: value

    @property
    def keyword(self) -> str:
        return self.renamed or re.split("[ /]", self.usage)[0].lstrip("-").replace("-", "_")

    def parameter(self, panel: str) -> Parameter:
        declared: Any = Annotated[self.type, option(self.usage, self.help, rich_help_panel=panel)]
        return Parameter(self.keyword, Parameter.KEYWORD_ONLY, default=None, annotation=declared)


def panel(title: str, *options: Option) -> Callable[[Command], Command]:
    """Make a decorator that adds options to a command, whose `**options` get those given."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def parsed(**given: Any) -> None:
            for each in options:
                if (value := given.pop(each.keyword)) is not None:
                    given[each.keyword] = each.parse(value)
            command(**given)

        own = signature(command).parameters.values()
        shown = [each for each in own if each.kind != each.VAR_KEYWORD]
        shown += [each.parameter(title) for each in options]
        parsed.__signature__ = Signature(shown)  # type: ignore[attr-defined]
        parsed.__annotations__ = {each.name: each.annotation for each in shown}
        return parsed

    return decorate
