"""Other evaluators' logs as an ordinary run folder, with the very scores that they gave.

Each sample becomes a line of the log, which also keeps its messages and scores. Two models may have
been asked one item in different words, so the key is made of the item's id in their place. A
model's revision is a hash of its samples and its files' names, so only the same logs share keys.
"""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from evaluator.core import jsonio
from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.key import hash_messages, hash_value, to_hex
from evaluator.core.request import ModelConfig
from evaluator.core.rows import Row
from evaluator.core.wording import counted
from evaluator.importers.logs import ImportedSample, read_logs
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
    spool: Path  # its items, as they first came
    log: Path
    questions: dict[str, int] = field(default_factory=dict)  # a hash, by id
    reworded: set[str] = field(default_factory=set)
    in_unit_range: dict[str, bool] = field(default_factory=dict)  # by scorer
    samples: dict[str, set[tuple[str, int]]] = field(default_factory=dict)  # by model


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
    try:
        beside = folder.path.resolve().parent  # on the same disk, so that moving in is instant
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".import-", dir=beside) as scratch:
            survey = _Survey(paths, names, Path(scratch))
            draft = RunFolder(Path(scratch, "run"))
            _write(survey, draft)
            _move(draft, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write {folder.path}: {error.strerror or error}. Choose another with --out."
        ) from None
    survey.warn()
    return folder.path


class _Survey:
    """A first reading of the logs, for their tasks, items, models and scorers."""

    def __init__(self, logs: list[Path], names: Sequence[str], scratch: Path) -> None:
        self._logs, self._names, self._scratch = logs, names, scratch
        self.tasks: dict[str, _Task] = {}
        self.repeats = 1
        self._revisions: dict[str, int] = {}
        self._labels: dict[tuple[int, str, str], str] = {}
        # Two runs of lm-eval can differ in nothing but the time in their files' names.
        self._files = {
            log: hash_value(sorted(file.name for file in [*log.rglob("*")] or [log]))
            for log in logs
        }
        for log, label, result in self.results(warn=True):
            self._add(log, label, result)

    def results(self, *, warn: bool = False) -> Iterator[tuple[Path, str, ImportedSample]]:
        for number, log in enumerate(self._logs):
            for result in read_logs(log, warn=warn):
                label = self._names[number] if self._names else self._label(number, result)
                yield log, label, result

    def config(self, label: str, repeat: int = 0) -> ModelConfig:
        return ModelConfig(f"{IMPORTED}/{label}", to_hex(self._revisions[label]), {}, repeat)

    def sweep(self) -> Sweep:
        models = [{"name": label, **self.config(label).labels} for label in self._revisions]
        tasks = [
            {
                "name": name,
                "data": str(task.log),
                "models": list(task.samples),
                "prompts": {IMPORTED: {"messages": [_stand_in(f"{{{{ {_ADDRESS} }}}}")]}},
                "scorers": {
                    scorer: {"type": "python", "function": "another-tool:score"}
                    | ({"range": (0, 1)} if is_unit else {})
                    for scorer, is_unit in task.in_unit_range.items()
                },
            }
            for name, task in self.tasks.items()
        ]
        return Sweep.model_validate({"models": models, "tasks": tasks, "repeats": self.repeats})

    def warn(self) -> None:
        for name, task in self.tasks.items():
            wanted = len(task.questions) * self.repeats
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

    def _label(self, number: int, result: ImportedSample) -> str:
        """A model that comes again on the same task is another contestant."""
        source = (number, result.task, result.model)
        if source not in self._labels:
            before = sum(each[1:] == source[1:] for each in self._labels)
            self._labels[source] = f"{result.model}#{before + 1}" if before else result.model
            if before:
                _log.warning(
                    f'An earlier log also has "{result.task}" on {result.model}, so that of '
                    f"{self._logs[number]} is called {self._labels[source]}. --name chooses names."
                )
        return self._labels[source]

    def _add(self, log: Path, label: str, result: ImportedSample) -> None:
        if result.task not in self.tasks:
            self.tasks[result.task] = _Task(self._scratch / f"{len(self.tasks)}.jsonl", log)
        task = self.tasks[result.task]
        samples = task.samples.setdefault(label, set())
        if (result.id, result.repeat) in samples:
            raise InputError(
                f'{log} gives {label} a second reply to item {result.id} of "{result.task}". '
                "Give each model a name of its own, and a folder's models no name."
            )
        samples.add((result.id, result.repeat))
        self.repeats = max(self.repeats, result.repeat + 1)
        sample = [result.task, result.id, result.repeat, result.latency, result.scores]
        said = getattr(result.outcome, "text", None)
        hashed = hash_value(sample, said, to_hex(self._files[log]))
        self._revisions[label] = self._revisions.get(label, 0) ^ hashed
        for scorer, value in result.scores.items():
            is_unit = task.in_unit_range.get(scorer, True) and (value is None or 0 <= value <= 1)
            task.in_unit_range[scorer] = is_unit
        # Shuffled options change the target, and a solver may write to the metadata.
        question = hash_value(result.row.get("input", result.row | {"target": None}))
        if result.id not in task.questions:
            task.questions[result.id] = question
            with task.spool.open("ab") as spool:
                row = result.row | {_ADDRESS: _address(result)}
                spool.write(jsonio.dumps([result.id, row]) + b"\n")
        elif task.questions[result.id] != question:
            task.reworded.add(result.id)


def _address(result: ImportedSample) -> str:
    return f"{result.task}/{result.id}"


def _stand_in(content: str) -> Any:
    return {"role": "user", "content": content}


def _write(survey: _Survey, folder: RunFolder) -> None:
    folder.write_manifest({})
    log = Log(folder.log, folder.checkpoint)
    try:
        for _, label, result in survey.results():
            _append(log, survey.config(label, result.repeat), result)
        log.sync()
    finally:
        log.close()
    run = _compiled(survey, folder)
    for task in run.tasks:
        score_table(run, task)  # saved with the run, so that no reader has to make it
    save_run(run)


def _append(log: Log, config: ModelConfig, result: ImportedSample) -> None:
    key = hash_messages([_stand_in(_address(result))]) ^ config.context
    labels = {"task": result.task, "item": result.id, "prompt": IMPORTED, "repeat": result.repeat}
    cost = result.outcome.usage.cost_usd if isinstance(result.outcome, Reply) else None
    basis = Basis.PRICED if cost is None else Basis.STATED
    line = make_line(key, labels | config.labels, result.outcome, result.latency, cost, basis)
    kept = {"messages": result.messages, "scores": result.scores, "extracted": result.extracted}
    log.append(key, line | kept | {"time": None})


def _compiled(survey: _Survey, folder: RunFolder) -> OpenRun:
    def spooled(task: _Task) -> Iterator[Item]:
        with task.spool.open("rb") as spool:
            for number, (identity, row) in enumerate(map(jsonio.loads, spool), 1):
                yield Item(identity, None, number, Row(row))

    cache = ArrayCache(folder.checkpoint)
    store = ItemStore(folder.items, cache)
    items = [store.write(spooled(task)) for task in survey.tasks.values()]
    tasks = {
        name: TaskRecord(
            items=own.name, source=IMPORTED, functions=dict.fromkeys(task.in_unit_range, IMPORTED)
        )
        for (name, task), own in zip(survey.tasks.items(), items, strict=True)
    }
    manifest = Manifest(sweep=survey.sweep(), tasks=tasks)
    return OpenRun.compile(
        folder, manifest, items, cache, SourceLocation(str(folder.manifest), folder.path)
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
