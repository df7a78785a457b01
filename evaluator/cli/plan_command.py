"""evaluator plan"""

from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import Format, FormatOption
from evaluator.cli.sweep_options import SweepArgument, with_sweep_options

if TYPE_CHECKING:
    from evaluator.engine.start import Options


@with_sweep_options
def command(
    sweep: SweepArgument,
    options: "Options",
    format: FormatOption = Format.TEXT,
    detail: Annotated[bool, typer.Option("--detail", help="Print long prompts whole.")] = False,
) -> None:
    """Check a sweep, and show its prompts, calls, cost and time. Sends and writes nothing."""
    from evaluator.core import jsonio
    from evaluator.planning.preview import make_preview

    preview = make_preview(sweep, options)
    if format is Format.JSON:
        print(jsonio.pretty(preview.to_json()))
    else:
        print(preview.to_text(detail=detail))
