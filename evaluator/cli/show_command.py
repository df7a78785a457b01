"""evaluator show"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import FolderArgument, tell
from evaluator.cli.row_options import with_row_filter

if TYPE_CHECKING:
    from evaluator.results.rows.selection import RowFilter


@with_row_filter
def command(
    folder: FolderArgument,
    chosen: "RowFilter",
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, help="Print at most N rows.")
    ] = 10,
    everything: Annotated[bool, typer.Option("--all", help="Print every row.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Print long texts whole, and the item's data.")
    ] = False,
) -> None:
    """Print single rows: the prompt, the reply, what was extracted, and the score."""
    from evaluator import api

    tell(api.show(folder, chosen, sys.stdout, limit=None if everything else limit, full=full))
