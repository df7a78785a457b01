"""Pauses a lane whose provider has stopped answering, and probes until it is back.

An outage is an unbroken run of failed calls for different rows. Only first attempts count: a few
rows that always fail or hang must run out of retries, not stop the lane.
"""

from collections.abc import Hashable
from datetime import datetime, timedelta

from evaluator.core.calls import Cause, Failure
from evaluator.core.wording import duration
from evaluator.engine.limits.failure_runs import FailureRuns

LONG_WAIT = 600.0  # a provider that asks for more seconds than this has announced an outage
_MIN_ANNOUNCED, _YEAR = 120.0, 365 * 86400.0  # seconds
_ROWS_FOR_OUTAGE = 8
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0
OUTAGE_WAIT = 2 * 3600.0  # seconds, unless the provider's settings say otherwise
# A provider that never answered is more likely a wrong address. A quota resets within a minute.
_FIRST_WAIT, _FIRST_WAIT_WITH_LIMIT = 30.0, 65.0


def announced_end(failure: Failure) -> str | None:
    """Say until when a provider asks us to wait, if that is long."""
    seconds = min(failure.retry_after or 0, _YEAR)
    if seconds < _MIN_ANNOUNCED:
        return None
    end = datetime.now() + timedelta(seconds=seconds)
    return f"{duration(seconds)}, until {end:%a %H:%M}"


class Breaker:
    """Knows whether a lane is paused, until when, and whether it has waited too long."""

    def __init__(self, outage_wait: float | None) -> None:
        self._outage_wait = outage_wait
        self.reason: Failure | None = None  # why it is paused
        self.announced: str | None = None  # how long the provider asked it to wait
        self.since = self.resume_at = 0.0
        self.gave_up = False
        self._pause = _FIRST_PAUSE
        self._runs, self._paused_by = FailureRuns(), 0  # the serial number of a call

    def answered(self, serial: int) -> None:
        if serial > self._runs.answered:
            self._runs.answered = serial
            if self.reason is not None and serial > self._paused_by:
                self.reason, self.gave_up = None, False

    def failed(self, serial: int, failure: Failure, now: float, row: Hashable | None) -> bool:
        """Whether the failure is the outage's, and so none of the request's retries.

        `row` is None unless this is the request's first failure.
        """
        if serial < self._runs.answered:
            return False
        wait = failure.retry_after or 0
        if self.reason is None:
            # A host that cannot be reached has not seen the row.
            rows = self._runs.add(serial, serial if failure.cause is Cause.UNREACHABLE else row)
            if wait <= LONG_WAIT and rows < _ROWS_FOR_OUTAGE:
                return False
            self._runs.clear()
            self._paused_by, self.since = serial, now
            self._pause, self.resume_at = _FIRST_PAUSE, now + _FIRST_PAUSE
        self.reason, self.announced = failure, announced_end(failure)
        longest_wait = OUTAGE_WAIT if self._outage_wait is None else self._outage_wait
        self.resume_at = max(self.resume_at, now + wait)
        self.gave_up = now - self.since >= self._max_wait or wait > longest_wait
        return True

    def probing(self, now: float) -> None:
        """Note that a probe is sent. The next does not wait for it, since it may hang."""
        # The pause is a fraction of the outage so far, so that little time is lost after it.
        self._pause = min(max(self._pause, (now - self.since) / 2), _LONGEST_PAUSE)
        left = max(self.since + self._max_wait - now, _FIRST_PAUSE)
        self.resume_at = now + min(self._pause, left)

    def slept(self, seconds: float) -> None:
        """Leave out of the wait the time in which this process was suspended."""
        self.since += seconds

    @property
    def _max_wait(self) -> float:
        if self._outage_wait is not None:
            return self._outage_wait
        if self._runs.answered:
            return OUTAGE_WAIT
        limited = self.reason is not None and self.reason.cause is Cause.RATE_LIMIT
        return _FIRST_WAIT_WITH_LIMIT if limited else _FIRST_WAIT
