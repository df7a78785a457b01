"""Counts the different rows in an unbroken run of failed calls.

Errors come back faster than replies, so they are lined up in the order in which the calls were
sent. A call that is still out breaks a run, and scattered failures do not add up to one.
"""

from collections.abc import Hashable
from itertools import count, takewhile

_MAX_KEPT = 4096


class FailureRuns:
    """The failed calls since the latest that was answered, by serial number from 1."""

    def __init__(self) -> None:
        self.answered = 0
        self._rows: dict[int, Hashable | None] = {}

    def add(self, serial: int, row: Hashable | None) -> int:
        """Return how many rows the call's run has. None joins a run, but is not counted."""
        rows = self._rows
        rows[serial] = row
        if len(rows) > _MAX_KEPT:
            del rows[next(iter(rows))]
        sides = (range(serial, self.answered, -1), count(serial + 1))
        run = {rows[each] for side in sides for each in takewhile(rows.__contains__, side)}
        return len(run - {None})

    def all_failed(self, until: int) -> bool:
        """Whether every call up to this one has failed."""
        return not self.answered and all(each in self._rows for each in range(1, until))

    def clear(self) -> None:
        self._rows.clear()
