"""What the wire formats share about tool calls: their arguments, ids and native turns."""

import re
from hashlib import blake2b
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.messages import Message, ToolCall
from evaluator.providers.documents import Json, optional_text

TOOL_MODES = ("auto", "none", "required")  # any other `tool_choice` is a tool's name
MALFORMED_CALL = "malformed_call"


def read_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """Build a call from a reply's fields. The arguments may be an object or JSON text."""
    return {
        "id": optional_text(call_id),
        "name": optional_text(name) or MALFORMED_CALL,
        "arguments": read_arguments(arguments),
    }


def read_arguments(arguments: Any) -> Json | str:
    """Return the arguments as an object, or as text if they are no JSON object."""
    if arguments is None or isinstance(arguments, dict):
        return arguments or {}
    text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
    try:
        parsed = jsonio.loads(text.strip() or "{}")
    except ValueError:
        return text
    return parsed if isinstance(parsed, dict) else text


def malformed_call(text: str) -> ToolCall:
    """Stand in for a call that the provider could not parse, so that it counts as a wrong call."""
    return {"id": "", "name": MALFORMED_CALL, "arguments": text}


def as_object(arguments: Json | str) -> Json:
    """Wrap arguments that are no object, for an API that takes nothing else."""
    return arguments if isinstance(arguments, dict) else {"INVALID_JSON": arguments}


def as_text(arguments: Json | str) -> str:
    return arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()


def native_turn(message: Message, api: str) -> Any:
    """Return the turn as this API wrote it, or None if it did not."""
    native = message.get("native")
    return native.get(api) if isinstance(native, dict) else None


def with_ids(messages: list[Message], api: str, pattern: str) -> list[Message]:
    """Replace the call ids that do not match the pattern, in the calls and in their results.

    Results without an id answer such calls in order. A call gets the same id on every turn.
    """
    is_valid = re.compile(pattern).fullmatch
    changed: list[Message] = []
    replaced: list[tuple[str, str]] = []  # the old and new ids of calls that await a result
    for position, message in enumerate(messages):
        if calls := message.get("tool_calls"):
            replaced = []
            # A turn that goes back whole keeps its ids.
            is_whole = isinstance(native_turn(message, api), list)
            if not (is_whole or all(is_valid(call["id"]) for call in calls)):
                replaced = [(c["id"], _made_up_id(position, n)) for n, c in enumerate(calls)]
                calls = [{**c, "id": new} for c, (_, new) in zip(calls, replaced, strict=True)]
                message = {**message, "tool_calls": calls}
        elif replaced and message["role"] == "tool":
            old = message.get("tool_call_id", "")
            if pair := next((pair for pair in replaced if pair[0] == old), None):
                replaced.remove(pair)
                message = {**message, "tool_call_id": pair[1]}
        changed.append(message)
    return changed


def _made_up_id(position: int, number: int) -> str:
    """Nine letters and digits, which every API takes."""
    return "c" + blake2b(f"{position}.{number}".encode(), digest_size=4).hexdigest()


def unless_only_built_in(reply: Reply) -> Outcome:
    """Fail a reply that called tools, if it has no text and none of them is a function."""
    if reply.tool_calls or reply.text.strip() or reply.finish != "stop":
        return reply
    message = (
        "the model gave no text, and called a tool that is not a function. "
        "Remove such tools from extra_body, and declare functions in the task's `tools`"
    )
    return Failure(Cause.TOOL_CALL, message, 200, usage=reply.usage)
