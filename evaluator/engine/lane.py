"""A lane: one back end's bounded queue and its workers, which take each request to an outcome.

Every attempt is admitted first, and a reply is in the log before its worker takes another request.
What is wrong with a provider, and not with a request, parks the lane and leaves the rest pending.
"""

import asyncio
import random
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial
from time import monotonic
from typing import NamedTuple, TypeVar

import tenacity
from anyio.abc import TaskGroup

from evaluator.core.calls import Action, Cause, Failure
from evaluator.core.request import Request
from evaluator.engine.backends.base import Backend
from evaluator.engine.blame import Blame, Refusal
from evaluator.engine.context import RunContext
from evaluator.engine.limits.admission import Admission, Closed, SharedQuota
from evaluator.engine.limits.breaker import LONG_WAIT
from evaluator.engine.warming import Warmer

T = TypeVar("T")
_QUEUE_LENGTH = 64
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 20.0


class _Try(NamedTuple):
    """One attempt, as its lane sees it."""

    failure: Failure | None  # None once its outcome is stored
    latency: float | None = None
    during_outage: bool = False
    serial: int | None = None  # None if it was not even sent


class ServerLanes(NamedTuple):
    """The lanes of one server, and the quota that they share."""

    quota: SharedQuota | None  # None if there is only one
    lanes: list["Lane"]


