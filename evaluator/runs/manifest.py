"""run.json: the sweep as it was last run, and what that run pinned. It holds no secret."""

import re
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, Field

from evaluator.core.schema import STORED
from evaluator.data.settings import FileData, HubData
from evaluator.store.folder import RunFolder
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import Python
from evaluator.sweep.settings import Sweep, Task
from evaluator.usercode.functions import function_name


class TaskRecord(BaseModel, defer_build=True):
    """What a run pinned of one task."""

    items: str
    """The name of its snapshot under items/."""
    source: str | None = None
    """A fingerprint of all that decided the items; None if that cannot be known."""
    examples: list[dict[str, Any]] = Field(default_factory=list)
    examples_source: str | None = None
    hides_own_example: bool = False
    """Whether an item that is also an example is asked without it. Release 0.1 showed it."""
    functions: dict[str, str] = Field(default_factory=dict)
    """Each Python scorer's fingerprint."""


class Manifest(BaseModel, defer_build=True):
    """The content of run.json."""

    sweep: Sweep | None = None
    """None until a first run has got as far as sending."""
    tasks: dict[str, TaskRecord] = Field(default_factory=dict)
    """Also those that have left the sweep, so that they come back unchanged."""
    builtins: dict[str, Task] = Field(default_factory=dict)
    endpoints: dict[str, str] = Field(default_factory=dict)
    """The URL that served each model@revision."""
    weights: dict[str, str] = Field(default_factory=dict)
    """The identity of each local model's weights."""

    def to_json(self) -> dict[str, Any]:
        sweep = self.sweep and self.sweep.model_copy(
            update={"providers": {}, "tasks": [_storable(task) for task in self.sweep.tasks]}
        )
        return self.model_copy(update={"sweep": sweep}).model_dump(
            mode="json", by_alias=True, exclude_unset=True
        )


def read_manifest(folder: RunFolder, fields: dict[str, Any]) -> Manifest:
    return SourceLocation(str(folder.manifest), folder.path).validate(Manifest, fields, STORED)


def _reference(function: Any) -> str:
    """In the form `where:name`, which a stored sweep must have to be read back."""
    if isinstance(function, str):
        return PurePath(function).name  # only for show: a stored sweep's code is never run
    return "given from Python:" + re.sub(r"\W", "_", function_name(function))


def _storable(task: Task) -> Task:
    """Put names in place of the rows and functions that were given from Python."""

    def named(source: Any) -> Any:
        is_named = isinstance(source, FileData | HubData | None)
        return source if is_named else FileData.model_validate({"file": "rows given from Python"})

    scorers = {
        name: scorer.model_copy(update={"function": _reference(scorer.function)})
        if isinstance(scorer, Python)
        else scorer
        for name, scorer in task.scorers.items()
    }
    examples = task.examples and task.examples.model_copy(
        update={"data": named(task.examples.data)}
    )
    return task.model_copy(
        update={
            "data": named(task.data),
            "join": named(task.join),
            "prepare": task.prepare and _reference(task.prepare),
            "scorers": scorers,
            "examples": examples,
        }
    )
