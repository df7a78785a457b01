"""The messages of a call, in one form for every provider. They are plain JSON values.

`content` is always text. Whatever else a message holds is in fields that a plain one lacks.
"""

import base64
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from evaluator.core import jsonio

SYSTEM_ROLES = ("system", "developer")
BYTES_PER_TOKEN = 4  # a first guess, until a provider has counted
_FRAME_BYTES = 16  # more than any chat template spends in tokens on one message's frame
_TOOLS_BYTES = 2400  # providers add instructions of up to 600 tokens to a call that has tools


class Medium(TypedDict):
    """An image, a PDF or a sound in a message. Its bytes are read only when it is sent."""

    kind: Literal["image", "file", "audio"]
    type: str  # as in image/png
    digest: str  # of its bytes
    at: int  # how many characters of the message's text come before it
    bytes: int
    tokens: int  # an estimate, on the high side
    path: NotRequired[str]  # of a file with its bytes, on this machine
    data: NotRequired[str]  # its bytes as Base64, where there is no such file


class Tool(TypedDict):
    """What a model is told about a tool."""

    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema


class ToolCall(TypedDict):
    id: str  # empty if the provider gave none
    name: str
    arguments: dict[str, Any] | str  # the text as it came, if it is no JSON object


class Message(TypedDict):
    # One of system, developer, user, assistant and tool; in a likelihood, context or continuation.
    role: str
    content: str
    media: NotRequired[list[Medium]]
    tools: NotRequired[list[Tool]]  # that the whole call offers; only on its first message
    # An assistant's turn:
    tool_calls: NotRequired[list[ToolCall]]
    native: NotRequired[Any]  # as in `Reply`
    # A tool's result:
    tool_call_id: NotRequired[str]
    name: NotRequired[str]
    is_error: NotRequired[bool]
    # A continuation that has been scored:
    likelihood: NotRequired[float]
    tokens: NotRequired[int]
    greedy: NotRequired[bool | None]


def base64_of(medium: Medium) -> str:
    return medium.get("data") or base64.b64encode(Path(medium["path"]).read_bytes()).decode()


def is_plain(messages: list[Message]) -> bool:
    """Say whether every message is just a role and a text."""
    for message in messages:  # noqa: SIM110  # a generator takes three times as long
        if len(message) > 2:
            return False
    return True


def last_user_text(messages: list[Message]) -> str:
    return next((each["content"] for each in reversed(messages) if each["role"] == "user"), "")


def call_text(call: ToolCall) -> str:
    """Write a call for people, as in look_up({"order": 7})."""
    given = call["arguments"]
    return f"{call['name']}({given if isinstance(given, str) else jsonio.dumps(given).decode()})"


def public_form(message: Message) -> dict[str, Any]:
    """Leave out what only a provider needs."""
    return {name: value for name, value in message.items() if name not in ("native", "tools")}


def request_bytes(messages: list[Message]) -> int:
    """The size of a request. No tokenizer makes more tokens than this of it."""
    size = 0
    for message in messages:
        text = message["content"]
        size += _FRAME_BYTES + len(text if text.isascii() else text.encode(errors="replace"))
        if len(message) > 2:
            size += _other_bytes(message)
    return size


def _other_bytes(message: Message) -> int:
    size = sum(medium["tokens"] for medium in message.get("media", ())) * BYTES_PER_TOKEN
    if "tools" in message:
        size += _TOOLS_BYTES + len(jsonio.dumps(message["tools"]))
    if calls := message.get("native") or message.get("tool_calls"):
        size += len(jsonio.dumps(calls))
    return size