class Lane:
    """Sends one back end's requests, within its limits, and retries those that fail."""

    _tasks: TaskGroup

    def __init__(
        self, backend: Backend, context: RunContext, server: ServerLanes, ceiling: int
    ) -> None:
        self._backend, self._context, self._server = backend, context, server
        server.lanes.append(self)
        self._name, self._status = backend.name, context.recorder.lanes[backend.name]
        self._event = partial(context.recorder.event, lane=backend.name)
        self._admission = Admission(backend.limits, ceiling, server.quota, self._event)
        self._budget = context.budget if backend.is_paid and context.budget.has_limit else None
        self._queue: asyncio.Queue[Request] = asyncio.Queue(_QUEUE_LENGTH)
        self._workers = self._backing_off = 0
        self._blame = Blame(context, backend, self._park)
        self._warmer = Warmer(self._wait_with_replacement)

    @property
    def in_flight(self) -> int:
        return self._admission.in_flight if self._backend.is_paid else 0

    @property
    def is_idle(self) -> bool:
        return not self._context.schedule.can_move(self._name)

    async def start(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        await self._backend.open(resources, tasks)
        self._tasks = tasks
        tasks.start_soon(self._feed)

    async def pace(self) -> None:
        """Wait until the quota has room for a further HTTP request of an attempt in flight."""
        await self._admission.pace()

    def stop_spending(self) -> None:
        if self._backend.is_paid:
            self._close()

    def tick(self) -> None:
        status, admission, reason = self._status, self._admission, self._admission.breaker.reason
        status.in_flight, status.limit_rpm = self.in_flight, admission.rpm
        if self._name not in self._context.parked:
            status.state = "paused" if reason else "running"
            status.reason = reason and reason.message
            if reason and admission.breaker.announced:
                status.reason = f"asked to wait {admission.breaker.announced}: {reason.message}"

    def conclude(self) -> bool:
        return self._blame.conclude()

    def _close(self) -> None:
        """Send nothing more, and leave the rest pending. Calls in flight are still stored."""
        self._admission.close()
        self._context.schedule.close(self._name)

    def _park(self, failure: Failure, request: Request) -> None:
        is_shared = failure.cause.action is Action.PARK_PROVIDER
        for lane in self._server.lanes if is_shared else [self]:
            lane._close()
            self._context.park(lane._name, self._backend.advice(failure, request))

    async def _feed(self) -> None:
        self._spawn_workers()
        while True:
            await self._queue.put(await self._context.schedule.take(self._name))

    def _spawn_workers(self) -> None:
        """Keep one worker for each call allowed in flight, beside those that are backing off."""
        wanted = self._admission.concurrency.wanted_workers
        while self._workers - min(self._backing_off, self._backend.max_backing_off) < wanted:
            self._workers += 1
            self._tasks.start_soon(self._work)

    async def _work(self) -> None:
        limit = self._admission.concurrency
        try:
            while (at_work := self._workers - self._backing_off) <= limit.wanted_workers:
                if at_work < limit.wanted_workers:
                    self._spawn_workers()
                request = await self._queue.get()
                warming = await self._warmer.hold(request) if request.callee.prefixes else None
                tried = await self._attempt(request, is_first=True)
                if warming is not None:
                    warming.end_attempt(has_reply=tried.failure is None)
                if tried.failure is not None:
                    await self._recover(request, tried)
        except Closed:
            return  # the worker count is left as it is, so that no replacement starts
        self._workers -= 1

    async def _attempt(self, request: Request, *, is_first: bool = False) -> _Try:
        admission, budget, backend = self._admission, self._budget, self._backend
        ticket = admission.try_admit()
        if ticket is None:
            admitted = await admission.admit(*backend.size(request), is_first=is_first)
            if isinstance(admitted, Failure):
                return _Try(admitted)
            ticket = admitted
            self._spawn_workers()  # the limit may have risen
        reserved = None
        if budget is not None and not admission.is_closed:
            reserved = await budget.reserve(partial(backend.max_cost, request))
            if reserved is None:
                self._close()
        if admission.is_closed:
            self._context.budget.release(reserved)
            admission.leave()
            raise Closed
        serial, started = self._blame.sending(request), monotonic()
        outcome, limits = await backend.send(request)
        latency, usage = monotonic() - started, outcome.usage
        # A reply without token counts is charged as if it had reached its cap.
        is_uncounted = reserved and usage and None in (usage.input, usage.output)
        bound = backend.max_cost(request).within_cap if is_uncounted else 0
        if isinstance(outcome, Failure):
            self._status.note(outcome.cause, outcome.message)
        failure = self._context.end_attempt(request, outcome, backend, latency, bound)
        if failure is None:
            self._blame.answered(request, serial)
        if budget is not None:
            budget.release(reserved)
        first_failure = failure is not None and is_first and self._context.is_new(request)
        row = request.row if first_failure else None
        if failure is not None and backend.may_be_a_bug(failure):
            self._blame.failed(request, serial)
            row = None  # so it is no sign of an outage
        during_outage = admission.finish(ticket, outcome, limits, latency, row)
        return _Try(failure, latency, during_outage, serial)

    async def _recover(self, request: Request, first: _Try) -> None:
        """Retry a failed request. Tenacity starts only here, since it adds half a call's CPU."""
        tries, counted, replies = [first], 0, self._context.replies[self._name]

        async def attempt() -> _Try:
            nonlocal counted, replies
            tried = tries.pop() if tries else await self._attempt(request)
            counted += not (tried.during_outage or self._lost_to_our_other_calls(tried, replies))
            replies = self._context.replies[self._name]
            return tried

        def wait(state: tenacity.RetryCallState) -> float:
            assert state.outcome is not None
            failure, _, during_outage, _ = state.outcome.result()
            backoff = min(_FIRST_BACKOFF * 2 ** min(max(counted - 1, 0), 16), _LONGEST_BACKOFF)
            seconds: float = (failure.retry_after or 0) + backoff * random.uniform(0.5, 1)
            seconds = 0 if during_outage else seconds  # it then waits for admission instead
            item, cause, status = request.labels["item"], failure.cause, failure.status
            self._event("retry", item=item, cause=cause, status=status, wait=round(seconds, 2))
            return seconds

        last: _Try = await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(self._is_worth_retrying),
            stop=lambda _: counted > self._backend.limits.provider.max_retries,
            wait=wait,
            sleep=self._back_off,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )(attempt)
        if last.failure is not None:
            self._give_up(request, last, last.failure)

    def _lost_to_our_other_calls(self, tried: _Try, replies_before: int) -> bool:
        """Say whether a 429 came while our other calls filled the quota.

        That uses up no retry, or large requests would fail.
        """
        return (
            tried.failure is not None
            and tried.failure.cause is Cause.RATE_LIMIT
            and self._admission.search.per_second is not None
            and self._context.replies[self._name] > replies_before
        )

    def _is_worth_retrying(self, tried: _Try) -> bool:
        if tried.failure is None or tried.failure.cause.action is not Action.RETRY:
            return False
        if tried.during_outage:
            return not self._admission.breaker.gave_up
        return (tried.failure.retry_after or 0) <= LONG_WAIT

    async def _back_off(self, seconds: float) -> None:
        if seconds:
            await self._wait_with_replacement(asyncio.sleep(seconds))

    async def _wait_with_replacement(self, waiting: Awaitable[T]) -> T:
        """Wait while another worker takes this one's place."""
        self._backing_off += 1
        self._spawn_workers()
        result = await waiting
        self._backing_off -= 1
        return result

    def _give_up(self, request: Request, tried: _Try, failure: Failure) -> None:
        if tried.during_outage:
            self._park(failure, request)
        elif tried.serial is None or failure.cause.action is Action.RETRY:
            if tried.serial is not None and self._backend.may_be_a_bug(failure):
                self._blame.gave_up(Refusal(request, failure, tried.serial))
            self._context.store(request, failure, self._backend, tried.latency)
        else:
            last_sent = self._blame.last_sent(request)
            self._blame.refused(Refusal(request, failure, tried.serial, tried.latency, last_sent))
