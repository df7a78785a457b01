"""A hard limit on spending. Each call's worst case is reserved first, and settled after."""

import asyncio

ROUNDING = 1e-9  # dollars: ten calls of 0.10 must fit into 1.00
_AMPLE = 3  # times the worst case, which leaves out judges that are asked again


class Budget:
    def __init__(self, limit: float, spent: float, worst_total: float) -> None:
        self.limit, self.spent = limit, spent
        self.worst_total = worst_total  # of all the calls that the run set out to make
        self.is_spent = False
        self._reserved, self._reservations = 0.0, 0
        self._turn = asyncio.Lock()  # first come, first served: a dear call is not starved
        self._settled = asyncio.Event()

    @property
    def left(self) -> float:
        return self.limit - self.spent

    @property
    def may_bind(self) -> bool:
        return self.left < self.worst_total * _AMPLE

    def try_reserve(self, worst: float) -> bool:
        if self.is_spent or self._reserved + worst > self.left + ROUNDING:
            return False
        self._reserved += worst
        self._reservations += 1
        return True

    async def reserve(self, worst: float) -> bool:
        """Wait until the call fits. False if it never will, which ends the run for all lanes."""
        async with self._turn:
            while not self.try_reserve(worst):
                if self.is_spent or not self._reservations:
                    self.is_spent = True
                    return False
                self._settled.clear()
                await self._settled.wait()
        return True

    def settle(self, worst: float, cost: float) -> None:
        self._reservations -= 1
        self._reserved = self._reserved - worst if self._reservations else 0.0
        self.spent += cost
        self._settled.set()
