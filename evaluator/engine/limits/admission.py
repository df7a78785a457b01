"""What every attempt waits for: any pause, the concurrency limit and the rate limiters.

Calls pass in the order in which they came, but retries before new ones. A healthy lane without
limits only counts them.
"""

import asyncio
import math
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import NamedTuple

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply
from evaluator.engine.limits.breaker import Breaker
from evaluator.engine.limits.concurrency import ConcurrencyLimit
from evaluator.engine.limits.rate_search import LONGEST_CLOSURE, RateSearch, SharedCounts
from evaluator.engine.limits.rates import Rates, Reservation, TokenMeter, lowest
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
        self.rates = Rates(quota.rpm, quota.tpm)
        self.slots = asyncio.Semaphore(quota.concurrency) if quota.concurrency else None
        self.counts = SharedCounts()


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
        self.breaker, self.search = Breaker(settings.outage_wait), RateSearch(self._shared.counts)
        self.in_flight = self.waiting = self._serial = 0
        self.is_closed = False
        self._now = asyncio.get_running_loop().time
        self._turn, self._changed = asyncio.Lock(), asyncio.Event()
        self._first_attempts = asyncio.Lock()  # lets one first attempt at a time into the line
        self._headers, self._reported_limit = Limits(), 0.0
        self._started, self._sent_before_headers = 0.0, 0
        self._follow_limits()

    def close(self) -> None:
        self.is_closed = True
        self._changed.set()

    def try_admit(self) -> Ticket | None:
        """Admit a call at once, if there is nothing to wait for.

        It passes the calls in line, which go at one a turn of the event loop: if it joined them,
        the line would never empty. They get room as the limit rises or a worker ends.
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
            async with self._first_attempts if is_first else nullcontext(), self._turn:
                while True:
                    await self._wait_for_room()
                    counts = self._counts_tokens
                    reserved = self._meter.reserve(size, cap, self._headers) if counts else _NOTHING
                    if isinstance(reserved, Failure):
                        return reserved
                    if ticket := await self._take_quota(reserved):
                        return ticket
        finally:
            self.waiting -= 1

    async def pace(self) -> None:
        """Wait until an admitted attempt may make one more HTTP request."""
        if self.rpm is not None:
            await self._rates.requests.take(1)
            await self._shared.rates.requests.take(1)
        self._serial += 1
        self.search.sent(self._now())

    def finish(
        self,
        ticket: Ticket,
        outcome: Outcome,
        limits: Limits | None,
        latency: float,
        row: Hashable | None,
    ) -> bool:
        """Learn from an attempt. True if its failure was the outage's and not the request's."""
        was_paused, during_outage = self.breaker.reason is not None, False
        if limits is not None and limits != self._headers:
            self._event("limit", source="headers", rpm=limits.rpm, tpm=limits.tpm)
            self._headers = limits
            self._follow_headers()
        if isinstance(outcome, Failure):
            self.concurrency.failed()
        if isinstance(outcome, Reply):
            self.breaker.answered(ticket.serial)
            self.concurrency.answered(ticket.serial, ticket.load, latency)
            if self._counts_tokens:
                tokens, output = self._meter.settle(ticket.reserved, outcome.usage, self._headers)
                for rates in (self._rates, self._shared.rates):
                    rates.tokens.settle(tokens)
                    rates.output.settle(output)
        elif outcome.cause is Cause.WORKER:  # says nothing of the provider or the request
            during_outage = True
        elif outcome.cause.action is Action.RETRY:
            during_outage = self._failed(ticket, outcome, latency, row)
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
        reason, search = self.breaker.reason, self.search
        # The breaker probes too seldom for a quota, and then waits for a reply, which may be slow.
        if reason is None or (
            reason.cause is Cause.RATE_LIMIT
            and search.per_second is not None
            and self._now() + (reason.retry_after or 0) < self.breaker.since + LONGEST_CLOSURE
        ):
            return search.hold_until
        return max(search.hold_until, self.breaker.resume_at)

    async def _take_quota(self, reserved: Reservation) -> Ticket | None:
        """Wait for the rate limiters. Return None if the lane was held meanwhile."""
        shared = self._shared
        await self._rates.take(reserved)
        # What is shared comes last, so that a slow model holds none of it while it waits.
        if shared.slots:
            await shared.slots.acquire()
        await shared.rates.take(reserved)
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
        if self._serial == 1:
            self._started = now
        is_searching = self.search.per_second is not None
        self.search.sent(now)
        if is_searching:
            self._follow_search()
        return Ticket(self._serial, self.in_flight, reserved)

    def _failed(
        self, ticket: Ticket, failure: Failure, latency: float, row: Hashable | None
    ) -> bool:
        now = self._now()
        if failure.cause is Cause.RATE_LIMIT:
            self.search.refused(ticket.serial, failure.retry_after, now - latency, now)
            self._follow_search()
            row = row if ticket.serial > self._sent_before_headers else None
        elif failure.cause is Cause.TIMEOUT:
            self.concurrency.timed_out(ticket.load)
        return self.breaker.failed(ticket.serial, failure, now, row)

    def _follow_headers(self) -> None:
        """Take up new limits. They account for any 429s of the calls that went out unpaced."""
        was_paced = self._is_paced
        # With slow replies, the quota has paid for most of the calls in flight by now.
        rpm = self._headers.rpm or 0
        unpaid = self._serial - int(rpm / 60 * (self._now() - self._started))
        self._follow_limits(sent=max(min(self.in_flight, unpaid, int(rpm)), 1))
        if self._is_paced and not was_paced:
            self._sent_before_headers = self._serial
            self.search.disregard_sent()

    def _follow_search(self) -> None:
        limit = self.search.limit if self.search.per_second else 0
        if abs(limit - self._reported_limit) > self._reported_limit / 10:
            self._reported_limit = limit
            self._event("limit", source="429s", rpm=round(limit * 60, 1) or None)
            if not limit:
                self.concurrency.ramp_again(self.in_flight)
        self._follow_limits()

    def _follow_limits(self, sent: int = 1) -> None:
        own, shared = self._rates, self._shared.rates
        own.follow(self._headers, self.search.per_second, sent)
        pace = min(own.requests.per_second, shared.requests.per_second)
        self.rpm = pace * 60 if pace < math.inf else None
        self._counts_tokens = own.counts_tokens or shared.counts_tokens
        self._is_paced = self._counts_tokens or self.rpm is not None
        self._is_free = not (self._is_paced or self._shared.slots)

    def _report_pause(self) -> None:
        if reason := self.breaker.reason:
            self._event("pause", cause=reason.cause, message=reason.message)
        else:
            self._event("resume", seconds=round(self._now() - self.breaker.since, 1))
            self.concurrency.ramp_again(self.in_flight)
