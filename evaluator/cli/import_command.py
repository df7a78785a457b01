"""evaluator import"""

import shlex
from typing import Annotated

import typer

from evaluator.cli.output import tell


def command(
    logs: Annotated[
        list[str],
        typer.Argument(
            metavar="LOG...",
            help="Inspect logs (.eval or .json), lm-eval's samples_*.jsonl, or folders of them.",
            show_default=False,
        ),
    ],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="A new folder. By default runs/ and the first log's name."
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="What to call a log's model. Give one for each log, in their order.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Turn Inspect's or lm-eval's results into a run, with the scores that they gave."""
    from evaluator.api import import_logs

    run = import_logs(logs, out, names=name or ())
    print(run.path)
    tell(f"Imported. See the results with:\n  evaluator report {shlex.quote(str(run.path))}")
