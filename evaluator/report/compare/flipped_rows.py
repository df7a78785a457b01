"""The rows of flipped items, from both sides, for people to read."""

from collections.abc import Iterator
from os import PathLike, fspath
from typing import cast

import numpy as np

from evaluator.core.wording import counted
from evaluator.report.compare.flips import Flips, find_flips
from evaluator.report.compare.sides import MeasuredArm, Side, open_sides
from evaluator.results.rows.reading import ResultRow, rows_at
from evaluator.results.rows.selection import RowFilter, select
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import TrialRef

_OF_CELLS = ("task", "model", "prompt", "params", "vars", "scorer")


class FlippedRows:
    """The flips between a run and another side. The filter is about the run's own rows."""

    def __init__(self, run: OpenRun, chosen: RowFilter, other: str | PathLike[str]) -> None:
        cells = cast(RowFilter, {name: v for name, v in chosen.items() if name in _OF_CELLS})
        self._name, self._other = str(run.folder.address), fspath(other)
        ours = Side.of(self._name, run, cells)
        masks = {each.task: each.mask for each in select(run, chosen)}
        self._flips = []
        for flips in find_flips(ours, *open_sides(other)):
            own = masks[flips.a.measure.task][flips.a.arm.cells][:, flips.a_ranks]
            self._flips.append(flips.among(np.asarray(own.any(axis=(0, 2)))))

    def __len__(self) -> int:
        return sum(len(each.a_ranks) for each in self._flips)

    def __iter__(self) -> Iterator[list[tuple[str, ResultRow]]]:
        """Yield each flip's rows, the other side's first, each with its side's name."""
        for flips in self._flips:
            for ours, theirs in zip(flips.a_ranks.tolist(), flips.b_ranks.tolist(), strict=True):
                before = [(self._other, row) for row in _rows(flips.b, theirs)]
                yield before + [(self._name, row) for row in _rows(flips.a, ours)]

    def summary(self) -> str:
        better, pairs = sum(map(_better, self._flips)), sum(each.pairs for each in self._flips)
        if not len(self):
            return f"No flip against {self._other}, of {counted(pairs, 'pair')}."
        return (
            f"{counted(len(self), 'flip')} against {self._other}, of {counted(pairs, 'pair')}: "
            f"{better:,} better and {len(self) - better:,} worse."
        )


def _better(flips: Flips) -> int:
    return int(np.count_nonzero(flips.a_scores > flips.b_scores))


def _rows(side: MeasuredArm, rank: int) -> Iterator[ResultRow]:
    task = side.measure.task
    cells = [task.cells[number] for number in side.arm.cells]
    trials = [TrialRef(task, cell, rank, n) for cell in cells for n in range(task.repeats)]
    return rows_at(side.run, trials, [side.measure.result.scorer])
