"""OpenAI Chat Completions, in the dialects that the presets describe."""

from typing import Any

from evaluator.core.calls import Cause, Failure, Finish, Message, Outcome, Params, Reply, Usage
from evaluator.providers.formats.base import (
    Format,
    Json,
    count,
    optional_text,
    section,
    unless_only_tools,
)

_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_TOOL_CALLS = ("tool_calls", "function_call")  # both as fields and as finish reasons
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort")


class Chat(Format):
    title = "Chat Completions"
    message_fields = ("messages",)

    def spell(self, model: str, params: Params, *, streams: bool) -> str:
        preset = self.preset
        self.fields["model"] = model
        self.put("max_tokens", preset.cap_field, params.get("max_tokens"))
        self.put("seed", preset.seed_field, params.get("seed"))
        for name in ("temperature", "top_p", "reasoning_effort"):
            self.put(name, name, params.get(name))
        self.put_stops("stop", self.stops[: preset.most_stops])
        if "json_schema" in params:
            schema = self.named_schema(params["json_schema"])
            self.put(
                "json_schema", "response_format", {"type": "json_schema", "json_schema": schema}
            )
        if preset.routes and self.sent:
            self.fields["provider"] = {"require_parameters": True}
        if streams:
            self.put("stream", "stream", True)
            if preset.asks_for_stream_usage:
                self.put("stream", "stream_options", {"include_usage": True})
        return "/chat/completions"

    @property
    def cap(self) -> Any:
        return self.fields.get("max_completion_tokens", self.fields.get("max_tokens"))

    def body(self, messages: list[Message]) -> Json:
        if not self.preset.has_developer_role:
            messages = [
                {"role": "system", "content": m["content"]} if m["role"] == "developer" else m
                for m in messages
            ]
        return {**self.fields, "messages": messages}

    def read(self, document: Json) -> Outcome | Json:
        choice = document["choices"][0]
        if choice.get("error"):
            return {"error": choice["error"]}
        reason = choice.get("finish_reason")
        if reason in _BROKEN_OFF:
            return Failure(Cause.SERVER, f'the reply broke off with "{reason}"', 200)
        finish = _FINISHES.get(reason, "stop")
        message = choice["message"] if finish == "stop" else section(choice, "message")
        text, reasoning = _texts(message)
        if refusal := optional_text(message.get("refusal")):
            text, finish = text or refusal, "refusal"
        calls_tools = reason in _TOOL_CALLS or any(map(message.get, _TOOL_CALLS))
        if not (text or reason or calls_tools):
            return Failure(Cause.MALFORMED, "the reply has neither text nor a finish reason", 200)
        usage = self._usage(section(document, "usage"))
        reply = Reply(text, finish, usage, reasoning, optional_text(document.get("model")) or None)
        return unless_only_tools(reply, calls_tools)

    def _usage(self, usage: Json) -> Usage:
        prompt = section(usage, "prompt_tokens_details")
        output = count(usage.get("completion_tokens"))
        reasoning = count(section(usage, "completion_tokens_details").get("reasoning_tokens")) or 0
        if output is not None and (self.preset.reasoning_beside_output or reasoning > output):
            output += reasoning
        cost = usage.get("cost")
        return Usage(
            count(usage.get("prompt_tokens")),
            output,
            count(prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or 0,
            count(prompt.get("cache_write_tokens")) or 0,
            reasoning,
            float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e9 else None,
        )

    def assembler(self) -> "_Assembler":
        return _Assembler()


def _texts(message: Json) -> tuple[str, str]:
    """The answer and the reasoning of a message, or of a stream's piece of one."""
    content = message.get("content")
    reasoning = optional_text(message.get("reasoning_content") or message.get("reasoning"))
    if type(content) is str:
        return content, reasoning
    if content is None:
        return "", reasoning
    # Mistral sends a list of parts, with the reasoning as one of them.
    thoughts = [piece for part in content for piece in part.get("thinking", ())]
    return (
        "".join(part["text"] for part in content if part["type"] == "text"),
        reasoning + "".join(piece.get("text", "") for piece in thoughts),
    )


class _Assembler:
    def __init__(self) -> None:
        self._pieces: list[tuple[str, str, str]] = []
        self._choice: Json = {}
        self._top: Json = {}
        self._tool_calls: Any = None  # one piece is enough to show that there are some

    def add(self, event: Json) -> None:
        if model := event.get("model"):
            self._top["model"] = model
        if usage := event.get("usage") or section(event, "x_groq").get("usage"):
            self._top["usage"] = usage
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta = section(choice, "delta")
            self._pieces.append((*_texts(delta), optional_text(delta.get("refusal"))))
            self._tool_calls = self._tool_calls or delta.get("tool_calls")
            for field in ("finish_reason", "error"):
                if choice.get(field):
                    self._choice[field] = choice[field]

    def document(self, *, done: bool) -> Json | None:
        # Some servers leave out [DONE]. With the reason and the counts in, nothing is lost.
        if not (done or (self._choice and "usage" in self._top) or "error" in self._choice):
            return None
        texts = map("".join, zip(*self._pieces, strict=True))
        message = dict(zip(("content", "reasoning", "refusal"), texts, strict=False))
        message["tool_calls"] = self._tool_calls
        return {**self._top, "choices": [{**self._choice, "message": message}]}
