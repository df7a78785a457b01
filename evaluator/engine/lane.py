"""A lane: one model's bounded queue and its workers, which take each call to an outcome.

Every attempt passes the gate, and a reply is in the log before its worker takes another job. What
is wrong with a provider, and not with a request, parks the lane and leaves its jobs pending.
"""

import asyncio
import logging
import random
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

import anyio
import tenacity
from anyio.abc import TaskGroup

from evaluator.calls import Action, Cause, Failure, Outcome, Reply, request_bytes
from evaluator.engine.advice import advice
from evaluator.engine.budget import Budget
from evaluator.engine.gate import Gate
from evaluator.engine.http import Sender
from evaluator.engine.models import Model
from evaluator.engine.recorder import Recorder
from evaluator.engine.schedule import Schedule
from evaluator.planning.jobs import Call

_log = logging.getLogger("evaluator")
_QUEUE_LENGTH = 64
_MOST_RESTING = 2048  # calls that are backing off, before the lane takes no new ones
_REJECTIONS_TO_PARK = 8
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=20)
_LONGEST_RETRY_AFTER = 600.0  # for one job; a whole lane waits as long as an outage


class _Try(NamedTuple):
    outcome: Outcome
    latency: float | None = None
    excused: bool = False  # the failure was an outage's


class _Closed(Exception):
    """The lane sends no more."""


