"""Undoes what other programs do to a run's folder while the run is sending."""

import logging

from filelock import Timeout

from evaluator.core.errors import StorageError
from evaluator.runs.open_run import OpenRun
from evaluator.store.files import saving
from evaluator.store.lock import FolderLock

_log = logging.getLogger("evaluator")


class FolderGuard:
    """Puts back the logs and the lock if they are deleted or replaced."""

    def __init__(self, run: OpenRun, lock: FolderLock) -> None:
        self._run, self._lock = run, lock
        self._has_failed = False

    def check(self) -> None:
        """Raise StorageError if the run cannot go on, but only once, so that it can still save."""
        if not self._has_failed:
            self._has_failed = True
            self._repair()
            self._has_failed = False

    def _repair(self) -> None:
        folder, logs = self._run.folder, self._run.logs
        for log in (logs.calls, logs.scores):
            for repair in log.repair():
                _log.warning(repair)
        with saving(folder.path):
            try:
                self._lock.acquire()
            except Timeout:
                raise StorageError(
                    f"The lock of {folder.path} was deleted, and another process has begun to run "
                    "there. This one has stopped, and its replies are stored. Let the other finish."
                ) from None
            except FileNotFoundError:
                return  # deleted again just now, which the next check repairs
        if not folder.manifest.exists():
            folder.write_manifest(self._run.manifest.to_json())
            if not folder.items.exists():
                raise StorageError(
                    f"{folder.path} was deleted or moved during the run, which has stopped. Its "
                    "log was put back there. Run the same command again to go on."
                )
