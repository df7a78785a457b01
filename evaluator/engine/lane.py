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

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply, request_bytes
from evaluator.core.request import Call
from evaluator.engine.backends.advice import advice
from evaluator.engine.backends.http import Sender
from evaluator.engine.budget import Budget
from evaluator.engine.limits.admission import Admission, Closed
from evaluator.engine.limits.breaker import LONG_WAIT
from evaluator.engine.recorder import Recorder
from evaluator.engine.schedule import Schedule
from evaluator.planning.models import ResolvedModel

_log = logging.getLogger("evaluator")
_QUEUE_LENGTH = 64
_MAX_BACKING_OFF = 2048  # calls that are backing off, before the lane takes no new ones
_REJECTIONS_TO_PARK = 8
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 20.0


class _Try(NamedTuple):
    outcome: Outcome
    latency: float | None = None
    during_outage: bool = False  # the failure was an outage's


class Lane:
    _tasks: TaskGroup

    def __init__(
        self,
        model: ResolvedModel,
        admission: Admission,
        sender: Sender,
        schedule: Schedule,
        recorder: Recorder,
        budget: Budget | None,
        park_provider: Callable[[str, str], None],
    ) -> None:
        self.model, self.admission = model, admission
        self._sender, self._schedule, self._recorder = sender, schedule, recorder
        self._budget, self._park_provider = budget, park_provider
        self.status = recorder.lanes[model.name]
        self._queue: asyncio.Queue[Call] = asyncio.Queue(_QUEUE_LENGTH)
        self._workers = self._backing_off = self._deferred = 0
        self._rejections: list[tuple[Call, _Try, Failure]] | None  # in doubt; None once it replied
        self._rejections = None if self.status.stored else []

    async def run(self) -> None:
        """Until cancelled."""
        async with anyio.create_task_group() as self._tasks:
            self._spawn_workers()
            while True:
                call = await self._schedule.take(self.model.name)
                assert isinstance(call, Call)
                await self._queue.put(call)

    def close(self) -> None:
        """Send nothing more, and leave the rest pending. Calls in flight still land."""
        self.admission.close()
        self._schedule.close(self.model.name)

    def park(self, reason: str) -> None:
        if self.status.state != "parked":
            self.close()
            self.status.state, self.status.reason = "parked", reason
            self._recorder.event("park", lane=self.model.name, reason=reason)
            _log.warning(f"{self.model.name} is parked: {reason}")

    def tick(self) -> None:
        status, reason = self.status, self.admission.breaker.reason
        status.in_flight, status.limit_rpm = self.admission.in_flight, self.admission.rpm
        if status.state != "parked":
            status.state = "paused" if reason else "running"
            status.reason = reason and reason.message
        is_busy = (
            self.admission.in_flight
            or self.admission.waiting
            or self._backing_off
            or self._queue.qsize()
        )
        if self._rejections and not is_busy:
            if status.left > len(self._rejections):  # it is held in step, and more will come
                self._defer_rejections()
            else:
                self._accept_rejections()

    def _spawn_workers(self) -> None:
        """One worker for each place in the window, beside those that are backing off."""
        while (
            self._workers - min(self._backing_off, _MAX_BACKING_OFF)
            < self.admission.concurrency.wanted_workers
        ):
            self._workers += 1
            self._tasks.start_soon(self._work)

    async def _work(self) -> None:
        concurrency = self.admission.concurrency
        try:
            while (at_work := self._workers - self._backing_off) <= concurrency.wanted_workers:
                if at_work < concurrency.wanted_workers:
                    self._spawn_workers()
                call = await self._queue.get()
                tried = await self._attempt(call, is_first=True)
                if type(tried.outcome) is not Reply:
                    await self._recover(call, tried)
        except Closed:
            return  # and keeps its place, so that none is hired for it
        self._workers -= 1

    async def _attempt(self, call: Call, *, is_first: bool = False) -> _Try:
        admission, budget, wire = self.admission, self._budget, self.model.wire(call.caller)
        ticket = admission.try_admit()
        if ticket is None:
            admitted = await admission.admit(call.messages, wire.max_output, is_first=is_first)
            if isinstance(admitted, Failure):
                return _Try(admitted)
            ticket = admitted
            self._spawn_workers()  # the window may have widened
        worst = 0.0
        if budget is not None and not admission.is_closed:
            worst = self.model.max_cost(call.caller, request_bytes(call.messages)) or 0.0
            if not await budget.reserve(worst):
                self.close()
            elif admission.is_closed:
                budget.settle(worst, 0)
        if admission.is_closed:
            admission.leave()
            raise Closed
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
        first_failure = type(outcome) is Failure and is_first and self._recorder.is_new(call)
        return _Try(
            outcome, latency, admission.settle(ticket, outcome, limits, latency, first_failure)
        )

    async def _recover(self, call: Call, first: _Try) -> None:
        """Tenacity is entered only after a failure: it costs half as much CPU as a whole call."""
        tries, counted, replies = [first], 0, self.status.new

        async def attempt() -> _Try:
            nonlocal counted, replies
            tried = tries.pop() if tries else await self._attempt(call)
            counted += not (tried.during_outage or self._was_crowded_out(tried, replies))
            replies = self.status.new
            return tried

        def wait(state: tenacity.RetryCallState) -> float:
            assert state.outcome is not None
            failure, _, during_outage = state.outcome.result()
            backoff = min(_FIRST_BACKOFF * 2 ** min(max(counted - 1, 0), 16), _LONGEST_BACKOFF)
            # In an outage the call waits at the gate instead.
            seconds: float = (failure.retry_after or 0) + backoff * random.uniform(0.5, 1)
            seconds = 0 if during_outage else seconds
            self._recorder.event(
                "retry", lane=call.lane, item=call.labels["item"], cause=failure.cause,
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

    def _was_crowded_out(self, tried: _Try, replies_before: int) -> bool:
        """A 429 while our other calls fill the quota is no retry, or large requests would fail."""
        return (
            isinstance(tried.outcome, Failure)
            and tried.outcome.cause is Cause.RATE_LIMIT
            and self.admission.search.per_second is not None
            and self.status.new > replies_before
        )

    def _is_worth_retrying(self, tried: _Try) -> bool:
        failure = tried.outcome
        if isinstance(failure, Reply) or failure.cause.action is not Action.RETRY:
            return False
        if tried.during_outage:
            return not self.admission.breaker.gave_up
        return (failure.retry_after or 0) <= LONG_WAIT

    async def _rest(self, seconds: float) -> None:
        """A call that is backing off holds no connection and no place in the window."""
        if seconds:
            self._backing_off += 1
            self._spawn_workers()
            await asyncio.sleep(seconds)
            self._backing_off -= 1

    def _give_up(self, call: Call, tried: _Try, failure: Failure) -> None:
        action = failure.cause.action
        if action is Action.PARK_PROVIDER:
            self._park_provider(self.model.endpoint.name, advice(failure, self.model, call))
        elif action is Action.PARK_MODEL or tried.during_outage:
            self.park(advice(failure, self.model, call))
        elif failure.cause is Cause.REJECTED and self._recorder.is_new(call):
            self._doubt(call, tried, failure)
        else:
            self._fail(call, tried)

    def _doubt(self, call: Call, tried: _Try, failure: Failure) -> None:
        """Until the model has replied, rejections that are all alike may not be the rows' fault."""
        held = self._rejections
        if held is None:
            self._fail(call, tried)
            return
        held.append((call, tried, failure))
        if any(other.message != failure.message for _, _, other in held):
            self._accept_rejections()
        elif len(held) + self._deferred >= _REJECTIONS_TO_PARK:
            self._defer_rejections()
            self.park(advice(failure, self.model, call))

    def _defer_rejections(self) -> None:
        """Log them, but not for good. The next run asks again and believes a second rejection, so
        that rows which are at fault cannot park the model for ever."""
        while self._rejections:
            call, tried, failure = self._rejections.pop()
            self._fail(call, tried._replace(outcome=failure._replace(cause=Cause.PARAMETER)))
            self._deferred += 1

    def _accept_rejections(self) -> None:
        while self._rejections and self.status.state != "parked":
            self._fail(*self._rejections.pop()[:2])

    def _fail(self, call: Call, tried: _Try) -> None:
        self._recorder.record(call, self.model, tried.outcome, tried.latency)
        self._schedule.done(call)