class Lane:
    _tasks: TaskGroup

    def __init__(
        self,
        model: Model,
        gate: Gate,
        sender: Sender,
        schedule: Schedule,
        recorder: Recorder,
        budget: Budget | None,
        park_provider: Callable[[str, str], None],
    ) -> None:
        self.model, self.gate = model, gate
        self._sender, self._schedule, self._recorder = sender, schedule, recorder
        self._budget, self._park_provider = budget, park_provider
        self.status = recorder.lanes[model.name]
        self._queue: asyncio.Queue[Call] = asyncio.Queue(_QUEUE_LENGTH)
        self._workers = self._resting = 0
        self._is_closed = False
        # Until the model has replied, rejections are held back: if all are alike, the fault is
        # not the rows', and they must not be marked as failed for good.
        self._rejections: list[tuple[Call, _Try]] | None = None if self.status.stored else []

    async def run(self) -> None:
        """Until cancelled."""
        async with anyio.create_task_group() as self._tasks:
            self._staff()
            while True:
                call = await self._schedule.take(self.model.name)
                assert isinstance(call, Call)
                await self._queue.put(call)

    def close(self) -> None:
        """Send nothing more, and leave the rest pending. Calls in flight still land."""
        self._is_closed = True
        self._schedule.close(self.model.name)

    def park(self, reason: str) -> None:
        if self.status.state != "parked":
            self.close()
            self.status.state, self.status.reason = "parked", reason
            self._recorder.event("park", lane=self.model.name, reason=reason)
            _log.warning(f"{self.model.name} is parked: {reason}")

    def tick(self) -> None:
        status, reason = self.status, self.gate.breaker.reason
        status.in_flight, status.limit_rpm = self.gate.in_flight, self.gate.rpm
        if status.state != "parked":
            status.state = "paused" if reason else "running"
            status.reason = reason and reason.message
        if self._rejections and not (self.gate.in_flight or self._resting or self._queue.qsize()):
            self._accept_rejections()

    def _staff(self) -> None:
        """One worker for each place in the window, beside those that are backing off."""
        while self._workers - min(self._resting, _MOST_RESTING) < self.gate.window.width:
            self._workers += 1
            self._tasks.start_soon(self._work)

    async def _work(self) -> None:
        window = self.gate.window
        try:
            while self._workers - self._resting <= window.width:
                call = await self._queue.get()
                tried = await self._attempt(call, is_first=True)
                if type(tried.outcome) is not Reply:
                    await self._recover(call, tried)
                if self._workers < window.width + self._resting:
                    self._staff()
        except _Closed:
            return  # and keeps its place, so that none is hired for it
        self._workers -= 1

    async def _attempt(self, call: Call, *, is_first: bool = False) -> _Try:
        gate, budget, wire = self.gate, self._budget, self.model.wire(call.caller)
        ticket = gate.try_admit() or await gate.admit(call.messages, wire.max_output)
        if isinstance(ticket, Failure):
            return _Try(ticket)
        worst = 0.0
        if budget is not None and not self._is_closed:
            worst = self.model.worst_cost(call.caller, request_bytes(call.messages)) or 0.0
            if not await budget.reserve(worst):
                self.close()
            elif self._is_closed:
                budget.settle(worst, 0)
        if self._is_closed:
            gate.leave()
            raise _Closed
        started = monotonic()
        outcome, limits = await self._sender.send(wire, call.messages)
        latency, cost = monotonic() - started, 0.0
        if isinstance(outcome, Reply):
            cost = self._recorder.record(call, self.model, outcome, latency, worst)
            self._schedule.done(call)
            if self._rejections is not None:
                self._accept_rejections()
                self._rejections = None
        else:
            self.status.note(outcome.cause, outcome.message)
        if budget is not None:
            budget.settle(worst, cost)
        is_news = type(outcome) is Failure and is_first and self._recorder.is_new(call)
        return _Try(outcome, latency, gate.settle(ticket, outcome, limits, latency, is_news))

    async def _recover(self, call: Call, first: _Try) -> None:
        """Tenacity is entered only after a failure: it costs half as much CPU as a whole call."""
        tries, counted = [first], 0

        async def attempt() -> _Try:
            nonlocal counted
            tried = tries.pop() if tries else await self._attempt(call)
            counted += not tried.excused
            return tried

        def wait(state: tenacity.RetryCallState) -> float:
            assert state.outcome is not None
            failure, _, excused = state.outcome.result()
            state.attempt_number = max(counted, 1)
            backoff = 0 if excused else _BACKOFF(state) * random.uniform(0.5, 1)
            seconds: float = backoff + (0 if excused else failure.retry_after or 0)
            self._recorder.event(
                "retry", lane=call.lane, item=call.asker["item"], cause=failure.cause,
                status=failure.status, wait=round(seconds, 2),
            )  # fmt: skip
            return seconds

        last: _Try = await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(self._is_worth_retrying),
            stop=lambda _: counted > self.model.endpoint.settings.max_retries,
            wait=wait,
            sleep=self._rest,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(attempt)
        if isinstance(last.outcome, Failure):
            self._give_up(call, last, last.outcome)

    def _is_worth_retrying(self, tried: _Try) -> bool:
        failure = tried.outcome
        if isinstance(failure, Reply) or failure.cause.action is not Action.RETRY:
            return False
        if tried.excused:
            return not self.gate.breaker.gave_up
        return (failure.retry_after or 0) <= _LONGEST_RETRY_AFTER

    async def _rest(self, seconds: float) -> None:
        """A call that is backing off holds no connection and no place in the window."""
        if seconds:
            self._resting += 1
            self._staff()
            await asyncio.sleep(seconds)
            self._resting -= 1

    def _give_up(self, call: Call, tried: _Try, failure: Failure) -> None:
        action = failure.cause.action
        if action is Action.PARK_PROVIDER:
            self._park_provider(self.model.endpoint.name, advice(failure, self.model, call))
        elif action is Action.PARK_MODEL or tried.excused:
            self.park(advice(failure, self.model, call))
        elif failure.cause is Cause.REJECTED and self._rejections is not None:
            self._rejections.append((call, tried))
            if len(self._rejections) >= _REJECTIONS_TO_PARK:
                if len({held.outcome[1] for _, held in self._rejections}) == 1:
                    self._rejections = []
                    self.park(advice(failure, self.model, call))
                else:
                    self._accept_rejections()
        else:
            self._fail(call, tried)

    def _accept_rejections(self) -> None:
        while self._rejections and self.status.state != "parked":
            self._fail(*self._rejections.pop())

    def _fail(self, call: Call, tried: _Try) -> None:
        self._recorder.record(call, self.model, tried.outcome, tried.latency)
        self._schedule.done(call)
