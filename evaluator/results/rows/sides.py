"""What can be set side by side: each arm of a task, and each wording of a prompt family."""

import json
from collections.abc import Sequence
from typing import Any

from evaluator.results.contrasts import Arm, arms_of, coordinates
from evaluator.runs.cells import Cell


def spelled(value: Any) -> str:
    """A parameter or a var, as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Sides(dict[str, Arm]):
    """A task's sides by their keys, which name the axes that vary: `model=x,prompt=y`."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        located = [coordinates(cell.label) for cell in cells]
        varying = [axis for axis in located[0] if len({spelled(at[axis]) for at in located}) > 1]
        self.axes = varying or ["model"]
        for arm in arms_of(cells):
            self[self.key(arm.label)] = arm
            for number in arm.cells:
                label = cells[number].label
                self.setdefault(self.key(label), Arm(label, [number], arm.is_recorded))

    def key(self, label: dict[str, Any]) -> str:
        at = coordinates(label)
        return ",".join(f"{axis}={spelled(at[axis])}" for axis in self.axes)
