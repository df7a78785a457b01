"""Reads the tool calls of a Chat Completions reply, and the reasoning that must go back too."""

from evaluator.core.calls import Reply
from evaluator.providers.documents import Json, section
from evaluator.providers.tools import as_text, read_call

API = "openai"
# Google's compatible API keeps signatures in `extra_content`, and OpenRouter in the details.
_SIGNED_FIELDS = ("reasoning_details", "extra_content")
STREAMED_FIELDS = frozenset(("tool_calls", "reasoning_content", *_SIGNED_FIELDS))
_DETAIL_TEXTS = ("text", "summary")


def with_calls(reply: Reply, message: Json) -> Reply:
    """Add the message's calls of functions to the reply."""
    given = [call for call in message.get("tool_calls") or () if call.get("function")]
    if not given and message.get("function_call"):  # the form that came before `tool_calls`
        given = [{"function": message["function_call"]}]
    if not given:
        return reply
    calls = [
        read_call(call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
        for call in given
    ]
    kept = {field: message[field] for field in _SIGNED_FIELDS if message.get(field)}
    if isinstance(message.get("reasoning_content"), str):
        kept["reasoning_content"] = message["reasoning_content"]
    elif message.get("reasoning") and "reasoning_details" not in kept:
        kept["reasoning"] = message["reasoning"]
    if isinstance(message.get("content"), list):  # Mistral's reasoning is one of the parts
        kept["content"] = message["content"]
    extras = [{field: call[field] for field in _SIGNED_FIELDS if call.get(field)} for call in given]
    if any(extras):
        kept["tool_calls"] = extras
    return reply._replace(tool_calls=calls, native={API: kept} if kept else None)


def joined_calls(deltas: list[Json]) -> list[Json]:
    """Put a stream's pieces of tool calls together."""
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}  # by index
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        index, function = piece.get("index"), section(piece, "function")
        call = latest.get(index)
        # Some servers give parallel calls the same index, or none.
        if call is None or (function.get("name") and _starts_another(piece, call)):
            call = latest[index] = {}
            calls.append(call)
        call |= {f: value for f, value in piece.items() if value and f not in (*call, "function")}
        if function:
            joined = call.setdefault("function", {"name": "", "arguments": ""})
            joined["name"] = joined["name"] or function.get("name")
            joined["arguments"] += as_text(function.get("arguments") or "")
    return calls


def _starts_another(piece: Json, call: Json) -> bool:
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    return "index" not in piece and bool(section(call, "function").get("name"))


def joined_reasoning(deltas: list[Json], reasoning: str) -> Json:
    """Return a streamed message's fields of reasoning, as a plain reply would have them."""
    is_content = any(isinstance(delta.get("reasoning_content"), str) for delta in deltas)
    fields: Json = {"reasoning_content" if is_content else "reasoning": reasoning}
    details: list[Json] = []
    for delta in deltas:
        if delta.get("extra_content"):
            fields["extra_content"] = delta["extra_content"]
        for piece in delta.get("reasoning_details") or ():
            if not (details and _continues(piece, details[-1])):
                details.append(dict(piece))
                continue
            last = details[-1]
            texts = {f: (last.get(f) or "") + piece[f] for f in _DETAIL_TEXTS if piece.get(f)}
            last |= {field: value for field, value in piece.items() if value} | texts
    return fields | {"reasoning_details": details}


def _continues(piece: Json, detail: Json) -> bool:
    """Encrypted reasoning comes whole, and a signature ends its text."""
    is_same = all(piece.get(field) == detail.get(field) for field in ("type", "index"))
    return is_same and "data" not in piece and not detail.get("signature")
