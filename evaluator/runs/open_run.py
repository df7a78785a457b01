"""A sweep set against what its run folder holds. Opening it runs no user code."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self

from evaluator.core.request import ModelConfig
from evaluator.runs.manifest import Manifest, read_manifest
from evaluator.runs.task import CompiledTask
from evaluator.store.array_cache import ArrayCache
from evaluator.store.folder import RunFolder
from evaluator.store.items import Items, ItemStore
from evaluator.store.log import Log
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep
from evaluator.trial.replay import RunLogs


@dataclass(frozen=True)
class OpenRun:
    """A run's compiled tasks and its logs. For a reader it never changes: see `refreshed`."""

    folder: RunFolder
    manifest: Manifest
    sweep: Sweep
    tasks: list[CompiledTask]
    logs: RunLogs
    cache: ArrayCache
    origin: SourceLocation

    @classmethod
    def compile(
        cls,
        folder: RunFolder,
        manifest: Manifest,
        items: list[Items],
        cache: ArrayCache,
        origin: SourceLocation,
    ) -> Self:
        assert manifest.sweep is not None
        tasks = [
            CompiledTask(manifest, number, own, cache, origin.at("tasks", number))
            for number, own in enumerate(items)
        ]
        logs = RunLogs(Log(folder.log, folder.checkpoint), Log(folder.scores, folder.checkpoint))
        return cls(folder, manifest, manifest.sweep, tasks, logs, cache, origin)

    def configs(self) -> Iterator[ModelConfig]:
        """Every model with its parameters, judges included."""
        callees = (callee for task in self.tasks for callee in task.callees())
        return (callee for callee in callees if isinstance(callee, ModelConfig))

    def refreshed(self) -> "OpenRun":
        """Return the run as it is now. If its sweep is the same, only the logs' tails are read."""
        if read_manifest(self.folder, self.folder.require_run()) != self.manifest:
            return open_run(self.folder.path, self.cache.copy())
        logs = RunLogs(self.logs.calls.refreshed(), self.logs.scores.refreshed())
        return replace(self, logs=logs, cache=self.cache.copy())

    def close(self) -> None:
        self.logs.close()


def open_run(path: str | PathLike[str], cache: ArrayCache | None = None) -> OpenRun:
    """Open a folder with the sweep as it was last run."""
    folder = RunFolder(path)
    manifest = read_manifest(folder, folder.require_run())
    assert manifest.sweep is not None
    cache = cache or ArrayCache(folder.checkpoint)
    store = ItemStore(folder.items, cache)
    items = [store.open(manifest.tasks[task.name or ""].items) for task in manifest.sweep.tasks]
    origin = SourceLocation(str(folder.manifest), folder.path)
    return OpenRun.compile(folder, manifest, items, cache, origin)
