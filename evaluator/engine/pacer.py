"""Even pacing of requests or tokens, on top of aiolimiter.

aiolimiter alone opens with a full burst, refuses amounts above its capacity, serves the smallest
waiter first, and cannot refund or change its rate. Here it counts seconds, whatever the rate. Each
taker waits its turn, and goes as soon as the taker before it has been paid for.
"""

import asyncio
import math

from aiolimiter import AsyncLimiter

_SLACK = 0.01  # seconds of a late timer that are made up for; more would be a burst
_MOST_CREDIT = 10.0  # seconds' worth of refunds that may pile up
_DISCOUNT = 0.25  # the most of an amount that credit pays for, so that a refund makes no burst


class Pacer:
    def __init__(self, per_second: float, debt: float = 0) -> None:
        self.per_second = per_second
        self._seconds = AsyncLimiter(1, 1)
        self._debt = debt  # owed beyond what the limiter holds; below 0, a credit
        self._turn = asyncio.Lock()

    async def take(self, amount: float) -> None:
        async with self._turn:
            if self._debt > 0:
                debt, self._debt = self._debt, 0
                await self._pay(debt)
            credit = min(max(-self._debt, 0), amount * _DISCOUNT)
            self._debt += credit
            await self._pay(amount - credit)

    def settle(self, difference: float) -> None:
        """Charge more than was taken, or with a negative difference refund some."""
        self._debt = max(self._debt + difference, -self.per_second * _MOST_CREDIT)

    async def _pay(self, amount: float) -> None:
        # `max_rate` sets the capacity and leaves the speed of refilling alone.
        self._seconds.max_rate = _SLACK
        await self._seconds.acquire(0)
        self._seconds.max_rate = math.inf
        await self._seconds.acquire(amount / self.per_second)  # at the rate after the wait
