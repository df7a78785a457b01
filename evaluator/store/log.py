"""The append-only log, which is the only record of what was paid for.

A line reaches the operating system before `append` returns, so killing the process loses nothing.
`sync` brings lines to the disk in groups, and only then to the checkpoint. Each writer opens a new
segment, so nothing is ever appended to a torn line.
"""

import os
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from io import FileIO
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import IO, NoReturn

from evaluator.core import jsonio
from evaluator.core.errors import StorageError
from evaluator.store.checkpoint import Checkpoint
from evaluator.store.files import Readers, read_at, saving, sync_folder
from evaluator.store.index import ENTRY, Index
from evaluator.store.lines import Line, index_entry
from evaluator.store.segment import Segment, create

_MAX_HELD = 8  # of the latest segments, since each takes an open file
_BLOCK_BYTES = 2**22  # of entries
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError, struct.error)
"""What parsing a torn or damaged line raises."""


class Log:
    """A folder of segments, with their index. Only the run folder's writer may `append`."""

    def __init__(
        self, folder: Path, checkpoints: Path, paths: Iterable[Path] | None = None
    ) -> None:
        """`paths` are the segments to open, by default all."""
        self._folder, self._checkpoints = folder, checkpoints
        self._segments: list[Segment] = []
        self._readers, self._checksums = Readers(), dict[int, int]()
        self._writer: FileIO | None = None
        self._unsynced: list[tuple[Segment, bytes | bytearray]] = []
        self._syncing = Lock()
        self._error: OSError | StorageError | None = None
        self._staged: Segment | None = None
        self._is_staging = False
        entries = bytearray()
        for path in sorted(folder.glob("*.jsonl")) if paths is None else paths:
            self._load(self._add_segment(path, len(entries) // ENTRY.itemsize), entries)
        self.index = Index(entries)
        self.opened_with = len(self.index)  # lines below this are from earlier runs

    def refreshed(self, paths: Iterable[Path]) -> "Log":
        """Return a reader's log as it is now, having read only the lines that this one lacks."""
        paths, known = list(paths), self._segments
        has_only_grown = paths[: len(known)] == [each.path for each in known] and all(
            _is_as_seen(each, may_grow=each is known[-1]) for each in known
        )
        if not has_only_grown:
            return Log(self._folder, self._checkpoints, paths)
        log, tail = copy(self), bytearray()
        log._segments = [replace(each) for each in known]
        log._readers, log._checksums, log._unsynced = Readers(), dict(self._checksums), []
        for last in log._segments[-1:]:
            # From the last whole line on, since the one after it may have been half written.
            has_lines = last.first_line_id < len(self.index)
            end = sum(self.index.locate(len(self.index) - 1)) if has_lines else 0
            tail += _read_from(last, end)
        for path in paths[len(known) :]:
            log._load(log._add_segment(path, len(self.index) + len(tail) // ENTRY.itemsize), tail)
        log.index = self.index.extended(tail) if tail else self.index
        log.opened_with = len(log.index)
        return log

    def append(self, key: int, line: Line) -> None:
        if self._error is not None:
            self._fail(self._error)
        data = jsonio.dumps(line) + b"\n"
        try:
            writer = self._writer or self._open_segment()
            written = writer.write(data)
            while written < len(data):
                written += writer.write(data[written:])
        except OSError as error:
            self._fail(error)
        segment = self._segments[-1]
        entry = index_entry(key, line, segment.size, len(data))
        segment.size += len(data)
        self.index.add(key, entry)
        if not self._is_staging:
            self._unsynced.append((segment, entry))

    @contextmanager
    def staging(self) -> Iterator[None]:
        """Append to a nameless file, whose lines read as an earlier start's. See `save_staged`."""
        self._is_staging = True
        try:
            yield
        finally:
            self._is_staging, self.opened_with = False, len(self.index)

    def save_staged(self) -> None:
        """Put the staged lines into the folder, all or none. Call it before appending any other."""
        if (segment := self._staged) is not None and segment.file is not None:
            with saving(self._folder):
                segment.checkpoint.path.unlink(missing_ok=True)
                segment.copy_to_path(segment.file)
            self._writer, self._staged = segment.file, None
            self._unsynced.append((segment, self.index.entries[segment.first_line_id :].tobytes()))

    def sync(self) -> None:
        """Bring new lines to the disk. Another thread may call this while lines are appended."""
        with self._syncing:
            # After a failure, a later block would hide the lines that went unindexed.
            if self._error is not None:
                self._fail(self._error)
            count = len(self._unsynced)
            lines = self._unsynced[:count]
            del self._unsynced[:count]
            for segment, own in groupby(lines, key=lambda line: line[0]):
                try:
                    segment.sync()
                    first, *others = (entry for _, entry in own)
                    # A segment that had no checkpoint is one large piece, not worth copying.
                    segment.checkpoint.append(b"".join([first, *others]) if others else first)
                except OSError as error:
                    self._fail(error)

    def repair(self) -> list[str]:
        """Put back segments that were deleted or replaced since the last call, and say which.

        Call it from the thread that appends.
        """
        if self._error is not None:
            return []
        with self._syncing:
            try:
                return [note for each in self._segments[-_MAX_HELD:] if (note := each.repair())]
            except (OSError, StorageError) as error:
                self._fail(error)
            finally:
                self._writer = self._writer and self._segments[-1].file

    def line(self, line_id: int) -> Line:
        for segment in reversed(self._segments):
            if segment.first_line_id <= line_id:
                break
        path, (offset, length) = segment.path, self.index.locate(line_id)
        if segment.file is None:
            data = self._readers.read(path, length, offset)
        else:
            data = read_at(segment.file.fileno(), length, offset)
        try:
            line: Line = jsonio.loads(data)
        except ValueError:
            raise StorageError(
                f"{path} was changed or damaged at byte {offset}. Delete {self._checkpoints} "
                "and try again: only unreadable lines are then asked again."
            ) from None
        return line

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self._segments)

    def version(self, lines: int | None = None) -> list[int]:
        """Tells apart the contents of the log, or of its first so many lines."""
        lines = len(self.index) if lines is None else min(lines, len(self.index))
        if lines not in self._checksums:
            self._checksums[lines] = zlib.crc32(self.index.entries[:lines].data)
        return [lines, self._checksums[lines]]

    def close(self) -> None:
        self._readers.close()
        for segment in self._segments:
            if segment.file is not None:
                segment.file.close()
                segment.file = None

    def _fail(self, error: OSError | StorageError) -> NoReturn:
        self._error = error
        with saving(Path(tempfile.gettempdir()) if self._is_staging else self._folder):
            raise error

    def _add_segment(self, path: Path, first_line_id: int) -> Segment:
        self._segments.append(Segment(path, Checkpoint.of(path, self._checkpoints), first_line_id))
        return self._segments[-1]

    def _load(self, segment: Segment, entries: bytearray) -> None:
        """Add a segment's entries from its checkpoint, and parse only the lines after those."""
        for block in segment.checkpoint.read(segment.path.stat().st_size):
            entries += block
        if tail := _read_from(segment, segment.checkpoint.indexed_bytes):
            self._unsynced.append((segment, tail))
            entries += tail

    def _open_segment(self) -> FileIO:
        numbers = [int(each.path.stem) for each in self._segments if each.path.stem.isdecimal()]
        path = self._folder / f"{max(numbers, default=0) + 1:06}.jsonl"
        segment = self._add_segment(path, len(self.index))
        if self._is_staging:
            with tempfile.TemporaryFile() as nameless:
                self._writer = segment.file = FileIO(os.dup(nameless.fileno()), "a+")
            self._staged = segment
            return self._writer
        self._folder.mkdir(parents=True, exist_ok=True)
        # A checkpoint may outlive a segment that was deleted, and must not describe the new one.
        segment.checkpoint.path.unlink(missing_ok=True)
        self._writer = segment.file = create(path)
        sync_folder(self._folder)
        return self._writer


def _read_from(segment: Segment, offset: int) -> bytearray:
    """Return the entries of a segment's lines from an offset on, and note how far it was read."""
    entries = bytearray()
    with segment.path.open("rb") as file:
        segment.seen = os.fstat(file.fileno())
        for block in unindexed(file, offset):
            entries += block
        segment.size = file.tell()
    return entries


def _is_as_seen(segment: Segment, *, may_grow: bool) -> bool:
    now, seen = segment.path.stat(), segment.seen
    if seen is None or not os.path.samestat(now, seen):
        return False
    if now.st_size == seen.st_size:
        return now.st_mtime_ns == seen.st_mtime_ns
    return may_grow and now.st_size >= segment.size


def unindexed(file: IO[bytes], offset: int) -> Iterator[bytearray]:
    """Parse a segment's lines from an offset on, and yield their entries in blocks."""
    block = bytearray()
    file.seek(offset)
    for data in file:
        # A torn or damaged line is no reply, so its call is simply made again.
        with suppress(*UNREADABLE):
            line = jsonio.loads(data)
            block += index_entry(int(line["key"], 16), line, offset, len(data))
        offset += len(data)
        if len(block) >= _BLOCK_BYTES:
            yield block
            block = bytearray()
    yield block
