"""What every attempt passes before it is sent: the pause, the window and the pacers.

A limit comes from the sweep, from the provider's headers or from its 429s, and the lowest holds.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from evaluator.calls import (
    BYTES_PER_TOKEN,
    Action,
    Cause,
    Failure,
    Message,
    Outcome,
    Reply,
    request_bytes,
)
from evaluator.engine.breaker import Breaker
from evaluator.engine.pacer import Pacer
from evaluator.engine.rate_search import RateSearch
from evaluator.engine.window import Window
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.limits import Limits
from evaluator.providers.settings import Quota

DEFAULT_CONCURRENCY = 1024
_HEADROOM = 0.99  # of a stated limit: calls do not arrive as evenly as they leave
_FIRST_OUTPUT_GUESS = 256
_MEMORY = 0.9  # of the running means


class Ticket(NamedTuple):
    serial: int
    request_bytes: int = 0  # 0 where no tokens were reserved
    tokens: float = 0
    output_tokens: float = 0


def _per_second(per_minute: float) -> float:
    return per_minute * _HEADROOM / 60


class SharedQuota:
    """A provider's own limits, which hold for all its models together."""

    def __init__(self, quota: Quota) -> None:
        self.requests = Pacer(_per_second(quota.rpm)) if quota.rpm else None
        self.tokens = Pacer(_per_second(quota.tpm)) if quota.tpm else None
        self.concurrency = quota.concurrency
        self.slots = asyncio.Semaphore(quota.concurrency) if quota.concurrency else None


def concurrency_ceiling(endpoint: Endpoint, model: str) -> int:
    own = endpoint.settings.models.get(model)
    stated = filter(None, [endpoint.settings.concurrency, own.concurrency if own else None])
    return min(stated, default=DEFAULT_CONCURRENCY)


