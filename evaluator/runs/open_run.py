"""A sweep set against what its run folder holds.

`open_plan` reads a folder as it was last run, and runs no user code. `draft_plan` reads the
user's files afresh. Neither writes anything until `OpenRun.save` is called.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.key import fingerprint
from evaluator.core.request import RunLogs
from evaluator.planning.graders import JudgeGrader
from evaluator.results.costs import Prices
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.table import Table, tabulate
from evaluator.runs.cells import LOCAL, ModelConfig
from evaluator.runs.manifest import Manifest, TaskRecord
from evaluator.runs.snapshot import draw_examples, source_fingerprint, take_snapshot
from evaluator.runs.task import CompiledTask
from evaluator.scoring.scorers import SCORING_VERSION
from evaluator.store.array_cache import ArrayCache
from evaluator.store.folder import RunFolder
from evaluator.store.items import Items
from evaluator.store.log import Log
from evaluator.sweep.load import Overrides, ResolvedSweep, SweepLike, load_sweep
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import Judge, Python
from evaluator.sweep.settings import Sweep, Task
from evaluator.usercode.functions import Functions, function_fingerprint, load_function

_log = logging.getLogger("evaluator")


@dataclass
class OpenRun:
    folder: RunFolder
    manifest: Manifest
    sweep: Sweep
    tasks: list[CompiledTask]
    stored: RunLogs
    cache: ArrayCache
    origin: SourceLocation
    # Loaded with their fingerprints, so that a later edit cannot be stored under the old one.
    functions: Functions = field(default_factory=dict)

    def callers(self) -> Iterator[ModelConfig]:
        """Every model with its parameters, judges included."""
        for task in self.tasks:
            for cell in task.cells:
                yield from (caller for steps in cell.callers for caller in steps)
            for grader in task.graders:
                yield from grader.callers if isinstance(grader, JudgeGrader) else ()

    @cached_property
    def prices(self) -> Prices:
        own = self.sweep.prices
        return {each.code: own[each.model] for each in self.callers() if each.model in own}

    def table(self, task: CompiledTask) -> Table:
        inputs = fingerprint(
            task.fingerprint,
            [
                [c.context for steps in cell.callers for c in steps] or cell.model
                for cell in task.cells
            ],
            [task.repeats, self.manifest.weights, self.manifest.tasks[task.name].functions],
            {name: price.model_dump() for name, price in self.sweep.prices.items()},
            [SCORING_VERSION, self.stored.log.state(), self.stored.scores.state()],
        )
        stored = RunLogs(self.stored.log, self.stored.scores)
        arrays = self.cache.get(
            f"table-{inputs}",
            lambda: tabulate(task, stored, self.prices, range(len(task)), task.graders),
        )
        return Table.of(task, arrays)

    def replay(self, task: CompiledTask, table: Table | None = None) -> EarlyStopping | None:
        """Under early stopping: run the race over what is stored, which sets `task.wanted`."""
        if self.sweep.early_stop is None:
            return None
        race = EarlyStopping(task, self.sweep)
        race.feed((table or self.table(task)).scores[race.grader.name])
        return race

    def save(self) -> None:
        """Make this the folder's sweep. The caller holds the folder's lock."""
        if not self.folder.manifest.exists():
            self.folder.write_manifest({})  # claims the folder, in case a kill comes next
        for task in self.tasks:
            task.items.save(self.folder.items)
        self.folder.write_manifest(self.manifest.to_json())
        kept = {f"{task.items}.jsonl" for task in self.manifest.tasks.values()}
        for path in self.folder.items.iterdir():
            if path.name not in kept:
                path.unlink()
        self.cache.save()

    def close(self) -> None:
        self.stored.log.close()
        self.stored.scores.close()


def open_run(path: Path) -> OpenRun:
    folder = RunFolder(path)
    origin = SourceLocation(str(folder.manifest), path)
    manifest = origin.validate(Manifest, folder.require_run())
    assert manifest.sweep is not None
    cache = ArrayCache(folder.checkpoint)
    items = [
        Items.open(folder.items, manifest.tasks[task.name or ""].items, cache)
        for task in manifest.sweep.tasks
    ]
    return assemble(folder, manifest, items, cache, origin)


def draft_run(
    source: SweepLike,
    overrides: Overrides,
    folder: RunFolder,
    *,
    refresh: bool = False,
    retry_failed: bool = False,
) -> OpenRun:
    before = SourceLocation(str(folder.manifest), folder.path).validate(
        Manifest, folder.read_manifest() or {}
    )
    loaded = load_sweep(source, overrides, {} if refresh else before.builtins)
    cache = ArrayCache(folder.checkpoint)
    tasks, items, functions = dict(before.tasks), [], dict[str, Any]()
    for number, task in enumerate(loaded.sweep.tasks):
        earlier = None if refresh else before.tasks.get(task.name or "")
        try:
            tasks[task.name or ""], snapshot = _read_task(task, loaded, earlier, folder, cache)
        except InputError as error:
            raise loaded.origin.at("tasks", number).error(f'task "{task.name}": {error}') from None
        items.append(snapshot)
        named = [each.function for each in task.scorers.values() if isinstance(each, Python)]
        functions |= {each: load_function(each) for each in named if isinstance(each, str)}
    manifest = Manifest(
        sweep=loaded.sweep,
        tasks=tasks,
        builtins=before.builtins | loaded.builtins,
        endpoints=before.endpoints,
        weights=before.weights | _weights(loaded, {} if refresh else before.weights),
    )
    plan = assemble(folder, manifest, items, cache, loaded.origin, retry_failed=retry_failed)
    plan.functions = functions
    return plan


def assemble(
    folder: RunFolder,
    manifest: Manifest,
    items: list[Items],
    cache: ArrayCache,
    origin: SourceLocation,
    *,
    retry_failed: bool = False,
) -> OpenRun:
    sweep = manifest.sweep
    assert sweep is not None
    tasks = [
        CompiledTask(
            sweep,
            number,
            manifest.tasks[task.name or ""],
            items[number],
            manifest.weights,
            cache,
            origin.at("tasks", number),
        )
        for number, task in enumerate(sweep.tasks)
    ]
    logs = [Log(path, folder.checkpoint) for path in (folder.log, folder.scores)]
    stored = RunLogs(logs[0], logs[1], retry_failed)
    return OpenRun(folder, manifest, sweep, tasks, stored, cache, origin)


def models_of(sweep: Sweep) -> list[str]:
    """Each provider/model that the sweep calls, judges included."""
    models = [model.model for model in sweep.models if model.model]
    for scorer in (scorer for task in sweep.tasks for scorer in task.scorers.values()):
        if isinstance(scorer, Judge):
            models += [scorer.model] if isinstance(scorer.model, str) else scorer.model
    return list(dict.fromkeys(models))


def weights_name(model: str, origin: SourceLocation) -> str:
    """A local model's Hub repository, or its file, which counts from the sweep file's folder."""
    name = model.partition("/")[2]
    file = origin.folder / Path(name).expanduser()
    return str(file) if file.is_file() else name


def _weights(loaded: ResolvedSweep, pinned: dict[str, str]) -> dict[str, str]:
    """A file is the user's own and is read afresh. A Hub repository stays as first seen."""
    weights = {}
    for model in models_of(loaded.sweep):
        if model.startswith(f"{LOCAL}/"):
            from evaluator.local.weights import identify

            name = weights_name(model, loaded.origin)
            is_pinned = model in pinned and not Path(name).is_file()
            weights[model] = pinned[model] if is_pinned else identify(name)
    return weights


