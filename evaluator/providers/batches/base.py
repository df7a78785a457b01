"""What the batch APIs share. Their readers may raise on a document of the wrong shape."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

from evaluator.core import jsonio
from evaluator.core.calls import Failure, Outcome
from evaluator.providers.documents import Json
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.wires import Wire

State: TypeAlias = Literal["running", "completed", "expired", "cancelled", "failed"]


@dataclass(frozen=True)
class HttpRequest:
    """One HTTP request. Its body is `head`, then the batch's calls if it carries them, `tail`."""

    method: str
    url: str = field(repr=False)
    head: bytes = b""
    carries_calls: bool = False
    tail: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)  # beside the wire's


class HttpResponse(NamedTuple):
    headers: Mapping[str, str]
    document: Any


Send: TypeAlias = Callable[[HttpRequest], Awaitable[HttpResponse]]


class BatchResult(NamedTuple):
    """What a live call would have been answered with."""

    custom_id: str
    status: int
    document: Any

    def outcome(self, wire: Wire) -> Outcome:
        if self.status != 200:
            return wire.decode(self.status, {}, jsonio.dumps(self.document))
        outcome = wire.read(self.document)
        return outcome._replace(status=None) if isinstance(outcome, Failure) else outcome


@dataclass(frozen=True)
class Remote:
    """A batch as its provider describes it."""

    id: str
    state: State
    name: str | None = None  # ours, where the API has a field for one
    calls: int | None = None
    done: int | None = None
    result_urls: tuple[str, ...] = field(default=(), repr=False)
    error: BatchResult | None = None  # why it failed as a whole


class BatchApi(ABC):
    """Builds the requests about one model's batches, and reads the responses."""

    route: ClassVar[str]
    """The path of the list of batches."""
    cursor_field: ClassVar[str]
    page_size_field: ClassVar[str] = "limit"
    cancel_suffix: ClassVar[str] = "/cancel"
    max_calls: ClassVar[int]
    max_bytes: ClassVar[int]
    separator: ClassVar[bytes] = b"\n"
    keeps_names: ClassVar[bool] = True

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.endpoint = endpoint
        self.wire = make_wire(endpoint, model, {}, stream=False)

    @abstractmethod
    def entry(self, custom_id: str, body: Json) -> Json: ...

    @abstractmethod
    async def upload(self, name: str, size: int, send: Send) -> HttpRequest:
        """Send the uploads, which are safe to repeat. Return the creation, which is not."""

    def batch_url(self, batch_id: str, suffix: str = "") -> str:
        return self.endpoint.url(f"{self.route}/{quote(batch_id, '')}{suffix}")

    def page_url(self, cursor: str | None) -> str:
        fields = {self.page_size_field: "100"} | ({self.cursor_field: cursor} if cursor else {})
        query = urlencode(sorted(fields.items()), quote_via=quote)
        return self.endpoint.url(f"{self.route}?{query}")

    @abstractmethod
    def read_batch(self, document: Json) -> Remote: ...

    def read_page(self, document: Json) -> tuple[list[Remote], str | None]:
        """The batches, and the next page's cursor."""
        batches = [self.read_batch(each) for each in document["data"]]
        return batches, batches[-1].id if document.get("has_more") else None

    @abstractmethod
    def read_result(self, line: Json) -> BatchResult: ...
