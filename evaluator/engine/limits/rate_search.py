"""Finds a rate limit from 429s alone.

A quota holds for a second or for a minute, so at a 429 it is about what was accepted in the last of
either. The lane drops a little below that, creeps back up, and beyond it climbs ever faster until
the next 429: a limit that lifts is found again. While every call is refused, it holds back, and
if that lasts it goes by the last minute alone.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

from evaluator.engine.limits.noise import Noise, Tally

_DROP = 0.07
_RETURN_CALLS, _RETURN_SECONDS = 60, 3.0  # until the pace is back at the limit: the longer of these
_CLIMB = 0.25
_LIFTED = 32  # times the limit that was found: there is none any more
_FEWEST_CALLS = 10  # to judge a slow pace by
_SPENT, _SURELY_SPENT = 3, 6  # refusals in a row, when the quota has run out for now
# Calls a second, and what each drop leaves of it: a crawl needs more evidence than a few 429s.
_FIRST_FLOOR, _FLOOR_KEPT = 5.0, 0.9
_LONGEST_HOLD = 10.0
# Seconds of nothing but refusals that show a quota by the minute. Longer ones are an outage.
_SHORTEST_CLOSURE, _LONGEST_CLOSURE = 15.0, 65.0
_MARK_SECONDS = 0.02
_RIVAL_SECONDS = 120.0  # after a lane's latest 429


@dataclass
class Rivals:
    """The calls of a provider's lanes that draw 429s, which may be after one and the same quota.

    What one lane gives up the next may take, so only together can they tell a limit from noise.
    """

    sent: int = 0
    accepted: int = 0


class RateSearch:
    """Estimates one lane's rate limit, and gives the pace to keep in `per_second`."""

    def __init__(self, rivals: Rivals) -> None:
        self._rivals, self._rival_until = rivals, -math.inf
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
        self._closed_at = self._minute_rate = 0.0  # as of the streak's first refusal
        self._is_by_minute = False

    def sent(self, now: float) -> None:
        if now >= self._next_mark:
            self._marks.append((now, self._accepted))
            self._next_mark = now + _MARK_SECONDS
        self._sent += 1
        self._accepted += 1
        if now < self._rival_until:
            self._rivals.sent += 1
            self._rivals.accepted += 1
        if self.per_second is not None:
            beyond = (self._sent - self._sent_at_drop) / self._return_calls - 1
            gain = math.exp(_DROP * beyond + _CLIMB * max(beyond, 0) ** 2)
            self.per_second = self.limit * gain if gain < _LIFTED else None
            self._is_by_minute &= self.per_second is not None

    def refused(self, serial: int, retry_after: float | None, sent_at: float, now: float) -> None:
        """`serial` is the call's position among those that were `sent`, from 1."""
        self._accepted -= 1
        if sent_at < self._rival_until:
            self._rivals.accepted -= 1
        self._rival_until = now + _RIVAL_SECONDS
        if self._accepted > self._accepted_at_refusal:
            self._streak = 0
        self._accepted_at_refusal = self._accepted
        if serial <= self._sent_at_drop:  # nothing new, but the last estimate took it for accepted
            if self.per_second is not None:
                self._set_limit(self.limit, sent_at)
            return
        if self._noise.explains(self._sent):
            return
        self._streak += 1
        hold = self._hold(retry_after)
        if self._streak >= _SURELY_SPENT or (self._streak >= _SPENT and (retry_after or 0) > 2):
            self._noise.overrule()
        elif self._noise.is_proved(Tally(now, self._rivals.sent, self._rivals.accepted)):
            self.per_second = None
            return
        self._sent_at_drop, self.hold_until = self._sent, now + hold
        self._floor *= _FLOOR_KEPT
        if self._streak == 1:
            # A pace that has not held for long is a guess, and is put to the test sooner.
            self._held_for = max(self._accepted - self._accepted_at_drop, self._held_for // 2)
            self._accepted_at_drop = self._accepted
            self._closed_at, self._minute_rate = now, self._accepted_since(sent_at - 60) / 60
        closure = now - self._closed_at + (retry_after or 0)
        if closure > _SHORTEST_CLOSURE:
            self._is_by_minute = closure < _LONGEST_CLOSURE
        pace = self.per_second and (self.per_second if self._streak == 1 else self.limit)
        self._set_limit(pace, sent_at)

    def _hold(self, retry_after: float | None) -> float:
        if self._streak >= _SPENT and retry_after:
            return min(retry_after, 60)
        intervals = 2.5 ** min(self._streak - 2, 20) if self._streak > 1 else 0
        return min(intervals / (self.per_second or 4), _LONGEST_HOLD)

    def _set_limit(self, before: float | None, then: float) -> None:
        """Judge by what was accepted up to `then`. It falls to no less than half of `before`."""
        if self._is_by_minute and self._minute_rate > 0:
            # Spread out. Each rush through a minute's quota ends with all in flight refused.
            self.limit = self._minute_rate
            self.per_second, self._return_calls = self.limit * math.exp(-_DROP), self.limit * 60
            return
        by_minute = self._accepted_since(then - 60) / 60
        if by_minute <= 0:  # the provider is closed, which says nothing of its rate
            self.per_second = None
            return
        spans = {1, min(max(1, _FEWEST_CALLS / (before or math.inf)), 60)}
        limit = max(by_minute, *(self._accepted_since(then - s - _MARK_SECONDS) / s for s in spans))
        self.limit = max(min(before, max(limit, before / 2)) if before else limit, self._floor)
        self.per_second = self.limit * math.exp(-_DROP)
        calls = min(max(2 * self._held_for, _FEWEST_CALLS), _RETURN_CALLS)
        self._return_calls = max(calls, self.limit * _RETURN_SECONDS)

    def _accepted_since(self, then: float) -> int:
        first = bisect_left(self._marks, (then, 0))
        return self._accepted - self._marks[first][1] if first < len(self._marks) else 0
