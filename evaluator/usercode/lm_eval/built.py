"""What lm-eval has built for a task or a group, kept in the user's cache.

lm-eval runs in a process of its own, since it loads tasks' code and seeds global generators.
"""

import logging
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Reply
from evaluator.core.errors import InputError, missing_extra
from evaluator.core.key import fingerprint
from evaluator.core.request import Role

SCORE = "evaluator.usercode.lm_eval.worker:score"
_VERSIONS = ("0.4.13",)  # its internals are used, so each one must be tried
_FORMAT = 1  # raise it with any change to what is built
_log = logging.getLogger("evaluator")


class Metric(NamedTuple):
    """One of a task's metrics after one of its filters."""

    metric: str
    filter: str
    aggregation: str | None  # None where its figure cannot be given
    is_share: bool  # its values lie between 0 and 1

    @property
    def name(self) -> str:
        return self.metric if self.filter == "none" else f"{self.metric}/{self.filter}"


class BuiltTask(NamedTuple):
    name: str
    file: str  # of its rows
    size: int
    version: str | None  # as the task states it
    code_hash: str
    generation: dict[str, Any] | None  # None for likelihoods
    metrics: list[Metric]


class Aggregate(NamedTuple):
    """One of the figures that a group asks for."""

    metric: str
    filters: list[str] | None  # None for all
    by_size: bool


class Built(NamedTuple):
    index_file: str  # from which a worker finds the tasks again
    tasks: list[BuiltTask]
    aggregates: list[Aggregate]


def build(name: str, include_path: Path | None, num_fewshot: int | None, *, refresh: bool) -> Built:
    """Build lm-eval's own tasks once. The user's are built each time, as they may read anything."""
    own = include_path and str(include_path.resolve())
    # Paths in a task's file count from the working folder.
    key = fingerprint(_FORMAT, _installed_version(), name, num_fewshot, own, str(Path.cwd()))
    folder = user_cache_path("evaluator") / "lm-eval" / key
    if own or refresh or (built := _read(folder)) is None:
        _log.warning(f'Building the requests of "{name}" with lm-eval.')
        order = {"name": name, "include_path": own, "num_fewshot": num_fewshot}
        _run_builder(order | {"folder": str(folder)})
        built = _read(folder)
    assert built is not None
    return built


def _installed_version() -> str:
    try:
        version = metadata.version("lm_eval")
    except metadata.PackageNotFoundError:
        raise missing_extra("lm-eval", "an lm-eval task") from None
    if version not in _VERSIONS:
        raise missing_extra("lm-eval", f"lm-eval {version} is not supported, so an lm-eval task")
    return version


def _run_builder(order: dict[str, Any]) -> None:
    command = [sys.executable, "-P", "-m", f"{__package__}.building"]
    done = subprocess.run(command, input=jsonio.dumps(order), capture_output=True)
    if done.returncode:
        last_lines = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
        problem = done.stdout.decode(errors="replace")
        raise InputError(
            problem or f"lm-eval ended with code {done.returncode}. {''.join(last_lines)}"
        )


def _read(folder: Path) -> Built | None:
    """Return what a cache folder holds, or None unless it is whole."""
    try:
        index, tasks, aggregates = jsonio.loads((folder / "built.json").read_bytes())
    except (OSError, ValueError):
        return None
    tasks = [BuiltTask._make([*each[:-1], list(map(Metric._make, each[-1]))]) for each in tasks]
    if not all(Path(file).is_file() for file in [index, *(task.file for task in tasks)]):
        return None
    return Built(index, tasks, list(map(Aggregate._make, aggregates)))


def _scored(result: dict[str, Any]) -> Reply:
    return Reply("", value=result)


def _failed(message: str) -> Failure:
    return Failure(Cause.SCORER, message)


SCORING = Role("lm-eval task", _scored, _failed, is_local=True)
