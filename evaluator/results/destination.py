"""A file that the user asked for: written whole or not at all, and never over what a run needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evaluator.core.errors import InputError
from evaluator.core.files import local_path, replacing, writing_to
from evaluator.data.settings import FileData
from evaluator.runs.open_run import OpenRun
from evaluator.store.folder import RunFolder


@contextmanager
def writing(file: Path, run: OpenRun) -> Iterator[IO[bytes]]:
    target = local_path(file).resolve()
    if owner := _run_owning(target):
        raise InputError(f"{file} is among the files of the run in {owner}. Choose another name.")
    if reader := _task_reading(target, run):
        raise InputError(f'{file} is data that the task "{reader}" reads. Choose another name.')
    if target.is_dir():
        raise InputError(f"{file} is a folder. Name a file.")
    with writing_to(file, "Choose another place, or make room."), replacing(target) as stream:
        yield stream


def _run_owning(target: Path) -> Path | None:
    for folder in map(RunFolder, target.parents):
        own = [each for each in vars(folder).values() if each != folder.path]
        if any(map(target.is_relative_to, own)) and folder.manifest.is_file():
            return folder.path
    return None


def _task_reading(target: Path, run: OpenRun) -> str | None:
    for task in run.sweep.tasks:
        for source in (task.data, task.join, task.examples and task.examples.data):
            if isinstance(source, FileData) and Path(source.file).resolve() == target:
                return task.name
    return None
