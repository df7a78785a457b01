"""The snapshot of a task's items: one JSON line each, read back one at a time.

Memory holds three numbers an item, never its text.
"""

import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from hashlib import blake2b, file_digest, sha256
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import InputError
from evaluator.core.media import MEDIUM
from evaluator.core.rows import Row
from evaluator.store.array_cache import ArrayCache, Arrays
from evaluator.store.files import Readers, nameless_file, read_at, saving, storing
from evaluator.store.media import MediaStore

_NAME_LENGTH = 32
_BLOCK = 1 << 20
_REFERENCE = f'"{MEDIUM}":"'.encode()
_Entry = tuple[int, str, str | None]  # a line's length, and its item's id and cluster


class Item(NamedTuple):
    """One row of a task's data. Its fields, in this order, are those of its line."""

    id: str
    cluster: str | None  # None: it is a cluster of its own, with any identical rows
    line: int  # in its source, for messages
    row: Row


def hash_label(label: str) -> bytes:
    return blake2b(label.encode(errors="backslashreplace"), digest_size=8).digest()


class Items:
    """Items by their position in the data. They are named after the hash of their content."""

    def __init__(
        self, name: str, read: Callable[[int, int], bytes], arrays: Arrays, store: "ItemStore"
    ) -> None:
        """`read` takes a length and an offset."""
        self.name, self._read, self.store = name, read, store
        self._offsets = arrays["offsets"].data
        self.ids: NDArray[np.uint64] = arrays["ids"]  # hashed, and distinct
        self.clusters: NDArray[np.uint64] = arrays["clusters"]  # hashed
        # Positions whose id an earlier item has, and how many came before.
        self.repeated: dict[int, int] = dict(arrays["repeated"].tolist())

    def save(self, folder: Path) -> None:
        self.store.media.save()
        self.store.media_indexes.save()
        if not _is_intact(path := folder / f"{self.name}.jsonl"):
            size = self._offsets[-1]
            with storing(path) as file:
                for offset in range(0, size, _BLOCK):
                    file.write(self._read(min(_BLOCK, size - offset), offset))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: int) -> Item:
        start = self._offsets[position]
        data = self._read(self._offsets[position + 1] - start, start)
        fields = jsonio.loads(data)
        identity = fields["id"]
        if position in self.repeated:
            identity = f"{identity}-{self.repeated[position] + 1}"
        row = self.store.media.opened(fields["row"]) if _REFERENCE in data else fields["row"]
        return Item(identity, fields["cluster"], fields["line"], Row(row))


class ItemStore:
    """Opens a folder's items, and takes new ones. However many there are, it holds few files."""

    def __init__(self, folder: Path, cache: ArrayCache) -> None:
        self._folder, self._cache, self._readers = folder, cache, Readers()
        self.media = MediaStore(folder.with_name("media"))
        self.media_indexes = MediaStore(folder)

    @cached_property
    def _spool(self) -> IO[bytes]:
        return nameless_file(self)

    def write(self, items: Iterable[Item]) -> Items:
        content = sha256()

        def read(length: int, offset: int) -> bytes:
            return read_at(self._spool.fileno(), length, start + offset)

        def written() -> Iterator[_Entry]:
            for item in items:
                data = jsonio.dumps(item._asdict()) + b"\n"
                content.update(data)
                yield self._spool.write(data), item.id, item.cluster

        with saving(Path(tempfile.gettempdir())):
            start = self._spool.seek(0, os.SEEK_END)
            arrays = _index(written())
            self._spool.flush()
        name = content.hexdigest()[:_NAME_LENGTH]
        return Items(name, read, self._cache.get(f"items-{name}", lambda: arrays), self)

    def open(self, name: str) -> Items:
        path = self._folder / f"{name}.jsonl"
        if not _is_intact(path):
            raise InputError(
                f"{path} is missing or damaged. Run the sweep again to write it anew, with "
                "--refresh if its source has changed: stored replies are kept."
            )
        with path.open("rb") as file:
            arrays = self._cache.get(f"items-{name}", lambda: _index(map(_entry, file)))
        return Items(name, partial(self._readers.read, path), arrays, self)


def _is_intact(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file_digest(file, sha256).hexdigest()[:_NAME_LENGTH] == path.stem
    return False


def _entry(line: bytes) -> _Entry:
    fields = jsonio.loads(line)
    return len(line), fields["id"], fields["cluster"]


def _index(entries: Iterable[_Entry]) -> Arrays:
    offsets, id_hashes, cluster_hashes = array("q", [0]), bytearray(), bytearray()
    for length, identity, cluster in entries:
        offsets.append(offsets[-1] + length)
        hashed = hash_label(identity)
        id_hashes += hashed
        cluster_hashes += hashed if cluster is None else hash_label(cluster)
    ids = np.frombuffer(id_hashes, "<u8")
    order = np.argsort(ids, kind="stable")
    in_order = ids[order]
    before = np.arange(len(ids)) - np.searchsorted(in_order, in_order)
    ids[order] = in_order + before.astype(np.uint64)
    return {
        "offsets": np.frombuffer(offsets, np.int64),
        "ids": ids,
        "clusters": np.frombuffer(cluster_hashes, "<u8"),
        "repeated": np.column_stack([order[before > 0], before[before > 0]]),
    }
