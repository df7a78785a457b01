"""Anthropic Messages."""

from collections.abc import Mapping
from typing import Any, ClassVar

from evaluator.core.calls import Cause, Failure, Finish, Message, Outcome, Params, Reply, Usage
from evaluator.providers.formats.base import (
    Format,
    Json,
    count,
    optional_text,
    section,
    split_system,
    unless_only_tools,
)

_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class Anthropic(Format):
    title = "Messages"
    lacks = ("seed",)
    # The later version refuses temperature and top_p on every model.
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}
    default_cap = 8192  # the API demands one
    message_fields = ("messages", "system")

    def spell(self, model: str, params: Params, *, streams: bool) -> str:
        self.fields["model"] = model
        self.put("max_tokens", "max_tokens", params.get("max_tokens", self.default_cap))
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
        self.put("stream", "stream", streams or None)
        return "/v1/messages"

    @property
    def cap(self) -> Any:
        return self.fields.get("max_tokens")

    def body(self, messages: list[Message]) -> Json:
        system, turns = split_system(messages)
        body = {**self.fields, "messages": turns}
        if system:
            body["system"] = system
        return body

    def read(self, document: Json) -> Outcome:
        blocks, reason = document["content"], document.get("stop_reason")
        text = "".join([block["text"] for block in blocks if block["type"] == "text"])
        if not (text or reason):
            return Failure(Cause.MALFORMED, "the reply has neither text nor a stop reason", 200)
        thoughts = [block["thinking"] for block in blocks if block["type"] == "thinking"]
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
        )
        version = optional_text(document.get("model")) or None
        reply = Reply(text, _FINISHES.get(reason, "stop"), counts, "".join(thoughts), version)
        return unless_only_tools(reply, any(block["type"].endswith("tool_use") for block in blocks))

    def assembler(self) -> "_Assembler":
        return _Assembler()


class _Assembler:
    def __init__(self) -> None:
        self._message: Json = {}
        self._usage: Json = {}
        self._pieces: dict[str, list[str]] = {"text": [], "thinking": []}
        self._ended = False

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_start" | "content_block_delta":
                piece = event.get("delta") or event["content_block"]
                kind = piece["type"].removesuffix("_delta")
                if kind in self._pieces:
                    self._pieces[kind].append(piece.get(kind, ""))
                elif kind.endswith("tool_use"):
                    self._pieces[kind] = []
            case "message_start":
                self._note(event["message"], section(event["message"], "usage"))
            case "message_delta":
                self._note(event["delta"], section(event, "usage"))
            case "message_stop":
                self._ended = True

    def _note(self, fields: Json, usage: Json) -> None:
        self._message |= fields
        # The counts are running totals, and null stands for "as before".
        self._usage |= {name: value for name, value in usage.items() if value is not None}

    def document(self, *, done: bool) -> Json | None:
        if not self._ended:
            return None
        content = [{"type": kind, kind: "".join(pieces)} for kind, pieces in self._pieces.items()]
        return {**self._message, "content": content, "usage": self._usage}
