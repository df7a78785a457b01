"""All the batches of one start: reattaches to open ones, fills new ones, and says when it is over.

Lanes are filled in turn, a call at a time, so that a budget cuts them all at the same item.
"""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from functools import partial

from anyio.abc import TaskGroup

from evaluator.core.request import FunctionConfig
from evaluator.core.wording import counted
from evaluator.engine.batch.client import Client
from evaluator.engine.batch.lane import BatchLane
from evaluator.engine.batch.poller import BatchPoller
from evaluator.engine.budget import Bounds
from evaluator.engine.context import RunContext
from evaluator.planning.models import live_notice, serves_batches
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.store.batches import Journal, OpenBatch, described
from evaluator.sweep.options import RunOptions

_log = logging.getLogger("evaluator")
_POLL_SECONDS = 0.05
_TURNS_AT_ONCE = 64  # before other coroutines get the event loop


class BatchRunner:
    """Starts before any live lane, which could otherwise pay for what is in an open batch."""

    def __init__(
        self, context: RunContext, models: dict[str, ResolvedModel], options: RunOptions
    ) -> None:
        """A model whose server turns out to have no batch API is replaced in `models`."""
        self._context, self._models, self._options = context, models, options
        self._journal = Journal(context.run.folder)
        self._lanes: dict[str, BatchLane] = {}

    @property
    def in_flight(self) -> int:
        return sum(lane.is_creating for lane in self._lanes.values())

    @property
    def is_idle(self) -> bool:
        """Whether nothing can move but by a batch that is left open."""
        can_move = self._context.schedule.can_move
        return not any(
            lane.pollers or lane.pending or (lane.takes_calls and can_move(name))
            for name, lane in self._lanes.items()
        )

    async def start(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        context, batches = self._context, self._journal.batches()
        resources.callback(self._drop_pending)
        if self._options.get("cancel_batches"):  # then only tools and scorers, which are free, run
            context.recorder.is_cut_short = True
            for name in set(context.schedule.lanes) - {FunctionConfig.lane}:
                context.schedule.close(name)
        for name, model in self._models.items():
            has_batches = any(batch.model == name for batch in batches)
            submits = model.batch and name in context.schedule.lanes
            if not (has_batches or submits):
                continue
            priced = ResolvedModel(name, model.endpoint, context.run, batch=True)
            client = Client(priced, context.recorder.lanes[name], resources)
            is_certain = has_batches or serves_batches(model.endpoint) is not None
            if is_certain or await client.is_served():
                self._lanes[name] = BatchLane(client, context, tasks, self._options, submits)
            else:
                self._models[name] = ResolvedModel(name, model.endpoint, context.run)
                _log.warning(live_notice(name))
        for batch in batches:
            self._reattach(batch)
        if self._lanes:
            tasks.start_soon(self._keep_submitting)

    def stop_spending(self) -> None:
        for lane in self._lanes.values():
            lane.close()

    def conclude(self) -> bool:
        return any(lane.blame.conclude() for lane in self._lanes.values())

    def tick(self) -> None:
        for name, lane in self._lanes.items():
            is_live = not lane.submits and self._context.schedule.can_move(name)
            if not is_live and name not in self._context.parked:
                pollers = lane.pollers + lane.left_open
                lane.status.state = "waiting" if pollers else "running"
                lane.status.reason = _waiting_on(pollers) if pollers else None

    def _drop_pending(self) -> None:
        for lane in self._lanes.values():
            if lane.pending is not None:
                lane.pending.close()

    def _reattach(self, batch: OpenBatch) -> None:
        context, lane = self._context, self._lanes.get(batch.model)
        keys = [
            key
            for key, _, _ in self._journal.calls(batch)
            if not context.run.logs.calls.index.has_reply(key)
        ]
        context.schedule.set_aside.update(keys)
        reserved = batch.worst_usd and batch.worst_usd * len(keys) / batch.calls
        if not context.budget.try_reserve(reserved):
            context.budget.is_spent, reserved = True, None
        if lane is not None:
            lane.follow(batch, reserved)
            return
        context.budget.release(reserved, reserved or 0)
        _log.warning(
            f"{batch.model} has an open batch of {counted(batch.calls, 'call')}, and is not in "
            "this sweep. Run the sweep with that model to collect or cancel it."
        )

    async def _keep_submitting(self) -> None:
        while True:
            refused = await self._fill()
            lanes, budget = self._lanes.values(), self._context.budget
            # What is being collected may bring more calls for the same batch.
            if not any(poller.is_busy for lane in lanes for poller in lane.pollers):
                for lane in lanes:
                    is_due = lane.pending and (refused or lane.pending.due < time.monotonic())
                    if is_due or (lane.pending and self._live_lanes_are_idle()):
                        await lane.submit()
            is_idle = not any(lane.pollers or lane.pending for lane in lanes)
            # This waits for live calls to end. If there are none, it ends the run.
            if refused and is_idle:
                budget.release(await budget.reserve(partial(Bounds, refused, refused)))
            await asyncio.sleep(_POLL_SECONDS)

    async def _fill(self) -> float | None:
        """Take every call that can start. Returns the worst case of one that the budget refused."""
        schedule, lanes, turns = self._context.schedule, self._lanes, 0
        while ready := [n for n in lanes if lanes[n].takes_calls and schedule.can_start(n)]:
            for name in ready:
                lane, call = lanes[name], schedule.poll(name, 1)
                if call and not lane.add(call):
                    return lane.model.max_cost_of(call)
                if lane.pending and lane.pending.is_full:
                    await lane.submit()
            turns += 1
            if turns % _TURNS_AT_ONCE == 0:
                await asyncio.sleep(0)
        return None

    def _live_lanes_are_idle(self) -> bool:
        schedule = self._context.schedule
        batched = [name for name, lane in self._lanes.items() if lane.submits]
        return not any(schedule.can_move(name) for name in schedule.lanes if name not in batched)


def _waiting_on(pollers: list[BatchPoller]) -> str:
    text = described([poller.batch for poller in pollers])
    if done := sum(poller.remote.done or 0 for poller in pollers if poller.remote):
        text += f", {done:,} done"
    problem = next((poller.problem for poller in pollers if poller.problem), None)
    return f"{text} ({problem})" if problem else text
