"""Other evaluators' logs as an ordinary run folder, with the very scores that they gave.

Each sample becomes a line of the log, which also keeps its messages and scores. Two models may have
been asked one item in different words, so the key is made of the item's id in their place. A
model's revision is a hash of its samples and its files' names, so only the same logs share keys.
"""

import logging
import pickle
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.files import writing_to
from evaluator.core.key import hash_messages, hash_value, to_hex
from evaluator.core.messages import Message
from evaluator.core.request import ModelConfig
from evaluator.core.rows import Row
from evaluator.core.wording import counted
from evaluator.importers.logs import read_logs
from evaluator.importers.sample import ImportedSample
from evaluator.results.table import score_table
from evaluator.runs.draft import save_run
from evaluator.runs.manifest import Manifest, TaskRecord
from evaluator.runs.open_run import OpenRun
from evaluator.store.array_cache import ArrayCache
from evaluator.store.folder import IMPORTED, RunFolder
from evaluator.store.index import Basis
from evaluator.store.items import Item, ItemStore
from evaluator.store.lines import make_line
from evaluator.store.log import Log
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep

Location: TypeAlias = str | PathLike[str]
_log = logging.getLogger("evaluator")
_ADDRESS = "imported_as"  # the column that stands in for an item's messages


@dataclass
class _Task:
    """What the logs hold of one task. Its samples wait on disk until their keys are known."""

    spool: Path
    log: Path
    questions: dict[str, int] = field(default_factory=dict)  # a hash, by id
    reworded: set[str] = field(default_factory=set)
    in_unit_range: dict[str, bool] = field(default_factory=dict)  # by scorer
    samples: dict[str, set[tuple[str, int]]] = field(default_factory=dict)  # by model

    def add(self, log: Path, label: str, sample: ImportedSample) -> None:
        seen = self.samples.setdefault(label, set())
        if (sample.id, sample.repeat) in seen:
            raise InputError(
                f'{log} gives {label} a second reply to item {sample.id} of "{sample.task}". '
                "Give each model a name of its own, and a folder's models no name."
            )
        seen.add((sample.id, sample.repeat))
        for scorer, value in sample.scores.items():
            is_unit = value is None or 0 <= value <= 1
            self.in_unit_range[scorer] = self.in_unit_range.get(scorer, True) and is_unit
        # Shuffled options change the target, and a solver may write to the metadata.
        question = hash_value(sample.row.get("input", sample.row | {"target": None}))
        is_new_item = sample.id not in self.questions
        if self.questions.setdefault(sample.id, question) != question:
            self.reworded.add(sample.id)
        with self.spool.open("ab") as spool:
            pickle.dump((label, is_new_item, sample), spool)

    def write(self, log: Log, revisions: dict[str, int]) -> Iterator[Item]:
        """Append the samples to the log, and yield each item as it first came."""
        numbers = count(1)
        with self.spool.open("rb") as spool:
            while spool.peek(1):
                label, is_new_item, sample = pickle.load(spool)
                address = f"{sample.task}/{sample.id}"
                _append(log, _config(label, revisions[label], sample.repeat), address, sample)
                if is_new_item:
                    row = Row(sample.row | {_ADDRESS: address})
                    yield Item(sample.id, None, next(numbers), row)


def write_imported_run(
    logs: Location | Sequence[Location], out: Location | None, names: Sequence[str]
) -> Path:
    paths = [Path(log) for log in ([logs] if isinstance(logs, str | PathLike) else logs)]
    if not paths or (names and len(names) != len(paths)) or not all(map(str.strip, names)):
        raise InputError(
            f"Got {counted(len(paths), 'log')} and {counted(len(names), 'name')}. "
            "Give at least one log, and either one name for each or none."
        )
    folder = RunFolder(out or Path("runs", paths[0].resolve().stem))
    _check_unused(folder)
    with writing_to(folder.path, "Choose another folder with --out."):
        beside = folder.path.resolve().parent  # on the same disk, so that moving in is instant
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".import-", dir=beside) as scratch:
            tasks, revisions = _read(paths, names, Path(scratch))
            sweep, draft = _sweep(tasks, revisions), RunFolder(Path(scratch, "run"))
            _write(sweep, tasks, revisions, draft)
            _move(draft, folder)
    for name, task in tasks.items():
        _warn(name, task, sweep.repeats)
    return folder.path


def _read(
    logs: list[Path], names: Sequence[str], scratch: Path
) -> tuple[dict[str, _Task], dict[str, int]]:
    """Read the logs once, and return their tasks and each model's revision."""
    tasks: dict[str, _Task] = {}
    revisions: dict[str, int] = {}
    logs_with_model: dict[tuple[str, str], list[int]] = {}  # the logs that have a task on a model
    for number, log in enumerate(logs):
        # Two runs of lm-eval can differ in nothing but the time in their files' names.
        files = to_hex(hash_value(sorted(file.name for file in [*log.rglob("*")] or [log])))
        for sample in read_logs(log):
            earlier = logs_with_model.setdefault((sample.task, sample.model), [])
            label = names[number] if names else _label(sample, earlier, number, log)
            if sample.task not in tasks:
                tasks[sample.task] = _Task(scratch / f"{len(tasks)}.pickle", log)
            tasks[sample.task].add(log, label, sample)
            content = [sample.task, sample.id, sample.repeat, sample.latency, sample.scores]
            hashed = hash_value(content, getattr(sample.outcome, "text", None), files)
            revisions[label] = revisions.get(label, 0) ^ hashed
    return tasks, revisions


