"""evaluator export"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import FolderArgument, tell
from evaluator.cli.row_options import with_row_filter
from evaluator.core.wording import counted

if TYPE_CHECKING:
    from evaluator.results.rows.selection import RowFilter


@with_row_filter
def command(
    folder: FolderArgument,
    chosen: "RowFilter",
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .jsonl, .csv or .parquet file. By default, JSONL on stdout.",
        ),
    ] = None,
) -> None:
    """Write one row per reply, with its scores, tokens, cost, prompt and data."""
    from evaluator.results.rows.export import export, write_jsonl
    from evaluator.results.rows.selection import select
    from evaluator.runs.open_run import open_run

    plan = open_run(Path(folder))
    if output in (None, "-"):
        write_jsonl(plan, select(plan, chosen), sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        tell(f"Wrote {counted(export(plan, Path(str(output)), **chosen), 'row')} to {output}.")
