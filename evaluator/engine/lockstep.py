"""Keeps lanes within a bounded distance of each other in the seeded order.

Lanes are otherwise independent. Under a budget or early stopping that would let the fastest model
spend it all, and leave the slowest with nothing to pair with.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

from evaluator.core.request import TrialRef
from evaluator.engine.budget import Budget
from evaluator.planning.pending import PendingWork
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.table import Table, tabulate
from evaluator.runs.open_run import OpenRun

_WIDEST = 1024  # steps
_NARROWEST_RACE, _WIDEST_RACE = 16, 256
_RACE_SHARE = 0.02  # of the items: the most that overshooting an early stop may cost
_BUDGET_SHARE = 0.5  # of what is left: the most that the steps under way may cost
_STEPS_PER_FEED = 16


def stepper(plan: OpenRun) -> Callable[[TrialRef], int]:
    """Puts all tasks on one scale, so that each is always about as far along as the others."""
    longest = max(map(len, plan.tasks))
    return lambda trial: trial.rank * longest // len(trial.task)


class Lockstep:
    def __init__(self, plan: OpenRun, survey: PendingWork, budget: Budget | None) -> None:
        self._plan, self._budget, self._step = plan, budget, stepper(plan)
        self._steps = max(map(len, plan.tasks))
        self._held: Counter[int] = Counter()
        self._frontier = self._fed = 0  # every step before the frontier is finished
        stops_early = plan.sweep.early_stop is not None
        self._races = [
            (task, EarlyStopping(task, plan.sweep)) for task in plan.tasks if stops_early
        ]
        self._width = _WIDEST
        if stops_early:
            self._width = min(max(int(self._steps * _RACE_SHARE), _NARROWEST_RACE), _WIDEST_RACE)
        lacking = np.zeros(self._steps + 1)
        for task, lacks in zip(plan.tasks, survey.lacks, strict=True):
            steps = np.arange(len(task)) * self._steps // len(task)
            np.add.at(lacking, steps + 1, np.count_nonzero(lacks, axis=(0, 2)))
        worst_total = budget.worst_total if budget else 0
        # By step: the worst case of the missing calls before it.
        self._worst_before = (lacking.cumsum() * (worst_total / max(lacking.sum(), 1))).data

    def hold(self, trial: TrialRef) -> None:
        self._held[self._step(trial)] += 1

    def release(self, trial: TrialRef) -> None:
        self._held[self._step(trial)] -= 1

    def allows(self, trial: TrialRef) -> bool:
        """Whether a trial that is held may start."""
        step = self._step(trial)
        while self._frontier < step and not self._held[self._frontier]:
            del self._held[self._frontier]
            self._frontier += 1
        if self._races and self._frontier >= self._fed + _STEPS_PER_FEED:
            self._feed_races()
        if self._budget is not None and step > self._frontier:
            under_way = self._worst_before[step + 1] - self._worst_before[self._frontier]
            if under_way > self._budget.left * _BUDGET_SHARE:
                return False
        return step < self._frontier + self._width

    def _feed_races(self) -> None:
        self._fed = self._frontier
        for task, race in self._races:
            ranks = range(race.fed, -(-self._frontier * len(task) // self._steps))
            if ranks and not all(heat.sequence.decision for heat in race.heats):
                arrays = tabulate(task, self._plan.stored, {}, ranks, [race.grader])
                race.feed(Table.of(task, arrays).scores[race.grader.name])
