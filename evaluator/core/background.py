"""Runs work that may block for hours, such as writing to a frozen terminal, on its own thread."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import Condition, Thread, current_thread


class Background:
    """Runs jobs in order on a thread that never keeps the process alive. Their errors are lost."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], object]] = deque()
        self._changed = Condition()
        self._thread: Thread | None = None  # None while there is nothing to do
        self._busy_since = 0.0

    @property
    def is_idle(self) -> bool:
        return self._thread is None

    def submit(self, job: Callable[[], object]) -> None:
        """Queue a job, and return at once. What a job submits is a part of it, and runs now."""
        if current_thread() is self._thread:
            job()
            return
        with self._changed:
            self._jobs.append(job)
            if self._thread is None or not self._thread.is_alive():
                self._busy_since = time.monotonic()
                self._thread = Thread(target=self._work, name="evaluator-background", daemon=True)
                self._thread.start()

    def wait(self, job_seconds: float = float("inf")) -> None:
        """Wait until all jobs are done, or one of them has taken `job_seconds` seconds."""
        with self._changed:
            while self._thread not in (None, current_thread()):
                if (left := self._busy_since + job_seconds - time.monotonic()) <= 0:
                    return
                self._changed.wait(min(left, 1))

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._jobs:
                    self._thread = None
                    self._changed.notify_all()
                    return
                job, self._busy_since = self._jobs.popleft(), time.monotonic()
            with suppress(Exception, SystemExit):  # Rich exits on a broken pipe
                job()
