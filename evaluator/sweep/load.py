"""From a sweep as the user wrote it to one that stands alone.

The result has its options applied, its `use` tasks filled in, its prompt files read in and its
paths anchored. Nothing later looks at a sweep file again.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, cast

from evaluator.core.errors import InputError, did_you_mean, listing, unknown
from evaluator.core.schema import Section
from evaluator.core.wording import counted
from evaluator.data.settings import FileData
from evaluator.providers.settings import Parameters, ProviderSettings
from evaluator.sweep.builtins import suites, task_files
from evaluator.sweep.lm_eval_tasks import PREFIXES, without_lm_eval
from evaluator.sweep.local_copies import data_by_task, in_place_of
from evaluator.sweep.model_settings import Model, check_model_name
from evaluator.sweep.options import RunOptions
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.prompt_settings import Prompt
from evaluator.sweep.prompts import inline
from evaluator.sweep.scorers import Judge, Python
from evaluator.sweep.service import public_url
from evaluator.sweep.settings import Examples, Sweep, Task, given
from evaluator.sweep.suites import overlaid, without_suites
from evaluator.sweep.tool_settings import PythonTool
from evaluator.usercode.functions import anchored

SweepLike: TypeAlias = str | PathLike[str] | Mapping[str, Any] | Sweep
_MAX_CELLS, _MAX_TRIALS_AN_ITEM = 10_000, 100_000  # of one task
_CHAT_FORMS = ("messages", "steps", "turns")
_DATA_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".ndjson")
_OPTIONS = SourceLocation("options", Path())


@dataclass(frozen=True)
class ResolvedSweep:
    """A sweep that stands alone, and where it was written."""

    sweep: Sweep
    origin: SourceLocation
    builtins: dict[str, Task]  # as used, for the run folder to keep


def default_folder(source: SweepLike) -> Path:
    """Return runs/NAME, unless that would pay again for a run that lies beside the sweep."""
    file = Path(source if isinstance(source, str | PathLike) else "sweep")
    here = Path("runs") / file.stem
    beside = file.parent / here
    if not here.exists() and (beside / "run.json").exists():
        raise InputError(
            f"{beside} holds a run of this sweep. To go on with it, pass --out {beside}. "
            f"To start anew, pass --out {here}."
        )
    return here


def load_sweep(source: SweepLike, options: RunOptions, kept: Mapping[str, Task]) -> ResolvedSweep:
    """`kept` holds the run folder's copies of built-in tasks, which win over the current ones."""
    origin, written = _read(source)
    sweep, origin = without_suites(origin.validate(Sweep, written), origin)
    sweep, origin = without_lm_eval(sweep, origin, options)
    builtins: dict[str, Task] = {}
    tasks = []
    for number, task in enumerate(sweep.tasks):
        at = origin.at("tasks", number)
        task = _standalone(task, at)
        if task.use is not None:
            base = _used(task.use, at, kept, builtins)
            named = base.model_copy(update={"name": base.name or Path(task.use).stem})
            task = overlaid(named, task)
            task = task.model_copy(update={"data": in_place_of(base.data, task.data)})
        tasks.append(_with_judge(task, task.judge, at.at("judge")))
    providers = {
        name: _standalone(each, origin.at("providers", name))
        for name, each in sweep.providers.items()
    }
    models = [
        each.model_copy(update={"function": _function(each.function, origin.at("models", number))})
        if each.function is not None
        else each
        for number, each in enumerate(sweep.models)
    ]
    update = {"models": models, "tasks": tasks, "providers": providers}
    sweep = _overridden(sweep.model_copy(update=update), options)
    if options.get("models"):
        entries = {model.label: number for number, model in enumerate(models)}
        origin = replace(origin, model_entries=tuple(entries.get(m.label) for m in sweep.models))
    _check(sweep, origin)
    _check_applications(sweep, origin)
    return ResolvedSweep(sweep, origin, builtins)


