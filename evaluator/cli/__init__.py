"""The command line. A command parses, calls the Python interface, and prints.

Heavy modules are imported only once a command runs, so that `--help` stays quick.
"""

import errno
import logging
import os
import sys
from typing import Annotated

import typer

from evaluator import __version__
from evaluator.cli import bringing_in, history, reading, running, starting, viewing
from evaluator.cli.options import Command, option
from evaluator.cli.output import Notices, prepare_streams, tell
from evaluator.core.errors import InputError, StorageError

_COMMANDS: dict[str, tuple[Command, ...]] = {
    "Start": (starting.demo, starting.init, starting.list_, starting.schema),
    "Run": (running.plan, running.run, running.status),
    "Read results": (
        reading.report,
        viewing.view,
        reading.show,
        reading.compare,
        reading.gate,
        reading.export,
        history.history,
    ),
    "Bring in": (bringing_in.import_, bringing_in.label, bringing_in.agreement),
}
_READER_LEFT, _BAD_INPUT, _CAN_GO_ON = 1, 2, 3


def _root(version: Annotated[bool, option("--version", "Print the version.")] = False) -> None:
    """Evaluate language models in bulk, resume after any interruption, and see if A beats B."""
    if version:
        print(f"evaluator {__version__}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="evaluator",
        callback=_root,
        invoke_without_command=True,  # for --version
        subcommand_metavar="COMMAND [ARGS]...",
        rich_markup_mode="markdown",  # joins the lines of a docstring, and keeps the groups
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # they print local variables, and so keys
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, commands in _COMMANDS.items():
        for command in commands:
            app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
    return app


def main() -> None:
    logging.getLogger("evaluator").addHandler(Notices())
    logging.getLogger("evaluator").propagate = False
    prepare_streams()
    try:
        try:
            build_app()(prog_name="evaluator")
        finally:
            sys.stdout.flush()  # here, where a failure can still be explained
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EPIPE) or error.filename:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.ENOSPC:
            tell(f"error: Cannot write the output: {error.strerror}. Free some space.")
        sys.exit(_CAN_GO_ON if error.errno == errno.ENOSPC else _READER_LEFT)
    except (InputError, StorageError) as error:
        tell(f"error: {error}")
        sys.exit(_BAD_INPUT if isinstance(error, InputError) else _CAN_GO_ON)
