"""Arrays that are costly to derive, kept in the checkpoint under a fingerprint of their inputs."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import StorageError
from evaluator.store.files import replacing

Arrays: TypeAlias = dict[str, NDArray[Any]]


class ArrayCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used: set[str] = set()
        self._unsaved: dict[str, Arrays] = {}

    def get(self, fingerprint: str, derive: Callable[[], Arrays]) -> Arrays:
        self._used.add(fingerprint)
        if fingerprint not in self._unsaved:
            # Whatever is wrong with the file, its checksums included, deriving again mends it.
            with (
                suppress(Exception),
                (self._folder / f"{fingerprint}.npz").open("rb") as file,
                np.load(file, allow_pickle=False) as stored,
            ):
                return dict(stored)
            self._unsaved[fingerprint] = derive()
        return self._unsaved[fingerprint]

    def save(self, *, prune: bool = False) -> None:
        """Only for the folder's writer. `prune` removes what this process had no use for."""
        with suppress(StorageError):
            while self._unsaved:
                fingerprint, arrays = self._unsaved.popitem()
                with replacing(self._folder / f"{fingerprint}.npz", durable=False) as file:
                    np.savez(file, **arrays)  # type: ignore[arg-type]
        for path in self._folder.glob("*.npz") if prune else ():
            if path.stem not in self._used:
                path.unlink(missing_ok=True)


def to_array(value: Any) -> NDArray[np.uint8]:
    """A JSON value as an array, to be kept beside the others."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_array(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())
