"""Keeps lanes near each other in the seeded order, under a budget or early stopping.

Lanes are otherwise independent, and the fastest model could spend it all and leave the slowest with
nothing to pair with. The limit is on how much is unfinished, and not on how far back, so a slow
call holds up no other. Distance is in *stages*: the ranks of the longest task, with the other tasks
stretched to the same length.
"""

import math
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from evaluator.engine.budget import ROUNDING, Budget
from evaluator.planning.checked_run import CheckedRun
from evaluator.results.early_stopping import EarlyStopping, stops_early
from evaluator.results.table import Table, score_table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import TrialRef
from evaluator.trial.score import Status

_BUDGET_SHARE = 0.5  # of what is left: the most that the unfinished trials may cost
_READ_EVERY, _READ_SHARE = 32, 1 / 64  # trials, or this share of those finished if that is more
_FIRST_ROUND_SHARE, _NARROWEST_ROUND = 1 / 16, 128  # each further round doubles what was asked


def stage_of(run: OpenRun) -> Callable[[TrialRef], int]:
    """Put all tasks on one scale, so that each is always about as far along as the others."""
    longest = max(map(len, run.tasks))
    return lambda trial: trial.rank * longest // len(trial.task)


class Lockstep:
    """Says which trials may start. Those of a parked lane stay unfinished, so its share is kept."""

    def __init__(self, checked: CheckedRun, budget: Budget) -> None:
        run = self._run = checked.run
        self._budget, self._stage = budget, stage_of(run)
        self._unfinished = [lacks != 0 for lacks in checked.pending.lacks]
        stages = max(map(len, run.tasks))
        lacking = np.zeros(stages, np.int64)
        for task, unfinished in zip(run.tasks, self._unfinished, strict=True):
            own = np.arange(len(task)) * stages // len(task)
            np.add.at(lacking, own, np.count_nonzero(unfinished, axis=(0, 2)))
        self._due = lacking.cumsum().data  # by stage: the trials up to it that lacked something
        self._trial_cost = budget.max_cost / max(self._due[-1], 1)
        self._finished, self._open = 0, -1  # a count of trials; the last stage that may start
        self.has_parked_lane = False

        # For early stopping, by the number of each task that has it.
        self._tables: dict[int, Table] = {}
        self._stopping: dict[int, EarlyStopping] = {}
        self._unread: dict[int, list[TrialRef]] = {}
        self._read_at, self.waits_for_scores = 0, False
        for task in (task for task in run.tasks if stops_early(run, task)):
            arrays = {name: each.copy() for name, each in score_table(run, task).arrays.items()}
            table = self._tables[task.number] = Table(task, task.scorers[:1], arrays)
            for scores in table.scores.values():  # a stored failure may be about to be retried
                scores.status[self._unfinished[task.number]] = Status.PENDING
            self._stopping[task.number] = EarlyStopping(task, run.sweep, table)
            self._stopping[task.number].read(len(task))
        self._worth_asking = {n: each.worth_asking() for n, each in self._stopping.items()}

    def wants(self, trial: TrialRef) -> bool:
        """False for a trial beyond its cell's early stop."""
        task, cell, rank, _ = trial
        stopping = self._stopping.get(task.number)
        return stopping is None or rank < stopping.wanted[cell.number]

    def allows(self, trial: TrialRef) -> bool:
        """Whether a trial may start now."""
        # With a lane parked, the tests that it is part of can never be decided.
        is_tested = not self.has_parked_lane and self._is_tested(trial)
        if is_tested and trial.rank >= self._worth_asking[trial.task.number][trial.cell.number]:
            self.waits_for_scores = True
            return False
        stage = self._stage(trial)
        if stage > self._open:
            is_ample = self._cost_until(len(self._due) - 1) <= self._budget.left + ROUNDING
            fits = is_ample or self._cost_until(stage) <= self._budget.left * _BUDGET_SHARE
            if not fits and self._finished < (self._due[stage - 1] if stage else 0):
                return False
            self._open = stage
        return True

    def finish(self, trial: TrialRef) -> None:
        """Note that a trial lacks nothing more."""
        task, cell, rank, repeat = trial
        if self._unfinished[task.number][cell.number, rank, repeat]:
            self._unfinished[task.number][cell.number, rank, repeat] = False
            self._finished += 1
            if self._is_tested(trial):
                self._unread.setdefault(task.number, []).append(trial)
                if self._finished - self._read_at >= max(_READ_EVERY, self._finished * _READ_SHARE):
                    self.read_scores()

    def read_scores(self) -> bool:
        """Give early stopping the trials that have finished. Return whether there were any."""
        unread, self._unread, self._read_at = self._unread, {}, self._finished
        self.waits_for_scores &= not unread
        for number, trials in unread.items():
            stopping = self._stopping[number]
            self._tables[number].fill(iter(trials), self._run.logs, {})
            stopping.read(max(trial.rank for trial in trials) + 1)
            self._worth_asking[number] = stopping.worth_asking()
        return bool(unread)

    def _is_tested(self, trial: TrialRef) -> bool:
        """Whether early stopping will read this trial's score."""
        return trial.task.number in self._stopping and self.wants(trial)

    def _cost_until(self, stage: int) -> float:
        """The most that the unfinished trials up to this stage can cost."""
        return (self._due[stage] - self._finished) * self._trial_cost


class BatchRounds(Lockstep):
    """Lets trials start in rounds, each of which ends before the next begins.

    A sliding limit would mean thousands of tiny batches, each of which may take a day. A round is
    as wide as the budget allows, and covers every model and judge.
    """

    def allows(self, trial: TrialRef) -> bool:
        stage = self._stage(trial)
        if stage > self._open:
            started = self._due[self._open] if self._open >= 0 else 0
            if self._finished >= started or (self.has_parked_lane and not self._budget.has_limit):
                self._open = self._next_round_end() - 1
        return stage <= self._open

    def _next_round_end(self) -> int:
        first, end = max(bisect_right(self._due, self._finished), self._open + 1), len(self._due)
        if self._stopping:
            self.read_scores()
            # The same ends whenever the run was restarted.
            end = max(math.ceil(end * _FIRST_ROUND_SHARE), _NARROWEST_ROUND)
            while end <= first:
                end *= 2
        stages, left = range(len(self._due)), self._budget.left + ROUNDING
        affordable = bisect_right(stages, left, key=self._cost_until)
        return min(max(min(end, affordable), first + 1), len(self._due))


def make_lockstep(checked: CheckedRun, budget: Budget) -> Lockstep | None:
    """None where lanes need not keep in step."""
    if not budget.may_bind and checked.run.sweep.early_stop is None:
        return None
    in_rounds = any(model.batch for model in checked.models.values())
    return (BatchRounds if in_rounds else Lockstep)(checked, budget)