def _read(source: SweepLike) -> tuple[SourceLocation, Any]:
    """Return the sweep as it was written. A task alone stands for a sweep of that task."""
    if not isinstance(source, str | PathLike):
        value: Any = dict(source) if isinstance(source, Mapping) else source
        return SourceLocation("sweep", Path()), value
    file = Path(source)
    if str(source).startswith(PREFIXES):
        return SourceLocation(str(source), Path()), {"tasks": [str(source)]}
    if file.is_file():
        if file.suffix.lower() in _DATA_SUFFIXES:
            raise InputError(
                f"{file} is data, and not a sweep. `evaluator init` writes a sweep: name this file "
                "as its `data`."
            )
        origin, value = SourceLocation.of_file(file)
        if not isinstance(value, dict):
            raise origin.error("this is not a sweep. It needs `models:` and `tasks:`.")
        if "tasks" in value or "models" in value or "prompts" not in value:
            return origin, value
    elif str(source) not in (tasks := [*suites(), *task_files()]):
        if (file / "run.json").is_file():
            raise InputError(
                f"{file} is a run folder. To go on with it, name its sweep file or task again, "
                f"with --out {file}."
            )
        nearby = [str(each) for folder in (file, file.parent) for each in folder.glob("*.y*ml")]
        raise InputError(
            f'"{source}" is neither a sweep file nor a built-in task.'
            f"{did_you_mean(str(source), [*nearby, *tasks])} Built-in tasks: {listing(tasks)}. "
            "To start a sweep file, run: evaluator init"
        )
    return SourceLocation(str(file), Path()), {"tasks": [str(file)]}


def _used(
    name: str, at: SourceLocation, kept: Mapping[str, Task], builtins: dict[str, Task]
) -> Task:
    files = task_files()
    if name in kept or name in files:
        builtins[name] = kept[name] if name in kept else _task_file(files[name])
        return builtins[name]
    if (at.folder / name).is_file():
        return _task_file(at.folder / name)
    known = [*suites(), *files]
    raise at.error(
        f'"{name}" is neither a built-in task nor a task file.{did_you_mean(name, known)} '
        f"Built-in tasks: {listing(known)}."
    )


def _task_file(file: Path) -> Task:
    origin, value = SourceLocation.of_file(file)
    task = origin.validate(Task, value)
    if task.use is not None:
        raise origin.at("use").error("a task file cannot use another. Copy its fields in.")
    return cast(Task, _standalone(task, origin))


def _standalone(value: Any, at: SourceLocation) -> Any:
    """Return a section with the prompt files in it read in, and its paths anchored."""
    match value:
        case Prompt():
            return inline(value, at)
        case FileData():
            return value.model_copy(update={"file": str(at.folder / Path(value.file).expanduser())})
        case ProviderSettings():
            ca_file = value.ca_file and str(at.folder / value.ca_file)
            script = value.script and _function(value.script, at.at("script"))
            return value.model_copy(update={"ca_file": ca_file, "script": script})
        case Judge():
            return _standalone_judge(value, at)
        case dict():
            return {name: _standalone(part, at.at(name)) for name, part in value.items()}
        case list():
            return [_standalone(part, at.at(number)) for number, part in enumerate(value)]
        case Task() | Examples() | Python() | PythonTool():
            written = {name: part for name, part in value if name in value.model_fields_set}
            for name in written.keys() & {"prepare", "function"}:
                written[name] = written[name] and _function(written[name], at.at(name))
            return value.model_copy(update=_standalone(written, at))
    return value


def _standalone_judge(judge: Judge, at: SourceLocation) -> Judge:
    for model in judge.models:
        try:
            check_model_name(model)
        except ValueError as error:
            raise at.at("model").error(f"{error}.") from None
    written = {"text": judge.prompt} if isinstance(judge.prompt, str) else judge.prompt
    prompt = inline(at.at("prompt").validate(Prompt, written), at.at("prompt"))
    params = given(at.at("params").validate(Parameters, judge.params))
    return judge.model_copy(
        update={"prompt": prompt.model_dump(exclude_none=True), "params": params}
    )


