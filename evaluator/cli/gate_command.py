"""evaluator gate"""

from typing import Annotated

import typer

from evaluator.cli.output import Format, FormatOption
from evaluator.cli.report_options import SIDE_HELP


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help=SIDE_HELP, show_default=False)],
    candidate: Annotated[
        str, typer.Argument(metavar="CANDIDATE", help="Likewise.", show_default=False)
    ],
    margin: Annotated[
        float,
        typer.Option(metavar="LOSS", help="The loss to tolerate. Of accuracy, 0.01 is one point."),
    ] = 0.01,
    level: Annotated[float, typer.Option(metavar="SHARE", help="Of the interval.")] = 0.95,
    format: FormatOption = Format.TEXT,
) -> None:
    """For CI: pass only if the interval rules out a loss beyond the margin.

    Exits with 0 for a pass, 5 if the candidate is worse, and 6 if undecided.
    """
    from evaluator.core import jsonio
    from evaluator.report.compare.gate import gate

    found = gate(base, candidate, margin=margin, level=level)
    print(jsonio.pretty(found.to_json()) if format is Format.JSON else found)
    raise typer.Exit(found.exit_code)
