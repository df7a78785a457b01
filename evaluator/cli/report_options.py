"""The options that `report` and `compare` share: a sweep's `report` settings, which check them."""

from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from evaluator.cli.shared_options import sharing

if TYPE_CHECKING:
    from evaluator.report.report import ReportOptions

SIDE_HELP = "A run folder, or DIR:model=x,prompt=y to pick cells."


def _setting(metavar: str | None, help: str, *names: str) -> Any:
    panel = "In place of the sweep's report settings"
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def _options(
    level: Annotated[
        float | None, _setting("SHARE", "Of the intervals and tests. By default 0.95.")
    ] = None,
    interval: Annotated[
        str | None, _setting("METHOD", "auto, which holds at 0% and on small sets, or bootstrap.")
    ] = None,
    test: Annotated[
        str | None,
        _setting("NAME", "The paired test: auto, mcnemar, permutation, sign, bootstrap."),
    ] = None,
    correction: Annotated[
        str | None, _setting("NAME", "For many comparisons: holm (the default), bh or none.")
    ] = None,
    unanswered: Annotated[
        str | None,
        _setting("RULE", "Unparsed, truncated and refused rows: wrong (the default) or skip."),
    ] = None,
    failed: Annotated[
        str | None, _setting("RULE", "Failed and pending rows: skip (the default) or wrong.")
    ] = None,
    majority: Annotated[
        bool | None,
        _setting(None, "Score the answer that most repeats give.", "--majority/--no-majority"),
    ] = None,
    pass_at: Annotated[
        int | None, _setting("K", "Score the chance that one of K repeats is right.")
    ] = None,
) -> "ReportOptions":
    given = {name: value for name, value in locals().items() if value is not None}
    return cast("ReportOptions", given)


with_report_options = sharing("options", _options)
