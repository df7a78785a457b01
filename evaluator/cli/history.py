"""The command that lists the versions of a run."""

from typing import Annotated

import evaluator
from evaluator.cli.options import Folder, Format, option
from evaluator.cli.output import print_result, tell


def history(
    folder: Folder,
    format: Format = "text",
    output: Annotated[
        str,
        option("--output -o FILE", "Draw the scores to a .svg or .png, or write a .txt or .json."),
    ] = "-",
) -> None:
    """List the versions that a folder has run, with what changed and the headline scores.

    Other commands read an earlier version as DIR@N or DIR@previous.
    """
    found = evaluator.history(folder)
    if output == "-":
        print_result(format, found, found.to_json())
    else:
        tell(f"Wrote {found.save(output)}.")
