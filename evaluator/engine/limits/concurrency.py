"""How many calls a lane may have in flight.

It starts with a few. Replies show a rate that the server can keep up, and the limit rises only
so far that, were the server to queue all the rest, the last in line would still be in good time.
It widens call by call, not in waves, so that a limit is met with few calls on their way.
"""

import math

from evaluator.providers.lane_limits import LaneLimits

# Seconds in which the width grows by a factor of e: to a ceiling that the sweep states, or blindly.
_QUICK_RAMP, _WARY_RAMP = 0.25, 1.0
_LATE_STEP = 0.05  # seconds of a late timer that the ramp makes up for
_SHORTEST_ROUND = 4  # replies
_OPENING_CALLS = 16  # their mean latency stands for that of a server without a queue
_SHORT_QUEUE, _HARMLESS_WAIT = 8, 1.0  # times that latency, and seconds


class ConcurrencyLimit:
    """The `width` is how many calls may be in flight now. It ramps up to a goal."""

    def __init__(self, limits: LaneLimits, ceiling: int) -> None:
        self._ceiling, self._timeout = ceiling, limits.provider.timeout
        self._ramp = _QUICK_RAMP if limits.concurrency else _WARY_RAMP
        self._keep_queue_short = limits.may_queue and not limits.concurrency
        self.width = self._goal = self._first = min(limits.first_width, ceiling)
        self._next_step = 0.0
        self._opening: list[float] = []
        self._loads: list[int] = []  # of this round
        self._latencies: list[float] = []

    @property
    def wanted_workers(self) -> int:
        """The calls to have at hand: enough for the width and its next steps."""
        return min(self._goal, self.width + self.width // 4 + 1)

    def wait(self, in_flight: int, now: float, *, is_paced: bool) -> float:
        """The seconds until there is room, unless a call ends before. Widens if it is time to."""
        if in_flight < self.width:
            return 0
        if in_flight >= self._goal:
            return math.inf
        if not is_paced and now < self._next_step:
            return self._next_step - now
        due = max(min(self._next_step, now), now - _LATE_STEP)
        self._next_step = due + self._ramp / self.width
        self.width = in_flight + 1
        return 0

    def ramp_again(self, in_flight: int) -> None:
        """After a pause or a slow pace, the whole width at once would be a burst."""
        self.width = min(self.width, max(self._first, in_flight))

    def answered(self, serial: int, load: int, latency: float) -> None:
        """`load` is how many calls were in flight when this one left, itself included."""
        if serial <= _OPENING_CALLS or not self._opening:
            self._opening.append(latency)
        self._observe(load, latency)

    def timed_out(self, load: int) -> None:
        self._observe(load, self._timeout)

    def _observe(self, load: int, latency: float) -> None:
        self._loads.append(load)
        self._latencies.append(latency)
        if len(self._loads) >= _SHORTEST_ROUND and len(self._loads) * 8 >= self.width:
            self._end_round(self._loads, self._latencies)
            self._loads, self._latencies = [], []

    def _end_round(self, loads: list[int], latencies: list[float]) -> None:
        usual = sum(self._opening) / len(self._opening) if self._opening else 0
        room = max(self._timeout - usual, 0)
        tolerated = usual + room / 4
        if self._keep_queue_short:
            tolerated = min(tolerated, max(usual * _SHORT_QUEUE, _HARMLESS_WAIT))
        # Little's law, on average and for the last in line, who knows more while the load rises.
        per_second = max(
            sum(loads) / (sum(latencies) or 1e-6), max(loads) / (max(latencies) or 1e-6)
        )
        is_late = sum(latencies) / len(latencies) > usual + room / 2
        rounded = math.floor if is_late else round
        safe = min(max(rounded(per_second * tolerated), 1), self._ceiling)
        if safe > self._goal or is_late:
            self._goal = safe
            self.width = min(self.width, safe)
