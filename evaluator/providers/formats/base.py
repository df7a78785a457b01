"""What the formats share: a body's fixed part is built once, and each field is accounted for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

from evaluator.core.calls import Cause, Failure, Message, Outcome, Params, Reply
from evaluator.providers.presets import Preset

Json: TypeAlias = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")
SCHEMA_NAME = "reply"


class Assembler(Protocol):
    """Builds from a stream's events the document that a plain call would have returned."""

    def add(self, event: Json) -> None: ...

    def document(self, *, done: bool) -> Json | None:
        """None if the stream broke off. `done` says whether `[DONE]` was seen."""


class Format(ABC):
    """One API's side of a wire. Its readers may raise on a document of the wrong shape."""

    title: ClassVar[str]
    lacks: ClassVar[tuple[str, ...]] = ()
    headers: ClassVar[Mapping[str, str]] = {}
    default_cap: ClassVar[int | None] = None
    message_fields: ClassVar[tuple[str, ...]]

    def __init__(self, preset: Preset, model: str, params: Params, *, streams: bool) -> None:
        self.preset = preset
        self.fields: Json = {}
        self.sent: dict[str, str] = {}  # a field's name -> our name for its parameter
        self.warnings: list[str] = []
        stop = params.get("stop", ())
        self.stops: list[str] = [stop] if isinstance(stop, str) else list(stop)
        self.stops_sent: list[str] = []  # the others are cut from the reply
        self.path = self.spell(model, params, streams=streams)

    @abstractmethod
    def spell(self, model: str, params: Params, *, streams: bool) -> str:
        """Fill `fields`, and return the route's path."""

    @property
    @abstractmethod
    def cap(self) -> Any:
        """The token cap as `fields` has it."""

    @abstractmethod
    def body(self, messages: list[Message]) -> Json: ...

    @abstractmethod
    def read(self, document: Json) -> Outcome | Json:
        """The outcome, or the error object that the document holds in place of one."""

    @abstractmethod
    def assembler(self) -> Assembler: ...

    def put(self, name: str, path: str, value: Any) -> None:
        """Carry our parameter `name` at a dotted path of the body, if it has a value."""
        if value is None:
            return
        *parents, field = path.split(".")
        section = self.fields
        for parent in parents:
            section = section.setdefault(parent, {})
        section[field] = value
        self.sent |= {field: name, name: name}

    def put_stops(self, path: str, stops: list[str]) -> None:
        self.stops_sent = stops
        self.put("stop", path, stops or None)

    def named_schema(self, schema: Json) -> Json:
        """A schema as OpenAI's APIs take it: strict, unless strict mode would refuse it."""
        strict = _is_closed(schema)
        if not strict and not self.preset.self_hosted:
            self.warnings.append(
                "may not enforce json_schema: for that, each object in it must require all its "
                "properties and set additionalProperties to false"
            )
        return {"name": SCHEMA_NAME, "schema": schema, "strict": strict}


def _is_closed(node: Any) -> bool:
    if isinstance(node, list):
        return all(map(_is_closed, node))
    if not isinstance(node, dict):
        return True
    kind, properties = node.get("type"), node.get("properties")
    if kind == "object" or (isinstance(kind, list) and "object" in kind):
        required = node.get("required")
        if node.get("additionalProperties") is not False or (
            isinstance(properties, dict)
            and not all(isinstance(required, list) and name in required for name in properties)
        ):
            return False
    return all(map(_is_closed, node.values()))


def unless_only_tools(reply: Reply, calls_tools: bool) -> Outcome:
    """Turn a reply that has tool calls and no text into a failure, so that it is not scored."""
    if not calls_tools or reply.text.strip() or reply.finish == "refusal":
        return reply
    message = (
        "the model called a tool and gave no text, and tools are not supported. "
        "Remove any tools from extra_body, or ask for the answer as text"
    )
    return Failure(Cause.TOOL_CALL, message, 200, usage=reply.usage)


def split_system(messages: list[Message]) -> tuple[str, list[Message]]:
    """For APIs that keep the system prompt outside the conversation."""
    system = [message["content"] for message in messages if message["role"] in SYSTEM_ROLES]
    if not system:
        return "", messages
    return "\n\n".join(system), [m for m in messages if m["role"] not in SYSTEM_ROLES]


def count(value: Any) -> int | None:
    """A token count, or None for anything that cannot be one."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**31 else None


def section(parent: Json, field: str) -> Json:
    """An optional object. A garbled one must not cost us the reply beside it."""
    value = parent.get(field)
    return value if type(value) is dict else {}


def optional_text(value: Any) -> str:
    return value if type(value) is str else ""
