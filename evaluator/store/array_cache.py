"""Arrays that are costly to derive, kept in the checkpoint under a fingerprint of their inputs."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import StorageError
from evaluator.store.files import storing

Arrays: TypeAlias = dict[str, NDArray[Any]]


class ArrayCache:
    """Holds new arrays in memory until the folder's writer saves them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()
        self._unsaved: dict[str, Arrays] = {}

    def load(self, fingerprint: str) -> Arrays | None:
        self._used.add(fingerprint)
        if fingerprint in self._unsaved:
            return self._unsaved[fingerprint]
        # Whatever is wrong with the file, its checksums included, deriving it again is the fix.
        with (
            suppress(Exception),
            (self._folder / f"{fingerprint}.npz").open("rb") as file,
            np.load(file, allow_pickle=False) as stored,
        ):
            return dict(stored)
        return None

    def put(self, fingerprint: str, arrays: Arrays) -> Arrays:
        self._unsaved[fingerprint] = arrays
        return arrays

    def get(self, fingerprint: str, derive: Callable[[], Arrays]) -> Arrays:
        return self.load(fingerprint) or self.put(fingerprint, derive())

    def save(self, *, prune: bool = False) -> None:
        """Only for the folder's writer. `prune` removes what this process had no use for."""
        with suppress(StorageError):
            while self._unsaved:
                fingerprint, arrays = self._unsaved.popitem()
                with storing(self._folder / f"{fingerprint}.npz", durable=False) as file:
                    np.savez(file, **arrays)  # type: ignore[arg-type]
        for path in self._folder.glob("*.npz") if prune else ():
            if path.stem not in self._used:
                path.unlink(missing_ok=True)


def to_array(value: Any) -> NDArray[np.uint8]:
    """A JSON value as an array, to be kept beside the others."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_array(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