def _with_judge(task: Task, model: str | None, at: SourceLocation) -> Task:
    """Return the task with this model as each of its judges."""
    if model is None:
        return task
    try:
        check_model_name(model)
    except ValueError as error:
        raise at.error(f"{error}.") from None
    scorers = {
        name: each.model_copy(update={"model": model}) if isinstance(each, Judge) else each
        for name, each in task.scorers.items()
    }
    return task.model_copy(update={"scorers": scorers})


def _function(reference: Any, at: SourceLocation) -> Any:
    try:
        return anchored(reference, at.folder)
    except InputError as error:
        raise at.error(str(error)) from None


def _overridden(sweep: Sweep, options: RunOptions) -> Sweep:
    """Return the sweep with the options in place of its own settings."""
    update = _checked_options(
        Sweep, options, ["repeats", "budget_usd", "early_stop"], tasks=["any"]
    )
    if options.get("early_stop") and sweep.early_stop:
        del update["early_stop"]  # the sweep's margin stays

    # A name that the sweep knows picks that entry, with its own parameters and revision.
    known = {model.label: model for model in sweep.models}
    names = options.get("models") or ()
    names = [names] if isinstance(names, str) else names
    models = [known.get(name) or _named_model(name, known) for name in names]
    models = models or sweep.models
    if (revision := options.get("revision")) is not None:
        models = [model.model_copy(update={"revision": revision}) for model in models]

    for_tasks = _checked_options(Task, options, ["limit", "repeats"])
    for_tasks |= {"models": None} if names else {}
    written = dict(options.get("params") or {})
    params = given(SourceLocation("--param", Path()).validate(Parameters, written))
    tasks = [
        task.model_copy(
            update=for_tasks | {"params": Parameters.model_validate(given(task.params) | params)}
        )
        for task in _with_data_and_judge(sweep.tasks, options)
    ]
    grid = {name: values for name, values in sweep.grid.items() if name not in params}
    return sweep.model_copy(update=update | {"models": models, "tasks": tasks, "grid": grid})


def _named_model(name: str, known: Mapping[str, Model]) -> Model:
    """The model that --model names, where the sweep has no entry of that name."""
    if isinstance(name, str):
        parts = [part.strip() for part in name.split(",")]
        is_listed = all(part in known or re.match(r"[\w-]+/", part) for part in parts)
        if len(parts) > 1 and is_listed:
            each = " ".join(f"--model {part}" for part in parts)
            raise _OPTIONS.error(f'"{name}" looks like several models. Write {each}.')
        if re.search(r"\.py:\w+$", name):
            raise _OPTIONS.error(
                f'a function goes in the sweep\'s `models`: {{name: mine, function: "{name}"}}.'
            )
        if "/" not in name and (near := did_you_mean(name, known)):
            raise _OPTIONS.error(f'"{name}" is neither provider/model nor in the sweep.{near}')
    return _OPTIONS.validate(Model, {"model": name})


def _with_data_and_judge(tasks: list[Task], options: RunOptions) -> Iterator[Task]:
    copies, judge = data_by_task(options.get("data"), tasks), options.get("judge")
    if judge and not any(isinstance(s, Judge) for task in tasks for s in task.scorers.values()):
        raise InputError("--judge names a model for judges, and this sweep has none. Remove it.")
    for task in tasks:
        if task.name and task.name in copies:
            data = _OPTIONS.validate(Task, {"data": copies[task.name]}).data
            if isinstance(data, FileData):  # a shell leaves the ~ in TASK=~/FILE as it is
                data = data.model_copy(update={"file": str(Path(data.file).expanduser())})
            task = task.model_copy(update={"data": in_place_of(task.data, data)})
        yield _with_judge(task, judge, SourceLocation("--judge", Path()))


def _checked_options(
    section: type[Section], options: Mapping[str, Any], names: list[str], **required: Any
) -> dict[str, Any]:
    """Return those of the named options that were given, validated as fields of `section`."""
    written = {name: options[name] for name in names if options.get(name) is not None}
    checked = _OPTIONS.validate(section, written | required)
    return {name: getattr(checked, name) for name in written}


