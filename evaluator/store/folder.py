"""A run folder: where each thing is kept, and who may write.

It imports nothing heavy, so that `evaluator status` answers at once.
"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import Timeout

from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.files import local_path, writing_to
from evaluator.store.files import storing
from evaluator.store.lock import FolderLock

FORMAT = 1
IMPORTED = "imported"  # in place of the fingerprint of a function or data that another tool had
_MARK = {"tool": "evaluator", "format": FORMAT}
# What a run killed before its first write, or a file browser, leaves in an empty folder.
_NO_CONTENT = {"run.lock", ".run.json.tmp", "run.json.tmp", ".DS_Store", "Thumbs.db", "lost+found"}


class RunFolder:
    """The paths of a run's files, its manifest as JSON, and its lock."""

    def __init__(self, given: str | PathLike[str]) -> None:
        self.path = path = local_path(given)
        self.address = path  # what opens it again: for a version, DIR@N
        self.manifest = path / "run.json"
        path = path.absolute()  # a callable may change the working directory during a run
        self.items = path / "items"
        self.media = path / "media"  # images, PDFs and sounds, by the hash of their bytes
        self.log = path / "log"
        self.scores = path / "scores"  # a log of what Python scorers returned
        self.batches = path / "batches"  # the journal of those that are open
        self.checkpoint = path / "checkpoint"  # all of it is derived, and may be deleted
        self.arrays = self.checkpoint
        self.history = path / "history"  # the earlier versions of the sweep
        self.status = path / "status.json"
        self.events = path / "events.jsonl"

    def read_manifest(self) -> dict[str, Any] | None:
        """None if the folder is absent or empty. Raises if it holds anything but a run."""
        if not self.path.exists() or (
            self.path.is_dir() and {each.name for each in self.path.iterdir()} <= _NO_CONTENT
        ):
            return None
        manifest = None
        with suppress(OSError, ValueError):
            manifest = json.loads(self.manifest.read_bytes())
        if not isinstance(manifest, dict) or manifest.get("tool") != _MARK["tool"]:
            if any(self.log.glob("[0-9]*.jsonl")):
                raise InputError(
                    f"{self.manifest} is missing or damaged. To keep the replies, put "
                    f"{json.dumps(_MARK)} into that file and run the sweep again."
                )
            raise InputError(
                f"{self.path} is not a run folder, and was left untouched. "
                "Name a run folder, or for a new run an empty one, with --out."
            )
        if manifest.get("format") != FORMAT:
            raise InputError(
                f"{self.path} has format {manifest.get('format')}, and this release reads format "
                f"{FORMAT}. It was left untouched. Upgrade evaluator to open it."
            )
        return manifest

    def require_run(self) -> dict[str, Any]:
        holds_one = self.manifest.exists() or self.log.is_dir()
        manifest = self.read_manifest() if holds_one else None
        if manifest is None or not manifest.get("sweep"):
            parents = (self.path, self.path.parent, Path("runs"))
            near = sorted({str(run.parent) for each in parents for run in each.glob("*/run.json")})
            hint = f" Runs nearby: {listing(near)}." if near else " `evaluator run` starts one."
            hint = did_you_mean(str(self.path), near) or hint
            raise InputError(f"There is no run in {self.path}.{hint}")
        return manifest

    def segments(self, log: Path) -> list[Path]:
        """The files of `self.log` or `self.scores`, oldest first."""
        return sorted(log.glob("*.jsonl"))

    def write_manifest(self, fields: dict[str, Any]) -> None:
        with storing(self.manifest) as file:
            file.write(json.dumps(_MARK | fields, indent=1).encode())

    @contextmanager
    def writing(self) -> Iterator[FolderLock]:
        """Be the folder's one writer."""
        lock = FolderLock(self.path)
        with writing_to(self.path, "Fix its permissions, or choose another folder with --out."):
            try:
                lock.acquire()
            except Timeout:
                raise InputError(
                    f"Another process is running in {self.path}. Follow it with `evaluator status "
                    f"{self.path}`, or choose another folder with --out."
                ) from None
        with closing(lock):
            yield lock

    def is_live(self) -> bool:
        return FolderLock(self.path).is_held()
