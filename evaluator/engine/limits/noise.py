"""Recognises the 429s that have nothing to do with our rate, such as an overloaded host's.

Under a limit, sending less gets as much through and draws fewer 429s. Where it gets less through
and draws as large a share, that share is noise, and is ignored for a while.
"""

from typing import NamedTuple

_ROUND = 4  # refusals at least, with twice as many calls accepted
_SHORTEST = 0.25  # seconds of a round: a call counts as accepted until its 429 is back
_FIRST_SHARE, _FIRST_IGNORED = 0.2, 32  # ignored without proof, so that a stray 429 changes nothing
_MAX_IGNORED = 4096  # refusals, after which the share must be proved again
_SHARE_KEPT = 0.97  # each time that refusals exceed it


class Totals(NamedTuple):
    seconds: float
    sent: int
    accepted: int

    @property
    def rate(self) -> float:
        return self.accepted / self.seconds

    @property
    def refused_share(self) -> float:
        return 1 - self.accepted / self.sent


class Noise:
    """The share of one lane's 429s that is ignored, and does not slow it."""

    def __init__(self) -> None:
        self._share, self._to_ignore, self._left = _FIRST_SHARE, _FIRST_IGNORED, _FIRST_IGNORED
        self._allowance, self._sent = 2.0, 0
        self._start: Totals | None = None  # of this round
        self._best: Totals | None = None  # the round that got the most through

    def explains(self, sent: int) -> bool:
        """Whether one more refusal, after `sent` calls in all, is within the share of noise."""
        earned, self._sent = (sent - self._sent) * self._share, sent
        is_unproved = self._to_ignore == _FIRST_IGNORED
        self._allowance = min(self._allowance + earned, 2 if is_unproved else 3 + 8 * self._share)
        if self._left and self._allowance >= 1:
            self._allowance -= 1
            self._left -= 1
            return True
        self._share *= 0 if is_unproved else _SHARE_KEPT
        return False

    def is_proved(self, total: Totals) -> bool:
        """At a refusal that slows the lane: whether slowing has shown itself to be useless."""
        start = self._start = self._start or total
        this = Totals(
            total.seconds - start.seconds, total.sent - start.sent, total.accepted - start.accepted
        )
        if min(this.sent - this.accepted, this.accepted // 2) < _ROUND or this.seconds < _SHORTEST:
            return False
        self._start, best = total, self._best
        if best is None or this.rate > best.rate:
            self._best = this
        elif this.rate < best.rate * 0.6 and this.refused_share > best.refused_share / 2:
            share = min(this.refused_share, best.refused_share)
            self._share = min(2 * share, (2 + share) / 3)
            self._to_ignore = self._left = min(self._to_ignore * 8, _MAX_IGNORED)
            self._allowance, self._start, self._best = 3, None, None
            return True
        return False

    def stop_ignoring(self) -> None:
        """Ignore no more refusals: a long unbroken run of them shows a spent quota."""
        self._left, self._start, self._best = 0, None, None