class Gate:
    def __init__(
        self,
        endpoint: Endpoint,
        model: str,
        ceiling: int,
        shared: SharedQuota | None,
        event: Callable[..., None],
    ) -> None:
        """`shared` is None where this lane is its provider's only one."""
        settings = endpoint.settings
        own = [settings.models.get(model), None if shared else settings]
        self._told_rpm = min((q.rpm for q in own if q and q.rpm), default=None)
        self._told_tpm = min((q.tpm for q in own if q and q.tpm), default=None)
        self._shared_tpm = settings.tpm
        self._shared, self._counted, self._event = shared, endpoint.preset.tokens_counted, event
        self.window = Window(ceiling, settings.timeout)
        self.breaker = Breaker(settings.outage_wait)
        self.in_flight = 0
        self._search = RateSearch()
        self._searched: float | None = None
        self._headers = Limits()
        self._requests: Pacer | None = None
        self._tokens: Pacer | None = None
        self._output_tokens: Pacer | None = None
        self._tokens_per_byte, self._mean_output = 1 / BYTES_PER_TOKEN, -1.0
        self._serial = self._waiting = 0
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()
        self._is_paced = False
        self._set_rates()

    @property
    def rpm(self) -> float | None:
        """The pace that is kept now, if any."""
        pacers = filter(None, [self._requests, self._shared.requests if self._shared else None])
        return min((pacer.per_second * 60 for pacer in pacers), default=None)

    def try_admit(self) -> Ticket | None:
        """The way through when there is nothing to wait for."""
        if self._is_paced or self._waiting or self.breaker.reason is not None:
            return None
        return self._enter(0, 0, 0) if self.in_flight < self.window.width else None

    async def admit(self, messages: list[Message], cap: int | None) -> Ticket | Failure:
        """Wait in line. A request that no minute's tokens could cover fails at once."""
        size = request_bytes(messages)
        quota = min(filter(None, [self._told_tpm, self._shared_tpm]), default=None)
        least = size * self._tokens_per_byte + (cap or 0) * (self._counted == "reserved")
        if quota is not None and least > quota:
            return Failure(
                Cause.TOO_LONG,
                f"the request needs more than the whole quota of {quota:g} tokens a minute. "
                "Shorten it or raise tpm, then run with --retry-failed",
            )
        self._waiting += 1
        try:
            async with self._turn:
                return await self._pass(size, cap)
        finally:
            self._waiting -= 1

    def settle(
        self, ticket: Ticket, outcome: Outcome, limits: Limits | None, latency: float, is_news: bool
    ) -> bool:
        """Learn from an attempt. True if its failure was the outage's and not the job's."""
        paused, excused = self.breaker.reason, False
        if isinstance(outcome, Reply):
            self.breaker.answered(ticket.serial)
            self.window.answered(latency, self.in_flight)
            if self._is_paced:
                self._settle_tokens(ticket, outcome)
                self.window.widen((self.rpm or 0) / 60 * min(latency, 1) * 2)
        elif outcome.cause.action is not Action.RETRY:
            self.breaker.answered(ticket.serial)
        else:
            excused = self.breaker.failed(ticket.serial, outcome, monotonic(), is_news=is_news)
            if outcome.cause is Cause.RATE_LIMIT:
                self._search.refused()
            elif outcome.cause is Cause.TIMEOUT:
                self.window.timed_out()
        if limits is not None and limits[:3] != self._headers[:3]:
            self._headers = limits
            self._event("limit", source="headers", rpm=limits.rpm, tpm=limits.tpm)
            self._set_rates()
        if paused is None and self.breaker.reason is not None:
            self._event(
                "pause", cause=self.breaker.reason.cause, message=self.breaker.reason.message
            )
        elif paused is not None and self.breaker.reason is None:
            self._event("resume", seconds=round(monotonic() - self.breaker.since, 1))
        self.leave()
        return excused

    def leave(self) -> None:
        """Give up a ticket's place. `settle` does so too."""
        self.in_flight -= 1
        if self._shared is not None and self._shared.slots is not None:
            self._shared.slots.release()
        if self._waiting:
            self._changed.set()

    async def _pass(self, size: int, cap: int | None) -> Ticket:
        shared = self._shared
        while True:
            await self._wait_for_room()
            if shared is not None and shared.slots is not None:
                await shared.slots.acquire()
            was_paused = self.breaker.reason is not None
            tokens, output = self._estimate(size, cap)
            takes = [(self._output_tokens, output), (self._tokens, tokens)]
            takes += [(shared.tokens, tokens)] if shared else []
            takes += [(self._requests, 1), (shared.requests if shared else None, 1)]
            for pacer, amount in takes:
                if pacer is not None:
                    await pacer.take(amount)
            if self.breaker.reason is None:
                return self._enter(size, tokens, output)
            if was_paused and monotonic() >= self.breaker.resume_at:
                self.breaker.probing(monotonic())
                return self._enter(size, tokens, output)
            if shared is not None and shared.slots is not None:
                shared.slots.release()

    async def _wait_for_room(self) -> None:
        while True:
            pause = self.breaker.resume_at - monotonic() if self.breaker.reason else 0
            if pause <= 0 and self.in_flight < self.window.width:
                return
            self._changed.clear()
            timer = pause > 0 and asyncio.get_running_loop().call_later(pause, self._changed.set)
            await self._changed.wait()
            if timer:
                timer.cancel()

    def _enter(self, size: int, tokens: float, output: float) -> Ticket:
        self.in_flight += 1
        self._serial += 1
        self._search.sent(monotonic())
        if self._search.per_second != self._searched:
            self._searched = self._search.per_second
            self._event("limit", source="429s", rpm=round(self._search.accepted * 60))
            self._set_rates()
        return Ticket(self._serial, size, tokens, output)

    def _estimate(self, size: int, cap: int | None) -> tuple[float, float]:
        """The tokens to reserve: all that the token quota counts, and the output among them."""
        output = self._mean_output
        if output < 0:
            output = min(cap or _FIRST_OUTPUT_GUESS, _FIRST_OUTPUT_GUESS)
        return self._counted_tokens(size * self._tokens_per_byte, output, cap), output

    def _counted_tokens(self, input_tokens: float, output_tokens: float, cap: int | None) -> float:
        if self._counted == "input" or self._output_tokens is not None:
            return input_tokens
        return input_tokens + (cap if cap and self._counted == "reserved" else output_tokens)

    def _settle_tokens(self, ticket: Ticket, reply: Reply) -> None:
        input_tokens, output_tokens = reply.usage[:2]
        if input_tokens is None or output_tokens is None or not ticket.request_bytes:
            return
        memory = _MEMORY if self._mean_output >= 0 else 0
        per_byte = input_tokens / ticket.request_bytes
        self._tokens_per_byte = memory * self._tokens_per_byte + (1 - memory) * per_byte
        self._mean_output = memory * self._mean_output + (1 - memory) * output_tokens
        if self._counted != "reserved":
            difference = self._counted_tokens(input_tokens, output_tokens, None) - ticket.tokens
            for pacer in filter(None, [self._tokens, self._shared.tokens if self._shared else None]):
                pacer.settle(difference)
        if self._output_tokens is not None:
            self._output_tokens.settle(output_tokens - ticket.output_tokens)

    def _set_rates(self) -> None:
        def paced(pacer: Pacer | None, *rates: float | None, debt: float = 0) -> Pacer | None:
            rate = min(filter(None, rates), default=None)
            if pacer is None or rate is None:
                return None if rate is None else Pacer(rate, debt)
            pacer.per_second = rate
            return pacer

        rpm, tpm, output_tpm, told_rpm, told_tpm = (
            each and _per_second(each)
            for each in (*self._headers[:3], self._told_rpm, self._told_tpm)
        )
        # The calls sent before a limit was known count against it too.
        self._requests = paced(self._requests, told_rpm, rpm, self._searched, debt=self.in_flight)
        self._tokens = paced(self._tokens, told_tpm, tpm)
        self._output_tokens = paced(self._output_tokens, output_tpm)
        shared = self._shared
        self._is_paced = any([self._requests, self._tokens, self._output_tokens]) or (
            shared is not None and any([shared.requests, shared.tokens, shared.slots])
        )
