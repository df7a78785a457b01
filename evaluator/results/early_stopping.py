"""Early stopping: a sequential test of each of a task's comparisons, in the seeded order.

The outcome depends only on the scores and that order, never on when replies arrived. So the engine
runs the tests live, and a report repeats them from the log with the same result.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evaluator.results.contrasts import Contrast, Contrasts, arms_of, contrasts_of
from evaluator.results.measure import Measure, Scale
from evaluator.results.table import Table, score_table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result, declared_results
from evaluator.runs.task import CompiledTask
from evaluator.stats import ConfidenceSequence
from evaluator.sweep.settings import ReportSettings, Sweep
from evaluator.trial.score import Status

_log = logging.getLogger("evaluator")
_CLUSTERS_AT_ONCE = 16  # fixed, since a sequence's limits rest on the last whole batch
_STEP_SHARE, _STEP_LIMITS = 0.04, (16, 512)
# In standard errors: the gap at which a test is about decided, and what is added to the one seen.
_DECISIVE, _OPTIMISM = 3.2, 0.3
_FEWEST_GAPS, _MAX_GROWTH = 8, 16


@dataclass
class SequentialTest:
    contrast: Contrast
    sequence: ConfidenceSequence
    clusters: int = 0  # how many it has read
    ranks: int = 0  # and their items


class EarlyStopping:
    """Tests a task's first scorer. A cell stops once all its comparisons are decided."""

    def __init__(self, task: CompiledTask, sweep: Sweep, table: Table) -> None:
        """The task must be one for which `stops_early` holds."""
        contrasts, span = contrasts_of(arms_of(task.cells)), task.scorers[0].range
        assert span is not None
        self.scorer, self._task = task.scorers[0], task
        settings = ReportSettings.model_validate({})
        self.wanted = (len(task),) * len(task.cells)
        """How many ranks each cell needs."""
        scale = Scale(span, False, span[0])
        result, scores = Result(self.scorer.name, self.scorer), table.scores[self.scorer.name]
        self._measure = Measure(task, table, result, scores, scale, settings, 0, self.wanted)
        self._starts = np.append(self._measure.starts, len(task))  # the first rank of each cluster
        self._read = 0  # clusters
        # By arm: the score of each item, or of each cluster that is scored as a whole.
        units = len(self._starts) - 1 if self._measure.whole else len(task)
        self._values = {arm: np.full(units, np.nan) for _, *arms in contrasts for arm in arms}
        self.overall_level = sweep.stopping_level
        """The chance that all of the task's sequences hold. Each has the higher `level`."""
        self.level = 1 - (1 - self.overall_level) / len(contrasts)
        share = sweep.early_stop.margin if sweep.early_stop else None
        self._margin = share and share * (span[1] - span[0])
        self.tests = [
            SequentialTest(
                contrast,
                ConfidenceSequence(
                    largest=1 if self._measure.whole else int(np.diff(self._starts).max()),
                    margin=self._margin,
                    range=span,
                    level=self.level,
                ),
            )
            for contrast in contrasts
        ]

    def read(self, ranks: int) -> None:
        """Go on through the table's first `ranks`. A pending row holds back its cell's tests."""
        self._read = max(self._read, int(np.searchsorted(self._starts, ranks - 1, side="right")))
        first = min((t.clusters for t in self.tests if not t.sequence.decision), default=self._read)
        new = np.arange(self._starts[first], self._starts[self._read], dtype=np.int32)
        measure, units = replace(self._measure, ranks=new), self._units(first, self._read)
        for arm, values in self._values.items():
            values[units[0] : units[-1]] = measure.values(arm.cells)
        ends: list[list[int]] = [[] for _ in self._task.cells]
        for test in self.tests:
            while test.sequence.decision is None and self._advance(test):
                pass
            for cell in (*test.contrast.a.cells, *test.contrast.b.cells):
                ends[cell].append(test.ranks if test.sequence.decision else len(self._task))
        self.wanted = tuple(max(own, default=len(self._task)) for own in ends)

    def worth_asking(self) -> list[int]:
        """How many ranks to ask of each cell by now: about as many as its tests will need.

        It goes by all scores so far, those behind a slow call included. That cannot bias a test,
        which reads its items in order whatever has been asked.
        """
        size, needed = len(self._task), dict[int, int]()
        for test in (test for test in self.tests if not test.sequence.decision):
            _, a, b = test.contrast
            end = self._units(self._read, self._read)[0]
            gaps = self._values[a][:end] - self._values[b][:end]
            likely = likely_size(gaps[~np.isnan(gaps)], self._margin) * size / len(self._values[a])
            block_end = self._starts[min(test.clusters + _CLUSTERS_AT_ONCE, len(self._starts) - 1)]
            ranks = max(test.ranks + least_step(size), int(block_end), int(likely))
            needed |= {cell: max(ranks, needed.get(cell, 0)) for cell in a.cells + b.cells}
        return [needed.get(cell.number, size) for cell in self._task.cells]

    def _units(self, first: int, end: int) -> NDArray[np.intp]:
        """Where in `_values` each of these clusters starts, and where the last one ends."""
        return np.arange(first, end + 1) if self._measure.whole else self._starts[first : end + 1]

    def _advance(self, test: SequentialTest) -> bool:
        _, a, b = test.contrast
        end = min(test.clusters + _CLUSTERS_AT_ONCE, len(self._starts) - 1)
        status = self._measure.scores.status[a.cells + b.cells, test.ranks : self._starts[end]]
        if not test.clusters < end <= self._read or (status == Status.PENDING).any():
            return False
        units = self._units(test.clusters, end)
        block, starts = slice(units[0], units[-1]), units[:-1] - units[0]
        gaps = self._values[a][block] - self._values[b][block]
        sizes = np.add.reduceat(~np.isnan(gaps), starts, dtype=int)
        sums = np.add.reduceat(np.nan_to_num(gaps), starts)
        test.sequence.update(sums[sizes > 0], sizes[sizes > 0])
        test.clusters, test.ranks = end, int(self._starts[end])
        return True


