"""The earlier versions of a folder's sweep, each under history/N/, and the address DIR@N.

A version is kept just before run.json is replaced, and counts only once run.json has a higher
number. So a kill leaves either the old version as the current one, or both whole. Each start writes
new log files, so the files that exist at that moment are exactly what the version had.
"""

import json
import logging
import os
import re
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError
from evaluator.store.files import saving, storing, sync_folder
from evaluator.store.folder import RunFolder

_log = logging.getLogger("evaluator")
_SIZES = "logs.json"


class KeptVersion(RunFolder):
    """A folder as it was when a later version began. It is only ever read."""

    def __init__(self, path: Path, number: int) -> None:
        super().__init__(path)
        self.address = _address(path, number)
        self.manifest = self.history / str(number) / self.manifest.name
        self.status = self.manifest.with_name(self.status.name)
        self.arrays = self.checkpoint / self.history.name / str(number)

    def require_run(self) -> dict[str, Any]:
        return self._read(self.manifest)

    def segments(self, log: Path) -> list[Path]:
        return [path for path in self._segments if path.parent == log]

    def is_live(self) -> bool:
        return False

    @cached_property
    def _segments(self) -> list[Path]:
        sizes = self._read(self.manifest.with_name(_SIZES))
        present = _log_files(RunFolder(self.path))
        for name, size in sizes.items():
            if name not in present or present[name].stat().st_size != size:
                _log.warning(
                    f"{self.path / name} was changed or deleted, so {self.address} may not read as "
                    "it did at the time."
                )
        return [path for name, path in present.items() if name in sizes]

    def _read(self, file: Path) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            fields = json.loads(file.read_bytes())
            # A run of recorded replies has no log, and so no sizes.
            if isinstance(fields, dict) and (fields or file.name == _SIZES):
                return fields
        raise InputError(
            f"{file} is missing or damaged, so {self.address} cannot be opened. Restore the file, "
            "or run that version's sweep again: its replies are still stored."
        )


def current_number(folder: RunFolder, manifest: dict[str, Any]) -> int:
    """The number of the version in run.json, whose content is `manifest`."""
    if isinstance(number := manifest.get("version"), int):
        return number
    # Release 0.1 writes no number, also when it runs in a folder that has a history.
    last = max(_kept_numbers(folder), default=0)
    with suppress(InputError):
        if last and KeptVersion(folder.path, last).require_run() == manifest:
            return last
    return last + 1


def versions_of(folder: RunFolder) -> dict[int, RunFolder]:
    """The folder's versions by number, oldest first. The last is the current one."""
    current = current_number(folder, folder.require_run())
    kept = {n: KeptVersion(folder.path, n) for n in _kept_numbers(folder) if n < current}
    latest = RunFolder(folder.path)
    latest.address = _address(folder.path, current)
    return {**kept, current: latest}


def find_version(given: str | PathLike[str]) -> RunFolder:
    """Return the folder that a path names, or the version that DIR@N or DIR@previous does."""
    folder = RunFolder(given)
    if (split := split_address(folder.path)) is None:
        return folder
    path, name = split
    versions = versions_of(RunFolder(path))
    numbers = list(versions)
    number = numbers[-1] - 1 if name == "previous" else int(name) if name.isdecimal() else None
    if number not in versions:
        has = f"versions {numbers[0]} to {numbers[-1]}" if numbers[1:] else "only one version"
        raise InputError(
            f'{path} has no version "{name}": it has {has}. Write DIR@N or DIR@previous; '
            f"`evaluator history {path}` lists them."
        )
    return versions[number]


def split_address(path: Path) -> tuple[Path, str] | None:
    """Return the run folder before a path's last @, and the rest. A path that exists has none."""
    found = re.fullmatch(r"(.+)@([^@:/\\]{1,18})", str(path), re.DOTALL)
    if found and not path.exists() and RunFolder(found[1]).manifest.is_file():
        return Path(found[1]), found[2]
    return None


def keep_version(folder: RunFolder, number: int) -> None:
    """Keep the current version under its number. The caller holds the lock."""
    kept = KeptVersion(folder.path, number)
    with saving(folder.history):
        sizes = {name: path.stat().st_size for name, path in _log_files(folder).items()}
        files = {kept.manifest.with_name(_SIZES): json.dumps(sizes, indent=1).encode()}
        with suppress(FileNotFoundError):
            files[kept.status] = folder.status.read_bytes()
        files[kept.manifest] = folder.manifest.read_bytes()
        for path, content in files.items():
            with storing(path) as file:
                file.write(content)
        for path in (kept.manifest.parent, folder.history, folder.history.parent):
            sync_folder(path)
    # Links take no room while the next version needs the same arrays, and spare scoring again.
    for path in folder.arrays.glob("*.npz"):
        with suppress(OSError):
            kept.arrays.mkdir(parents=True, exist_ok=True)
            (kept.arrays / path.name).unlink(missing_ok=True)
            os.link(path, kept.arrays / path.name)


def _kept_numbers(folder: RunFolder) -> list[int]:
    return sorted(int(each.name) for each in folder.history.glob("*") if each.name.isdecimal())


def _log_files(folder: RunFolder) -> dict[str, Path]:
    logs = (folder.log, folder.scores)
    return {f"{log.name}/{path.name}": path for log in logs for path in folder.segments(log)}


def _address(path: Path, number: int) -> Path:
    """A real folder of that name would win, and then DIR/@N still names the version."""
    address = Path(f"{path}@{number}")
    return path / f"@{number}" if address.exists() else address
