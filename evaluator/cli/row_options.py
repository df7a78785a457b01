"""The options that pick rows, declared once."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaluator.cli.shared_options import sharing
from evaluator.core.errors import InputError

if TYPE_CHECKING:
    from evaluator.results.rows.selection import RowFilter

_PANEL = "Which rows"


def _only(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(
        *names,
        metavar=metavar,
        help=f"{help} Repeatable.",
        rich_help_panel=_PANEL,
        show_default=False,
    )


def _switch(name: str, help: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel=_PANEL)


ModelsOption = Annotated[list[str] | None, _only("NAME", "Of this model.")]
PromptsOption = Annotated[list[str] | None, _only("NAME", "Of this prompt or family.")]
TaskOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The task, if the run has several.")
]
ScorerOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The scorer to check. By default the judge.")
]


def _filter(
    task: Annotated[list[str] | None, _only("NAME", "Of this task.")] = None,
    model: ModelsOption = None,
    prompt: PromptsOption = None,
    param: Annotated[list[str] | None, _only("NAME=VALUE", "At this grid point.")] = None,
    var: Annotated[list[str] | None, _only("NAME=VALUE", "With this var.")] = None,
    id: Annotated[list[str] | None, _only("ID", "Of this item.", "--id")] = None,
    scorer: Annotated[list[str] | None, _only("NAME", "Look at this scorer alone.")] = None,
    status: Annotated[
        list[str] | None,
        _only("NAME", "scored, unparsed, truncated, refused, failed or pending."),
    ] = None,
    wrong: Annotated[bool, _switch("--wrong", "With less than the highest score.")] = False,
    disagree: Annotated[
        bool, _switch("--disagree", "Of items on which the chosen cells score differently.")
    ] = False,
) -> "RowFilter":
    return {
        "task": task,
        "model": model,
        "prompt": prompt,
        "params": _pairs("--param", param),
        "vars": _pairs("--var", var),
        "id": id,
        "scorer": scorer,
        "status": status,
        "wrong": wrong,
        "disagree": disagree,
    }


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f'{option} "{text}" has no value. Write NAME=VALUE.')
        if pairs.setdefault(name, value) != value:
            raise InputError(f'{option} gives "{name}" two values. Give one, or none for all.')
    return pairs


with_row_filter = sharing("chosen", _filter)
