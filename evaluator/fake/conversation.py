"""Builds a request's messages, and checks tool turns as the real APIs do.

The checks keep no state: a call's id says whether its turn was signed, and over what reasoning.
"""

import base64
import re
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal

from evaluator.core import jsonio
from evaluator.core.messages import Medium, Message, Tool, ToolCall
from evaluator.fake.script import MEDIUM_TOKENS, Answer, Request

_SIGNED_ID = re.compile(r"call_[0-9a-f]{12}_([0-9a-f]{8})")


def _digest(value: Any) -> str:
    return sha256(jsonio.dumps(value, sort_keys=True)).hexdigest()


def calls_of(request: Request, answer: Answer) -> list[ToolCall]:
    """Give the answer's calls their ids, which are the same whenever the request is."""
    suffix = f"_{_digest(answer.reasoning)[:8]}" if answer.reasoning else ""
    return [
        {
            "id": call.get(
                "id", f"call_{_digest([request.prompt, len(request.messages), n])[:12]}{suffix}"
            ),
            "name": call["name"],
            "arguments": call.get("arguments", {}),
        }
        for n, call in enumerate(answer.tool_calls)
    ]


def signature_of(reasoning: str) -> str:
    return _signature(_digest(reasoning)[:8])


def _signature(digest: str) -> str:
    return _digest(["signature", digest])[:32]  # also valid Base64, as Gemini's must be


def check_signed(message: Message, *, reasoning: str | None, signature: str | None) -> None:
    """Raise if a signed turn came back changed. None stands for what the API does not check."""
    for call in message.get("tool_calls", ())[:1]:
        signed = _SIGNED_ID.fullmatch(call["id"])
        if signed and (
            (reasoning is not None and _digest(reasoning)[:8] != signed[1])
            or signature not in (None, _signature(signed[1]))
        ):
            raise ValueError(f"The signed reasoning before {call['id']} is missing or was changed.")


def check_results(messages: list[Message]) -> None:
    """Raise unless each call is followed by its result. Results get their tools' names."""
    waiting: list[ToolCall] = []
    for message in messages:
        if message["role"] == "tool":
            call = next((c for c in waiting if c["id"] == message["tool_call_id"]), None)
            if call is None:
                raise ValueError(
                    f'The result for "{message["tool_call_id"]}" follows no such call.'
                )
            waiting.remove(call)
            message.setdefault("name", call["name"])
        elif waiting:
            break
        elif "tool_calls" in message:
            waiting = list(message["tool_calls"])
    if waiting:
        raise ValueError(f'The tool call "{waiting[0]["id"]}" is not followed by its result.')


def message(role: str, parts: Iterable[str | Medium], calls: Iterable[ToolCall] = ()) -> Message:
    built: Message = {"role": role, "content": ""}
    for part in parts:
        if isinstance(part, str):
            built["content"] += part
        else:
            built.setdefault("media", []).append({**part, "at": len(built["content"])})
    for call in calls:
        built.setdefault("tool_calls", []).append(call)
    return built


def result(call_id: str, parts: Iterable[str | Medium], *, is_error: bool = False) -> Message:
    built: Message = {**message("tool", parts), "tool_call_id": call_id}
    return {**built, "is_error": True} if is_error else built


def medium(media_type: str, data: str) -> Medium:
    """Describe Base64 data. Google's SDK writes it in the alphabet for URLs."""
    content = base64.b64decode(data, altchars=b"-_")
    kinds: dict[str, Literal["image", "audio"]] = {"image": "image", "audio": "audio"}
    return {
        "kind": kinds.get(media_type.partition("/")[0]) or "file",
        "type": media_type,
        "digest": sha256(content).hexdigest(),
        "at": 0,
        "bytes": len(content),
        "tokens": MEDIUM_TOKENS,
        "data": base64.b64encode(content).decode(),
    }


def medium_at(url: str) -> Medium | str:
    """Read a data URL. Any other is not fetched, and adds nothing to its message."""
    head, is_inline, data = url.partition(";base64,")
    return medium(head.removeprefix("data:"), data) if is_inline else ""


def tool(declared: dict[str, Any], schema: Any) -> Tool:
    description = declared.get("description", "")
    return {"name": declared["name"], "description": description, "parameters": schema or {}}


def parsed(arguments: str) -> dict[str, Any] | str:
    """Return the object that the text holds, or else the text."""
    with suppress(ValueError):
        if isinstance(value := jsonio.loads(arguments), dict):
            return value
    return arguments


def written(call: ToolCall) -> str:
    arguments = call["arguments"]
    return arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
