"""Finds replies by key in another run's log, which may be live, read-only or damaged.

Memory holds 28 bytes for each reply of the wanted models. Nothing is written or locked.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import StorageError
from evaluator.store.checkpoint import Checkpoint
from evaluator.store.files import Readers
from evaluator.store.folder import RunFolder
from evaluator.store.index import ENTRY, Kind
from evaluator.store.lines import Line, index_entry, read_outcome
from evaluator.store.log import UNREADABLE, unindexed

_SPAN = np.dtype([("offset", "<u8"), ("length", "<u4"), ("line_id", "<u4")])


class StoredReplies:
    """The replies that one log held when this was made."""

    def __init__(self, folder: RunFolder, log: Path, models: Collection[int] | None) -> None:
        """`models` has the codes of the models that are wanted. None means all."""
        self._paths, self._readers = folder.segments(log), Readers()
        self._first_line_ids: list[int] = []
        highs, spans, count = bytearray(), bytearray(), 0
        for path in self._paths:
            self._first_line_ids.append(count)
            for block in _blocks(path, Checkpoint.of(path, folder.checkpoint)):
                entries = np.frombuffer(block, ENTRY)
                is_wanted = models is None or np.isin(entries["model"], list(models))
                wanted = np.flatnonzero((entries["kind"] == Kind.REPLY) & is_wanted)
                own = np.empty(len(wanted), _SPAN)
                own["offset"], own["length"] = entries["offset"][wanted], entries["length"][wanted]
                own["line_id"] = count + wanted
                highs += entries["high"][wanted].tobytes()
                spans += own.tobytes()
                count += len(entries)
        # Stable, since a key's first reply is the one that counts.
        order = np.argsort(np.frombuffer(highs, np.uint64), kind="stable").astype(np.int32)
        self._highs, self._order = np.frombuffer(highs, np.uint64)[order].data, order.data
        self._spans = np.frombuffer(spans, _SPAN)

    def may_have(self, keys: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """Say which keys, given as rows of (high, low), are worth passing to `find`."""
        highs = np.asarray(self._highs)
        if not len(highs):
            return np.zeros(len(keys), bool)
        positions = np.searchsorted(highs, keys[:, 0]).clip(max=len(highs) - 1)
        return np.asarray(highs[positions] == keys[:, 0])

    def find(self, key: int) -> tuple[int, Line] | None:
        """Return a key's reply with its line id. A line that cannot be read is no reply."""
        high, highs = key >> 64, self._highs
        position = bisect_left(highs, high)
        while position < len(highs) and highs[position] == high:
            offset, length, line_id = self._spans[self._order[position]].item()
            path = self._paths[bisect_right(self._first_line_ids, line_id) - 1]
            with suppress(*UNREADABLE, StorageError):
                line = jsonio.loads(self._readers.read(path, length, offset))
                index_entry(key, line, offset, length)  # these two raise if a field is missing
                read_outcome(line)
                if int(line["key"], 16) == key and "reply" in line:
                    return line_id, line
            position += 1
        return None


def _blocks(path: Path, checkpoint: Checkpoint) -> Iterator[bytes | bytearray]:
    yield from checkpoint.read(path.stat().st_size)
    with path.open("rb") as file:
        yield from unindexed(file, checkpoint.indexed_bytes)
