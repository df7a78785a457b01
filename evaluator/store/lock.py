"""Keeps a run folder to one writer. The locks die with their process.

There are two. `run.lock` is the one that release 0.1, Windows and network file systems know. The
other is on the folder itself, and so holds if that file is deleted.
"""

import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from evaluator.store.files import is_at

_TIMEOUT = 1.0  # seconds; `is_held` takes the locks for an instant


class FolderLock:
    """Raises Timeout where another process holds the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "run.lock"
        self._on_folder, self._on_file = ExitStack(), ExitStack()
        self._locked: dict[Path, os.stat_result] = {}

    def acquire(self) -> None:
        """Take the locks. Called again, it takes anew any whose file was deleted or replaced."""
        if not self._holds(self._folder):
            self._on_folder.close()
            self._folder.mkdir(parents=True, exist_ok=True)
            _lock(self._folder, self._on_folder, _TIMEOUT)
            self._locked[self._folder] = self._folder.stat()
        if not self._holds(self._file):
            self._on_file.close()
            try:
                self._on_file.enter_context(FileLock(self._file, _TIMEOUT, thread_local=False))
            except OSError:
                self.close()
                raise
            self._locked[self._file] = self._file.stat()

    def close(self) -> None:
        self._on_file.close()
        self._on_folder.close()
        self._locked.clear()

    def is_held(self) -> bool:
        """Whether any writer has the folder. This creates and changes no file."""
        try:
            with ExitStack() as held:
                _lock(self._folder, held, 0, shared=True)
                if self._file.exists() and sys.platform == "win32":
                    held.enter_context(FileLock(self._file, timeout=0))
                elif self._file.exists():  # FileLock would open it for writing
                    _lock(self._file, held, 0, shared=True)
        except OSError as error:  # any other is from a folder that we may only read
            return isinstance(error, Timeout)
        return False

    def _holds(self, path: Path) -> bool:
        return path in self._locked and is_at(path, self._locked[path])


def _lock(path: Path, held: ExitStack, timeout: float, *, shared: bool = False) -> None:
    if sys.platform == "win32":  # where an open file cannot be deleted
        return
    import fcntl

    descriptor, deadline = os.open(path, os.O_RDONLY), time.monotonic() + timeout
    held.callback(os.close, descriptor)
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise Timeout(str(path)) from None
            time.sleep(0.05)
        except OSError:  # some network file systems lock only files
            return
        else:
            held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # also for any forked child
            return
