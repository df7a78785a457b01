"""Finds a rate limit from 429s alone.

A quota holds for a second or for a minute, so at a 429 it is about what was accepted in the last of
either. The lane drops a little below that, slowly returns, and beyond it rises ever faster until
the next 429: a limit that lifts is found again. While every call is refused, it holds back, and
if that lasts it goes by the last minute alone.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from evaluator.engine.limits.noise import Noise, Totals

_DROP = 0.07
_RETURN_CALLS, _RETURN_SECONDS = 60, 3.0  # until the pace is back at the limit: the longer of these
_CLIMB = 0.25
_LIFTED = 32  # times the limit that was found: there is none any more
_FEWEST_CALLS = 10  # to judge a slow pace by
_SPENT, _SURELY_SPENT = 3, 6  # refusals in a row, when the quota has run out for now
# Calls a second, and what each drop leaves of it: a very low rate needs more than a few 429s.
_FIRST_FLOOR, _FLOOR_KEPT = 5.0, 0.9
_LONGEST_HOLD, _SHORTEST_PROBE = 6.0, 0.5
# So many refusals of calls already on their way, or so many seconds' worth, stop the lane at once.
_BURST, _BURST_SECONDS = 8, 0.25
# After a hold of a second the quota may still be spent, so the pace starts low and grows by call.
_RESTART_PACE, _RESTART_GAIN = 5.0, 1.25
# Seconds of nothing but refusals that show a quota by the minute. Longer ones are an outage.
_SHORTEST_CLOSURE, LONGEST_CLOSURE = 15.0, 65.0
_BRIEF_CLOSURE = 2.0  # too long for a quota by the second: it may be the end of a minute
_MARK_SECONDS = 0.02
_SHARED_SECONDS = 120.0  # for which a lane's calls count there, after its latest 429


@dataclass
class SharedCounts:
    """The calls of a provider's lanes that draw 429s, which may all be using one quota.

    What one lane gives up the next may take, so only together can they tell a limit from noise.
    """

    sent: int = 0
    accepted: int = 0


class RateSearch:
    """Estimates one lane's rate limit, and gives the pace to keep in `per_second`."""

    def __init__(self, shared: SharedCounts) -> None:
        self._shared, self._shares_until = shared, -math.inf
        self.per_second: float | None = None  # None while no limit is in sight
        self.limit = 0.0  # calls a second, as last found
        self.hold_until = 0.0
        self._noise = Noise()
        self._sent = self._accepted = 0  # a call is accepted until it is refused
        self._marks: deque[tuple[float, int]] = deque(maxlen=round(61 / _MARK_SECONDS))
        self._next_mark = 0.0
        self._sent_at_drop = self._accepted_at_refusal = self._streak = 0
        self._accepted_at_drop = self._held_for = 0
        self._return_calls, self._floor = 1.0, _FIRST_FLOOR
        self._closed_at = self._refused_at = 0.0  # the streak's first refusal, and its latest
        self._counted_from = -math.inf  # no minute's quota started before this
        self._burst_left, self._restart_pace = 0, math.inf
        self._is_by_minute = False

    def sent(self, now: float) -> None:
        if now >= self._next_mark:
            self._marks.append((now, self._accepted))
            self._next_mark = now + _MARK_SECONDS
        self._sent += 1
        self._accepted += 1
        if now < self._shares_until:
            self._shared.sent += 1
            self._shared.accepted += 1
        if self.per_second is not None:
            beyond = (self._sent - self._sent_at_drop) / self._return_calls - 1
            gain = math.exp(_DROP * beyond + _CLIMB * max(beyond, 0) ** 2)
            self._restart_pace *= _RESTART_GAIN
            self.per_second = min(self.limit * gain, self._restart_pace) if gain < _LIFTED else None
            self._is_by_minute &= self.per_second is not None

    def disregard_sent(self) -> None:
        """Draw no conclusion from a 429 for any of the calls sent so far."""
        self._sent_at_drop = self._sent

    def refused(self, serial: int, retry_after: float | None, sent_at: float, now: float) -> None:
        """Note a 429. `serial` is the call's position among those that were `sent`, from 1."""
        self._accepted -= 1
        if sent_at < self._shares_until:
            self._shared.accepted -= 1
        self._shares_until = now + _SHARED_SECONDS
        if self._accepted > self._accepted_at_refusal:
            self._streak = 0
        self._accepted_at_refusal = self._accepted
        if serial <= self._sent_at_drop:  # nothing new, but the last estimate took it for accepted
            if self.per_second is not None:
                self._count_towards_burst(retry_after, now)
                self._set_limit(self.limit, sent_at)
            return
        if self._noise.explains(self._sent):
            return
        self._streak += 1
        if self._streak >= _SURELY_SPENT or (self._streak >= _SPENT and (retry_after or 0) > 2):
            self._noise.stop_ignoring()
        elif self._noise.is_proved(Totals(now, self._shared.sent, self._shared.accepted)):
            self.per_second = None
            return
        if self.per_second is None or serial > self._sent_at_drop + _BURST:
            self._burst_left = max(_BURST, round((self.per_second or 0) * _BURST_SECONDS))
        self._sent_at_drop = self._sent
        self._floor *= _FLOOR_KEPT
        if self._streak == 1:
            self._start_streak(now)
        self._refused_at = now
        closure = now - self._closed_at + (retry_after or 0)
        if closure > _SHORTEST_CLOSURE:
            self._is_by_minute = closure < LONGEST_CLOSURE
        pace = self.per_second and (self.per_second if self._streak == 1 else self.limit)
        if pace and self._restart_pace < self.limit:  # refused again before the pace was back
            pace = min(self.limit, max(self._restart_pace, self._accepted_since(now - 60) / 60))
        self._restart_pace = math.inf
        self._hold_back(now, self._hold(retry_after, now))
        self._set_limit(pace, sent_at)

    def _count_towards_burst(self, retry_after: float | None, now: float) -> None:
        self._burst_left -= 1
        if not self._burst_left:
            self.disregard_sent()
            self._noise.stop_ignoring()
            self._hold_back(now, min(max(retry_after or 0, 1), 60))

    def _start_streak(self, now: float) -> None:
        # A pace that has not held for long is a guess, and is put to the test sooner.
        held_for = self._accepted - self._accepted_at_drop
        self._held_for = max(held_for, self._held_for // 2)
        self._accepted_at_drop = self._accepted
        was_closed = self.hold_until - self._closed_at > _BRIEF_CLOSURE
        if was_closed and held_for > _FEWEST_CALLS and not self._is_by_minute:
            self._counted_from = self._refused_at
        self._closed_at = now

    def _hold_back(self, now: float, seconds: float) -> None:
        self.hold_until = max(self.hold_until, now + seconds)
        if seconds >= 1 or (self._is_by_minute and self._streak > 1):
            self._restart_pace = _RESTART_PACE

    def _hold(self, retry_after: float | None, now: float) -> float:
        if self._streak < _SPENT or not retry_after:
            return self._until_probe(now)
        wait_did_not_help = self._streak > _SURELY_SPENT
        return max(min(retry_after, 60), self._until_probe(now) if wait_did_not_help else 0)

    def _until_probe(self, now: float) -> float:
        if self._is_by_minute and self._streak > 1:
            # The quota is most likely to return a minute after the first call that it counted.
            away = abs(self._first_mark(self._minute_start)[0] + 60 - now)
            return min(max(away, _SHORTEST_PROBE), _LONGEST_HOLD)
        intervals = 2.5 ** min(self._streak - 2, 20) if self._streak > 1 else 0
        return min(intervals / (self.per_second or 4), _LONGEST_HOLD)

    def _set_limit(self, before: float | None, then: float) -> None:
        """Estimate the limit from the calls accepted until `then`, at least half of `before`."""
        if self._is_by_minute and (accepted := self._accepted_since(self._minute_start)) > 0:
            # Spread out. Each rush through a minute's quota ends with all in flight refused.
            self.limit, self._return_calls = accepted / 60, accepted
            self.per_second = min(self.limit * math.exp(-_DROP), self._restart_pace)
            return
        by_minute = self._accepted_since(then - 60) / 60
        if by_minute <= 0:  # the provider is closed, which says nothing of its rate
            self.per_second = None
            return
        spans = {1, min(max(1, _FEWEST_CALLS / (before or math.inf)), 60)}
        limit = max(by_minute, *(self._accepted_since(then - s - _MARK_SECONDS) / s for s in spans))
        self.limit = max(min(before, max(limit, before / 2)) if before else limit, self._floor)
        self.per_second = min(self.limit * math.exp(-_DROP), self._restart_pace)
        calls = min(max(2 * self._held_for, _FEWEST_CALLS), _RETURN_CALLS)
        self._return_calls = max(calls, self.limit * _RETURN_SECONDS)

    @property
    def _minute_start(self) -> float:
        return max(self._closed_at - 60, self._counted_from)

    def _accepted_since(self, then: float) -> int:
        return self._accepted - self._first_mark(then)[1]

    def _first_mark(self, then: float) -> tuple[float, int]:
        """When the first call since `then` was sent, and how many were accepted before it."""
        first = bisect_left(self._marks, (then, 0))
        return self._marks[first] if first < len(self._marks) else (then, self._accepted)
