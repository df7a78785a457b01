"""The log's index in memory: a fixed-width entry per line, found by key.

A *line id* is a line's number in order of arrival. A key's first reply counts permanently; until it
has one, its latest failure does.
"""

import struct
from bisect import bisect_left
from copy import copy
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

ABSENT = -1
UNKNOWN_TOKENS = -1
REUSED = 0x80  # added to the basis of a reply that another run paid for


class Kind(IntEnum):
    REPLY = 0
    TRANSIENT_FAILURE = 1  # the next run asks again
    FINAL_FAILURE = 2


class Basis(IntEnum):
    """Where an entry's cost comes from."""

    PRICED = 0  # its tokens, at the price known then; NaN if there was none
    STATED = 1  # the provider said so
    BATCH = 2  # as PRICED, at batch rates
    BOUND = 3  # the reply gave no token counts, so a budget was charged its worst case
    FLEX = 4  # this and the following: as PRICED, at the rates of a tier, cheapest first
    PRIORITY = 5
    FAST = 6
    ULTRAFAST = 7


ENTRY = np.dtype(
    [
        ("high", "<u8"),  # the key's halves
        ("low", "<u8"),
        ("offset", "<u8"),
        ("length", "<u4"),
        ("kind", "u1"),
        ("basis", "u1"),
        ("model", "<u4"),
        ("input", "<i4"),
        ("output", "<i4"),
        ("cached", "<i4"),
        ("cache_written", "<i4"),
        ("reasoning", "<i4"),
        ("cost", "<f8"),
        ("latency", "<f4"),
    ]
)
pack_entry = struct.Struct("<QQQIBBIiiiiidf").pack
_unpack_head = struct.Struct("<QQQI").unpack_from
_KIND_OFFSET = struct.calcsize("<QQQI")
_LOW_HALF = 2**64 - 1
_MAX_RECENT = 32_768  # keys held in a dict before they are merged into the sorted arrays
Entries = NDArray[np.void]


def halves(key: int) -> tuple[int, int]:
    return key >> 64, key & _LOW_HALF


class Index:
    """Finds a key's line: recent keys in a dict, and the others in sorted arrays."""

    def __init__(self, stored: bytearray) -> None:
        """`stored` has the entries of the lines so far. The index takes it over."""
        self._entries = stored
        self._recent: dict[int, int] = {}
        order = np.argsort(self.entries["high"]).astype(np.int32)
        highs = self.entries["high"][order]
        # Few keys occur twice, so only those need the rule of which line counts.
        repeated = np.zeros(len(order), bool)
        repeated[1:] = highs[1:] == highs[:-1]
        repeated[:-1] |= repeated[1:]
        self._set_sorted(highs[~repeated], order[~repeated])
        for line_id in np.sort(order[repeated]).tolist():
            high, low, *_ = _unpack_head(self._entries, line_id * ENTRY.itemsize)
            self._point_to(high << 64 | low, line_id)

    def __len__(self) -> int:
        return len(self._entries) // ENTRY.itemsize

    def add(self, key: int, entry: bytes) -> None:
        line_id = len(self._entries) // ENTRY.itemsize
        self._entries += entry
        self._point_to(key, line_id)

    def extended(self, entries: bytes | bytearray) -> "Index":
        """Return an index that also has these entries. This one stays as it is."""
        index = copy(self)  # the sorted arrays are replaced and never changed, so both can use them
        index._entries, index._recent = self._entries + entries, dict(self._recent)
        for line_id in range(len(self), len(index)):
            high, low, *_ = _unpack_head(index._entries, line_id * ENTRY.itemsize)
            index._point_to(high << 64 | low, line_id)
        return index

    def find(self, key: int) -> int:
        line_id = self._recent.get(key)
        if line_id is not None:
            return line_id
        high, highs = key >> 64, self._highs
        position = bisect_left(highs, high)
        while position < len(highs) and highs[position] == high:
            line_id = self._line_ids[position]
            if _unpack_head(self._entries, line_id * ENTRY.itemsize)[1] == key & _LOW_HALF:
                return line_id
            position += 1
        return ABSENT

    def find_all(self, keys: NDArray[np.uint64]) -> NDArray[np.int32]:
        """The line ids of many keys, given as rows of (high, low)."""
        self._merge()
        highs = np.asarray(self._highs)
        if not len(highs):
            return np.full(len(keys), ABSENT, np.int32)
        positions = np.searchsorted(highs, keys[:, 0]).clip(max=len(highs) - 1)
        line_ids: NDArray[np.int32] = np.asarray(self._line_ids)[positions]
        line_ids[highs[positions] != keys[:, 0]] = ABSENT
        for at in np.flatnonzero(
            (line_ids != ABSENT) & (self.entries["low"][line_ids] != keys[:, 1])
        ):
            line_ids[at] = self.find(int(keys[at, 0]) << 64 | int(keys[at, 1]))
        return line_ids

    def locate(self, line_id: int) -> tuple[int, int]:
        """A line's offset and length."""
        return _unpack_head(self._entries, line_id * ENTRY.itemsize)[2:4]

    def kind(self, line_id: int) -> int:
        return self._entries[line_id * ENTRY.itemsize + _KIND_OFFSET]

    def has_reply(self, key: int) -> bool:
        line_id = self.find(key)
        return line_id != ABSENT and self.kind(line_id) == Kind.REPLY

    @property
    def entries(self) -> Entries:
        """A view of all entries, by line id. Do not keep it: no line can be added meanwhile."""
        return np.frombuffer(self._entries, ENTRY)

    def _point_to(self, key: int, line_id: int) -> None:
        if not self.has_reply(key):
            self._recent[key] = line_id
            if len(self._recent) >= _MAX_RECENT:
                self._merge()

    def _merge(self) -> None:
        if not self._recent:
            return
        line_ids = np.fromiter(self._recent.values(), np.int32, len(self._recent))
        highs = self.entries["high"][line_ids]
        order = np.argsort(highs)
        # Inserted to the left of an equal key, a later entry is found before the one it replaces.
        positions = np.searchsorted(np.asarray(self._highs), highs[order])
        self._set_sorted(
            np.insert(np.asarray(self._highs), positions, highs[order]),
            np.insert(np.asarray(self._line_ids), positions, line_ids[order]),
        )
        self._recent = {}

    def _set_sorted(self, highs: NDArray[np.uint64], line_ids: NDArray[np.int32]) -> None:
        # Memory views give plain integers, which makes a single look-up several times faster.
        self._highs, self._line_ids = highs.data, line_ids.data
