"""A hard limit on spending. The most that a call can cost is reserved first, and released after."""

import asyncio
import math
from collections.abc import Callable
from typing import NamedTuple

ROUNDING = 1e-9  # dollars: ten calls of 0.10 must fit into 1.00
_AMPLE = 3  # times the forecast, which leaves out judges that are asked again
_UNPROVEN_CALLS = 8  # may go at once, even while it is unknown whether their token cap holds


class Bounds(NamedTuple):
    """The most that a call can cost, in dollars."""

    within_cap: float
    beyond_cap: float  # if its token cap does not hold


class Budget:
    """What a run may still spend. Without a limit, everything fits."""

    def __init__(self, limit: float | None, spent: float, max_cost: float) -> None:
        self.has_limit = limit is not None
        self._limit, self.spent = math.inf if limit is None else limit, spent
        self.max_cost = max_cost  # of all the calls that the run set out to make
        self.is_spent = False
        self._reserved, self._reservations = 0.0, 0
        self._turn = asyncio.Lock()  # first come, first served: a costly call is not starved
        self._released = asyncio.Event()

    @property
    def left(self) -> float:
        return self._limit - self.spent

    @property
    def may_bind(self) -> bool:
        """Whether the budget could end the run before all its calls are made."""
        return self.left < self.max_cost * _AMPLE

    def try_reserve(self, usd: float | None, *, adds_to_one: bool = False) -> bool:
        """Make a reservation, or add to one. None is an amount for which no bound is known."""
        if usd is None or not self.has_limit:
            return not self.has_limit
        if self.is_spent or self._reserved + usd > self.left + ROUNDING:
            return False
        self._reserved += usd
        self._reservations += not adds_to_one
        return True

    async def reserve(self, bounds: Callable[[], Bounds]) -> float | None:
        """Wait until a call fits, and return what is reserved for it.

        None if it never will, which ends the run for all lanes. `bounds` is asked anew after each
        wait, since replies show what calls cost.
        """
        if not self._turn.locked() and self.try_reserve(usd := self._amount(*bounds())):
            return usd
        async with self._turn:
            while not self.try_reserve(usd := self._amount(*bounds())):
                if self.is_spent or not self._reservations:
                    self.is_spent = True
                    return None
                self._released.clear()
                await self._released.wait()
        return usd

    def _amount(self, within_cap: float, beyond_cap: float) -> float:
        if beyond_cap <= within_cap:
            return within_cap
        return max(within_cap, min(beyond_cap, self.left / _UNPROVEN_CALLS))

    def release(self, reserved: float | None, charge: float = 0) -> None:
        """End a reservation. `charge` is what may have been spent beyond the replies stored."""
        if reserved is not None and self.has_limit:
            self._reservations -= 1
            self._reserved = self._reserved - reserved if self._reservations else 0.0
            self.spent += charge
            self._released.set()
