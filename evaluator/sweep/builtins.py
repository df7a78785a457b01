"""The tasks, suites and prompts that ship with the package, found wherever it is installed."""

from pathlib import Path
from typing import NamedTuple

from evaluator.sweep.origin import SourceLocation

_PACKAGE = Path(__file__).parent.parent
TASKS = _PACKAGE / "tasks"
# A wheel has prompts/ inside the package; a checkout has it beside.
PROMPTS = _PACKAGE / "prompts" if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent / "prompts"


def task_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(TASKS.glob("*.yaml"))}


class Suite(NamedTuple):
    description: str
    tasks: list[str]


def suites() -> dict[str, Suite]:
    files = sorted(TASKS.glob("suites/*.yaml"))
    return {file.stem: Suite(**SourceLocation.of_file(file)[1]) for file in files}


def prompt_files() -> dict[str, Path]:
    files = sorted(file for file in PROMPTS.rglob("*") if file.suffix in (".txt", ".yaml"))
    return {file.relative_to(PROMPTS).with_suffix("").as_posix(): file for file in files}


def starter_folders() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(TASKS.glob("starters/*/sweep.yaml"))}
