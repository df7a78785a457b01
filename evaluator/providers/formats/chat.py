"""OpenAI Chat Completions, in the dialects that the presets describe."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, ClassVar

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import Medium, Message, Tool, ToolCall, base64_of, is_plain
from evaluator.providers import logprobs
from evaluator.providers.caching import gpt_version
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.failures import USE_RESPONSES
from evaluator.providers.formats import chat_calls
from evaluator.providers.media import MB, PDF, WEB_IMAGES, Accepted, data_url, file_name, parts_of
from evaluator.providers.tools import (
    TOOL_MODES,
    as_object,
    as_text,
    native_turn,
    unless_only_built_in,
    with_ids,
)
from evaluator.providers.usage import checked, stated_cost
from evaluator.providers.wires import StreamDecoder, Wire, unfinished

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_FIRST_GPT_WITHOUT_TOOLS = (5, 4)  # while it reasons
_FINISHES: dict[str | None, Finish] = {
    **dict.fromkeys(("length", "model_length", "max_tokens"), "length"),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "refusal", "sensitive"), "refusal"),
}
_TOOL_CALLS = ("tool_calls", "function_call")  # both as fields and as finish reasons
# Servers have many words for a normal end, so it is the others that are listed.
_BROKEN_OFF = ("error", "network_error", "insufficient_system_resource", "abort", "cancelled")


class Chat(Wire):
    title = "Chat Completions"
    media: ClassVar[Mapping[str, Accepted]] = {
        "image": Accepted(WEB_IMAGES, 20 * MB),
        "file": Accepted(PDF, 50 * MB),
        "audio": Accepted(tuple(_AUDIO_FORMATS), 50 * MB),
    }
    max_request_bytes = 70 * MB  # 50 MB of files, as Base64
    message_fields: ClassVar[tuple[str, ...]] = ("messages",)
    cap_paths = ("max_completion_tokens", "max_tokens")

    def put_parameters(self, model: str, params: Params) -> str:
        preset = self.preset
        self.fields["model"] = model
        self.put("max_tokens", preset.cap_field, params.get("max_tokens"))
        self.put("seed", preset.seed_field, params.get("seed"))
        for name in ("temperature", "top_p", "reasoning_effort"):
            self.put(name, name, params.get(name))
        self.put_stops("stop", self.stops[: preset.max_stops])
        if "json_schema" in params:
            schema = named_schema(self, params["json_schema"])
            self.put(
                "json_schema", "response_format", {"type": "json_schema", "json_schema": schema}
            )
        if self.logprobs is not None:
            top = max(self.logprobs, preset.min_top_logprobs)
            self.put("logprobs", "logprobs", top if preset.logprobs_is_count else True)
            self.put("logprobs", "top_logprobs", None if preset.logprobs_is_count else top)
        if preset.routes and (self.sent or self.tool_choice):
            self.fields["provider"] = {"require_parameters": True}
        if self.streams:
            self.put("stream", "stream", True)
            if preset.asks_for_stream_usage:
                self.put("stream", "stream_options", {"include_usage": True})
        return "/chat/completions"

    def refuses(self, messages: list[Message]) -> str | None:
        model = self.fields["model"]
        if (
            self.preset.tools_need_responses
            and any(message.get("tools") for message in messages)
            and self.fields.get("reasoning_effort", "none") != "none"
            and gpt_version(model) >= _FIRST_GPT_WITHOUT_TOOLS
        ):
            return f"{model} takes no tools together with reasoning on this API. {USE_RESPONSES}"
        return super().refuses(messages)

    def body(self, messages: list[Message]) -> Json:
        turns: list[Any] = messages
        fields = self.fields
        if not is_plain(messages):
            fields, turns = self.fields_for(messages), self._turns(messages)
        if not self.preset.has_developer_role:
            turns = [{**m, "role": "system"} if m["role"] == "developer" else m for m in turns]
        body = {**fields, "messages": turns}
        return self.with_marks(body, messages)

    def tool_fields(self, tools: list[Tool]) -> Json:
        fields: Json = {"tools": [{"type": "function", "function": tool} for tool in tools]}
        if choice := self.tool_choice:
            named = {"type": "function", "function": {"name": choice}}
            fields["tool_choice"] = choice if choice in TOOL_MODES else named
        return fields

    def _turns(self, messages: list[Message]) -> list[Json]:
        turns: list[Json] = []
        messages = with_ids(messages, chat_calls.API, self.preset.call_id_pattern)
        for are_results, group in groupby(messages, lambda message: message["role"] == "tool"):
            if not are_results:
                turns += map(self._turn, group)
                continue
            parts: list[Json] = []
            for result in group:
                call_id, text = result.get("tool_call_id", ""), result["content"]
                turns.append({"role": "tool", "tool_call_id": call_id, "content": text})
                parts += map(self._part, result.get("media", ()))
            if parts:  # a tool message holds only text
                turns.append({"role": "user", "content": parts})
        return turns

    def _turn(self, message: Message) -> Json:
        turn: Json = {"role": message["role"], "content": message["content"]}
        if message.get("media"):
            turn["content"] = parts_of(message, _text_part, self._part)
        if calls := message.get("tool_calls"):
            turn["content"] = turn["content"] or None
            if self.preset.needs_reasoning_content:
                turn["reasoning_content"] = ""
            native = native_turn(message, chat_calls.API) or {}
            extras = native.get("tool_calls") or [{}] * len(calls)
            encoded = [self._call(c) | extra for c, extra in zip(calls, extras, strict=False)]
            turn |= native | {"tool_calls": encoded}
        return turn

    def _call(self, call: ToolCall) -> Json:
        # vLLM and llama.cpp parse earlier calls for the chat template, and fail on broken JSON.
        arguments = as_object(call["arguments"]) if self.preset.self_hosted else call["arguments"]
        function = {"name": call["name"], "arguments": as_text(arguments)}
        return {"id": call["id"], "type": "function", "function": function}

    def _part(self, medium: Medium) -> Json:
        is_mistral = self.preset.has_mistral_parts
        if medium["kind"] == "image":
            return {"type": "image_url", "image_url": {"url": data_url(medium)}}
        if medium["kind"] == "audio":
            data, kind = base64_of(medium), medium["type"]
            audio = {"data": data, "format": _AUDIO_FORMATS.get(kind, kind)}
            return {"type": "input_audio", "input_audio": data if is_mistral else audio}
        if is_mistral:
            return {"type": "document_url", "document_url": data_url(medium)}
        file = {"filename": file_name(medium), "file_data": data_url(medium)}
        return {"type": "file", "file": file}

    def read_reply(self, document: Json) -> Outcome | Json:
        choice = document["choices"][0]
        reason = choice.get("finish_reason")
        finish = _FINISHES.get(reason, "stop")
        if choice.get("error") and finish != "length":
            return {"error": choice["error"]}
        if "x_groq" in document and (error := section(document, "x_groq").get("error")):
            return {"error": error}
        if reason in _BROKEN_OFF:
            return unfinished(reason, self.read_usage(document))
        message = choice["message"] if finish == "stop" else section(choice, "message")
        text, reasoning = _texts(message)
        if refusal := optional_text(message.get("refusal")):
            text, finish = text or refusal, "refusal"
        calls_tools = reason in _TOOL_CALLS or any(map(message.get, _TOOL_CALLS))
        if not (text or reason or calls_tools):
            return Failure(Cause.MALFORMED, "the reply has neither text nor a finish reason", 200)
        usage = self.read_usage(document, has_text=bool(text))
        reply = Reply(text, finish, usage, reasoning, optional_text(document.get("model")) or None)
        if tokens := choice.get("logprobs"):
            reply = reply._replace(logprobs=logprobs.from_chat(tokens))
        return unless_only_built_in(chat_calls.with_calls(reply, message)) if calls_tools else reply

    def reached_cap(self, document: Json) -> bool:
        reasons = (choice.get("finish_reason") for choice in document.get("choices") or ())
        return _FINISHES.get(next(reasons, None)) == "length"

    def read_usage(self, document: Json, *, has_text: bool = False) -> Usage:
        usage = section(document, "usage")
        prompt = section(usage, "prompt_tokens_details")
        output = count(usage.get("completion_tokens"))
        reasoning = count(section(usage, "completion_tokens_details").get("reasoning_tokens")) or 0
        if output is not None and self.preset.reasoning_beside_output:
            output += reasoning
        counts = Usage(
            count(usage.get("prompt_tokens")),
            output,
            count(prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or 0,
            count(prompt.get("cache_write_tokens")) or 0,
            reasoning,
            stated_cost(usage),
            self.billed_tier(document.get("service_tier")),
        )
        return checked(counts, count(usage.get("total_tokens")), has_text=has_text)

    def add_event(self, stream: StreamDecoder, event: Json) -> None:
        latest, groq = stream.latest, section(event, "x_groq")
        for field in ("model", "service_tier"):
            if value := event.get(field):
                latest[field] = value
        if usage := event.get("usage") or groq.get("usage"):
            latest["usage"] = usage
        if groq.get("error"):
            latest["x_groq"] = groq
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            delta = section(choice, "delta")
            stream.pieces["texts"].append((*_texts(delta), optional_text(delta.get("refusal"))))
            if not chat_calls.STREAMED_FIELDS.isdisjoint(delta):
                stream.pieces["deltas"].append(delta)
            if (tokens := choice.get("logprobs")) is not None:
                stream.pieces["logprobs"] += _streamed_logprobs(tokens, delta)
            if choice.get("error"):
                latest["error"] = choice["error"]
            if "finish_reason" in choice and not stream.reached_cap:
                latest["finish_reason"] = choice["finish_reason"] or latest.get("finish_reason")
                stream.reached_cap = _FINISHES.get(latest["finish_reason"]) == "length"

    def assemble(self, stream: StreamDecoder) -> Json | None:
        latest = stream.latest
        if latest.get("finish_reason"):
            # Some servers leave out [DONE]. With the reason and the counts in, nothing is lost.
            is_whole = stream.done or "usage" in latest
        else:
            # A proxy sends [DONE] even if its upstream died, so that alone proves nothing. But
            # Snowflake's chunks have no field for a reason, and its counts mark the end.
            is_whole = stream.done and "usage" in latest and "finish_reason" not in latest
        if not (is_whole or "error" in latest or "x_groq" in latest):
            return None
        texts = map("".join, zip(*stream.pieces["texts"], strict=True))
        message: Json = dict(zip(("content", "reasoning", "refusal"), texts, strict=False))
        if calls := chat_calls.joined_calls(stream.pieces["deltas"]):
            reasoning = message.pop("reasoning")
            message |= chat_calls.joined_reasoning(stream.pieces["deltas"], reasoning)
            message["tool_calls"] = calls
            if reasoning and self.preset.has_mistral_parts:
                thinking = {
                    "type": "thinking",
                    "thinking": [_text_part(message.pop("reasoning", ""))],
                }
                text = message["content"]
                message["content"] = [thinking, _text_part(text)] if text else [thinking]
        choice: Json = {"message": message, "finish_reason": latest.get("finish_reason")}
        if tokens := stream.pieces["logprobs"]:
            choice["logprobs"] = {"content": tokens}
        return {**latest, "choices": [choice]}


def _text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def _streamed_logprobs(tokens: Any, delta: Json) -> list[Json]:
    if isinstance(tokens, float | int):  # Together sends one token in a chunk, with a bare number
        return [{"token": delta["content"], "logprob": tokens}] if delta.get("content") else []
    return (tokens.get("content") or []) if isinstance(tokens, dict) else []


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


def named_schema(wire: Wire, schema: Json) -> Json:
    """Wrap a schema as OpenAI's APIs take it: strict, unless strict mode would refuse it."""
    strict = _is_closed(schema)
    if not strict and not wire.preset.self_hosted:
        wire.warn(
            "may not enforce json_schema: for that, each object in it must require all its "
            "properties and set additionalProperties to false"
        )
    return {"name": "reply", "schema": schema, "strict": strict}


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
