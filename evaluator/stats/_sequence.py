"""A comparison that may be looked at after every cluster and still errs at most 1 - level.

A bettor stakes a fixed fraction of their wealth on each cluster's difference exceeding a supposed
mean. If it is the true mean the game is fair, and by Ville's inequality the wealth ever reaches
1/alpha with a chance of at most alpha. Stakes are scaled by the largest cluster, not by each
cluster's own size: that would test the mean of cluster means, which is not the mean of the items.
"""

import math
from array import array
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats import _inputs as inputs
from evaluator.stats._inputs import Floats, Range, numbers

_STAKES = np.array([0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
_CHUNK = 8192  # clusters bet on at a time
_BISECTIONS = 30


class ConfidenceSequence:
    """The mean of a minus b, from whole clusters in an order that was fixed before any result.

    `largest` is the most items that any cluster, seen or not, can hold. `range` is that of the
    scores. With a `margin`, a gap shown to lie within it also decides the comparison. To share
    the error among k comparisons, give each the level 1 - (1 - level) / k.

    Feed it only the finished start of that order: the order of completion is biased whenever wrong
    answers take longer. Report its `limits`, since a fixed-sample interval is not valid after a
    stop. One giant cluster among small ones delays the decision, because it scales the stakes.
    """

    def __init__(
        self,
        *,
        largest: int = 1,
        margin: float | None = None,
        range: Range = (0, 1),
        level: float = 0.95,
    ) -> None:
        inputs.check_count("largest", largest, 1)
        inputs.check_share("level", level)
        low, high = inputs.checked_range(range)
        self._width = high - low
        if margin is not None and not 0 < margin < self._width:
            raise InputError(f"margin must lie between 0 and {self._width:g}, not {margin}.")
        self.decision: Literal["a", "b", "within"] | None = None
        """The better arm, or "within" the margin. The first decision stands."""
        self.decided_at: int | None = None
        """How many clusters had been seen at the decision."""
        self.items = 0
        self._largest = largest
        self._goal = math.log(2 / (1 - level) * len(_STAKES))
        self._sums, self._sizes = array("d"), array("d")
        # Each claim is (sign, floor): "sign times the gap is above floor", in widths of the range.
        floors = [0.0] if margin is None else [0.0, -margin / self._width]
        self._claims = [(sign, floor) for floor in floors for sign in (1, -1)]
        self._log_wealth = np.zeros((len(self._claims), len(_STAKES)))
        self._proved_at = [math.inf] * len(self._claims)

    @property
    def clusters(self) -> int:
        return len(self._sums)

    @property
    def difference(self) -> float | None:
        """The mean so far. Stopping on a decision inflates it, so report the limits with it."""
        return self._width * math.fsum(self._sums) / self.items if self.items else None

    def update(self, sums: ArrayLike, sizes: ArrayLike = 1) -> None:
        """Add the next clusters: each one's sum of differences, and its count of items."""
        if np.size(sums) == 0:
            return
        scaled = np.atleast_1d(numbers("sums", sums, (0, 1))) / self._width
        counts = numbers("sizes", sizes, (0, 1))
        counts = counts if counts.ndim else np.full(len(scaled), counts)
        inputs.same_length(sums=len(scaled), sizes=len(counts))
        if counts.min() < 1 or counts.max() > self._largest or (counts % 1).any():
            raise InputError(
                f"sizes must be whole numbers from 1 to largest={self._largest}, but run from "
                f"{counts.min():g} to {counts.max():g}. Set largest to the biggest cluster's size."
            )
        if (np.abs(scaled) > counts * (1 + 1e-9)).any():
            raise InputError(
                f"a cluster's sum exceeds {self._width:g} per item. Pass the range of the scores."
            )
        for start in range(0, len(scaled), _CHUNK):
            self._bet(scaled[start : start + _CHUNK], counts[start : start + _CHUNK])
        a, b, *inside = self._proved_at
        first = min(a, b, max(inside, default=math.inf))
        if first < math.inf:
            self.decision = "a" if a == first else "b" if b == first else "within"
            self.decided_at = int(first)

    def limits(self) -> Range:
        """The gaps not ruled out. This reads every cluster so far, so call it only to report."""
        # Complex numbers sort as pairs do, and far sooner than rows.
        pairs = np.array(self._sums) + 1j * np.array(self._sizes)
        distinct, counts = np.unique(pairs, return_counts=True)

        def floor(sign: int) -> float:
            claims = zip(self._claims, self._proved_at, strict=True)
            proved = [value for (side, value), at in claims if side == sign and at < math.inf]
            out, kept = max(proved, default=-1.0), 1.0
            for _ in range(_BISECTIONS):  # Wealth falls as the supposed mean rises.
                middle = (out + kept) / 2
                gains = self._log_gains(sign * distinct.real, distinct.imag, middle)
                ruled_out = np.logaddexp.reduce(counts @ gains) >= self._goal
                out, kept = (middle, kept) if ruled_out else (out, middle)
            return out * self._width

        low, high = floor(1), 0.0 - floor(-1)
        # The two cross only if the mean drifted, and then neither end can be preferred.
        return min(low, high), max(low, high)

    def _bet(self, sums: Floats, sizes: Floats) -> None:
        for index, (sign, floor) in enumerate(self._claims):
            if self._proved_at[index] < math.inf:
                continue
            gains = self._log_gains(sign * sums, sizes, floor)
            # Adding in sequence from the carried wealth rounds alike however the input is cut.
            gains[0] += self._log_wealth[index]
            path = np.cumsum(gains, axis=0)
            self._log_wealth[index] = path[-1]
            reached = np.exp(np.minimum(path - self._goal, 0)).sum(axis=1) >= 1
            if reached.any():
                self._proved_at[index] = self.clusters + int(reached.argmax()) + 1
        self._sums.frombytes(sums.tobytes())
        self._sizes.frombytes(sizes.tobytes())
        self.items += int(sizes.sum())

    def _log_gains(self, sums: Floats, sizes: Floats, mean: float) -> Floats:
        returns = np.maximum((sums - mean * sizes) / (self._largest * (1 + mean)), -1)
        gains: Floats = np.log1p(returns[:, None] * _STAKES)
        return gains
