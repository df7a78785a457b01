"""What every attempt waits for: any pause, the concurrency limit and the rate limiters.

Calls pass in the order in which they came, but retries before new ones. A healthy lane without
limits only counts them.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply
from evaluator.engine.limits.breaker import Breaker
from evaluator.engine.limits.concurrency import ConcurrencyLimit
from evaluator.engine.limits.rate_search import RateSearch, Rivals
from evaluator.engine.limits.rates import Rates, Reservation, TokenMeter, limiter_for, lowest
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.limits import Limits
from evaluator.providers.settings import Quota

_SUSPENDED = 1.0  # seconds by which a timer is late when the process was asleep
_NOTHING = Reservation()


class Ticket(NamedTuple):
    serial: int
    load: int  # the calls in flight, this one included
    reserved: Reservation


class Closed(Exception):
    """The lane sends no more."""


class SharedQuota:
    """A provider's own limits, which hold for all its models together."""

    def __init__(self, quota: Quota) -> None:
        self.requests, self.tokens = limiter_for(quota.rpm), limiter_for(quota.tpm)
        self.slots = asyncio.Semaphore(quota.concurrency) if quota.concurrency else None
        self.rivals = Rivals()


class Admission:
    """Decides when each of a lane's attempts may be sent, and learns from how it ends."""

    def __init__(
        self,
        limits: LaneLimits,
        ceiling: int,
        shared: SharedQuota | None,
        event: Callable[..., None],
    ) -> None:
        """`shared` is None where this lane is its provider's only one."""
        settings, own, unlimited = limits.provider, limits.own, Quota.model_validate({})
        alone = unlimited if shared else settings
        self._rates = Rates(lowest(own.rpm, alone.rpm), lowest(own.tpm, alone.tpm))
        self._meter = TokenMeter(limits.tokens_counted, lowest(own.tpm, settings.tpm))
        self._shared, self._event = shared or SharedQuota(unlimited), event
        self.concurrency = ConcurrencyLimit(limits, ceiling)
        self.breaker, self.search = Breaker(settings.outage_wait), RateSearch(self._shared.rivals)
        self.in_flight = self.waiting = self._serial = 0
        self.is_closed = False
        self._now = asyncio.get_running_loop().time
        self._turn, self._changed = asyncio.Lock(), asyncio.Event()
        self._newcomer = asyncio.Lock()  # lets one first attempt at a time into the line
        self._reported_limit = 0.0
        self._follow_limits()

    @property
    def rpm(self) -> float | None:
        """The pace that is kept now, if any."""
        limiters = filter(None, [self._rates.requests, self._shared.requests])
        return min((limiter.per_second * 60 for limiter in limiters), default=None)

    def close(self) -> None:
        self.is_closed = True
        self._changed.set()

    def try_admit(self) -> Ticket | None:
        """The way through when there is nothing to wait for.

        It passes those in line, who go at one a turn of the event loop: joining them would keep
        the line alive for good. They get their room as the limit rises or a worker retires.
        """
        if self._is_free and self.in_flight < self.concurrency.width:
            now = self._now()
            if self.breaker.reason is None and now >= self.search.hold_until:
                return self._enter(_NOTHING, now)
        return None

    async def admit(self, size: int, cap: int | None, *, is_first: bool) -> Ticket | Failure:
        """Wait in line, or raise `Closed`."""
        self.waiting += 1
        try:
            async with self._newcomer if is_first else nullcontext(), self._turn:
                while True:
                    await self._wait_for_room()
                    reserved = self._reserve(size, cap)
                    if isinstance(reserved, Failure):
                        return reserved
                    if ticket := await self._pass(reserved):
                        return ticket
        finally:
            self.waiting -= 1

    def finish(
        self,
        ticket: Ticket,
        outcome: Outcome,
        limits: Limits | None,
        latency: float,
        first_failure: bool,
    ) -> bool:
        """Learn from an attempt. True if its failure was the outage's and not the job's."""
        was_paused, during_outage = self.breaker.reason is not None, False
        if limits is not None and limits[:3] != self._rates.headers[:3]:
            self._event("limit", source="headers", rpm=limits.rpm, tpm=limits.tpm)
            self._rates.learn(limits, self.in_flight)
            self._follow_limits()
        if isinstance(outcome, Reply):
            self.breaker.answered(ticket.serial)
            self.concurrency.answered(ticket.serial, ticket.load, latency)
            if self._counts_tokens:
                self._settle_tokens(ticket, outcome)
        elif outcome.cause is Cause.WORKER:  # says nothing of the provider or the job
            during_outage = True
        elif outcome.cause.action is Action.RETRY:
            during_outage = self._failed(ticket, outcome, latency, first_failure)
        else:
            self.breaker.answered(ticket.serial)
        if was_paused != (self.breaker.reason is not None):
            self._report_pause()
        self.leave()
        return during_outage

    def leave(self) -> None:
        """Give up a ticket's slot. `finish` does so too."""
        self.in_flight -= 1
        if self._shared.slots is not None:
            self._shared.slots.release()
        if self.waiting:
            self._changed.set()

    async def _wait_for_room(self) -> None:
        while not self.is_closed:
            now = self._now()
            wait = max(self._held_until() - now, 0) or self.concurrency.wait(
                self.in_flight, now, is_paced=self._is_paced
            )
            if not wait:
                return
            self._changed.clear()
            loop = asyncio.get_running_loop()
            # uvloop counts whole milliseconds, and would spin on less.
            timer = wait < math.inf and loop.call_later(max(wait, 0.001), self._changed.set)
            await self._changed.wait()
            if timer:
                timer.cancel()
            if (late := self._now() - now - wait) > _SUSPENDED:
                self.breaker.slept(late)
        raise Closed

    def _held_until(self) -> float:
        return max(self.search.hold_until, self.breaker.resume_at if self.breaker.reason else 0)

    def _reserve(self, size: int, cap: int | None) -> Reservation | Failure:
        if not self._counts_tokens:
            return _NOTHING
        return self._meter.reserve(size, cap, self._rates.headers)

    async def _pass(self, reserved: Reservation) -> Ticket | None:
        """None if the lane was held while the call waited for the rate limiters."""
        rates, shared = self._rates, self._shared
        if rates.output_tokens:
            await rates.output_tokens.take(reserved.output_tokens)
        if rates.tokens:
            await rates.tokens.take(reserved.tokens)
        if rates.requests:
            await rates.requests.take(1)
        # What is shared comes last, so that a slow model holds none of it while it waits.
        if shared.slots:
            await shared.slots.acquire()
        if shared.tokens:
            await shared.tokens.take(reserved.tokens)
        if shared.requests:
            await shared.requests.take(1)
        now = self._now()
        if now < self._held_until():
            if shared.slots:
                shared.slots.release()
            return None
        if self.breaker.reason is not None:
            self.breaker.probing(now)
        return self._enter(reserved, now)

    def _enter(self, reserved: Reservation, now: float) -> Ticket:
        self.in_flight += 1
        self._serial += 1
        is_searching = self.search.per_second is not None
        self.search.sent(now)
        if is_searching:
            self._follow_search()
        return Ticket(self._serial, self.in_flight, reserved)

    def _failed(
        self, ticket: Ticket, failure: Failure, latency: float, first_failure: bool
    ) -> bool:
        now = self._now()
        if failure.cause is Cause.RATE_LIMIT:
            self.search.refused(ticket.serial, failure.retry_after, now - latency, now)
            self._follow_search()
        elif failure.cause is Cause.TIMEOUT:
            self.concurrency.timed_out(ticket.load)
        return self.breaker.failed(ticket.serial, failure, now, first_failure=first_failure)

    def _settle_tokens(self, ticket: Ticket, reply: Reply) -> None:
        rates = self._rates
        tokens, output = self._meter.settle(ticket.reserved, reply.usage, rates.headers)
        for limiter in filter(None, [rates.tokens, self._shared.tokens]):
            limiter.settle(tokens)
        if rates.output_tokens:
            rates.output_tokens.settle(output)

    def _follow_search(self) -> None:
        limit = self.search.limit if self.search.per_second else 0
        if abs(limit - self._reported_limit) > self._reported_limit / 10:
            self._reported_limit = limit
            self._event("limit", source="429s", rpm=round(limit * 60, 1) or None)
            if not limit:
                self.concurrency.ramp_again(self.in_flight)
        self._follow_limits()

    def _follow_limits(self) -> None:
        rates, shared = self._rates, self._shared
        rates.follow(self.search.per_second)
        self._counts_tokens = bool(rates.tokens or rates.output_tokens or shared.tokens)
        self._is_paced = self._counts_tokens or bool(rates.requests or shared.requests)
        self._is_free = not (self._is_paced or shared.slots)

    def _report_pause(self) -> None:
        if reason := self.breaker.reason:
            self._event("pause", cause=reason.cause, message=reason.message)
        else:
            self._event("resume", seconds=round(self._now() - self.breaker.since, 1))
            self.concurrency.ramp_again(self.in_flight)
