"""The batches that the fake provider holds, and how a test steers them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaluator.fake.apis import DIALECTS, dialect_of
from evaluator.fake.apis.base import Json
from evaluator.fake.script import Answer, Fault, Request
from evaluator.providers.settings import Api

Step: TypeAlias = Literal["upload", "create", "list", "get", "cancel", "results"]
Ending: TypeAlias = Literal["completed", "expired", "cancelled", "failed"]
Hook: TypeAlias = Callable[[Step], Fault | None]


@dataclass(eq=False)
class Batch:
    """One batch, with its calls and, once it has ended, their results."""

    id: str
    api: Api
    requests: dict[str, Request]
    """By custom id."""
    fields: Json
    """What else it was created with."""
    ending: Ending | None = None
    answered: int | None = None
    error: Fault | None = None
    results: list[tuple[str, Answer | Fault | None]] | None = None
    """None until it has ended. A call that was never made has None."""

    def end(
        self, ending: Ending = "completed", answered: int | None = None, error: Fault | None = None
    ) -> None:
        """End it when it is next looked at, with only the first `answered` calls made."""
        self.answered = 0 if answered is None and ending != "completed" else answered
        self.error = error or (Fault(400) if ending == "failed" else None)
        self.ending = ending

    @property
    def state(self) -> Ending | None:
        return None if self.results is None else self.ending

    def count(self, kind: type) -> int:
        return sum(isinstance(result, kind) for _, result in self.results or ())

    def document(self, custom_id: str, result: Answer | Fault) -> Json:
        """Return the body that a live call would have been answered with."""
        if isinstance(result, Fault):
            return DIALECTS[self.api].error(result)
        request = self.requests[custom_id]
        return dialect_of(self.api, request.route).reply(request, result)


@dataclass
class Batches:
    """Every field can be assigned while the fake is serving."""

    created: list[Batch] = field(default_factory=list)
    held: bool = False
    """Batches stay open until their `end` is called. Otherwise they end when first looked at."""
    queue_limit: int | None = None
    """The most calls in open batches."""
    page_size: int = 100
    before: Hook = lambda step: None
    """A fault that it returns is sent in place of doing the step."""
    after: Hook = lambda step: None
    """A fault that it returns is sent in place of the answer, the step being done."""
    edit: Callable[[list[Json]], list[Json]] = lambda lines: lines
    """Changes the lines of a file of results."""
    files: dict[str, bytes] = field(default_factory=dict)

    def has_room_for(self, calls: int) -> bool:
        queued = sum(len(batch.requests) for batch in self.created if batch.state is None)
        return self.queue_limit is None or queued + calls <= self.queue_limit
