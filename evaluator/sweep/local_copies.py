"""Local copies of tasks' data: applying `--data`, and saying how to give it."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, unknown
from evaluator.data.hub import HubError
from evaluator.data.settings import FileData, HubData
from evaluator.sweep.settings import Task


def data_by_task(given: Any, tasks: Sequence[Task]) -> Mapping[str, Any]:
    """Read the option `data`: one source for the only task, or sources by the tasks' names."""
    names = [task.name or "" for task in tasks]
    if given is None:
        return {}
    if isinstance(given, Mapping) and not {"file", "hub"} & (given.keys() - names):
        for name in (each for each in given if each not in names):
            raise InputError(f"--data: {unknown('task', str(name), names)}")
        return given
    if len(names) > 1:
        raise InputError(
            f"--data FILE replaces the data of one task, and this sweep has {len(names)}. "
            f"Name the task of each file, as in: {_options(names)}"
        )
    return {names[0]: given}


def in_place_of(original: Any, data: Any) -> Any:
    """Have a folder that replaces a Hub dataset read at that dataset's configs and split."""
    if isinstance(data, FileData) and isinstance(original, FileData):
        original = original.copy_of
    if isinstance(data, FileData) and isinstance(original, HubData) and Path(data.file).is_dir():
        return data.model_copy(update={"copy_of": data.copy_of or original})
    return data


def not_loaded(failures: Sequence[tuple[Task, HubError]]) -> str:
    """Name every task whose Hub data could not be loaded, and how to give each a local copy."""
    lines = [f'task "{task.name}": {error.problem}' for task, error in failures]
    lines.append(HubError.CHECKS)
    if names := [task.name or "" for task, error in failures if error.source == task.data]:
        lines.append(
            "To use local copies, each a file in the Hub's columns or a folder with the dataset's "
            f"repository, add:\n  {_options(names)}"
        )
    for task, error in failures:
        if error.source != task.data:
            field = "join" if error.source == task.join else "examples"
            lines.append(f'To use a local copy, name it in `{field}` of task "{task.name}".')
    return "\n".join(lines)


def _options(names: Sequence[str]) -> str:
    return " ".join(f"--data {shlex.quote(f'{name}=FILE')}" for name in names)
