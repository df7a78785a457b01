"""The options that `run` and `plan` share, declared once."""

from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from evaluator.cli.shared_options import sharing
from evaluator.core.errors import InputError

if TYPE_CHECKING:
    from evaluator.sweep.options import RunOptions

SweepArgument = Annotated[
    str,
    typer.Argument(
        metavar="SWEEP|TASK", help="A sweep file, or a built-in task's name.", show_default=False
    ),
]


def _replaces(*names: str, help: str, metavar: str | None = None) -> Any:
    panel = "In place of the sweep's settings"
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False
    )


def _resuming(name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel="When resuming")


def _options(
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The run folder. By default runs/ and the sweep's name."),
    ] = None,
    models: Annotated[
        list[str] | None,
        _replaces("--model", metavar="PROVIDER/MODEL", help="A model. Repeatable."),
    ] = None,
    revision: Annotated[
        str | None, _replaces(metavar="R", help="Tells apart the weights behind one model name.")
    ] = None,
    params: Annotated[
        list[str] | None,
        _replaces("--param", metavar="NAME=VALUE", help="Such as max_tokens=200. Repeatable."),
    ] = None,
    repeats: Annotated[int | None, _replaces(metavar="K", help="Ask everything K times.")] = None,
    budget_usd: Annotated[
        float | None, _replaces("--budget", metavar="USD", help="A hard limit, across restarts.")
    ] = None,
    limit: Annotated[
        int | None, _replaces(metavar="N", help="A seeded sample of N rows a task.")
    ] = None,
    data: Annotated[
        str | None, _replaces(metavar="FILE", help="A local copy of the one task's data.")
    ] = None,
    early_stop: Annotated[
        bool | None,
        _replaces("--early-stop/--no-early-stop", help="Stop asking once comparisons are decided."),
    ] = None,
    retry_failed: Annotated[
        bool, _resuming("--retry-failed", "Also ask again for rows that failed for good.")
    ] = False,
    refresh: Annotated[
        bool, _resuming("--refresh", "Take the current built-in tasks and Hub data.")
    ] = False,
    same_endpoint: Annotated[
        bool, _resuming("--same-endpoint", "A provider's new URL serves the same models.")
    ] = False,
    batch: Annotated[
        bool,
        typer.Option(
            "--batch",
            help="Use the providers' batch APIs: half the price, and up to a day's wait.",
            rich_help_panel="Other transports",
        ),
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="local|ADDRESS",
            help="Send calls and run Python scorers on this machine's cores, or on a Ray cluster.",
            rich_help_panel="Other transports",
        ),
    ] = None,
) -> "RunOptions":
    """The parameters have the names of the `RunOptions` that they set."""
    options: Any = dict(locals())
    from evaluator.data.documents import parse_value

    options["params"] = {}
    for text in params or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(
                f'--param "{text}" has no value. Write NAME=VALUE, as in temperature=0.'
            )
        options["params"][name.strip()] = parse_value(value)
    return cast("RunOptions", options)


with_sweep_options = sharing("options", _options)
