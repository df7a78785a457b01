"""The files that `evaluator init` writes: a starter sweep, or a task or suite to change."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.errors import InputError, unknown
from evaluator.core.files import writing_to
from evaluator.sweep.builtins import (
    PROMPTS,
    TASKS,
    prompt_files,
    starter_folders,
    suites,
    task_files,
)
from evaluator.sweep.settings import Sweep

_SCHEMA_FILE = "sweep.schema.json"
_MODULE = re.compile(r"\bevaluator\.tasks\.(\w+):")


def sweep_schema() -> dict[str, Any]:
    """Return the JSON Schema of the sweep file."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Sweep.model_json_schema()}


def init(name: str = "starter", out: str | PathLike[str] = ".") -> list[Path]:
    """Write a starter, or a copy of a task or suite, and return its files, the one to run first.

    It writes all of them or none, and never replaces a file.
    """
    folder, starters, tasks = Path(out), starter_folders(), task_files()
    if name in starters:
        named = _starter(starters[name])
    elif name in tasks:
        named = _task(tasks[name])
    elif name in suites():
        named = _suite(name, [tasks[each] for each in suites()[name].tasks])
    else:
        problem = unknown("starter", name, [*starters, *suites(), *tasks])
        raise InputError(f"{problem} To write into a folder, use --out {name}.")
    files = {folder / file: content for file, content in named.items()}
    with writing_to(folder, "Choose another folder with --out."):
        for file, content in files.items():
            if file.exists() and file.name != _SCHEMA_FILE and file.read_bytes() != content:
                raise InputError(
                    f"{file} exists, and nothing was written. Choose another folder with --out."
                )
        for file, content in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.exists():
                file.write_bytes(content)
    return list(files)


def _starter(source: Path) -> dict[str, bytes]:
    for_editors = f"# yaml-language-server: $schema={_SCHEMA_FILE}\n".encode()
    files = {"sweep.yaml": for_editors + (source / "sweep.yaml").read_bytes()}
    for each in sorted(source.rglob("*")):
        if each.is_file() and "__pycache__" not in each.parts:
            files.setdefault(each.relative_to(source).as_posix(), each.read_bytes())
    return files | {_SCHEMA_FILE: jsonio.pretty(sweep_schema()).encode()}


def _suite(name: str, members: list[Path]) -> dict[str, bytes]:
    """Copy a suite's tasks, with a sweep that lists the copies."""
    sweep = "tasks:\n" + "".join(f"  - {file.name}\n" for file in members)
    copies = {file: content for member in members for file, content in _task(member).items()}
    return {f"{name}.yaml": sweep.encode(), **copies}


def _task(source: Path) -> dict[str, bytes]:
    """Copy the task's file with its comments, and the prompts, data and Python that it names."""
    text, files = source.read_text(encoding="utf-8"), {}
    for name, prompt in prompt_files().items():
        copy = f"prompts/{prompt.relative_to(PROMPTS).as_posix()}"
        text, uses = re.subn(rf"builtin: {re.escape(name)}(?![\w/-])", f"file: {copy}", text)
        if uses:
            files[copy] = prompt.read_bytes()
    for data in re.findall(r"^data: ([\w.-]+)$", text, re.MULTILINE):
        files[data] = (TASKS / data).read_bytes()
    for module in _MODULE.findall(text):
        files[f"{module}.py"] = (TASKS / f"{module}.py").read_bytes()
    return {source.name: _MODULE.sub(r"\1.py:", text).encode(), **files}
