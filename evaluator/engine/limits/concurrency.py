"""How many calls a lane may have in flight.

It starts with a few. A refusal comes back at once, so if none does, the limit rises by the clock
without waiting for replies. For a self-hosted server, replies then show a rate that it can keep
up, and the limit rises only so far that the last in line would still be in good time. It widens
call by call, not in waves, so that a quota is met with few calls on their way.
"""

import math

from evaluator.providers.lane_limits import LaneLimits

_FIRST_WAIT = 0.5  # seconds, within which a bad key or parameter is refused
# Seconds in which the width grows by a factor of e: to a ceiling that the sweep states, to one
# that it does not, and on a self-hosted server that has not replied yet.
_STATED_RAMP, _USUAL_RAMP, _UNMEASURED_RAMP = 0.1, 1.0, 4.0
_MAX_UNMEASURED_WIDTH = 256
# Calls a second that quick replies may add each second. A quota by the minute ends without
# warning, and all the calls that leave before its first 429 is back are refused too.
_MAX_ACCELERATION = 40
_LATE_STEP = 0.05  # seconds of a late timer that the ramp makes up for
_SHORTEST_ROUND = 4  # replies
_OPENING_CALLS = 16  # their mean latency stands for that of a server without a queue
_SHORT_QUEUE, _HARMLESS_WAIT = 8, 1.0  # times that latency, and seconds


class ConcurrencyLimit:
    """The `width` is how many calls may be in flight now. It ramps up to a goal."""

    def __init__(self, limits: LaneLimits, ceiling: int) -> None:
        self._ceiling, self._timeout = ceiling, limits.provider.timeout
        self._ramp = _STATED_RAMP if limits.concurrency else _USUAL_RAMP
        self._keep_queue_short = self._is_unmeasured = (
            limits.is_self_hosted and not limits.concurrency
        )
        self.width = self._first = min(limits.first_width, ceiling)
        self._goal = min(_MAX_UNMEASURED_WIDTH, ceiling) if self._is_unmeasured else ceiling
        self._opens_at = math.inf  # when the first wait for refusals ends; 0 once it may widen
        self._next_step = 0.0
        # Seconds between steps, which count only between this lane's ramp and the unmeasured one.
        self._step = math.inf if self._is_unmeasured else 0.0
        self._opening: list[float] = []
        self._loads: list[int] = []  # of this round
        self._latencies: list[float] = []

    @property
    def wanted_workers(self) -> int:
        """The calls to have at hand: enough for the width and its next steps."""
        return min(self._goal, self.width + self.width // 4 + 1)

    def wait(self, in_flight: int, now: float, *, is_paced: bool) -> float:
        """Return the seconds until there is room, unless a call ends first. Widen if it is time."""
        if in_flight and self._opens_at == math.inf:
            self._opens_at = now + _FIRST_WAIT
        if in_flight < self.width:
            return 0
        if in_flight >= self._goal:
            return math.inf
        if now < (allowed := max(self._opens_at, 0 if is_paced else self._next_step)):
            return allowed - now
        due = max(min(self._next_step, now), now - _LATE_STEP)
        step = min(max(self._step, self._ramp / self.width), _UNMEASURED_RAMP / self.width)
        self._next_step = due + step
        self.width, self._opens_at = in_flight + 1, 0
        return 0

    def ramp_again(self, in_flight: int) -> None:
        """Narrow the limit after a pause or a slow pace, when its whole width would be a burst."""
        self.width = min(self.width, max(self._first, in_flight))

    def answered(self, serial: int, load: int, latency: float) -> None:
        """Note a reply. `load` is how many calls were in flight when it left, itself included."""
        if serial <= _OPENING_CALLS or not self._opening:
            self._opening.append(latency)
            self._opens_at = 0
        self._observe(load, latency)

    def failed(self) -> None:
        """Start the first wait again, unless it is over."""
        if self._opens_at:
            self._opens_at = math.inf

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
        if self._ramp == _USUAL_RAMP:
            self._step = 1 / (_MAX_ACCELERATION * (usual or self._timeout))
        room = max(self._timeout - usual, 0)
        tolerated = usual + room / 4
        if self._keep_queue_short:
            tolerated = min(tolerated, max(usual * _SHORT_QUEUE, _HARMLESS_WAIT))
        # Little's law, on average and for the last in line, which says more while the load rises.
        per_second = max(
            sum(loads) / (sum(latencies) or 1e-6), max(loads) / (max(latencies) or 1e-6)
        )
        if self._is_unmeasured:
            self._is_unmeasured, self._goal, self._next_step = False, self.width, 0
        is_late = sum(latencies) / len(latencies) > usual + room / 2
        rounded = math.floor if is_late else round
        safe = min(max(rounded(per_second * tolerated), 1), self._ceiling)
        if safe > self._goal or is_late:
            self._goal = safe
            self.width = min(self.width, safe)
