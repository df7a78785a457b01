"""Which comparisons a task has: those between arms that differ on exactly one axis.

An *arm* is a cell, or the cells of one prompt family with their wordings pooled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

from evaluator.runs.cells import Cell


@dataclass(frozen=True, eq=False)
class Arm:
    """One side of a comparison."""

    label: dict[str, Any]  # as a cell's, with the family as its prompt
    cells: list[int]
    is_free: bool  # its replies took no call


class Contrast(NamedTuple):
    axis: str  # model, prompt, params.NAME or vars.NAME
    a: Arm
    b: Arm


def family(prompt: str) -> str:
    return prompt.partition("/")[0]


def coordinates(label: dict[str, Any]) -> dict[str, Any]:
    """A label's value on each axis."""
    nested = {
        f"{kind}.{n}": value for kind in ("params", "vars") for n, value in label[kind].items()
    }
    return {"model": label["model"], "prompt": label["prompt"], **nested}


def arms_of(cells: Sequence[Cell]) -> list[Arm]:
    arms: dict[str, Arm] = {}
    for cell in cells:
        label = cell.label | {"prompt": family(cell.variant.prompt)}
        arm = arms.setdefault(repr(label), Arm(label, [], not cell.solver.calls))
        arm.cells.append(cell.number)
    return list(arms.values())


def contrasts_of(arms: Sequence[Arm]) -> list[Contrast]:
    located = [(arm, coordinates(arm.label)) for arm in arms]
    contrasts = []
    for (a, at), (b, other) in combinations(located, 2):
        axes = [axis for axis in at if at[axis] != other[axis]]
        # A recorded reply is the same under every prompt and parameter.
        if len(axes) == 1 and not (a.is_free and axes[0].startswith(("prompt", "params"))):
            contrasts.append(Contrast(axes[0], a, b))
    order = list(located[0][1]) if located else []
    return sorted(contrasts, key=lambda contrast: order.index(contrast.axis))