def _read_task(
    task: Task,
    loaded: ResolvedSweep,
    earlier: TaskRecord | None,
    folder: RunFolder,
    cache: ArrayCache,
) -> tuple[TaskRecord, Items]:
    built_in = loaded.builtins.get(task.use or "")
    pinned = built_in is not None and task.data is built_in.data
    source = source_fingerprint(task, task.data, task.id, task.cluster, pinned=pinned)
    if source and task.join is not None:
        joined = source_fingerprint(task.model_copy(update={"prepare": None}), task.join)
        source = joined and fingerprint(source, joined)
    if earlier and source and source == earlier.source:
        items = Items.open(folder.items, earlier.items, cache)
    else:
        items = take_snapshot(task, cache)
        if earlier and task.id is None and earlier.items != items.name:
            _warn_of_new_ids(task, items, earlier, folder, cache)

    examples, examples_source = [], None
    if task.examples:
        seed = loaded.sweep.seed
        examples_source = source_fingerprint(task, task.examples.data, task.examples.count, seed)
        if earlier and examples_source and examples_source == earlier.examples_source:
            examples = earlier.examples
        else:
            examples = draw_examples(task, task.examples, seed)
    functions = {
        name: function_fingerprint(scorer.function)
        for name, scorer in task.scorers.items()
        if isinstance(scorer, Python)
    }
    kept = TaskRecord(
        items=items.name,
        source=source,
        examples=examples,
        examples_source=examples_source,
        functions=functions,
    )
    return kept, items


def _warn_of_new_ids(
    task: Task, items: Items, earlier: TaskRecord, folder: RunFolder, cache: ArrayCache
) -> None:
    with suppress(InputError):  # the earlier copy is gone
        before = Items.open(folder.items, earlier.items, cache)
        if not len(np.intersect1d(before.ids, items.ids, assume_unique=True)):
            _log.warning(
                f'Every item of task "{task.name}" has a new id, since ids come from the rows\' '
                "content. Stored replies still count, but a limit draws another sample, and labels "
                "no longer match. For lasting ids, name a column as the task's `id`."
            )
