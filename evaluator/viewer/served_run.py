"""The runs that a server shows. Each is opened when first asked for, and then kept up to date."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.core.wording import printable
from evaluator.results.analysis.run import Analysis
from evaluator.runs.open_run import OpenRun, open_run
from evaluator.store.array_cache import ArrayCache, Arrays
from evaluator.store.folder import RunFolder
from evaluator.store.history import find_version, versions_of

_VERSIONS_KEPT_OPEN = 3


class NotStarted(InputError):
    """The folder is there, and a run may yet begin in it."""


class _ArraysInMemory(ArrayCache):
    """Keeps what it loads, since a run that goes on may replace or delete those files."""

    def load(self, fingerprint: str) -> Arrays | None:
        found = super().load(fingerprint)
        return found and self.put(fingerprint, found)


class Snapshot:
    """A run as it was at one moment."""

    def __init__(self, run: OpenRun, stamp: str) -> None:
        self.run, self.stamp = run, stamp

    @cached_property
    def report(self) -> Analysis:
        return Analysis(self.run, {})


class ServedRun:
    """One folder or version. Only `folder` and `stamp` may be called from more than one thread."""

    def __init__(self, name: str, address: Path) -> None:
        self.name, self.address = name, address
        self.page: tuple[str, bytes] | None = None
        """The latest page, with the stamp of its snapshot."""
        self.spent: dict[str, float | None] = {}
        """By lane, at the time of that page."""
        self._snapshot: Snapshot | None = None

    def folder(self) -> RunFolder:
        """Return the folder, or say what is wrong with it."""
        _refuse_links(self.address)
        folder = find_version(self.address)
        _refuse_links(folder.path)
        may_start = folder.manifest.exists() or (folder.path.is_dir() and _is_empty(folder))
        if may_start and not (folder.read_manifest() or {}).get("sweep"):
            raise NotStarted(f"No run has started in {folder.path} yet.")
        folder.require_run()
        return folder

    def stamp(self) -> str:
        """A short text that changes whenever the sweep or a log does."""
        folder = self.folder()
        logs = [path for log in (folder.log, folder.scores) for path in folder.segments(log)]
        sizes = sum(path.stat().st_size for path in logs)
        return f"{folder.manifest.stat().st_mtime_ns}:{sizes}"

    def shown(self) -> Snapshot:
        """The run as the latest page shows it, so that a list of rows holds still."""
        self.folder()
        return self._snapshot or self.latest()

    def latest(self) -> Snapshot:
        stamp, known = self.stamp(), self._snapshot
        if known is None or known.stamp != stamp:
            is_same_sweep = known and known.stamp.split(":")[0] == stamp.split(":")[0]
            run = known.run if known and is_same_sweep else None
            self._snapshot = known = None
            gc.collect()  # a page's parts refer to each other, and would keep the old arrays
            if run is None:
                run = open_run(self.address, _ArraysInMemory(self.folder().arrays))
            else:
                run = run.refreshed()
            self._snapshot = known = Snapshot(run, stamp)
        return known

    def versions(self) -> dict[str, RunFolder]:
        """The folder's versions, oldest first, by the names under which they are served."""
        found = versions_of(RunFolder(self.folder().path))
        return {f"{self.name.partition('@')[0]}@{number}": each for number, each in found.items()}


class ServedRuns:
    """The folders that the user named, and their versions. No other name leads anywhere."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self.given: dict[str, ServedRun] = {}
        for address in dict.fromkeys(RunFolder(each).path for each in addresses):
            name = next(each for each in _names(address) if not self._is_taken(each))
            self.given[name] = served = ServedRun(name, address)
            with suppress(NotStarted):
                served.folder()
        self._version = lru_cache(_VERSIONS_KEPT_OPEN)(ServedRun)

    def find(self, name: str) -> ServedRun | None:
        if name in self.given:
            return self.given[name]
        for served in self.given.values():
            if name.partition("@")[0] == served.name.partition("@")[0]:
                version = served.versions().get(name)
                return self._version(name, version.address) if version else None
        return None

    def _is_taken(self, name: str) -> bool:
        return name.partition("@")[0] in {each.partition("@")[0] for each in self.given}


def _names(address: Path) -> Iterator[str]:
    """Names for a folder's URL, the shortest first. Only a version's has an @."""
    folder = find_version(address)
    path, number = folder.path.resolve(), folder.manifest.parent.name
    version = "" if folder.manifest == RunFolder(folder.path).manifest else f"@{number}"
    name = printable(path.name).replace("@", "-") or "run"
    yield name + version
    yield f"{printable(path.parent.name).replace('@', '-')}-{name}{version}"
    yield from (f"{name}-{number}{version}" for number in count(2))


def _is_empty(folder: RunFolder) -> bool:
    with suppress(InputError):
        return folder.read_manifest() is None
    return False


def _refuse_links(folder: Path) -> None:
    """Refuse links out of the folder. Media may be many, so each is checked when it is served."""
    run, root = RunFolder(folder), folder.resolve()
    own = [run.manifest, run.status, run.log, run.scores, run.items, run.checkpoint, run.history]
    for path in own:
        inner = [Path(at, name) for at, folders, files in os.walk(path) for name in folders + files]
        for each in (path, *inner):
            if each.is_symlink() and not each.resolve().is_relative_to(root):
                raise InputError(
                    f"{each} is a link that leads out of its run folder, and the viewer shows "
                    "nothing from outside. Put the file itself in its place."
                )
