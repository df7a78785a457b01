"""The command line. Each command is a module with a function `command`: parse, call, print.

A command imports what it needs inside that function, so that `--help` stays quick.
"""

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from evaluator import __version__
from evaluator.cli.output import Notices, tell
from evaluator.core.errors import InputError, StorageError

_COMMANDS = {
    "Start": ["demo", "init", "list", "schema"],
    "Run": ["plan", "run", "status"],
    "Read results": ["report", "show", "compare", "gate", "export"],
    "Bring in": ["import", "label", "agreement"],
}
_BAD_INPUT, _CAN_GO_ON = 2, 3


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evaluator {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Evaluate language models in bulk, resume after any interruption, and see if A beats B."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="evaluator",
        callback=_root,
        rich_markup_mode="markdown",  # joins the lines of a docstring, and keeps the groups
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # they print local variables, and so keys
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, names in _COMMANDS.items():
        for name in names:
            module = import_module(f"evaluator.cli.{name}_command")
            app.command(name, rich_help_panel=panel)(module.command)
    return app


def main() -> None:
    logging.getLogger("evaluator").addHandler(Notices())
    logging.getLogger("evaluator").propagate = False
    for stream in (sys.stdout, sys.stderr):
        # A reply in Chinese must not crash a console that cannot show it.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        build_app()(prog_name="evaluator")
    except (InputError, StorageError) as error:
        tell(f"error: {error}")
        sys.exit(_BAD_INPUT if isinstance(error, InputError) else _CAN_GO_ON)
