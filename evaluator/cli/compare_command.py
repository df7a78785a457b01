"""evaluator compare"""

from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import Format, FormatOption
from evaluator.cli.report_options import SIDE_HELP, with_report_options

if TYPE_CHECKING:
    from evaluator.report.report import ReportOptions


@with_report_options
def command(
    a: Annotated[str, typer.Argument(metavar="A", help=SIDE_HELP, show_default=False)],
    b: Annotated[str, typer.Argument(metavar="B", help="Likewise.", show_default=False)],
    options: "ReportOptions",
    format: FormatOption = Format.TEXT,
) -> None:
    """Compare two runs or two cells, paired by item. The difference is A minus B."""
    from evaluator.core import jsonio
    from evaluator.report.compare.compare import compare

    found = compare(a, b, **options)
    print(jsonio.pretty(found.to_json()) if format is Format.JSON else found)
