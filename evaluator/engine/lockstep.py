"""Keeps lanes within a bounded distance of each other in the seeded order.

Lanes are otherwise independent. Under a budget or early stopping that would let the fastest model
spend it all, and leave the slowest with nothing to pair with. Distance is measured in *stages*: the
ranks of the longest task, with the other tasks stretched to the same length.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable

import numpy as np

from evaluator.engine.budget import ROUNDING, Budget
from evaluator.planning.checked_run import CheckedRun
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.table import Table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import TrialRef

_WIDEST = 1024
_NARROWEST_STOPPING, _WIDEST_STOPPING = 16, 256
_STOPPING_SHARE = 0.02  # of the items: the most that overshooting an early stop may cost
_BUDGET_SHARE = 0.5  # of what is left: the most that the trials under way may cost
_READ_EVERY = 16
_FIRST_ROUND_SHARE, _NARROWEST_ROUND = 1 / 16, 128  # each further round doubles what was asked


def stage_of(run: OpenRun) -> Callable[[TrialRef], int]:
    """Put all tasks on one scale, so that each is always about as far along as the others."""
    longest = max(map(len, run.tasks))
    return lambda trial: trial.rank * longest // len(trial.task)


class Lockstep:
    """Lets a trial start only if it is near the earliest one that is unfinished."""

    def __init__(self, checked: CheckedRun, budget: Budget) -> None:
        run = self._run = checked.run
        self._budget, self._stage = budget, stage_of(run)
        self._stages = max(map(len, run.tasks))
        self._held: Counter[int] = Counter()
        self._frontier = self._read = 0  # every stage before the frontier is finished
        stopped = run.tasks if run.sweep.early_stop else []
        self._tables = [Table(task, task.scorers[:1]) for task in stopped]
        self._stopping = [EarlyStopping(t, run.sweep, self._tables[t.number]) for t in stopped]
        self._width = _WIDEST
        if stopped:
            share = int(self._stages * _STOPPING_SHARE)
            self._width = min(max(share, _NARROWEST_STOPPING), _WIDEST_STOPPING)
        lacking = np.zeros(self._stages + 1)
        for task, lacks in zip(run.tasks, checked.pending.lacks, strict=True):
            stages = np.arange(len(task)) * self._stages // len(task)
            np.add.at(lacking, stages + 1, np.count_nonzero(lacks, axis=(0, 2)))
        # By stage: the most that the missing calls before it can cost.
        self._cost_before = (lacking.cumsum() * (budget.max_cost / max(lacking.sum(), 1))).data

    def hold(self, trial: TrialRef) -> None:
        self._held[self._stage(trial)] += 1

    def release(self, trial: TrialRef) -> None:
        self._held[self._stage(trial)] -= 1

    def wants(self, trial: TrialRef) -> bool:
        """False for a trial beyond its cell's early stop."""
        task, cell, rank, _ = trial
        return not self._stopping or rank < self._stopping[task.number].wanted[cell.number]

    def allows(self, trial: TrialRef) -> bool:
        """Whether a trial that is held may start."""
        stage = self._stage(trial)
        self._move_frontier(stage)
        under_way = self._cost_before[stage + 1] - self._cost_before[self._frontier]
        if stage > self._frontier and under_way > self._budget.left * _BUDGET_SHARE:
            return False
        return stage < self._frontier + self._width

    def _move_frontier(self, until: int) -> None:
        while self._frontier < until and not self._held[self._frontier]:
            del self._held[self._frontier]
            self._frontier += 1
        if self._frontier >= self._read + _READ_EVERY:
            self._read_scores()

    def _read_scores(self) -> None:
        """Give early stopping the trials that have finished since it last read."""
        stages, self._read = (self._read, self._frontier), self._frontier
        for task, table, stopping in zip(
            self._run.tasks, self._tables, self._stopping, strict=False
        ):
            first, end = (-(-stage * len(task) // self._stages) for stage in stages)
            if first < end and not all(test.sequence.decision for test in stopping.tests):
                finished = np.ones((len(task.cells), end - first, task.repeats), bool)
                table.fill(task.trials(finished, first), self._run.logs, {})
                stopping.read(end)


class BatchRounds(Lockstep):
    """Lets trials start in rounds, each of which ends before the next begins.

    A narrow, sliding distance would mean thousands of tiny batches, each of which may take a day.
    A round is as wide as the budget allows, and covers every model and judge.
    """

    _end = 0  # of this round

    def allows(self, trial: TrialRef) -> bool:
        stage = self._stage(trial)
        if stage >= self._end:
            self._move_frontier(stage)
            if self._frontier >= self._end:
                self._end = self._next_end()
        return stage < self._end

    def _next_end(self) -> int:
        end = self._stages
        if self._stopping:
            self._read_scores()
            # The same ends whenever the run was restarted.
            end = max(math.ceil(self._stages * _FIRST_ROUND_SHARE), _NARROWEST_ROUND)
            while end <= self._frontier:
                end *= 2
        affordable = self._cost_before[self._frontier] + self._budget.left + ROUNDING
        return max(min(end, bisect_right(self._cost_before, affordable) - 1), self._frontier + 1)


def make_lockstep(checked: CheckedRun, budget: Budget) -> Lockstep | None:
    """None where lanes need not keep in step."""
    if not budget.may_bind and checked.run.sweep.early_stop is None:
        return None
    in_rounds = any(model.batch for model in checked.models.values())
    return (BatchRounds if in_rounds else Lockstep)(checked, budget)
