"""A sweep set against what its run folder holds. Opening it runs no user code."""

from collections.abc import Iterator
from copy import copy
from os import PathLike

from evaluator.core.request import ApplicationConfig, ModelConfig
from evaluator.runs.manifest import Manifest, read_manifest
from evaluator.runs.task import CompiledTask
from evaluator.store.array_cache import ArrayCache
from evaluator.store.folder import RunFolder
from evaluator.store.history import find_version
from evaluator.store.items import Items, ItemStore
from evaluator.store.log import Log
from evaluator.sweep.origin import SourceLocation
from evaluator.trial.replay import RunLogs


class OpenRun:
    """A run's compiled tasks and its logs. For a reader it never changes: see `refreshed`."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        items: list[Items],
        cache: ArrayCache,
        origin: SourceLocation,
        *,
        warn: bool = False,
    ) -> None:
        """`warn` names suspect rows. That may open the data's file, which a reader may lack."""
        assert manifest.sweep is not None
        self.folder, self.manifest, self.sweep = folder, manifest, manifest.sweep
        self.cache, self.origin = cache, origin
        self.tasks = [
            CompiledTask(manifest, number, own, cache, origin.at("tasks", number), warn)
            for number, own in enumerate(items)
        ]
        self.logs = _open_logs(folder)

    def configs(self) -> Iterator[ModelConfig]:
        """Every provider's model with its parameters, judges included."""
        return (each for each in self.all_configs() if not isinstance(each, ApplicationConfig))

    def all_configs(self) -> Iterator[ModelConfig]:
        """Those, and the user's own applications."""
        callees = (callee for task in self.tasks for callee in task.callees())
        return (callee for callee in callees if isinstance(callee, ModelConfig))

    def refreshed(self) -> "OpenRun":
        """Return the run as it is now. If its sweep is the same, only the logs' tails are read."""
        folder = find_version(self.folder.address)
        if folder.manifest != self.folder.manifest:  # its version is no longer the current one
            return open_run(folder.address)
        if read_manifest(folder, folder.require_run()) != self.manifest:
            return open_run(folder.address, self.cache)
        run = copy(self)  # with the same cache, whose tables say which lines they cover
        run.logs = RunLogs(
            self.logs.calls.refreshed(folder.segments(folder.log)),
            self.logs.scores.refreshed(folder.segments(folder.scores)),
        )
        return run

    def close(self) -> None:
        self.logs.calls.close()
        self.logs.scores.close()


def _open_logs(folder: RunFolder) -> RunLogs:
    calls, scores = (
        Log(log, folder.checkpoint, folder.segments(log)) for log in (folder.log, folder.scores)
    )
    return RunLogs(calls, scores)


def open_run(path: str | PathLike[str], cache: ArrayCache | None = None) -> OpenRun:
    """Open a folder with the sweep as it was last run, or with DIR@N as it was at that version."""
    folder = find_version(path)
    manifest = read_manifest(folder, folder.require_run())
    assert manifest.sweep is not None
    cache = cache or ArrayCache(folder.arrays)
    store = ItemStore(folder.items, cache)
    items = [store.open(manifest.tasks[task.name or ""].items) for task in manifest.sweep.tasks]
    origin = SourceLocation(str(folder.manifest), folder.path)
    return OpenRun(folder, manifest, items, cache, origin)
