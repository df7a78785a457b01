"""The append-only log, which is the only truth about what was bought.

A line reaches the operating system before `append` returns, so killing the process loses nothing.
`sync` brings lines to the disk in groups, and only then to the checkpoint. Each writer opens a new
segment, so nothing is ever appended to a torn line.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from io import FileIO
from itertools import chain
from pathlib import Path
from threading import Lock

from evaluator.core import jsonio
from evaluator.core.errors import StorageError
from evaluator.store.checkpoint import Checkpoint
from evaluator.store.files import Readers, cannot_write, sync_folder
from evaluator.store.index import Entries, Index
from evaluator.store.lines import Line, index_entry

_ENTRIES_AT_ONCE = 65_536


@dataclass
class _Segment:
    path: Path
    checkpoint: Checkpoint
    size: int = 0
    read_bytes: int = 0  # up to the end of its last readable line: the next may be half written


class Log:
    """A folder of segments, with their index. Only the run folder's writer may `append`."""

    def __init__(self, folder: Path, checkpoints: Path) -> None:
        self._folder, self._checkpoints = folder, checkpoints
        self.index = Index()
        self._segments: list[_Segment] = []
        self._first_line_ids: list[int] = []
        self._readers, self._checksums = Readers(), dict[int, int]()
        self._writer: FileIO | None = None
        self._unsynced: list[tuple[_Segment, bytes]] = []
        self._syncing = Lock()
        self._refusal: StorageError | None = None
        for path in sorted(folder.glob("*.jsonl")):
            self._load(self._add_segment(path))
        self.index.sort()
        self.opened_with = len(self.index)  # lines below this are from earlier runs

    def append(self, key: int, line: Line) -> None:
        if self._refusal is not None:
            raise self._refusal
        data = jsonio.dumps(line) + b"\n"
        try:
            writer = self._writer or self._open_segment()
            written = writer.write(data)
            while written < len(data):
                written += writer.write(data[written:])
        except OSError as error:
            self._refusal = cannot_write(self._folder, error)
            raise self._refusal from None
        segment = self._segments[-1]
        entry = index_entry(key, line, segment.size, len(data))
        segment.size += len(data)
        self.index.add(key, entry)
        self._unsynced.append((segment, entry))

    def sync(self) -> None:
        """Safe to call from another thread while lines are appended."""
        with self._syncing:
            # After a failure, a later block would hide the lines that went unindexed.
            if self._refusal is not None:
                raise self._refusal
            count = len(self._unsynced)
            by_segment: dict[Path, tuple[_Segment, list[bytes]]] = {}
            for segment, entry in self._unsynced[:count]:
                by_segment.setdefault(segment.path, (segment, []))[1].append(entry)
            del self._unsynced[:count]
            for segment, entries in by_segment.values():
                try:
                    with segment.path.open("ab") as file:
                        os.fsync(file.fileno())
                    segment.checkpoint.append(b"".join(entries))
                except OSError as error:
                    self._refusal = cannot_write(segment.path, error)
                    raise self._refusal from None

    def line(self, line_id: int) -> Line:
        path = self._segments[bisect_right(self._first_line_ids, line_id) - 1].path
        offset, length = self.index.locate(line_id)
        try:
            line: Line = jsonio.loads(self._readers.read(path, length, offset))
        except ValueError:
            raise StorageError(
                f"{path} was changed or damaged at byte {offset}. Delete {self._checkpoints} "
                "and try again: only unreadable lines are then asked again."
            ) from None
        return line

    def all_entries(self, start: int = 0) -> Iterator[Entries]:
        for first in range(start, len(self.index), _ENTRIES_AT_ONCE):
            yield self.index.entries(slice(first, first + _ENTRIES_AT_ONCE))

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self._segments)

    def version(self, lines: int | None = None) -> list[int]:
        """Tells apart the contents of the log, or of its first so many lines."""
        lines = len(self.index) if lines is None else min(lines, len(self.index))
        if lines not in self._checksums:
            self._checksums[lines] = self.index.checksum(lines)
        return [lines, self._checksums[lines]]

    def refreshed(self) -> "Log":
        """Return this log with the lines that were added since. Only those are read."""
        paths, known = sorted(self._folder.glob("*.jsonl")), self._segments
        if paths[: len(known)] != [each.path for each in known] or any(
            each.path.stat().st_size < each.size for each in known
        ):
            return Log(self._folder, self._checkpoints)
        log = copy(self)
        log.index, log._segments = self.index.copy(), [copy(each) for each in known]
        log._first_line_ids, log._checksums = [*self._first_line_ids], dict(self._checksums)
        # A writer never returns to a segment, so only the last known one can have grown.
        for segment in chain(log._segments[-1:], map(log._add_segment, paths[len(known) :])):
            for key, entry in _read_on(segment):
                log.index.add(key, entry)
        return log

    def close(self) -> None:
        self._readers.close()
        if self._writer is not None:
            self._writer.close()

    def _add_segment(self, path: Path) -> _Segment:
        checkpoint = Checkpoint(self._checkpoints / f"{self._folder.name}-{path.stem}.index")
        self._segments.append(_Segment(path, checkpoint))
        self._first_line_ids.append(len(self.index))
        return self._segments[-1]

    def _load(self, segment: _Segment) -> None:
        for entries in segment.checkpoint.read(segment.path.stat().st_size):
            self.index.extend(entries)
        segment.read_bytes = segment.checkpoint.indexed_bytes
        tail = bytearray()
        for _, entry in _read_on(segment):
            tail += entry
        if tail:
            self._unsynced.append((segment, bytes(tail)))
            self.index.extend(self._unsynced[-1][1])

    def _open_segment(self) -> FileIO:
        self._folder.mkdir(exist_ok=True)
        numbers = [int(each.path.stem) for each in self._segments if each.path.stem.isdecimal()]
        path = self._folder / f"{max(numbers, default=0) + 1:06}.jsonl"
        # A checkpoint may outlive a segment that was deleted, and must not describe the new one.
        (self._checkpoints / f"{self._folder.name}-{path.stem}.index").unlink(missing_ok=True)
        self._writer = FileIO(path, "x")
        sync_folder(self._folder)
        self._add_segment(path)
        return self._writer


def _read_on(segment: _Segment) -> Iterator[tuple[int, bytes]]:
    """Yield the key and the index entry of each line that has not been read yet."""
    segment.size = segment.read_bytes
    with segment.path.open("rb") as file:
        file.seek(segment.size)
        for data in file:
            offset, segment.size = segment.size, segment.size + len(data)
            # A torn or damaged line is no reply, so its call is simply made again.
            with suppress(ValueError, KeyError, TypeError, struct.error):
                line = jsonio.loads(data)
                key = int(line["key"], 16)
                yield key, index_entry(key, line, offset, len(data))
                segment.read_bytes = segment.size