def least_step(items: int) -> int:
    """How many of a task's items are always asked for, beyond those that its tests have read."""
    return int(np.clip(items * _STEP_SHARE, *_STEP_LIMITS))


def likely_size(gaps: NDArray[np.float64], margin: float | None) -> float:
    """At about how many items a test will be decided, if the others are like these."""
    if len(gaps) < _FEWEST_GAPS:
        return 0
    gap, error = abs(gaps.mean()), max(gaps.std(), 1e-9) / np.sqrt(len(gaps))
    errors = max(gap, (margin or 0) - gap) / error + _OPTIMISM
    return float(len(gaps) * min((_DECISIVE / errors) ** 2, _MAX_GROWTH))


def stops_early(run: OpenRun, task: CompiledTask) -> bool:
    """Whether the sweep asks for early stopping, and this task can have it."""
    return run.sweep.early_stop is not None and _need(task) is None


def early_stopping(run: OpenRun, task: CompiledTask) -> EarlyStopping | None:
    """The tests over all that is stored. None if the task runs in full."""
    if not stops_early(run, task):
        return None
    stopping = EarlyStopping(task, run.sweep, score_table(run, task))
    stopping.read(len(task))
    return stopping


def wanted_ranks(run: OpenRun, task: CompiledTask) -> tuple[int, ...]:
    """How many ranks each cell needs: all of them, unless it has stopped early."""
    stopping = early_stopping(run, task)
    return stopping.wanted if stopping else (len(task),) * len(task.cells)


def check_early_stopping(run: OpenRun) -> None:
    """Warn of each task that cannot stop early, and so runs in full. Refuse if none can."""
    lacking = {task: need for task in run.tasks if run.sweep.early_stop and (need := _need(task))}
    for task, need in lacking.items():
        at, name = run.origin.at("tasks", task.number), task.name
        if len(lacking) == len(run.tasks):
            raise at.error(f'task "{name}": early stopping needs {need}, or turn it off.')
        reason = need.rpartition(". ")[0]
        _log.warning(f'{at}: task "{name}" runs in full, since early stopping needs {reason}.')


def _need(task: CompiledTask) -> str | None:
    """Say what early stopping needs and the task lacks, and then in a sentence how to fix that."""
    of_sets = [r.name for scorer in task.scorers for r in declared_results(scorer) if r.is_of_set]
    if of_sets:
        return f'means over items, and "{of_sets[0]}" is a figure of the whole set. Remove that'
    if not task.scorers:
        return "a scorer. Add one"
    if task.scorers[0].range is None:
        return f'the range of the scorer "{task.scorers[0].name}". Add `range: [low, high]`'
    if not Contrasts(arms_of(task.cells)):
        return "two cells to compare. Add a model or a prompt"
    return None
