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
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from threading import Lock

from evaluator.core import jsonio
from evaluator.core.calls import Outcome
from evaluator.core.errors import StorageError
from evaluator.store.checkpoint import Checkpoint
from evaluator.store.files import cannot_write, read_at, sync_folder
from evaluator.store.index import Entries, Index
from evaluator.store.lines import Line, index_entry, read_outcome

_MAX_OPEN_SEGMENTS = 64
_ENTRIES_AT_ONCE = 65_536


@dataclass
class _Segment:
    path: Path
    checkpoint: Checkpoint
    size: int = 0


class Log:
    """Anyone may read. Only the holder of the run folder's lock may `append` and `sync`."""

    def __init__(self, folder: Path, checkpoints: Path) -> None:
        self._folder, self._checkpoints = folder, checkpoints
        self.index = Index()
        self._segments: list[_Segment] = []
        self._first_line_ids: list[int] = []
        self._readers: dict[int, FileIO] = {}
        self._writer: FileIO | None = None
        self._unsynced: list[tuple[_Segment, bytes]] = []
        self._syncing = Lock()
        self._refusal: StorageError | None = None
        for path in sorted(folder.glob("*.jsonl")):
            self._load(self._add_segment(path))
        self.index.sort()
        self.opened_with = len(self.index)  # places below this are from earlier runs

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
        number = bisect_right(self._first_line_ids, line_id) - 1
        offset, length, _ = self.index.locate(line_id)
        reader = self._readers.get(number) or self._open_reader(number)
        try:
            line: Line = jsonio.loads(read_at(reader.fileno(), length, offset))
        except ValueError:
            raise StorageError(
                f"{self._segments[number].path} was changed or damaged at byte {offset}. Delete "
                f"{self._checkpoints} and try again: only unreadable lines are then asked again."
            ) from None
        return line

    def outcome(self, line_id: int) -> Outcome:
        return read_outcome(self.line(line_id))

    def all_entries(self, start: int = 0) -> Iterator[Entries]:
        for first in range(start, len(self.index), _ENTRIES_AT_ONCE):
            yield self.index.entries(slice(first, first + _ENTRIES_AT_ONCE))

    def state(self) -> list[tuple[str, int]]:
        """Changes whenever the log's content does."""
        return [(segment.path.name, segment.size) for segment in self._segments if segment.size]

    def close(self) -> None:
        for file in [*self._readers.values(), *filter(None, [self._writer])]:
            file.close()
        self._readers, self._writer = {}, None

    def _add_segment(self, path: Path) -> _Segment:
        checkpoint = Checkpoint(self._checkpoints / f"{self._folder.name}-{path.stem}.index")
        self._segments.append(_Segment(path, checkpoint))
        self._first_line_ids.append(len(self.index))
        return self._segments[-1]

    def _load(self, segment: _Segment) -> None:
        for entries in segment.checkpoint.read(segment.path.stat().st_size):
            self.index.extend(entries)
        segment.size = segment.checkpoint.indexed_bytes
        tail = bytearray()
        with segment.path.open("rb") as file:
            file.seek(segment.size)
            for data in file:
                # A torn or damaged line is no reply, so its call is simply made again.
                with suppress(ValueError, KeyError, TypeError, struct.error):
                    line = jsonio.loads(data)
                    tail += index_entry(int(line["key"], 16), line, segment.size, len(data))
                segment.size += len(data)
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

    def _open_reader(self, number: int) -> FileIO:
        if len(self._readers) >= _MAX_OPEN_SEGMENTS:
            self._readers.pop(next(iter(self._readers))).close()
        self._readers[number] = FileIO(self._segments[number].path)
        return self._readers[number]
