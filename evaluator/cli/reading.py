"""The commands that read results: report, show, compare, gate and export."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import typer

import evaluator
from evaluator.cli.options import Folder, Format, argument, option
from evaluator.cli.output import print_result, tell
from evaluator.cli.shared_options import report_settings, row_filter
from evaluator.core.wording import counted

if TYPE_CHECKING:
    from evaluator.results.rows.selection import RowFilter

_SIDE = "A run folder, or DIR:model=x,prompt=y to pick cells."


@report_settings
def report(
    folder: Folder,
    format: Annotated[
        Literal["text", "json", "markdown", "latex", "html"] | None,
        option(
            "--format FORMAT",
            "text, json, markdown, latex or html. By default the suffix of -o, or text.",
        ),
    ] = None,
    output: Annotated[str, option("--output -o FILE", "The file to write, or - for stdout.")] = "-",
    detail: Annotated[
        bool | None,
        option(
            "--detail/--no-detail",
            "Every score, comparison and slice, with methods, token ratios and confusion tables.",
        ),
    ] = None,
    table: Annotated[bool, option("--table", "Only the table of models by tasks.")] = False,
    max_size: Annotated[
        float | None, option("--max-size MB", "The HTML file's size limit. By default 10.")
    ] = None,
    figures: Annotated[str | None, option("--figures DIR", "Also save the plots, as SVG.")] = None,
    png: Annotated[bool, option("--png", "Save the plots as PNG instead.")] = False,
    **options: Any,
) -> None:
    """Print a run's scores and comparisons, with their intervals. Never calls a provider."""
    if png and figures is None:
        raise typer.BadParameter("it needs --figures DIR.", param_hint="--png")
    if detail is not None:
        options["detail"] = detail
    found = evaluator.load(folder).report(**options)
    found.max_mb = max_size
    shown = found.table() if table else found
    if output != "-":
        tell(f"Wrote {shown.save(output, format)}.")
    elif format in (None, "text"):
        print(shown)
    else:  # these are files, whatever the console's encoding
        sys.stdout.buffer.write(shown.render(format).encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    if figures is not None:
        saved = found.save_figures(figures, "png" if png else "svg")
        written = f"Wrote {counted(len(saved), 'figure')} to {figures}."
        tell(written if saved else "No row has a score, so there is no figure to draw.")


@row_filter
def show(
    folder: Folder,
    limit: Annotated[int, option("--limit -n N", "Print at most N rows.", min=1)] = 10,
    everything: Annotated[bool, option("--all", "Print every row.")] = False,
    full: Annotated[bool, option("--full", "Print long texts whole, and the item's data.")] = False,
    against: Annotated[
        str | None,
        option("--against OTHER", "Only the items that score differently in this version or run."),
    ] = None,
    **chosen: "Unpack[RowFilter]",
) -> None:
    """Print single rows: the prompt, the reply, what was extracted, and the score."""
    most = None if everything else limit
    evaluator.load(folder).show(limit=most, full=full, against=against, **chosen)


@report_settings
def compare(
    a: Annotated[str, argument("A", _SIDE)],
    b: Annotated[str, argument("B", "Likewise.")],
    format: Format = "text",
    **options: Any,
) -> None:
    """Compare two runs or two cells, paired by item. The difference is A minus B."""
    found = evaluator.compare(a, b, **options)
    print_result(format, found, found.to_json())


def gate(
    base: Annotated[str, argument("BASE", _SIDE)],
    candidate: Annotated[str, argument("CANDIDATE", "Likewise.")],
    margin: Annotated[
        float, option("--margin LOSS", "The loss to tolerate. Of accuracy, 0.01 is one point.")
    ] = 0.01,
    level: Annotated[float, option("--level SHARE", "The confidence level.")] = 0.95,
    format: Format = "text",
) -> None:
    """For CI: pass only if the interval rules out a loss beyond the margin.

    Exits with 0 for a pass, 5 if the candidate is worse, and 6 if undecided.
    """
    found = evaluator.gate(base, candidate, margin=margin, level=level)
    print_result(format, found, found.to_json())
    raise typer.Exit(found.exit_code)


@row_filter
def export(
    folder: Folder,
    output: Annotated[
        str,
        option("--output -o FILE", "A .jsonl, .csv or .parquet file, or - for JSONL on stdout."),
    ] = "-",
    **chosen: "Unpack[RowFilter]",
) -> None:
    """Write one row per reply, with its scores, tokens, cost, prompt and data."""
    from evaluator.core import jsonio

    run = evaluator.load(folder)
    if output == "-":
        sys.stdout.buffer.writelines(jsonio.dumps(row) + b"\n" for row in run.rows(**chosen))
        sys.stdout.buffer.flush()
    else:
        tell(f"Wrote {counted(run.export(output, **chosen), 'row')} to {output}.")
