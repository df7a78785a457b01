"""run.json: the sweep as it was last run, and what that run pinned. It holds no secret."""

from typing import Any

from pydantic import BaseModel, Field

from evaluator.core.schema import STORED
from evaluator.store.folder import RunFolder
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep, Task
from evaluator.trial.protocols import PinnedTool


class TaskRecord(BaseModel, defer_build=True):
    """What a run pinned of one task."""

    items: str
    """The name of its snapshot under items/."""
    source: str | None = None
    """A fingerprint of all that decided the items; None if that cannot be known."""
    media: str | None = None
    """The name, under items/, of the index of the media that its prompts send."""
    examples: list[dict[str, Any]] = Field(default_factory=list)
    examples_source: str | None = None
    hides_own_example: bool = False
    """Whether an item that is also an example is asked without it. Release 0.1 showed it."""
    functions: dict[str, str] = Field(default_factory=dict)
    """Each Python scorer's fingerprint."""
    arguments: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each Python scorer that has further parameters: what each of them is given."""
    tools: list[PinnedTool] = Field(default_factory=list)


class Manifest(BaseModel, defer_build=True):
    """The content of run.json."""

    version: int | None = None
    """Counts the changes to the sweep, from 1. Release 0.1 wrote none."""
    started: float | None = None
    """When this version first ran, as Unix time."""
    sweep: Sweep | None = None
    """None until a first run has got as far as sending."""
    tasks: dict[str, TaskRecord] = Field(default_factory=dict)
    """Also those that have left the sweep, so that they come back unchanged."""
    builtins: dict[str, Task] = Field(default_factory=dict)
    endpoints: dict[str, str] = Field(default_factory=dict)
    """The URL that served each model@revision, or those of its replicas with spaces between."""
    earlier_endpoints: dict[str, list[tuple[int, str]]] = Field(default_factory=dict)
    """For each of those that has moved: how many lines the log had then, and its URLs before."""
    weights: dict[str, str] = Field(default_factory=dict)
    """The identity of each local model's weights."""

    def to_json(self) -> dict[str, Any]:
        private = {"sweep": {"providers", "notify", "reuse"}}
        return self.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude=private, context=STORED
        )


def read_manifest(folder: RunFolder, fields: dict[str, Any]) -> Manifest:
    return SourceLocation(str(folder.manifest), folder.path).validate(Manifest, fields, STORED)
