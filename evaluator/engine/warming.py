"""Lets one call put a shared prefix into a provider's cache before the others that have it go."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import monotonic

import anyio

from evaluator.core.prefix import Prefix, prefix_of
from evaluator.core.request import Request
from evaluator.providers.caching import LIFETIME

# A prefix is cached once the model has read it, which is long before a slow reply ends.
LEAST_HOLD, _LONGEST_HOLD = 3.0, 15.0  # seconds
_TOKENS_A_SECOND = 10_000
_MAX_TRIES = 3  # calls that go ahead and fail, before the rest go together


class Warming:
    """Holds a prefix's calls until one has a reply, or has had the time to read the prefix."""

    def __init__(self, prefix: Prefix) -> None:
        self.used = now = monotonic()
        self._until = now + min(LEAST_HOLD + prefix.tokens / _TOKENS_A_SECOND, _LONGEST_HOLD)
        self._turn = asyncio.Semaphore(0)  # the first call has it
        self._failures = 0

    @property
    def is_over(self) -> bool:
        return monotonic() >= self._until

    async def wait(self) -> bool:
        """Return True if this call is to go ahead, in place of one that failed."""
        with anyio.move_on_after(self._until - monotonic()):
            await self._turn.acquire()
            if not self.is_over:
                return True
            self._turn.release()
        return False

    def end_attempt(self, *, has_reply: bool) -> None:
        """Let all the calls go, or after a failure the next one."""
        self._failures += not has_reply
        if has_reply or self._failures >= _MAX_TRIES:
            self._until = -math.inf
        self._turn.release()


class Warmer:
    """Knows which of a lane's prefixes are cached by now."""

    def __init__(self, wait: Callable[[Awaitable[bool]], Awaitable[bool]]) -> None:
        """`wait` waits while another worker takes the caller's place, so other calls go on."""
        self._wait = wait
        self._warmings: dict[Prefix, Warming] = {}

    async def hold(self, request: Request) -> Warming | None:
        """Wait until a request may go. If it goes ahead, return the warming that it must end."""
        prefix = prefix_of(request.input, request.config.prefixes)
        if prefix is None or not prefix.is_warmed:
            return None
        warming, now = self._warmings.get(prefix), monotonic()
        if warming is None or now - warming.used > LIFETIME:
            warming = self._warmings[prefix] = Warming(prefix)
            return warming
        warming.used = now
        if warming.is_over:
            return None
        request.drop_input()  # thousands may wait, each with a long text
        return warming if await self._wait(warming.wait()) else None
