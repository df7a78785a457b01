"""Reads a conversation that a row holds, in our own form or in that of OpenAI's chat API."""

from collections.abc import Mapping
from typing import Any

from evaluator.core import jsonio
from evaluator.core.messages import Message, ToolCall
from evaluator.core.templates import TemplateError
from evaluator.trial.content import MediumPart, message_of

_ROLES = ("system", "developer", "user", "assistant", "tool")
_KINDS = {  # of medium, by the field of a part that holds it
    "image": "image",
    "image_url": "image",
    "audio": "audio",
    "audio_url": "audio",
    "input_audio": "audio",
    "file": "file",
    "file_data": "file",
}


def read_conversation(value: Any, names: Mapping[str, Any]) -> list[Message]:
    """Return the messages that a row holds, as a list or as JSON text in a table's cell."""
    turns = jsonio.parsed(value)
    if not isinstance(turns, list) or not turns or not all(map(_is_message, turns)):
        raise TemplateError(
            f"needs a list of messages, each with a role ({', '.join(_ROLES)}) and text or a list "
            f"of parts as its content, but got {str(value)[:60]!r}."
        )
    messages: list[Message] = []
    unanswered: list[ToolCall] = []
    for turn in turns:
        role, content = turn["role"], turn.get("content") or ""
        if isinstance(content, str):
            message: Message = {"role": role, "content": content}
        else:
            message = message_of(role, map(_part, content), names)
        if role == "tool":
            call = _answered(turn, unanswered)
            message["tool_call_id"], message["name"] = call["id"], call["name"]
        else:
            _require_results(unanswered)
        if turn.get("tool_calls"):
            message["tool_calls"] = _calls(turn["tool_calls"], len(messages))
            unanswered = message["tool_calls"].copy()
        messages.append(message)
    _require_results(unanswered)
    return messages


def _is_message(turn: Any) -> bool:
    if not isinstance(turn, dict) or turn.get("role") not in _ROLES:
        return False
    content = turn.get("content")
    return isinstance(content, str | list) or (content is None and bool(turn.get("tool_calls")))


def _part(part: Any) -> str | MediumPart:
    if isinstance(part, str):
        return part
    # In Parquet every part has every field, and those that do not apply are null.
    fields = {n: v for n, v in part.items() if v is not None} if isinstance(part, dict) else {}
    for name in (name for name in _KINDS if name in fields):
        value = fields[name]
        if isinstance(value, dict) and value.get("data"):
            value = f"data:;base64,{value['data']}"
        elif isinstance(value, dict):
            value = value.get("url") or value.get("file_data") or value
        return MediumPart(_KINDS[name], value)
    if isinstance(text := fields.get("text"), str):
        return text
    raise TemplateError(
        f"has a message with the part {str(part)[:60]}. A part needs one of: text, "
        f"{', '.join(_KINDS)}."
    )


def _calls(given: Any, turn: int) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for call in given if isinstance(given, list) else [given]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise TemplateError(
                f"has the tool call {str(call)[:60]}. Write each as "
                '{"id": ..., "function": {"name": ..., "arguments": ...}}.'
            )
        arguments = function.get("arguments") or {}
        if isinstance(parsed := jsonio.parsed(arguments), dict):
            arguments = parsed
        # Nine letters and digits, which is all that Mistral takes.
        identity = str(call.get("id") or f"c{turn:04}{len(calls):04}")
        calls.append({"id": identity, "name": function["name"], "arguments": arguments})
    return calls


def _answered(turn: dict[str, Any], unanswered: list[ToolCall]) -> ToolCall:
    """Take out the call that a tool's message answers: the one with its id, or else the first."""
    identity = turn.get("tool_call_id")
    for at, call in enumerate(unanswered):
        if not identity or call["id"] == str(identity):
            return unanswered.pop(at)
    raise TemplateError(
        "has a tool message that answers no call before it. Check its `tool_call_id`, and the "
        "`tool_calls` of the assistant's message."
    )


def _require_results(unanswered: list[ToolCall]) -> None:
    if unanswered:
        raise TemplateError(
            f'has a call of "{unanswered[0]["name"]}" without a result. Follow it with a message '
            "whose role is tool, or remove it."
        )
