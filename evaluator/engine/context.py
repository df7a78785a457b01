"""What all the runners of one start share, and the steps that they all take alike."""

import asyncio
import logging
from collections import Counter
from contextlib import AsyncExitStack
from typing import Protocol

from anyio.abc import TaskGroup

from evaluator.core.calls import Action, Failure, Outcome, Reply
from evaluator.core.request import Request
from evaluator.engine.budget import Budget
from evaluator.engine.lockstep import make_lockstep
from evaluator.engine.recorder import Priced, Recorder
from evaluator.engine.schedule import Schedule
from evaluator.planning.checked_run import CheckedRun
from evaluator.store.index import ABSENT

_log = logging.getLogger("evaluator")


class Runner(Protocol):
    """Takes requests from the schedule and stores their outcomes. The engine drives several."""

    @property
    def in_flight(self) -> int:
        """The calls that are worth a moment's wait before the run stops."""

    @property
    def is_idle(self) -> bool:
        """Whether it has nothing that it can do now, and waits for nothing."""

    async def start(self, resources: AsyncExitStack, tasks: TaskGroup) -> None: ...

    def stop_spending(self) -> None:
        """Send nothing more that costs money. What is under way is still stored."""

    def conclude(self) -> bool:
        """Decide what it was holding back for more evidence. Return whether there was anything."""

    def tick(self) -> None:
        """Bring its lanes' status up to date."""


class RunContext:
    """The schedule, the budget and the recorder, with what is known of each lane so far."""

    def __init__(self, checked: CheckedRun) -> None:
        self.run, pending = checked.run, checked.pending
        self.recorder = Recorder(self.run, pending.status(self.run))
        if checked.reuse:
            checked.reuse.on_hit = self.recorder.note_reused
        self.budget = Budget(
            self.run.sweep.budget_usd, self.recorder.status.spent_usd, checked.max_cost
        )
        self.schedule = Schedule(self.run, pending, make_lockstep(checked, self.budget))
        self.replies = Counter(pending.stored_by_lane)  # in the log, by lane
        self.parked: set[str] = set()
        self.collecting = asyncio.Lock()  # one batch at a time: its calls are in memory meanwhile

    def end_attempt(
        self,
        request: Request,
        outcome: Outcome,
        priced: Priced,
        latency: float | None,
        bound: float,
    ) -> Failure | None:
        """Log and charge what an attempt was billed for. Return None if that ends the request.

        Otherwise return the failure, without its bill, for the runner to retry or store.
        """
        if isinstance(outcome, Failure):
            if outcome.usage is None:
                return outcome
            if outcome.cause.action is Action.RETRY or outcome.is_final is False:
                cost = self.recorder.record(request, outcome, priced, None, bound, is_last=False)
                self.budget.spent += cost
                return outcome._replace(usage=None)
        self.store(request, outcome, priced, latency, bound)
        return None

    def store(
        self,
        request: Request,
        outcome: Outcome,
        priced: Priced,
        latency: float | None = None,
        bound: float = 0,
    ) -> None:
        """Log a request's last outcome, charge the budget, and let its trials go on."""
        self.budget.spent += self.recorder.record(request, outcome, priced, latency, bound)
        if self.budget.has_limit and outcome.usage is not None:
            priced.learn(request, outcome.usage)
        self.replies[request.callee.lane] += type(outcome) is Reply
        self.recorder.lanes[request.callee.lane].wanted -= self.schedule.done(request)

    def is_new(self, request: Request) -> bool:
        """Return False for a request that failed in an earlier start."""
        return self.run.logs.of(request.callee).index.find(request.key) == ABSENT

    def park(self, lane: str, reason: str) -> None:
        """Note that a lane sends no more, for a reason that only the user can fix."""
        if lane not in self.parked:
            self.parked.add(lane)
            status = self.recorder.lanes[lane]
            status.state, status.reason = "parked", reason
            self.recorder.event("park", lane=lane, reason=reason)
            _log.warning(f"{lane} is parked: {reason}")
