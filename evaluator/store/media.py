"""A run's images, PDFs and sounds: one file each under media/, named by the hash of its bytes."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

from evaluator.core.errors import InputError
from evaluator.core.media import MEDIUM, StoredMedium, is_reference
from evaluator.store.files import nameless_file, read_at, saving, storing


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


class MediaStore:
    """Takes new files, and writes none into the folder until `save`. It holds no bytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsaved: dict[str, Callable[[], bytes]] = {}  # by digest: what reads its bytes

    @cached_property
    def _spool(self) -> IO[bytes]:
        return nameless_file(self)

    def path(self, digest: str) -> str:
        return f"{self._folder}{os.sep}{digest}"

    def has(self, digest: str, size: int) -> bool:
        with suppress(OSError):
            return digest in self._unsaved or os.stat(self.path(digest)).st_size == size  # noqa: PTH116
        return False

    def add(self, data: bytes, source: str | None = None) -> str:
        """Return the digest of these bytes. `source` is a file that has them."""
        digest = digest_of(data)
        with suppress(OSError):
            if digest in self._unsaved or Path(self.path(digest)).read_bytes() == data:
                return digest
        if source is not None:
            self._unsaved[digest] = partial(_read_again, source, digest)
            return digest
        with saving(Path(tempfile.gettempdir())):
            start = self._spool.seek(0, os.SEEK_END)
            self._spool.write(data)
            self._spool.flush()
        self._unsaved[digest] = partial(read_at, self._spool.fileno(), len(data), start)
        return digest

    def reference(self, data: bytes, name: str | None = None) -> StoredMedium:
        """Take the bytes of a cell, and return what its row holds in their place."""
        opened: StoredMedium = self.opened(
            {MEDIUM: self.add(data), **({"name": name} if name else {})}
        )
        return opened

    def read(self, digest: str) -> bytes:
        if digest in self._unsaved:
            return self._unsaved[digest]()
        with suppress(OSError):
            if digest_of(data := Path(self.path(digest)).read_bytes()) == digest:
                return data
        raise InputError(
            f"{self.path(digest)} is missing or damaged. Run the sweep with --refresh to write it "
            "anew: stored replies are kept."
        )

    def opened(self, value: Any) -> Any:
        """Return a cell with each reference in it as a `StoredMedium`."""
        if is_reference(value):
            digest = value[MEDIUM]
            return StoredMedium(value, Path(self.path(digest)), partial(self.read, digest))
        if isinstance(value, dict):
            return {name: self.opened(inner) for name, inner in value.items()}
        return [self.opened(inner) for inner in value] if isinstance(value, list) else value

    def save(self) -> None:
        """Write what is new. The next start replaces a file that a power cut left short."""
        for digest in list(self._unsaved):
            data = self._unsaved.pop(digest)()
            with storing(Path(self.path(digest)), durable=False) as file:
                file.write(data)
        if spool := vars(self).pop("_spool", None):
            spool.close()


def _read_again(source: str, digest: str) -> bytes:
    with suppress(OSError):
        if digest_of(data := Path(source).read_bytes()) == digest:
            return data
    raise InputError(f"{source} changed while the run was starting. Run it again.")
