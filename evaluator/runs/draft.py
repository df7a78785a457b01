"""Makes a run from the user's files, read afresh, and saves it as its folder's sweep."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from evaluator.core.errors import InputError, listing
from evaluator.core.key import fingerprint
from evaluator.core.request import LOCAL
from evaluator.data.hub import HubError
from evaluator.runs.functions import SweepFunctions
from evaluator.runs.history import begin_version, items_in_use
from evaluator.runs.manifest import Manifest, TaskRecord, read_manifest
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import check_results
from evaluator.runs.snapshot import draw_examples, source_fingerprint, take_snapshot
from evaluator.store.array_cache import ArrayCache
from evaluator.store.folder import RunFolder
from evaluator.store.items import Items, ItemStore
from evaluator.sweep.load import ResolvedSweep, SweepLike, load_sweep
from evaluator.sweep.local_copies import not_loaded
from evaluator.sweep.options import RunOptions
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep, Task
from evaluator.usercode.functions import function_fingerprint

_log = logging.getLogger("evaluator")


def draft_run(
    source: SweepLike, options: RunOptions, folder: RunFolder
) -> tuple[OpenRun, dict[Any, Any]]:
    """Set a sweep against its folder, writing nothing.

    Its named functions come with it as they were hashed, so that a later edit cannot reach the run.
    """
    before = read_manifest(folder, folder.read_manifest() or {})
    pinned = Manifest() if options.get("refresh") else before
    loaded = load_sweep(source, options, pinned.builtins)
    if before.sweep and options.get("out") is None:
        _warn_of_another_sweep(folder, before.sweep, loaded.sweep)
    cache = ArrayCache(folder.checkpoint)
    store = ItemStore(folder.items, cache)
    tasks, items, functions = dict(before.tasks), [], SweepFunctions()
    offline = []
    for number, task in enumerate(loaded.sweep.tasks):
        name = task.name or ""
        try:
            pins = functions.pins_of(task)
            tasks[name], snapshot = _read_task(task, loaded, pinned.tasks.get(name), store, pins)
        except HubError as error:
            offline.append((task, error))
            continue
        except InputError as error:
            raise loaded.origin.at("tasks", number).error(f'task "{name}": {error}') from None
        items.append(snapshot)
    if offline:
        raise InputError(not_loaded(offline))
    models = functions.pinned(loaded.sweep.models, loaded.origin.at("models"))
    called = loaded.sweep.called_models()
    kept = {model: own for model, own in before.weights.items() if model not in called}
    sweep = loaded.sweep.model_copy(update={"models": models})
    manifest = Manifest(
        sweep=_with_stopping_level(sweep, before.sweep),
        tasks=tasks,
        builtins=before.builtins | loaded.builtins,
        endpoints=before.endpoints,
        earlier_endpoints=before.earlier_endpoints,
        weights=kept | _weights(loaded, pinned.weights),
    )
    run = OpenRun(folder, manifest, items, cache, loaded.origin, warn=True)
    for compiled in run.tasks:
        check_results(compiled, loaded.origin.at("tasks", compiled.number))
        manifest.tasks[compiled.name].media = compiled.media.name
    return run, functions.to_run(callee for task in run.tasks for callee in task.callees())


def _warn_of_another_sweep(folder: RunFolder, earlier: Sweep, sweep: Sweep) -> None:
    """Sweep files of one name, in different folders, have the same default run folder."""
    names = [task.name for task in earlier.tasks]
    if not any(task.name in names for task in sweep.tasks):
        _log.warning(
            f"{folder.path} holds a run of other tasks ({listing(names)}). This sweep becomes its "
            "next version, and shares its spend. For a folder of its own, pass --out DIR."
        )


def save_run(run: OpenRun) -> None:
    """Make this the folder's sweep. The caller holds the folder's lock."""
    folder = run.folder
    if not folder.manifest.exists():
        folder.write_manifest({})  # claims the folder, in case a kill comes next
    for task in run.tasks:
        task.items.save(folder.items)
    begin_version(run)
    folder.write_manifest(run.manifest.to_json())
    # Only now, since replies that are taken from other runs belong to the new version.
    run.logs.calls.save_staged()
    run.logs.scores.save_staged()
    kept = items_in_use(folder)
    for path in folder.items.iterdir():
        if kept is not None and path.stem not in kept:
            path.unlink()
    run.cache.save()


def _with_stopping_level(sweep: Sweep, earlier: Sweep | None) -> Sweep:
    """Keep the level at which the folder has stopped, so that a report's level changes no call."""
    stop = sweep.early_stop
    if not (stop and earlier and earlier.early_stop) or stop.level:
        return sweep
    if earlier.stopping_level == sweep.stopping_level:
        return sweep
    kept = stop.model_copy(update={"level": earlier.stopping_level})
    return sweep.model_copy(update={"early_stop": kept})


