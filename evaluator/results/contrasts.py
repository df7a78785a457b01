"""Which comparisons a task has: those between arms that differ on exactly one axis.

An *arm* is a cell, or the cells of one prompt family with their wordings pooled.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.results.on_demand import OnDemand
from evaluator.runs.cells import Cell


@dataclass(frozen=True, eq=False)
class Arm:
    """One side of a comparison."""

    label: dict[str, Any]  # as a cell's, with the family as its prompt
    cells: list[int]
    is_recorded: bool  # its replies are in the data, and take no call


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


class Contrasts(OnDemand[Contrast]):
    """A task's contrasts by axis, and within an axis in the order of their arms."""

    def __init__(self, arms: Sequence[Arm]) -> None:
        self.arms, located = arms, [coordinates(arm.label) for arm in arms]
        self.axes = list(located[0]) if arms else []
        codes = np.array([_codes([at[axis] for at in located]) for axis in self.axes])
        is_recorded = np.array([arm.is_recorded for arm in arms])
        found = [np.empty((3, 0), np.intp)]
        for number, axis in enumerate(self.axes):
            first, second = _pairs_among(np.delete(codes, number, axis=0))
            kept = codes[number, first] != codes[number, second]
            # A recorded reply is the same under every prompt and parameter.
            if axis.startswith(("prompt", "params")):
                kept &= ~is_recorded[first]
            found.append(np.array([np.full(len(first), number), first, second])[:, kept])
        self.axis, self.first, self.second = np.hstack(found)
        """Each contrast's position in `axes`, and its two sides' in `arms`."""

    def __len__(self) -> int:
        return len(self.axis)

    def _make(self, number: int) -> Contrast:
        a, b = self.arms[self.first.item(number)], self.arms[self.second.item(number)]
        return Contrast(self.axes[self.axis.item(number)], a, b)


def contrasts_of(arms: Sequence[Arm]) -> list[Contrast]:
    return list(Contrasts(arms))


def _codes(values: list[Any]) -> list[int]:
    """Give equal values one number. A parameter can be a list, which no dict takes as a key."""
    seen: list[Any] = []
    for value in values:
        if value not in seen:
            seen.append(value)
    return [seen.index(value) for value in values]


def _pairs_among(codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The pairs i < j of equal columns, in order, as a row of each."""
    alike = defaultdict(list)
    for number, column in enumerate(codes.T.tolist()):
        alike[tuple(column)].append(number)
    parts = [np.take(own, np.triu_indices(len(own), 1)) for own in alike.values() if len(own) > 1]
    pairs = np.hstack([np.empty((2, 0), np.intp), *parts])
    return pairs[:, np.argsort(pairs[0], kind="stable")]
