"""What all the batches of a run share."""

import asyncio
from dataclasses import dataclass, field

from evaluator.engine.batch.options import BatchOptions
from evaluator.engine.batch.schedule import BatchSchedule
from evaluator.engine.budget import Budget
from evaluator.engine.recorder import Recorder
from evaluator.runs.open_run import OpenRun
from evaluator.store.batches import Journal
from evaluator.store.index import ABSENT, Kind


@dataclass(frozen=True)
class Office:
    plan: OpenRun
    schedule: BatchSchedule
    recorder: Recorder
    budget: Budget | None
    options: BatchOptions
    # One batch at a time, since its list of calls is in memory meanwhile.
    collecting: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def journal(self) -> Journal:
        return Journal(self.plan.folder)

    @property
    def cancels(self) -> bool:
        return self.options.cancel_batches

    @property
    def waits(self) -> bool:
        """For batches to end. A live run takes what is ready, and leaves the rest."""
        return self.cancels or (self.options.batch and self.options.wait)

    def has_reply(self, key: int) -> bool:
        index = self.plan.stored.log.index
        place = index.find(key)
        return place != ABSENT and index.locate(place)[2] == Kind.REPLY

    def reserve(self, worst: float | None, *, is_more: bool = False) -> bool:
        """A batch holds one reservation, which grows with each call that `is_more`."""
        if self.budget is None:
            return True
        if worst is None or not self.budget.try_reserve(worst):
            return False
        if is_more:
            self.budget.settle(0, 0)
        return True

    def spend(self, cost: float) -> None:
        """At once, since the next round is sized as soon as this one's last reply lands."""
        if self.budget is not None:
            self.budget.spent += cost

    def settle(self, reserved: float | None, cost: float) -> None:
        if self.budget is not None and reserved is not None:
            self.budget.settle(reserved, cost)
