"""evaluator init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from evaluator.cli.output import tell
from evaluator.sweep.builtins import starter_folders, task_files


def command(
    name: Annotated[
        str,
        typer.Argument(
            metavar="[NAME]",
            help="wsc-study, judge-study, or a built-in task to copy and change.",
            show_default=False,
            autocompletion=lambda: [*starter_folders(), *task_files()],
        ),
    ] = "starter",
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write.")] = ".",
) -> None:
    """Write a commented sweep with sample data, ready to run. No file is replaced."""
    from evaluator.sweep.starters import write_starter

    files = write_starter(name, Path(out))
    print(*files, sep="\n")
    sweep = shlex.quote(str(files[0]))
    if name == "starter":
        tell(f"\nRun it, then put in your own models and data:\n  evaluator run {sweep}")
    elif name in starter_folders():
        tell(f"\nPut in your models, then see what it would cost:\n  evaluator plan {sweep}")
    else:
        tell(f"\nChange it as you like, then:\n  evaluator run {sweep} --model PROVIDER/MODEL")
