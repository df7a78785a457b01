"""The snapshot of a task's items: one JSON line each, read back one at a time.

Memory holds three numbers an item, never its text.
"""

import shutil
import tempfile
from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b, sha256
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.store.array_cache import ArrayCache, Arrays
from evaluator.store.files import cannot_write, read_at, replacing


class Item(NamedTuple):
    id: str
    cluster: str | None  # None: it is a cluster of its own, with any identical rows
    line: int  # in its source, for messages
    row: Row


def hash_label(label: str) -> bytes:
    return blake2b(label.encode(errors="backslashreplace"), digest_size=8).digest()


class Items:
    """Items by their position in the data. The file is named after its content."""

    def __init__(self, name: str, file: IO[bytes], arrays: Arrays) -> None:
        self.name = name
        self._file, self._descriptor = file, file.fileno()
        self._offsets = arrays["offsets"].data
        self.ids: NDArray[np.uint64] = arrays["ids"]  # hashed, and distinct
        self.clusters: NDArray[np.uint64] = arrays["clusters"]  # hashed
        # Positions whose id an earlier item has, and how many came before.
        self.repeated: dict[int, int] = dict(arrays["repeated"].tolist())

    @classmethod
    def write(cls, items: Iterable[Item], cache: ArrayCache) -> "Items":
        """Into a nameless file, so that bad input or a kill leaves nothing behind."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        content = sha256()

        def written() -> Iterator[tuple[str, str | None, int]]:
            for identity, cluster, line, row in items:
                fields = {"id": identity, "cluster": cluster, "line": line, "row": row}
                data = jsonio.dumps(fields) + b"\n"
                content.update(data)
                file.write(data)
                yield identity, cluster, len(data)

        try:
            arrays = _scan(written())
            file.flush()
        except OSError as error:
            raise cannot_write(Path(tempfile.gettempdir()), error) from None
        name = content.hexdigest()[:32]
        return cls(name, file, cache.get(f"items-{name}", lambda: arrays))

    @classmethod
    def open(cls, folder: Path, name: str, cache: ArrayCache) -> "Items":
        path = folder / f"{name}.jsonl"

        def stored() -> Iterator[tuple[str, str | None, int]]:
            for data in file:
                fields = jsonio.loads(data)
                yield fields["id"], fields["cluster"], len(data)

        try:
            file = path.open("rb")
            items = cls(name, file, cache.get(f"items-{name}", lambda: _scan(stored())))
            if items._offsets[-1] != path.stat().st_size:
                raise ValueError
        except (OSError, ValueError, KeyError):
            raise InputError(
                f"{path} is missing or damaged. Run the sweep again with --refresh to write it "
                "anew: stored replies are kept."
            ) from None
        return items

    def save(self, folder: Path) -> None:
        path = folder / f"{self.name}.jsonl"
        if not path.exists() or path.stat().st_size != self._offsets[-1]:
            self._file.seek(0)
            with replacing(path) as file:
                shutil.copyfileobj(self._file, file)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, position: int) -> Item:
        start = self._offsets[position]
        data = read_at(self._descriptor, self._offsets[position + 1] - start, start)
        fields = jsonio.loads(data)
        identity = fields["id"]
        if position in self.repeated:
            identity = f"{identity}-{self.repeated[position] + 1}"
        return Item(identity, fields["cluster"], fields["line"], Row(fields["row"]))

    def __del__(self) -> None:
        self._file.close()


def _scan(lines: Iterable[tuple[str, str | None, int]]) -> Arrays:
    offsets, id_hashes, cluster_hashes = array("q", [0]), bytearray(), bytearray()
    for identity, cluster, length in lines:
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
