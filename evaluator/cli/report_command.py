"""evaluator report"""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import FolderArgument, tell
from evaluator.cli.report_options import with_report_options
from evaluator.core.wording import counted

if TYPE_CHECKING:
    from evaluator.report.report import ReportOptions


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    LATEX = "latex"
    HTML = "html"


@with_report_options
def command(
    folder: FolderArgument,
    options: "ReportOptions",
    format: Annotated[
        ReportFormat | None,
        typer.Option(
            metavar="FORMAT",
            help="text, json, markdown, latex or html. By default the suffix of -o, or text.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write to this file, not to stdout."),
    ] = None,
    detail: Annotated[
        bool | None,
        typer.Option(
            "--detail/--no-detail",
            help="Every comparison, slice and wording, with token ratios and confusion tables.",
            show_default=False,
        ),
    ] = None,
    figures: Annotated[
        str | None, typer.Option(metavar="DIR", help="Also save the plots in this folder, as SVG.")
    ] = None,
    png: Annotated[bool, typer.Option("--png", help="Save the plots as PNG instead.")] = False,
) -> None:
    """Print a run's scores and comparisons, with their intervals. Never calls a provider."""
    from evaluator import api

    if png and figures is None:
        raise typer.BadParameter("it needs --figures DIR.", param_hint="--png")
    if detail is not None:
        options["detail"] = detail
    report = api.load(folder).report(**options)
    if output is not None and output != "-":
        tell(f"Wrote {report.save(output, format)}.")
    elif format in (None, ReportFormat.TEXT):
        print(report)
    else:  # these are files, whatever the console's encoding
        sys.stdout.buffer.write(report.render(str(format)).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    if figures is not None:
        saved = report.save_figures(figures, "png" if png else "svg")
        written = f"Wrote {counted(len(saved), 'figure')} to {figures}."
        tell(written if saved else "No row has a score, so there is no figure to draw.")
