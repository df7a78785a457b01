"""Anthropic Messages."""

from collections.abc import Mapping
from typing import ClassVar

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import Message
from evaluator.providers.caching import marked
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.usage import checked
from evaluator.providers.wires import (
    StreamDecoder,
    Wire,
    split_system,
    unfinished,
    unless_only_tools,
)

_DEFAULT_CAP = 8192  # the API demands one
_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_BROKEN_OFF = ("schema_enforcement_failed", "server_timeout", "pause_turn", "compaction")


class Anthropic(Wire):
    title = "Messages"
    lacks = ("seed",)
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
        system, turns = split_system(messages)
        body = {**self.fields, "messages": turns}
        if system:
            body["system"] = system
        return marked(body, messages, self.prefixes) if self.prefixes else body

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
        return unless_only_tools(reply, any(block["type"].endswith("tool_use") for block in blocks))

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
                piece = event.get("delta") or event["content_block"]
                kind = piece["type"].removesuffix("_delta")
                if kind in ("text", "thinking") or kind.endswith("tool_use"):
                    stream.pieces[kind].append(piece.get(kind, ""))
            case "message_start" | "message_delta":
                message = event.get("message") or {**event["delta"], "usage": event.get("usage")}
                # The counts are running totals, and null stands for "as before".
                counts = {k: n for k, n in section(message, "usage").items() if n is not None}
                stream.latest |= {**message, "usage": section(stream.latest, "usage") | counts}
            case "message_stop":
                stream.latest["ended"] = True

    def assemble(self, stream: StreamDecoder) -> Json | None:
        content = [{"type": kind, kind: "".join(pieces)} for kind, pieces in stream.pieces.items()]
        is_whole = "ended" in stream.latest and stream.latest.get("stop_reason")
        return {**stream.latest, "content": content} if is_whole else None
