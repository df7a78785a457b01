"""Writes, syncs and reads a run folder's files, with errors that say what to do."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import IO

from evaluator.core.errors import StorageError
from evaluator.core.files import replacing, writing_to

_MAX_OPEN_FILES = 24
_HOW_TO_GO_ON = (
    "Nothing more is sent, and all that was stored is safe. Free some space or fix the folder's "
    "permissions, then run the same command again."
)


def _seek_and_read(descriptor: int, length: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, length)


read_at: Callable[[int, int, int], bytes] = getattr(os, "pread", _seek_and_read)


def is_at(path: Path, file: os.stat_result) -> bool:
    """Whether a path still names a file that is held open."""
    try:
        return os.path.samestat(path.stat(), file)
    except FileNotFoundError:
        return False


def saving(path: Path) -> AbstractContextManager[None]:
    """Turn an OSError inside the block into a StorageError."""
    return writing_to(path, _HOW_TO_GO_ON, StorageError)


@contextmanager
def storing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Replace one of a run folder's files."""
    with saving(path), replacing(path, durable=durable) as file:
        yield file


def nameless_file(owner: object) -> IO[bytes]:
    """Open a temporary file that closes with `owner`. Bad input or a kill leaves none behind."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


class Readers:
    """Reads parts of any number of files, and keeps only the latest few open."""

    def __init__(self) -> None:
        self._files: dict[Path, FileIO] = {}

    def read(self, path: Path, length: int, offset: int) -> bytes:
        file = self._files.get(path)
        if file is None:
            if len(self._files) >= _MAX_OPEN_FILES:
                self._files.pop(next(iter(self._files))).close()
            try:
                file = self._files[path] = FileIO(path)
            except OSError as error:
                raise StorageError(
                    f"Cannot read {path}: {error.strerror}. If the run has changed, open it again."
                ) from None
        return read_at(file.fileno(), length, offset)

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    __del__ = close


def sync_folder(folder: Path) -> None:
    """Make a new file's name outlast a power cut, on systems that can open a folder."""
    if hasattr(os, "O_DIRECTORY"):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        with suppress(OSError):  # some network file systems refuse this
            os.fsync(descriptor)
        os.close(descriptor)
