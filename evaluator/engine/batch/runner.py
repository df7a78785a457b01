"""All the batches of one start: reattaches to open ones, fills new ones, and says when it is over.

Lanes are filled in turn, a call at a time, so that a budget cuts them all at the same item.
"""

import asyncio
import logging
from contextlib import AsyncExitStack

from anyio.abc import TaskGroup

from evaluator.core.request import PYTHON_LANE, Call
from evaluator.core.wording import counted
from evaluator.engine.batch.client import batch_client
from evaluator.engine.batch.lane import BatchLane
from evaluator.engine.batch.office import Office
from evaluator.engine.batch.options import described
from evaluator.engine.batch.poller import BatchPoller
from evaluator.planning.models import ResolvedModel, live_notice, serves_batches
from evaluator.store.batches import OpenBatch

_log = logging.getLogger("evaluator")
_POLL_SECONDS = 0.05
_TURNS_AT_ONCE = 64  # before other coroutines get the event loop


class BatchRunner:
    def __init__(self, office: Office, models: dict[str, ResolvedModel]) -> None:
        """A model whose server turns out to have no batch API is replaced in `models`."""
        self._office, self._models = office, models
        self._lanes: dict[str, BatchLane] = {}
        self._is_submitting = False
        self.cancels = office.cancels

    @property
    def in_flight(self) -> int:
        """Creations that are worth a moment's wait before stopping."""
        return sum(lane.is_creating for lane in self._lanes.values())

    @property
    def is_finished(self) -> bool:
        """Nothing can move but by a batch that is left open."""
        if self._is_submitting or any(
            each.pollers or each.pending for each in self._lanes.values()
        ):
            return False
        schedule = self._office.schedule
        full = [name for name, lane in self._lanes.items() if lane.submits and not lane.takes_calls]
        return not any(schedule.can_move(name) for name in schedule.lanes if name not in full)

    async def open(self, stack: AsyncExitStack, tasks: TaskGroup) -> None:
        """Before any live lane starts, which could else buy what is in a batch."""
        office = self._office
        batches = office.journal.batches()
        for name in office.schedule.lanes if office.cancels else ():
            if name != PYTHON_LANE:
                office.schedule.close(name)
        for name, model in self._models.items():
            has_batches = any(batch.model == name for batch in batches)
            submits = model.batch and name in office.schedule.lanes
            if has_batches or submits:
                await self._open_lane(model, stack, submits=submits, is_proven=has_batches)
        for lane in self._lanes.values():
            lane.tasks = tasks
        for batch in batches:
            self._reattach(batch)
        tasks.start_soon(self._keep_submitting)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def tick(self) -> None:
        """After the live lanes' own ticks."""
        schedule = self._office.schedule
        for name, lane in self._lanes.items():
            status, pollers = lane.status, lane.pollers + lane.left_open
            is_live = not lane.submits and name in schedule.lanes and schedule.can_move(name)
            if status.state == "parked" or is_live:
                continue
            status.state = "waiting" if pollers else "running"
            status.reason = _waiting_on(pollers) if pollers else None

    def leave(self) -> None:
        """Drop what was not submitted, and tell of each batch that needs the user."""
        for lane in self._lanes.values():
            if lane.pending is not None:
                lane.pending.close()
            for poller in lane.left_open:
                if poller.trouble or poller.batch.id is None:
                    _log.warning(_way_to_settle(poller))

    async def _open_lane(
        self, model: ResolvedModel, stack: AsyncExitStack, *, submits: bool, is_proven: bool
    ) -> None:
        office, endpoint = self._office, model.endpoint
        status = office.recorder.lanes[model.name]
        client = await stack.enter_async_context(batch_client(model, status.note))
        is_guess = serves_batches(endpoint) is None and not is_proven
        if is_guess and not await client.is_served():
            self._models[model.name] = ResolvedModel(model.name, endpoint, office.plan)
            _log.warning(live_notice(model.name))
            return
        priced = ResolvedModel(model.name, endpoint, office.plan, batch=True)
        self._lanes[model.name] = BatchLane(priced, client, office, submits=submits)

    def _reattach(self, batch: OpenBatch) -> None:
        office, lane = self._office, self._lanes.get(batch.model)
        keys = [key for key, _, _ in office.journal.calls(batch) if not office.has_reply(key)]
        office.schedule.away.update(keys)
        reserved = batch.worst_usd and batch.worst_usd * len(keys) / batch.calls
        if office.budget is not None and not office.reserve(reserved):
            office.budget.is_spent, reserved = True, None
        if lane is not None:
            lane.poller(batch, reserved)
            return
        office.settle(reserved, reserved or 0)
        _log.warning(
            f"{batch.model} has an open batch of {counted(batch.calls, 'call')}, and is not in "
            "this sweep. Run the sweep with that model to collect or cancel it."
        )

    async def _keep_submitting(self) -> None:
        while True:
            starved = await self._fill()
            lanes, budget = self._lanes.values(), self._office.budget
            # What is being collected may bring more calls for the same batch.
            if not any(poller.is_busy for lane in lanes for poller in lane.pollers):
                for lane in lanes:
                    if lane.pending and (starved or lane.pending.is_due or self._live_lanes_rest()):
                        await self._submit(lane)
            is_idle = not any(lane.pollers or lane.pending for lane in lanes)
            # This waits for live calls to settle. If there are none, it ends the run.
            if starved and budget and is_idle and await budget.reserve(starved):
                budget.settle(starved, 0)
            await asyncio.sleep(_POLL_SECONDS)

    async def _fill(self) -> float | None:
        """Take every call that can start. Returns the worst case of one that the budget refused."""
        schedule, lanes, turns = self._office.schedule, self._lanes, 0
        while ready := [n for n in lanes if lanes[n].takes_calls and schedule.can_start(n)]:
            for name in ready:
                lane, call = lanes[name], schedule.poll(name, 1)
                if isinstance(call, Call) and not lane.add(call):
                    return lane.max_cost(call)
                if lane.pending and lane.pending.is_full:
                    await self._submit(lane)
            turns += 1
            if turns % _TURNS_AT_ONCE == 0:
                await asyncio.sleep(0)
        return None

    async def _submit(self, lane: BatchLane) -> None:
        self._is_submitting = True
        await lane.submit()
        self._is_submitting = False

    def _live_lanes_rest(self) -> bool:
        schedule = self._office.schedule
        batched = [name for name, lane in self._lanes.items() if lane.submits]
        return not any(schedule.can_move(name) for name in schedule.lanes if name not in batched)


def _waiting_on(pollers: list[BatchPoller]) -> str:
    text = described([poller.batch for poller in pollers])
    if done := sum(poller.done or 0 for poller in pollers):
        text += f", {done:,} done"
    trouble = next((poller.trouble for poller in pollers if poller.trouble), None)
    return f"{text} ({trouble})" if trouble else text


def _way_to_settle(poller: BatchPoller) -> str:
    batch = poller.batch
    what = f"batch {batch.id or batch.name} of {counted(batch.calls, 'call')}"
    if poller.trouble is None:
        return (
            f"{batch.model}: it is not known whether {what} arrived. The provider is working on "
            "one of that size, and its results will tell. Until then it is neither sent again "
            "nor cancelled."
        )
    problem = f"{what} cannot be read" if batch.id else f"it is not known whether {what} arrived"
    return (
        f"{batch.model}: {problem}: {poller.trouble.rstrip('. ')}. Its calls are not sent again. "
        "Run again with a key of the account that submitted it. Or, if the provider's console "
        f"shows no such batch, pass --forget-batch {batch.name} to send them anew."
    )
