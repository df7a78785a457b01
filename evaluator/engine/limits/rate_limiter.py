"""Even pacing of requests or tokens, on top of aiolimiter.

aiolimiter alone opens with a full burst, refuses amounts above its capacity, serves the smallest
waiter first, and cannot refund or change its rate. Here it counts seconds, whatever the rate. Each
taker waits its turn, and goes as soon as the taker before it has been paid for. Time that a busy
machine loses is made up for, but never by putting more into one second than the rate allows.
"""

import asyncio
import math
from collections import deque

from aiolimiter import AsyncLimiter

_SLACK, _LEAST_SLACK = 0.1, 0.01  # seconds that are made up for
_SECOND = 1.01  # the shortest time over which a provider enforces its quota, and some jitter
_MAX_RECENT = 20_000  # takers: more than one process can send in a second
_ROUNDING = 0.0004  # seconds
_MAX_CREDIT = 10.0  # seconds' worth of refunds that may pile up
_DISCOUNT = 0.25  # the most of an amount that credit pays for, so that a refund makes no burst


class RateLimiter:
    """Spaces out its takers. At an infinite rate they pass at once."""

    def __init__(self, per_second: float = math.inf) -> None:
        self.per_second = per_second
        self.is_guess = False  # of a limit that has been met, where a spurt would only be refused
        self._limiter = AsyncLimiter(1, 1)
        self._debt = 0.0  # owed beyond what the limiter holds; below 0, a credit
        self._starts_at = 0.0
        self._paid = 0.0  # seconds in all
        # Each taker's time, and `_paid` then.
        self._recent: deque[tuple[float, float]] = deque(maxlen=_MAX_RECENT)
        self._turn = asyncio.Lock()

    @property
    def _slack(self) -> float:
        return _LEAST_SLACK if self.is_guess else _SLACK

    def set_rate(self, per_second: float, debt: float = 0) -> None:
        """Change the rate. If there was no limit before, start afresh, owing `debt`."""
        if self.per_second == math.inf:
            self._debt = 0
            if debt:  # paid off from now on, even if no taker comes for a while
                self._starts_at = asyncio.get_running_loop().time() + debt / per_second
            self._recent.clear()
        self.per_second = per_second

    async def take(self, amount: float) -> None:
        if self.per_second == math.inf:
            return
        async with self._turn:
            if not self._recent:
                await asyncio.sleep(self._starts_at - asyncio.get_running_loop().time())
                await self._charge(self._slack)  # nothing has been lost yet
            if self._debt > 0:
                debt, self._debt = self._debt, 0
                await self._charge(debt / self.per_second)
            # `max_rate` sets the capacity and leaves the speed of refilling alone.
            self._limiter.max_rate = self._slack + _ROUNDING
            if not self._limiter.has_capacity(0):
                await self._limiter.acquire(0)
            now = asyncio.get_running_loop().time
            if (wait := self._second_has_room_at() - now()) > 0:
                await asyncio.sleep(wait)
            self._recent.append((now(), self._paid))
            credit = min(max(-self._debt, 0), amount * _DISCOUNT)
            self._debt += credit
            await self._charge((amount - credit) / self.per_second)

    def settle(self, difference: float) -> None:
        """Charge more than was taken, or with a negative difference refund some."""
        self._debt = max(self._debt + difference, -self.per_second * _MAX_CREDIT)

    async def _charge(self, seconds: float) -> None:
        # In whole milliseconds, like uvloop's clock: the limiter would spin through a fraction.
        before, self._paid = self._paid, self._paid + seconds
        if milliseconds := round(self._paid * 1000) - round(before * 1000):
            self._limiter.max_rate = math.inf
            await self._limiter.acquire(milliseconds / 1000)

    def _second_has_room_at(self) -> float:
        """Return the time from which one more taker does not overfill any second."""
        recent = self._recent
        while len(recent) > 1 and self._paid - recent[1][1] >= _SECOND:
            recent.popleft()
        if recent and (since := self._paid - recent[0][1]) >= _SECOND:
            # A little less than all of it, or each timer's lateness would add up.
            return recent[0][0] + since - (_SECOND - 1) / 2
        return -math.inf