def _label(sample: ImportedSample, earlier: list[int], number: int, log: Path) -> str:
    """Name a sample's model, with a number if an earlier log has it on the same task."""
    if number not in earlier:
        earlier.append(number)
        if len(earlier) > 1:
            _log.warning(
                f'An earlier log also has "{sample.task}" on {sample.model}, so that of {log} is '
                f"called {sample.model}#{len(earlier)}. --name chooses names."
            )
    return f"{sample.model}#{len(earlier)}" if len(earlier) > 1 else sample.model


def _config(label: str, revision: int, repeat: int = 0) -> ModelConfig:
    return ModelConfig(f"{IMPORTED}/{label}", to_hex(revision), {}, repeat)


def _sweep(tasks: dict[str, _Task], revisions: dict[str, int]) -> Sweep:
    models = [{"name": label, **_config(label, each).labels} for label, each in revisions.items()]
    written = [
        {
            "name": name,
            "data": str(task.log),
            "models": list(task.samples),
            "prompts": {IMPORTED: {"messages": [_user_message(f"{{{{ {_ADDRESS} }}}}")]}},
            "scorers": {
                scorer: {"type": "python", "function": "another-tool:score"}
                | ({"range": (0, 1)} if is_unit else {})
                for scorer, is_unit in task.in_unit_range.items()
            },
        }
        for name, task in tasks.items()
    ]
    seen = (samples for task in tasks.values() for samples in task.samples.values())
    repeats = 1 + max(repeat for samples in seen for _, repeat in samples)
    return Sweep.model_validate({"models": models, "tasks": written, "repeats": repeats})


def _user_message(content: str) -> Message:
    return {"role": "user", "content": content}


def _write(
    sweep: Sweep, tasks: dict[str, _Task], revisions: dict[str, int], folder: RunFolder
) -> None:
    folder.write_manifest({})
    cache = ArrayCache(folder.checkpoint)
    store = ItemStore(folder.items, cache)
    with closing(Log(folder.log, folder.checkpoint)) as log:
        items = [store.write(task.write(log, revisions)) for task in tasks.values()]
        log.sync()
    records = {
        name: TaskRecord(
            items=own.name, source=IMPORTED, functions=dict.fromkeys(task.in_unit_range, IMPORTED)
        )
        for (name, task), own in zip(tasks.items(), items, strict=True)
    }
    origin = SourceLocation(str(folder.manifest), folder.path)
    run = OpenRun(folder, Manifest(sweep=sweep, tasks=records), items, cache, origin)
    for task in run.tasks:
        score_table(run, task)  # saved with the run, so that no reader has to make it
    save_run(run)


def _append(log: Log, config: ModelConfig, address: str, sample: ImportedSample) -> None:
    key = hash_messages([_user_message(address)]) ^ config.context
    labels = {"task": sample.task, "item": sample.id, "prompt": IMPORTED, "repeat": sample.repeat}
    cost = sample.outcome.usage.cost_usd if isinstance(sample.outcome, Reply) else None
    basis = Basis.PRICED if cost is None else Basis.STATED
    line = make_line(key, labels | config.labels, sample.outcome, sample.latency, cost, basis)
    kept = {"messages": sample.messages, "scores": sample.scores, "extracted": sample.extracted}
    log.append(key, line | kept | {"time": None})


def _warn(name: str, task: _Task, repeats: int) -> None:
    wanted = len(task.questions) * repeats
    for label, samples in task.samples.items():
        if len(samples) < wanted:
            _log.warning(
                f'task "{name}": {label} has {len(samples):,} of the {wanted:,} rows that '
                "the logs' items and epochs add up to. The others count as pending, and "
                "are left out of its scores."
            )
    if task.reworded:
        _log.warning(
            f'task "{name}": the logs have different questions under '
            f'{counted(len(task.reworded), "id")}, such as "{min(task.reworded)}". Items '
            "are paired by id: trust a comparison only if these mean the same items."
        )


def _check_unused(folder: RunFolder) -> None:
    if folder.read_manifest() is not None:
        raise InputError(
            f"{folder.path} already holds a run, and was left untouched. Choose a new folder with "
            "--out. To see several logs side by side, name them all in one import."
        )


def _move(draft: RunFolder, folder: RunFolder) -> None:
    with folder.writing():
        _check_unused(folder)
        # The manifest goes last: without it, nothing takes half an import for a run.
        for path in sorted(draft.path.iterdir(), key=lambda each: each == draft.manifest):
            shutil.move(path, folder.path / path.name)
