"""Even pacing of requests or tokens, on top of aiolimiter.

aiolimiter alone opens with a full burst, refuses amounts above its capacity, serves the smallest
waiter first, and cannot refund or change its rate. Here each taker waits its turn, and goes as soon
as the taker before it has been paid for.
"""

import asyncio

from aiolimiter import AsyncLimiter

_SLACK = 0.008  # seconds of a late timer that are made up for; more would be a burst
_MOST_CREDIT = 1.0  # seconds' worth of refunds that may pile up


class Pacer:
    def __init__(self, per_second: float, debt: float = 0) -> None:
        self.per_second = per_second
        self._limiter = AsyncLimiter(per_second, 1)
        self._limiter_rate = per_second
        self._debt = debt  # owed beyond what the limiter holds; below 0, a credit
        self._turn = asyncio.Lock()

    async def take(self, amount: float) -> None:
        async with self._turn:
            if self._debt > 0:
                debt, self._debt = self._debt, 0
                await self._pay(debt)
            credit = min(-self._debt, amount) if self._debt < 0 else 0
            self._debt += credit
            await self._pay(amount - credit)

    def settle(self, difference: float) -> None:
        """Charge more than was taken, or with a negative difference refund some."""
        self._debt = max(self._debt + difference, min(difference, -self.per_second * _MOST_CREDIT))

    async def _pay(self, amount: float) -> None:
        await self._acquire(amount)
        if self._limiter_rate != self.per_second:
            self._limiter, self._limiter_rate = AsyncLimiter(self.per_second, 1), self.per_second
            await self._acquire(amount)

    async def _acquire(self, amount: float) -> None:
        # `max_rate` sets the capacity and leaves the speed of refilling alone.
        self._limiter.max_rate = amount + self._limiter_rate * _SLACK
        await self._limiter.acquire(amount)
