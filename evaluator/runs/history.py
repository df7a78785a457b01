"""Numbers the versions of a folder's sweep, and keeps the one that a start replaces."""

import time
from contextlib import suppress

from evaluator.core.errors import InputError
from evaluator.runs.changes import changes
from evaluator.runs.manifest import Manifest, read_manifest
from evaluator.runs.open_run import OpenRun
from evaluator.store.folder import RunFolder
from evaluator.store.history import current_number, keep_version, versions_of


def begin_version(run: OpenRun) -> None:
    """Give the run's manifest its version. Call it once its items are saved, and before it is."""
    folder, manifest = run.folder, run.manifest
    fields = folder.read_manifest() or {}
    before, number = read_manifest(folder, fields), current_number(folder, fields)
    manifest.version, manifest.started = number, time.time()
    if before.sweep is None:
        return
    if changes(before, manifest, folder.items):
        keep_version(folder, number)
        manifest.version += 1
    else:
        manifest.started = before.started


def version_number(run: OpenRun) -> int:
    return run.manifest.version or current_number(run.folder, run.folder.require_run())


def items_in_use(folder: RunFolder) -> set[str] | None:
    """The names, without suffixes, of the files in items/ that any version needs.

    None if a version cannot be read, so that nothing is deleted before it is restored.
    """
    with suppress(InputError, KeyError):
        manifests = [each.require_run() for each in versions_of(folder).values()]
        records = [record for manifest in manifests for record in manifest["tasks"].values()]
        return {record.get(field) for record in records for field in ("items", "media")}
    return None


def fuller_version(run: OpenRun) -> RunFolder | None:
    """If the run is a sample, return the latest earlier version that had more of its items."""
    sampled = {task.name: task.settings.limit for task in run.tasks if len(task) < len(task.items)}
    if not sampled:
        return None
    found = None
    for number, version in reversed(versions_of(RunFolder(run.folder.path)).items()):
        if number >= version_number(run):
            continue
        with suppress(InputError):
            limits = _limits(read_manifest(version, version.require_run()))
            both = sampled.keys() & limits.keys()
            if any(limits[name] is None for name in both):
                return version
            if any((limits[name] or 0) > (sampled[name] or 0) for name in both):
                found = found or version
    return found


def _limits(manifest: Manifest) -> dict[str | None, int | None]:
    return {task.name: task.limit for task in manifest.sweep.tasks} if manifest.sweep else {}
