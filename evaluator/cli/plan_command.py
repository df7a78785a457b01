"""evaluator plan"""

from typing import TYPE_CHECKING, Annotated

import typer

from evaluator.cli.output import Format, FormatOption
from evaluator.cli.sweep_options import SweepArgument, with_sweep_options

if TYPE_CHECKING:
    from evaluator.sweep.options import RunOptions


@with_sweep_options
def command(
    sweep: SweepArgument,
    options: "RunOptions",
    format: FormatOption = Format.TEXT,
    detail: Annotated[bool, typer.Option("--detail", help="Print long prompts whole.")] = False,
) -> None:
    """Check a sweep, and show its prompts, calls, cost and time. Sends and writes nothing."""
    from evaluator import api
    from evaluator.core import jsonio

    preview = api.plan(sweep, **options)
    if format is Format.JSON:
        print(jsonio.pretty(preview.to_json()))
    else:
        print(preview.to_text(detail=detail))
