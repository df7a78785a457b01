"""Finds a rate limit from 429s alone.

Time is cut into rounds. A lane cruises just under the rate that was last accepted, and now and then
tries a round above it. If more gets through, it keeps climbing. So a 429 that has nothing to do
with our rate costs little, and a limit that lifts is found again.
"""

_CRUISE = 0.96  # of the accepted rate
_PROBES = (1.2, 1.3, 1.5, 2.0)  # rounds above it, while each gets more through
_CRUISE_ROUNDS = 8
_ROUND_SECONDS, _ROUND_CALLS = 1.0, 16
_TOO_MANY_REFUSED = 0.2
_SLOWEST = 1 / 60


class RateSearch:
    def __init__(self) -> None:
        self.per_second: float | None = None  # None until the first 429
        self.accepted = 0.0
        self._start: float | None = None
        self._sent = self._refused = 0
        self._cruised = self._climbed = 0

    def sent(self, now: float) -> None:
        if self._start is None:
            self._start = now
        seconds = now - self._start
        if self.per_second is None and not self._refused:
            if seconds > 60:
                self._start, self._sent = now - seconds / 2, self._sent // 2
        elif seconds >= _ROUND_SECONDS or self.per_second is None:
            overrun = self._refused >= 3 and self._refused > self._sent * _TOO_MANY_REFUSED
            if self._sent > self._refused and (
                self.per_second is None or overrun or self._sent >= _ROUND_CALLS
            ):
                self._end_round((self._sent - self._refused) / max(seconds, 1), overrun)
                self._start, self._sent, self._refused = now, 0, 0
        self._sent += 1

    def refused(self) -> None:
        self._refused += 1

    def _end_round(self, accepted: float, overrun: bool) -> None:
        probing = self._cruised >= _CRUISE_ROUNDS
        if self.per_second is None or overrun:
            self.accepted, self._climbed = accepted, 0
            self._cruised = 0 if overrun else _CRUISE_ROUNDS
        elif probing and accepted > self.accepted * 1.08:
            self.accepted, self._climbed = accepted, self._climbed + 1
        elif probing:
            self.accepted = accepted if self._refused else self.accepted
            self._cruised = self._climbed = 0
        else:
            self._cruised += 1
        probe = _PROBES[min(self._climbed, len(_PROBES) - 1)]
        gain = probe if self._cruised >= _CRUISE_ROUNDS else _CRUISE
        self.per_second = max(self.accepted * gain, _SLOWEST)
