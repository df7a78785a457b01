"""Pauses a lane whose provider has stopped answering, and probes until it is back.

Only calls sent after the latest one that was answered count as signs of an outage, and of those
only first attempts: a few rows that always fail or hang must run out of retries, not stop the lane.
"""

from evaluator.calls import Cause, Failure

_SIGNS_OF_OUTAGE = 8
_SIGNS_OF_LIMIT = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 10.0
_PATIENCE = 2 * 3600.0
# A provider that never answered is more likely a wrong address. A quota resets within a minute.
_FIRST_PATIENCE, _FIRST_PATIENCE_WITH_LIMIT = 30.0, 65.0


class Breaker:
    def __init__(self, outage_wait: float | None) -> None:
        self._outage_wait = outage_wait
        self.reason: Failure | None = None  # why it is paused
        self.since = self.resume_at = 0.0
        self.gave_up = False
        self._pause = _FIRST_PAUSE
        self._latest_answered = -1
        self._signs: list[int] = []  # serial numbers of calls

    @property
    def patience(self) -> float:
        if self._outage_wait is not None:
            return self._outage_wait
        if self._latest_answered >= 0:
            return _PATIENCE
        limited = self.reason is not None and self.reason.cause is Cause.RATE_LIMIT
        return _FIRST_PATIENCE_WITH_LIMIT if limited else _FIRST_PATIENCE

    def answered(self, serial: int) -> None:
        if serial > self._latest_answered:
            self._latest_answered = serial
            if self._signs:
                self._signs = [sign for sign in self._signs if sign > serial]
                if not self._signs:
                    self.reason = None

    def failed(self, serial: int, failure: Failure, now: float, *, is_news: bool) -> bool:
        """Whether the failure is the outage's, and so none of the job's retries."""
        if serial < self._latest_answered:
            return False
        if self.reason is None:
            if is_news or failure.cause is Cause.UNREACHABLE:
                self._signs.append(serial)
            limited = failure.cause is Cause.RATE_LIMIT
            if len(self._signs) < (_SIGNS_OF_LIMIT if limited else _SIGNS_OF_OUTAGE):
                return False
            self.since, self._pause = now, _FIRST_PAUSE
            self.resume_at = now + (_FIRST_PAUSE if failure.retry_after is None else 0)
        self.reason = failure
        wait = failure.retry_after or 0
        self.resume_at = max(self.resume_at, now + wait)
        self.gave_up = now - self.since >= self.patience or wait > (self._outage_wait or _PATIENCE)
        return True

    def probing(self, now: float) -> None:
        """A probe is on its way. The next does not wait for it, since it may hang."""
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        self.resume_at = now + min(self._pause, max(self.since + self.patience - now, _FIRST_PAUSE))