def weights_name(model: str, origin: SourceLocation) -> str:
    """A local model's Hub repository, or its file, which counts from the sweep file's folder."""
    name = model.partition("/")[2]
    file = origin.folder / Path(name).expanduser()
    return str(file) if file.is_file() else name


def _weights(loaded: ResolvedSweep, pinned: dict[str, str]) -> dict[str, str]:
    """A file is the user's own and is read afresh. A Hub repository stays as first seen.

    A script stands in for weights, so that its replies are never taken for a real model's.
    """
    weights = {}
    for model in loaded.sweep.called_models():
        if (provider := model.partition("/")[0]) == LOCAL:
            from evaluator.local.weights import identify

            name = weights_name(model, loaded.origin)
            is_pinned = model in pinned and not Path(name).is_file()
            weights[model] = pinned[model] if is_pinned else identify(name)
        elif (settings := loaded.sweep.providers.get(provider)) and settings.script:
            try:
                weights[model] = f"script-{function_fingerprint(settings.script)[:12]}"
            except InputError as error:
                raise loaded.origin.at("providers", provider, "script").error(str(error)) from None
    return weights


def _read_task(
    task: Task,
    loaded: ResolvedSweep,
    earlier: TaskRecord | None,
    store: ItemStore,
    pins: dict[str, Any],
) -> tuple[TaskRecord, Items]:
    built_in = loaded.builtins.get(task.use or "")
    pinned = built_in is not None and task.data is built_in.data
    source = source_fingerprint(task, task.data, task.id, task.cluster, pinned=pinned)
    if source and task.join is not None:
        joined = source_fingerprint(task.model_copy(update={"prepare": None}), task.join)
        source = joined and fingerprint(source, joined)
    if earlier and source and source == earlier.source:
        items = _reopened(task, earlier, store)
    else:
        items = take_snapshot(task, store)
        if earlier and task.id is None and earlier.items != items.name:
            _warn_of_new_ids(task, items, earlier, store)

    examples, examples_source = [], None
    if task.examples:
        seed = loaded.sweep.seed
        examples_source = source_fingerprint(task, task.examples.data, task.examples.count, seed)
        if earlier and examples_source and examples_source == earlier.examples_source:
            examples = earlier.examples
        else:
            examples = draw_examples(task, task.examples, seed, store)
    record = TaskRecord(
        items=items.name,
        source=source,
        media=earlier.media if earlier else None,
        examples=examples,
        examples_source=examples_source,
        hides_own_example=bool(examples),
        **pins,
    )
    return record, items


def _reopened(task: Task, record: TaskRecord, store: ItemStore) -> Items:
    """Open the folder's copy of the items. If it is damaged, the source may still give the same."""
    try:
        return store.open(record.items)
    except InputError:
        items = take_snapshot(task, store)
        if items.name != record.items:
            raise
        return items


def _warn_of_new_ids(task: Task, items: Items, earlier: TaskRecord, store: ItemStore) -> None:
    with suppress(InputError):  # the earlier copy is gone
        before = store.open(earlier.items)
        if not len(np.intersect1d(before.ids, items.ids, assume_unique=True)):
            _log.warning(
                f'Every item of task "{task.name}" has a new id, since ids come from the rows\' '
                "content. Stored replies still count, but a limit draws another sample, and labels "
                "no longer match. For lasting ids, name a column as the task's `id`."
            )
