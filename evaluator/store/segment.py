"""One file of a log. While a writer holds it open, deleting or replacing it loses nothing."""

import os
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from evaluator.core.errors import StorageError
from evaluator.store.checkpoint import Checkpoint
from evaluator.store.files import is_at, read_at, sync_folder

_BLOCK = 2**20  # bytes


def create(path: Path) -> FileIO:
    """Open a new file to read and append. Appending leaves no hole if another program cuts it."""
    return FileIO(path, "x+", opener=lambda name, flags: os.open(name, flags | os.O_APPEND, 0o666))


@dataclass(eq=False)
class Segment:
    """A file of lines, with the index of those that have reached the disk."""

    path: Path
    checkpoint: Checkpoint
    first_line_id: int
    size: int = 0
    file: FileIO | None = None  # if it is held open
    seen: os.stat_result | None = None  # just before it was last read

    def sync(self) -> None:
        if self.file is not None and self.file.writable():
            os.fsync(self.file.fileno())
        else:
            with self.path.open("ab") as file:
                os.fsync(file.fileno())

    def repair(self) -> str | None:
        """Put the file back if another program has deleted or replaced it, and say so."""
        self.file = self.file or FileIO(self.path)
        held = os.fstat(self.file.fileno())
        if held.st_size != self.size:
            self.checkpoint.path.unlink(missing_ok=True)
            raise StorageError(
                f"Another program has written into {self.path}, so the run has stopped. Run the "
                "same command again: only the lines that are gone are asked again."
            )
        if is_at(self.path, held):
            return None
        what, kept = "replaced" if self.path.exists() else "deleted", self.copy_to_path(self.file)
        note = f" The other version is kept as {kept.name}." if kept else ""
        return f"{self.path} was {what} during the run. It was put back, with every line.{note}"

    def copy_to_path(self, held: FileIO) -> Path | None:
        """Copy the held file to its path. Return where a file with other content was moved."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        temporary, kept = self.path.with_name(f".{self.path.name}.tmp"), None
        temporary.unlink(missing_ok=True)
        with ExitStack() as on_failure:
            copy = on_failure.enter_context(create(temporary))
            while (offset := copy.tell()) < self.size:
                copy.write(read_at(held.fileno(), _BLOCK, offset))
            os.fsync(copy.fileno())
            with suppress(FileNotFoundError):
                if not _is_start_of(self.path, held):
                    kept = self.path.rename(f"{self.path}.replaced-{time.time_ns() // 10**6}")
            temporary.replace(self.path)
            on_failure.pop_all()
        self.file = copy
        held.close()
        sync_folder(self.path.parent)
        return kept


def _is_start_of(path: Path, held: FileIO) -> bool:
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            if block != read_at(held.fileno(), len(block), file.tell() - len(block)):
                return False
    return True
