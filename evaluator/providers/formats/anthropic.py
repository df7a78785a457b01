"""Anthropic Messages."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, ClassVar

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import SYSTEM_ROLES, Medium, Message, Tool, base64_of, is_plain
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.media import MB, PDF, WEB_IMAGES, Accepted, parts_of
from evaluator.providers.tools import (
    as_object,
    native_turn,
    read_arguments,
    read_call,
    unless_only_built_in,
    with_ids,
)
from evaluator.providers.usage import checked
from evaluator.providers.wires import StreamDecoder, Wire, split_system, unfinished

_API = "anthropic"
_TOOL_MODES = {"auto": "auto", "none": "none", "required": "any"}
_DEFAULT_CAP = 8192  # the API demands one
_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_BROKEN_OFF = ("schema_enforcement_failed", "server_timeout", "pause_turn", "compaction")


class Anthropic(Wire):
    title = "Messages"
    lacks = ("seed", "logprobs")
    media: ClassVar[Mapping[str, Accepted]] = {
        "image": Accepted(WEB_IMAGES, 5 * MB, 600),
        "file": Accepted(PDF, 32 * MB),
    }
    max_request_bytes = 32 * MB
    # The later version refuses temperature and top_p on every model.
    api_headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}
    message_fields = ("messages", "system")
    cap_paths = ("max_tokens",)
    tier_fields = ("speed",)  # its priority tier is capacity that is paid for in advance

    def put_parameters(self, model: str, params: Params) -> str:
        self.fields["model"] = model
        self.put("max_tokens", "max_tokens", params.get("max_tokens", _DEFAULT_CAP))
        for name in ("temperature", "top_p"):
            self.put(name, name, params.get(name))
        # The API refuses a stop sequence of whitespace alone.
        self.put_stops("stop_sequences", [stop for stop in self.stops if stop.strip()])
        effort = params.get("reasoning_effort")
        if effort == "none":
            self.put("reasoning_effort", "thinking", {"type": "disabled"})
        elif effort is not None:
            self.put("reasoning_effort", "output_config.effort", effort)
            self.put("reasoning_effort", "thinking", {"type": "adaptive"})
        if "json_schema" in params:
            schema = {"type": "json_schema", "schema": params["json_schema"]}
            self.put("json_schema", "output_config.format", schema)
        self.put("stream", "stream", self.streams or None)
        return "/v1/messages"

    def body(self, messages: list[Message]) -> Json:
        system: str | list[Json]
        system, turns = split_system(messages)
        if is_plain(messages):
            body = {**self.fields, "messages": turns}
        else:
            body = {**self.fields_for(messages), "messages": self._turns(turns)}
            if any("media" in m and m["role"] in SYSTEM_ROLES for m in messages):
                system = [b for m in messages if m["role"] in SYSTEM_ROLES for b in _blocks(m)]
        if system:
            body["system"] = system
        return self.with_marks(body, messages)

    def tool_fields(self, tools: list[Tool]) -> Json:
        declared = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in tools
        ]
        fields: Json = {"tools": declared}
        if choice := self.tool_choice:
            mode = _TOOL_MODES.get(choice)
            fields["tool_choice"] = {"type": mode} if mode else {"type": "tool", "name": choice}
        return fields

    def _turns(self, messages: list[Message]) -> list[Json]:
        turns: list[Json] = []
        messages = with_ids(messages, _API, ".+" if self.preset.self_hosted else "[a-zA-Z0-9_-]+")
        for are_results, group in groupby(messages, lambda message: message["role"] == "tool"):
            if are_results:
                turns.append({"role": "user", "content": list(map(_result, group))})
            else:
                turns += ({"role": m["role"], "content": _content(m)} for m in group)
        return turns

    def read_reply(self, document: Json) -> Outcome:
        blocks, reason = document["content"], document.get("stop_reason")
        text = "".join([block["text"] for block in blocks if block["type"] == "text"])
        if not (text or reason):
            return Failure(Cause.MALFORMED, "the reply has neither text nor a stop reason", 200)
        usage = self.read_usage(document, has_text=bool(text))
        if reason in _BROKEN_OFF:
            return unfinished(reason, usage)
        thoughts = [block["thinking"] for block in blocks if block["type"] == "thinking"]
        version = optional_text(document.get("model")) or None
        reply = Reply(text, _FINISHES.get(reason, "stop"), usage, "".join(thoughts), version)
        if not any(block["type"].endswith("tool_use") for block in blocks):
            return reply
        return unless_only_built_in(_with_calls(reply, blocks))

    def read_usage(self, document: Json, *, has_text: bool = False) -> Usage:
        usage = section(document, "usage")
        fresh = count(usage.get("input_tokens"))
        cached = count(usage.get("cache_read_input_tokens")) or 0
        written = count(usage.get("cache_creation_input_tokens")) or 0
        counts = Usage(
            None if fresh is None else fresh + cached + written,
            count(usage.get("output_tokens")),
            cached,
            written,
            count(section(usage, "output_tokens_details").get("thinking_tokens")) or 0,
            None,
            self.billed_tier(usage.get("speed")),
        )
        return checked(counts, None, has_text=has_text)

    def add_event(self, stream: StreamDecoder, event: Json) -> None:
        match event.get("type"):
            case "content_block_start" | "content_block_delta":
                stream.pieces["blocks"].append(event)
            case "message_start" | "message_delta":
                message = event.get("message") or {**event["delta"], "usage": event.get("usage")}
                # The counts are running totals, and null stands for "as before".
                counts = {k: n for k, n in section(message, "usage").items() if n is not None}
                stream.latest |= {**message, "usage": section(stream.latest, "usage") | counts}
            case "message_stop":
                stream.latest["ended"] = True

    def assemble(self, stream: StreamDecoder) -> Json | None:
        if not ("ended" in stream.latest and stream.latest.get("stop_reason")):
            return None
        return {**stream.latest, "content": _joined_blocks(stream.pieces["blocks"])}


def _content(message: Message) -> Any:
    if not (message.get("media") or message.get("tool_calls")):
        return message["content"]
    return native_turn(message, _API) or _blocks(message) + [
        {"type": "tool_use", "id": c["id"], "name": c["name"], "input": as_object(c["arguments"])}
        for c in message.get("tool_calls", ())
    ]


def _blocks(message: Message) -> list[Json]:
    return _without_blanks(parts_of(message, lambda text: {"type": "text", "text": text}, _medium))


def _without_blanks(blocks: list[Json]) -> list[Json]:
    """The API refuses a text block of whitespace alone."""
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _medium(medium: Medium) -> Json:
    source = {"type": "base64", "media_type": medium["type"], "data": base64_of(medium)}
    return {"type": "image" if medium["kind"] == "image" else "document", "source": source}


def _result(message: Message) -> Json:
    call_id = message.get("tool_call_id", "")
    block = {"type": "tool_result", "tool_use_id": call_id, "content": _content(message)}
    return {**block, "is_error": True} if message.get("is_error") else block


def _with_calls(reply: Reply, blocks: list[Json]) -> Reply:
    uses = [block for block in blocks if block["type"] == "tool_use"]
    calls = [read_call(use.get("id"), use.get("name"), use.get("input")) for use in uses]
    if not calls:
        return reply
    if all(block["type"] in ("text", "tool_use") for block in blocks):
        return reply._replace(tool_calls=calls)
    kept = [
        {**block, "input": as_object(read_arguments(block["input"]))} if "input" in block else block
        for block in _without_blanks(blocks)
    ]
    return reply._replace(tool_calls=calls, native={_API: kept})


def _joined_blocks(events: list[Json]) -> list[Json]:
    """Put a stream's blocks together. A tool's input stays the JSON text that was sent."""
    blocks: list[tuple[Json, dict[str, list[str]]]] = []  # each with its fields' pieces
    positions: dict[int | None, int] = {}
    for event in events:
        index, delta = event.get("index"), event.get("delta") or {}
        if not delta or index not in positions:
            positions[index] = len(blocks)
            start = event.get("content_block") or {"type": delta["type"].removesuffix("_delta")}
            blocks.append((dict(start), {}))
        block, pieces = blocks[positions[index]]
        for field in ("text", "thinking", "partial_json"):
            if field in delta:
                pieces.setdefault(field, []).append(delta[field])
        if "signature" in delta:
            block["signature"] = delta["signature"]
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
    for block, pieces in blocks:
        if arguments := "".join(pieces.pop("partial_json", ())):
            block["input"] = arguments
        block |= {field: block.get(field, "") + "".join(each) for field, each in pieces.items()}
    return [block for block, _ in blocks]
