"""Tells the 429s that have nothing to do with our rate, such as an overloaded host's.

Under a limit, sending less gets as much through and draws fewer 429s. Where it gets less through
and draws as large a share, that share is noise, and is let pass for a while.
"""

from typing import NamedTuple

_ROUND = 4  # refusals at least, with twice as many calls accepted
_SHORTEST = 0.25  # seconds of a round: a call counts as accepted until its 429 is back
_FIRST_SHARE, _FIRST_TERM = 0.2, 32  # let pass on trust, so that a stray 429 changes nothing
_LONGEST_TERM = 4096  # refusals, after which the verdict is put to the test again
_SHARE_KEPT = 0.97  # each time that refusals exceed it


class Tally(NamedTuple):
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
    """The share of one lane's 429s that is let pass without slowing it."""

    def __init__(self) -> None:
        self._share, self._term, self._left = _FIRST_SHARE, _FIRST_TERM, _FIRST_TERM
        self._allowance, self._sent = 2.0, 0
        self._start: Tally | None = None  # of this round
        self._best: Tally | None = None  # the round that got the most through

    def explains(self, sent: int) -> bool:
        """Whether one more refusal, after `sent` calls in all, is within the share of noise."""
        earned, self._sent = (sent - self._sent) * self._share, sent
        is_on_trust = self._term == _FIRST_TERM
        self._allowance = min(self._allowance + earned, 2 if is_on_trust else 3 + 8 * self._share)
        if self._left and self._allowance >= 1:
            self._allowance -= 1
            self._left -= 1
            return True
        self._share *= 0 if is_on_trust else _SHARE_KEPT
        return False

    def is_proved(self, total: Tally) -> bool:
        """At a refusal that slows the lane: whether slowing has shown itself to be useless."""
        start = self._start = self._start or total
        this = Tally(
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
            self._term = self._left = min(self._term * 8, _LONGEST_TERM)
            self._allowance, self._start, self._best = 3, None, None
            return True
        return False

    def overrule(self) -> None:
        """Refusals in a long unbroken run are a spent quota's, whatever was found before."""
        self._left, self._start, self._best = 0, None, None
