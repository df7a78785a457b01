"""What the fake provider needs to know of an API."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, ClassVar, TypeAlias

from evaluator.core import jsonio
from evaluator.core.messages import Message, Tool
from evaluator.fake.quota import LimitStatus
from evaluator.fake.script import Answer, Fault, Request

Json: TypeAlias = dict[str, Any]

CREATED = 1_800_000_000  # fixed, so that the same script sends the same bytes
_MAX_PIECES = 8
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Dialect(ABC):
    """Reads one API's requests, and writes its replies, events, errors and headers."""

    root: ClassVar[str] = ""
    """What the API's SDK expects at the end of a base URL."""
    route: ClassVar[str]
    cloud_routes: ClassVar[tuple[str, ...]] = ()
    """Further routes, at which clouds serve this API."""
    is_scripted: ClassVar[bool] = True
    last_event: ClassVar[bytes] = b""
    wait_headers: ClassVar[tuple[str, ...]] = ()
    """The headers that say how long to wait."""

    @abstractmethod
    def read(self, body: Json) -> tuple[list[Message], Any]:
        """Return the messages and the token cap. Raises for a body that the API would refuse."""

    @abstractmethod
    def read_tools(self, tools: list[Json]) -> list[Tool]:
        """Return the functions among a request's tools."""

    def read_logprobs(self, body: Json) -> int | None:
        """Return the number of alternatives, if log-probabilities are asked for."""
        return None

    @abstractmethod
    def reply(self, request: Request, answer: Answer) -> Json: ...

    @abstractmethod
    def events(self, request: Request, answer: Answer) -> Iterator[Json]: ...

    @abstractmethod
    def error(self, fault: Fault) -> Json: ...

    def error_inside_200(self, request: Request, fault: Fault) -> Json:
        return self.error(fault)

    def limit_headers(self, status: LimitStatus) -> dict[str, str]:
        return {}

    def frame(self, event: Json) -> bytes:
        name = f"event: {event['type']}\n".encode() if "type" in event else b""
        return b"%bdata: %b\n\n" % (name, jsonio.dumps(event))


def message_of(fault: Fault) -> str:
    return fault.message or f"{_PHRASES.get(fault.status, 'Error')} (from the fake provider)."


def pieces(text: str) -> list[str]:
    size = max(4, len(text) // _MAX_PIECES + 1)
    return [text[start : start + size] for start in range(0, len(text), size)]
