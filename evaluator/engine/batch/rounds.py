"""Under a budget or early stopping, batches go in rounds: stretches of the seeded order.

A live run's narrow, sliding window would mean thousands of tiny batches, each of which may take a
day. A round is as wide as the budget's worst case allows, covers every model and judge, and ends
before the next begins.
"""

import math
from bisect import bisect_right

from evaluator.core.request import TrialRef
from evaluator.engine.budget import ROUNDING, Budget
from evaluator.engine.lockstep import Lockstep
from evaluator.planning.pending import PendingWork
from evaluator.runs.open_run import OpenRun

_FIRST_RACE_SHARE, _NARROWEST_RACE = 1 / 16, 128  # each further round doubles what was asked


class BatchRounds(Lockstep):
    def __init__(self, plan: OpenRun, survey: PendingWork, budget: Budget | None) -> None:
        super().__init__(plan, survey, budget)
        self._end = 0  # of this round

    def allows(self, trial: TrialRef) -> bool:
        step = self._step(trial)
        if step >= self._end:
            super().allows(trial)  # moves the frontier
            if self._frontier >= self._end:
                self._end = self._next_end()
        return step < self._end

    def _next_end(self) -> int:
        end = self._steps
        if self._races:
            self._feed_races()
            # The same ends whenever the run was restarted.
            end = max(math.ceil(self._steps * _FIRST_RACE_SHARE), _NARROWEST_RACE)
            while end <= self._frontier:
                end *= 2
        if self._budget is not None:
            most = self._worst_before[self._frontier] + self._budget.left + ROUNDING
            end = min(end, bisect_right(self._worst_before, most) - 1)
        return max(end, self._frontier + 1)
