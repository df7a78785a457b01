"""Pauses a lane whose provider has stopped answering, and probes until it is back.

An outage is an unbroken run of failed calls, with none answered that was sent later. Errors come
back faster than replies, so scattered ones must not add up to one. Only first attempts count: a few
rows that always fail or hang must run out of retries, not stop the lane.
"""

from itertools import count, takewhile

from evaluator.core.calls import Cause, Failure

LONG_WAIT = 600.0  # a provider that asks for more seconds than this has announced an outage
_SIGNS_OF_OUTAGE = 8
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0
_PATIENCE = 2 * 3600.0
# A provider that never answered is more likely a wrong address. A quota resets within a minute.
_FIRST_PATIENCE, _FIRST_PATIENCE_WITH_LIMIT = 30.0, 65.0
_MAX_FAILURES_KEPT = 512


class Breaker:
    def __init__(self, outage_wait: float | None) -> None:
        self._outage_wait = outage_wait
        self.reason: Failure | None = None  # why it is paused
        self.since = self.resume_at = 0.0
        self.gave_up = False
        self._pause = _FIRST_PAUSE
        self._latest_answered = self._paused_by = 0  # serial numbers of calls, which start at 1
        self._failures: dict[int, bool] = {}  # by serial number: whether it is a sign

    def answered(self, serial: int) -> None:
        if serial > self._latest_answered:
            self._latest_answered = serial
            if self.reason is not None and serial > self._paused_by:
                self.reason, self.gave_up = None, False

    def failed(self, serial: int, failure: Failure, now: float, *, first_failure: bool) -> bool:
        """Whether the failure is the outage's, and so none of the job's retries."""
        if serial < self._latest_answered:
            return False
        wait = failure.retry_after or 0
        if self.reason is None:
            self._failures[serial] = first_failure or failure.cause is Cause.UNREACHABLE
            if len(self._failures) > _MAX_FAILURES_KEPT:
                del self._failures[next(iter(self._failures))]
            if wait <= LONG_WAIT and self._signs_around(serial) < _SIGNS_OF_OUTAGE:
                return False
            self._failures.clear()
            self._paused_by, self.since = serial, now
            self._pause, self.resume_at = _FIRST_PAUSE, now + _FIRST_PAUSE
        self.reason = failure
        longest_wait = _PATIENCE if self._outage_wait is None else self._outage_wait
        self.resume_at = max(self.resume_at, now + wait)
        self.gave_up = now - self.since >= self._patience or wait > longest_wait
        return True

    def probing(self, now: float) -> None:
        """A probe is on its way. The next does not wait for it, since it may hang."""
        # The pause is a fraction of the outage so far, so that little time is lost after it.
        self._pause = min(max(self._pause, (now - self.since) / 2), _LONGEST_PAUSE)
        left = max(self.since + self._patience - now, _FIRST_PAUSE)
        self.resume_at = now + min(self._pause, left)

    def slept(self, seconds: float) -> None:
        """Time in which this process was suspended is no part of the wait."""
        self.since += seconds

    @property
    def _patience(self) -> float:
        if self._outage_wait is not None:
            return self._outage_wait
        if self._latest_answered:
            return _PATIENCE
        limited = self.reason is not None and self.reason.cause is Cause.RATE_LIMIT
        return _FIRST_PATIENCE_WITH_LIMIT if limited else _FIRST_PATIENCE

    def _signs_around(self, serial: int) -> int:
        failures = self._failures
        sides = (range(serial, self._latest_answered, -1), count(serial + 1))
        return sum(
            failures[each] for side in sides for each in takewhile(failures.__contains__, side)
        )
