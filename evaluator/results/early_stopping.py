"""Early stopping: a task's comparisons, bet on cluster by cluster in the seeded order.

The outcome depends only on the scores and that order, never on when replies arrived. So the engine
runs a race live, and a report replays it from the log to the same result.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError
from evaluator.results.contrasts import Contrast, arms_of, contrasts_of
from evaluator.results.table import Scores
from evaluator.runs.task import CompiledTask
from evaluator.stats import ConfidenceSequence
from evaluator.sweep.settings import Sweep
from evaluator.trial.score import Status

_CLUSTERS_AT_ONCE = 16  # fixed, since a sequence's limits rest on the last whole batch


@dataclass
class SequentialTest:
    contrast: Contrast
    sequence: ConfidenceSequence
    ranks: int = 0  # how many it has read


class EarlyStopping:
    """Lowers `task.wanted` for each cell whose comparisons are all decided."""

    def __init__(self, task: CompiledTask, sweep: Sweep) -> None:
        self._task = task
        check_race(task)
        self.grader = task.graders[0]
        low, high = self.grader.range or (0.0, 1.0)
        self._low: float = low
        self._whole = task.settings.scorers[self.grader.name].aggregate == "all"
        self._ends = np.flatnonzero(np.diff(task.clusters, append=-1)) + 1
        share = sweep.early_stop.margin if sweep.early_stop else None
        contrasts = contrasts_of(arms_of(task.cells))
        self.level = 1 - (1 - sweep.report.level) / len(contrasts)
        self.heats = [
            SequentialTest(
                contrast,
                ConfidenceSequence(
                    largest=1 if self._whole else int(np.diff(self._ends, prepend=0).max()),
                    margin=share and share * (high - self._low),
                    range=(self._low, high),
                    level=self.level,
                ),
            )
            for contrast in contrasts
        ]
        shape = (len(task.cells), len(task))
        self._values = np.zeros((*shape, task.repeats))  # NaN for a row that is left out
        self._pending = np.ones(shape, bool)
        self.fed = 0
        task.wanted = [len(task)] * len(task.cells)

    def feed(self, scores: Scores) -> None:
        """Add the scores of the next ranks. A pending row holds back its cell's comparisons."""
        block = slice(self.fed, self.fed + scores.status.shape[1])
        counted = scores.status < Status.FAILED
        values = np.nan_to_num(scores.value, nan=self._low)
        self._values[:, block] = np.where(counted, values, np.nan)
        self._pending[:, block] = (scores.status == Status.PENDING).any(axis=2)
        self.fed = block.stop
        for heat in self.heats:
            while heat.sequence.decision is None and self._advance(heat):
                pass
        for cell in range(len(self._task.cells)):
            own = [h for h in self.heats if cell in (*h.contrast.a.cells, *h.contrast.b.cells)]
            if own and all(heat.sequence.decision for heat in own):
                self._task.wanted[cell] = max(heat.ranks for heat in own)

    def _advance(self, heat: SequentialTest) -> bool:
        first = np.searchsorted(self._ends, heat.ranks, side="right")
        ends = self._ends[first : first + _CLUSTERS_AT_ONCE]
        _, a, b = heat.contrast
        if not len(ends) or self._pending[a.cells + b.cells, heat.ranks : ends[-1]].any():
            return False
        block, starts = slice(heat.ranks, ends[-1]), np.r_[0, ends[:-1] - heat.ranks]
        gaps = self._means(a.cells, block, starts) - self._means(b.cells, block, starts)
        if self._whole:
            starts = np.arange(len(starts))
        sizes = np.add.reduceat(~np.isnan(gaps), starts, dtype=int)
        sums = np.add.reduceat(np.nan_to_num(gaps), starts)
        heat.sequence.update(sums[sizes > 0], sizes[sizes > 0])
        heat.ranks = int(ends[-1])
        return True

    def _means(self, cells: list[int], block: slice, starts: NDArray[Any]) -> NDArray[np.float64]:
        """Over an arm's wordings and repeats: of each item, or of each cluster scored whole."""
        values = self._values[cells, block]
        if self._whole:
            values = np.minimum.reduceat(values, starts, axis=1)
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            means: NDArray[np.float64] = values.sum((0, 2), where=known) / known.sum((0, 2))
        return means


def check_race(task: CompiledTask) -> None:
    problem = None
    if not task.graders:
        problem = "a scorer. Add one"
    elif task.graders[0].range is None:
        problem = f'the range of the scorer "{task.graders[0].name}". Add `range: [low, high]`'
    elif not contrasts_of(arms_of(task.cells)):
        problem = "two cells to compare. Add a model or a prompt"
    if problem:
        raise InputError(f'task "{task.name}": early stopping needs {problem}, or turn it off.')
