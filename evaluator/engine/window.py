"""How many calls a lane may have in flight.

It starts with a few and doubles each round trip. A server that queues instead of refusing shows as
latency that grows with the window: growth then stops, and near the deadline the window shrinks.
"""

from statistics import median

_FIRST = 4
_SHORTEST_ROUND = 4
_QUEUEING = 4  # times the best latency seen
_HARMLESS_WAIT = 1.0  # seconds


class Window:
    def __init__(self, ceiling: int, timeout: float) -> None:
        self.ceiling, self._timeout = ceiling, timeout
        self.width = min(_FIRST, ceiling)
        self._growing = True
        self._best = timeout
        self._round: list[float] = []
        self._round_length = _SHORTEST_ROUND

    def widen(self, width: float) -> None:
        """Skip the ramp where a known rate already paces the calls."""
        self.width = max(self.width, min(int(width), self.ceiling))

    def answered(self, latency: float, in_flight: int) -> None:
        if self._growing and in_flight * 2 >= self.width < self.ceiling:
            self.width += 1
        self._observe(latency)

    def timed_out(self) -> None:
        self._observe(self._timeout)

    def _observe(self, latency: float) -> None:
        self._round.append(latency)
        if len(self._round) < self._round_length:
            return
        typical, timeout = median(self._round), self._timeout
        self._best = min(self._best, typical)
        slowed = typical > 1.5 * self._best
        if typical >= timeout or (slowed and typical > timeout / 2):
            self.width = max(1, self.width // 2)
        tolerated = min(timeout / 8, max(_QUEUEING * self._best, _HARMLESS_WAIT))
        self._growing = typical < timeout and not (slowed and typical > tolerated)
        self._round, self._round_length = [], max(_SHORTEST_ROUND, self.width // 2)
