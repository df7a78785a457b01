"""The index of one log segment on disk. It may lag the log and never leads it.

The file is a series of blocks, each with a checksum and the number of log bytes indexed so far.
Reading stops at the first block that is damaged or claims bytes that the segment lacks, so
deleting or damaging a checkpoint costs time and nothing else.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from evaluator.store.index import ENTRY

_MAGIC = b"EVI1"  # another entry layout needs another one, and is then rebuilt from the log
_HEADER = struct.Struct("<4sIQI")  # magic, entries, log bytes indexed, checksum
_MAX_ENTRIES = 65_536


class Checkpoint:
    """One segment's file of index entries. Read it to its end before appending."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._valid_bytes = 0
        self.indexed_bytes = 0

    @classmethod
    def of(cls, segment: Path, checkpoints: Path) -> "Checkpoint":
        return cls(checkpoints / f"{segment.parent.name}-{segment.stem}.index")

    def read(self, segment_bytes: int) -> Iterator[bytes]:
        try:
            with self.path.open("rb") as file:
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    magic, count, indexed, checksum = _HEADER.unpack(header)
                    if magic != _MAGIC or count > _MAX_ENTRIES or indexed > segment_bytes:
                        return
                    entries = file.read(count * ENTRY.itemsize)
                    if checksum != self._checksum(entries, indexed):
                        return
                    self._valid_bytes, self.indexed_bytes = file.tell(), indexed
                    yield entries
        except OSError:
            return

    def append(self, entries: bytes | bytearray) -> None:
        """Add the entries of lines that have reached the disk."""
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            file.truncate(min(self._valid_bytes, file.tell()))
            block_bytes = _MAX_ENTRIES * ENTRY.itemsize
            for start in range(0, len(entries), block_bytes):
                block = entries[start : start + block_bytes]
                offset, length = struct.unpack_from("<QI", block, len(block) - ENTRY.itemsize + 16)
                indexed = offset + length
                count = len(block) // ENTRY.itemsize
                checksum = self._checksum(block, indexed)
                file.write(_HEADER.pack(_MAGIC, count, indexed, checksum) + block)
                self._valid_bytes += _HEADER.size + len(block)
                self.indexed_bytes = indexed

    def _checksum(self, entries: bytes | bytearray, indexed: int) -> int:
        """Covers where the block starts, so that it is invalid without the ones before it."""
        return zlib.crc32(entries, zlib.crc32(self.indexed_bytes.to_bytes(8) + indexed.to_bytes(8)))