def _check(sweep: Sweep, origin: SourceLocation) -> None:
    """Check the rules that span several fields."""
    if not sweep.models:
        raise origin.error("no model is named. Add `models: [provider/model]`, or pass --model.")
    for section, names in (
        ("models", [model.label for model in sweep.models]),
        ("tasks", [task.name for task in sweep.tasks]),
    ):
        for number, name in enumerate(names):
            if name is None:
                raise origin.at(section, number).error('the field "name" is missing. Add it.')
            if name in names[:number]:
                raise origin.at(section, number).error(
                    f'two {section} are called "{name}". Give one a `name` of its own.'
                )
    if (sweep.report.pass_at or 0) > (fewest := min(map(sweep.repeats_of, sweep.tasks))):
        raise origin.at("report", "pass_at").error(
            f"pass_at is above the number of repeats, {fewest}. Lower it, or raise repeats."
        )
    models = {model.label: model for model in sweep.models}
    for number, task in enumerate(sweep.tasks):
        at = origin.at("tasks", number)
        for name in set(task.models or ()) - models.keys():
            raise at.at("models").error(unknown("model", name, models))
        axes = [sweep.models_of(task), task.prompts, *task.vars.values(), *sweep.grid.values()]
        cells = prod(len(axis) or 1 for axis in axes)
        repeats = sweep.repeats_of(task)
        if cells > _MAX_CELLS or cells * repeats > _MAX_TRIALS_AN_ITEM:
            raise at.error(
                f'task "{task.name}" has {counted(cells, "cell")} (models x prompts x vars x grid '
                f"points) and {counted(repeats, 'repeat')}. The limits are {_MAX_CELLS:,} "
                f"cells, and {_MAX_TRIALS_AN_ITEM:,} for cells x repeats. Lower them."
            )
        _check_distinct(task.vars, at, "vars")
        only_recorded = all(model.recorded for model in sweep.models_of(task))
        if task.data is None:
            raise at.error(f'task "{task.name}" has no "data". Add `data: FILE`.')
        if not task.prompts and not only_recorded:
            raise at.error(f'task "{task.name}" has no "prompts". Add `prompts: {{plain: "..."}}`.')
        families = {name.partition("/")[0] for name in task.prompts if "/" in name}
        for name in families & task.prompts.keys():
            raise at.at("prompts", name).error(
                f'"{name}" is both a prompt and a family. Rename the prompt to "{name}/v0".'
            )
    _check_distinct(sweep.grid, origin, "grid")
    for name, values in sweep.grid.items():
        for value in values:
            origin.at("grid").validate(Parameters, {name: value})


def _check_applications(sweep: Sweep, origin: SourceLocation) -> None:
    services: dict[str, Model] = {}  # by all that decides a service's keys: its first entry
    for number, model in enumerate(sweep.models):
        at, name = origin.at("models", number), model.label
        if model.is_application and name in sweep.called_models():
            raise at.error(f'"{name}" is also a model that the sweep calls. Choose another name.')
        if service := model.http:
            keyed = repr([public_url(service.url), service.body, model.revision])
            first = services.setdefault(keyed, model)
            if first.http and (first.http.headers, first.http.url) != (
                service.headers,
                service.url,
            ):
                raise at.error(
                    f'"{name}" and "{first.label}" differ only in headers or credentials, which '
                    "do not tell stored replies apart. Give one a `revision`."
                )
    for number, task in enumerate(sweep.tasks):
        for model in (each for each in sweep.models_of(task) if each.is_application):
            if task.tools:
                raise origin.at("tasks", number, "tools").error(
                    f'the application "{model.label}" cannot be given tools. List the other models '
                    "in the task's `models`."
                )
            for name in (n for n, each in task.prompts.items() if each.form not in _CHAT_FORMS):
                raise origin.at("tasks", number, "prompts", name).error(
                    f'prompt "{name}" is not a chat, so the application "{model.label}" cannot '
                    "answer it. List the other models in the task's `models`."
                )


def _check_distinct(axes: Mapping[str, list[Any]], at: SourceLocation, field: str) -> None:
    for name, values in axes.items():
        for twice in (value for n, value in enumerate(values) if value in values[:n]):
            raise at.at(field, name).error(
                f"{field}.{name}: {twice!r} is listed twice. Remove one."
            )
