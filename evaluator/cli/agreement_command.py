"""evaluator agreement"""

from typing import Annotated

import typer

from evaluator.cli.output import FolderArgument, Format, FormatOption
from evaluator.cli.row_options import ScorerOption, TaskOption


def command(
    folder: FolderArgument,
    labels: Annotated[
        str,
        typer.Argument(
            metavar="LABELS",
            help="The file of `evaluator label`, filled in, or any table with id and label.",
            show_default=False,
        ),
    ],
    task: TaskOption = None,
    scorer: ScorerOption = None,
    format: FormatOption = Format.TEXT,
) -> None:
    """Check a judge against people's labels, and correct each cell's score for its bias."""
    from evaluator.core import jsonio
    from evaluator.report.labels.agreement import agreement

    found = agreement(folder, labels, task=task, scorer=scorer)
    print(jsonio.pretty(found.to_json()) if format is Format.JSON else found)
