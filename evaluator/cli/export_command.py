"""evaluator export"""

import sys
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
    from evaluator import api

    if output in (None, "-"):
        api.stream_rows(folder, chosen, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        tell(f"Wrote {counted(api.load(folder).export(str(output), **chosen), 'row')} to {output}.")
