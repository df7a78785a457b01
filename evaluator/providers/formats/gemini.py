"""Gemini's generateContent."""

import base64
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import ClassVar
from urllib.parse import quote

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import SYSTEM_ROLES, Medium, Message, Tool, base64_of, is_plain
from evaluator.providers import logprobs
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.media import MB, WEB_IMAGES, Accepted, parts_of
from evaluator.providers.tools import (
    as_object,
    malformed_call,
    native_turn,
    read_call,
    unless_only_built_in,
)
from evaluator.providers.usage import checked
from evaluator.providers.wires import StreamDecoder, Wire, split_system, unfinished

_API = "gemini"
_TOOL_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
# What Google says to send for a call that Gemini did not write.
_NO_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()
_FILTERS = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "ESCALATION"),
)
# Any other reason means that the model was stopped before it had finished.
_FINISHES: dict[str | None, Finish] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **dict.fromkeys(_FILTERS, "refusal"),
}
_LOGPROB_LISTS = ("chosenCandidates", "topCandidates")
_TOOL_PARTS = {"functionCall", "toolCall", "executableCode"}
_TOOL_FINISHES = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")
# Gemini 2.5 takes no level. These are the budgets of Google's own OpenAI-compatible API.
_THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 8192, "high": 24_576}
_FIELDS = {
    "max_tokens": "maxOutputTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "seed": "seed",
    "json_schema": "responseJsonSchema",
}


class Gemini(Wire):
    title = "Gemini"
    media: ClassVar[Mapping[str, Accepted]] = {
        "image": Accepted((*WEB_IMAGES, "image/heic", "image/heif"), 100 * MB),
        "file": Accepted(("application/pdf", "text/*", "video/*"), 50 * MB),
        "audio": Accepted(("audio/*",), 100 * MB),
    }
    max_request_bytes = 100 * MB
    message_fields = ("contents", "systemInstruction")
    cap_paths = ("generationConfig.maxOutputTokens",)
    tier_fields = ("serviceTier", "service_tier")

    def put_parameters(self, model: str, params: Params) -> str:
        for name, field in _FIELDS.items():
            self.put(name, f"generationConfig.{field}", params.get(name))
        if "json_schema" in params:
            self.put("json_schema", "generationConfig.responseMimeType", "application/json")
        if self.logprobs is not None:
            self.put("logprobs", "generationConfig.responseLogprobs", True)
            self.put("logprobs", "generationConfig.logprobs", self.logprobs or None)
        self.put_stops("generationConfig.stopSequences", self.stops[:5])
        thinking, effort = "generationConfig.thinkingConfig", params.get("reasoning_effort")
        if effort is not None:
            self.sent["thinking"] = "reasoning_effort"
            if effort == "none":
                self.put("reasoning_effort", f"{thinking}.thinkingBudget", 0)
            elif "gemini-2.5" in model and effort in _THINKING_BUDGETS:
                budget = _THINKING_BUDGETS[effort]
                self.put("reasoning_effort", f"{thinking}.thinkingBudget", budget)
            else:
                self.put("reasoning_effort", f"{thinking}.thinkingLevel", effort.upper())
        resource = model if model.startswith(("models/", "tunedModels/")) else f"models/{model}"
        method = "streamGenerateContent?alt=sse" if self.streams else "generateContent"
        return f"/v1beta/{quote(resource)}:{method}"

    def body(self, messages: list[Message]) -> Json:
        system, turns = split_system(messages)
        if not is_plain(messages):
            body = {**self.fields_for(messages), "contents": _contents(turns)}
            media = [e for m in messages if m["role"] in SYSTEM_ROLES for e in m.get("media", ())]
            if system or media:
                body["systemInstruction"] = {"parts": [{"text": system}, *map(_medium, media)]}
            return body
        contents = [
            {"role": "user" if m["role"] == "user" else "model", "parts": [{"text": m["content"]}]}
            for m in turns
        ]
        body = {**self.fields, "contents": contents}
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        return body

    def tool_fields(self, tools: list[Tool]) -> Json:
        declared = [
            {
                "name": tool["name"],
                "description": tool["description"],
                "parametersJsonSchema": tool["parameters"],
            }
            for tool in tools
        ]
        fields: Json = {"tools": [{"functionDeclarations": declared}]}
        if choice := self.tool_choice:
            named = {"mode": "ANY", "allowedFunctionNames": [choice]}
            config = {"mode": _TOOL_MODES[choice]} if choice in _TOOL_MODES else named
            fields["toolConfig"] = {"functionCallingConfig": config}
        return fields

    def read_reply(self, document: Json) -> Outcome:
        version = optional_text(document.get("modelVersion")) or None
        if _is_blocked(document):
            return Reply("", "refusal", self.read_usage(document), "", version)
        candidate = document["candidates"][0]
        reason, parts = candidate.get("finishReason"), _parts(candidate)
        if reason == "PUP_LIMITED_DISABLED":
            return Failure(Cause.AUTH, f"the account is restricted ({reason})", 200)
        text = "".join([part.get("text", "") for part in parts if not part.get("thought")])
        calls_tools = reason in _TOOL_FINISHES or not all(map(_TOOL_PARTS.isdisjoint, parts))
        if not (text or calls_tools or reason):
            return Failure(Cause.MALFORMED, "the reply has neither text nor a finish reason", 200)
        usage = self.read_usage(document, has_text=bool(text))
        if reason == "MISSING_THOUGHT_SIGNATURE":
            return Failure(Cause.REJECTED, f"the call was refused ({reason})", 200, usage=usage)
        if reason and reason not in _FINISHES and reason not in _TOOL_FINISHES:
            return unfinished(reason, usage)
        reasoning = "".join([part.get("text", "") for part in parts if part.get("thought")])
        reply = Reply(text, _FINISHES.get(reason, "stop"), usage, reasoning, version)
        if result := candidate.get("logprobsResult"):
            reply = reply._replace(logprobs=logprobs.from_gemini(result))
        if reason in _TOOL_FINISHES:
            written = optional_text(candidate.get("finishMessage")) or reason
            return reply._replace(tool_calls=[malformed_call(written)])
        return unless_only_built_in(_with_calls(reply, parts)) if calls_tools else reply

    def read_usage(self, document: Json, *, has_text: bool = False) -> Usage:
        usage = section(document, "usageMetadata")
        # Vertex AI names the tier as a kind of traffic, such as ON_DEMAND_FLEX.
        stated = optional_text(usage.get("serviceTier") or usage.get("trafficType"))
        tier = self.billed_tier(stated.lower().removeprefix("on_demand_"))
        prompt = count(usage.get("promptTokenCount"))
        if prompt is None:
            return Usage(tier=tier)
        # A count of zero is left out, so here a missing one is not an unknown one.
        prompt += count(usage.get("toolUsePromptTokenCount")) or 0
        thoughts = count(usage.get("thoughtsTokenCount")) or 0
        output = (count(usage.get("candidatesTokenCount")) or 0) + thoughts
        cached = count(usage.get("cachedContentTokenCount")) or 0
        counts = Usage(prompt, output, cached, 0, thoughts, None, tier)
        return checked(counts, count(usage.get("totalTokenCount")), has_text=has_text)

    def add_event(self, stream: StreamDecoder, event: Json) -> None:
        stream.latest |= event
        for candidate in event.get("candidates") or ():
            if not candidate.get("index"):
                stream.pieces["parts"] += _parts(candidate)
                if reason := candidate.get("finishReason"):
                    stream.latest["finishReason"] = reason
                    stream.latest["finishMessage"] = candidate.get("finishMessage")
                for field, tokens in section(candidate, "logprobsResult").items():
                    if field in _LOGPROB_LISTS:
                        stream.pieces[field] += tokens

    def assemble(self, stream: StreamDecoder) -> Json | None:
        reason = stream.latest.get("finishReason")
        if not (reason or _is_blocked(stream.latest)):
            return None
        candidate = {"content": {"parts": stream.pieces["parts"]}, "finishReason": reason}
        candidate["finishMessage"] = stream.latest.get("finishMessage")
        if "chosenCandidates" in stream.pieces:
            candidate["logprobsResult"] = {field: stream.pieces[field] for field in _LOGPROB_LISTS}
        return {**stream.latest, "candidates": [candidate]}


def _is_blocked(document: Json) -> bool:
    return bool(section(document, "promptFeedback").get("blockReason"))


def _parts(candidate: Json) -> list[Json]:
    return section(candidate, "content").get("parts") or []


def _contents(messages: list[Message]) -> list[Json]:
    contents: list[Json] = []
    names: dict[str, str] = {}  # of the tools that were called, by the call's id
    for are_results, group in groupby(messages, lambda message: message["role"] == "tool"):
        if are_results:
            contents.append({"role": "user", "parts": [_result(each, names) for each in group]})
            continue
        for message in group:
            names |= {call["id"]: call["name"] for call in message.get("tool_calls", ())}
            role = "user" if message["role"] == "user" else "model"
            contents.append({"role": role, "parts": native_turn(message, _API) or _said(message)})
    return contents


def _said(message: Message) -> list[Json]:
    parts = parts_of(message, lambda text: {"text": text}, _medium)
    for number, call in enumerate(message.get("tool_calls", ())):
        called = {**_id(call["id"]), "name": call["name"], "args": as_object(call["arguments"])}
        signature = {} if number else {"thoughtSignature": _NO_SIGNATURE}
        parts.append({"functionCall": called, **signature})
    return parts or [{"text": ""}]


def _medium(medium: Medium) -> Json:
    return {"inlineData": {"mimeType": medium["type"], "data": base64_of(medium)}}


def _result(message: Message, names: Mapping[str, str]) -> Json:
    call_id = message.get("tool_call_id", "")
    result = {
        **_id(call_id),
        "name": message.get("name") or names.get(call_id, ""),
        "response": {"error" if message.get("is_error") else "output": message["content"]},
    }
    if media := message.get("media"):
        result["parts"] = list(map(_medium, media))
    return {"functionResponse": result}


def _id(call_id: str) -> Json:
    return {"id": call_id} if call_id else {}


def _with_calls(reply: Reply, parts: list[Json]) -> Reply:
    called = [part["functionCall"] for part in parts if "functionCall" in part]
    calls = [read_call(each.get("id"), each.get("name"), each.get("args")) for each in called]
    return reply._replace(tool_calls=calls, native={_API: _joined(parts)}) if calls else reply


def _joined(parts: Iterable[Json]) -> list[Json]:
    """Join the pieces of text that a stream made. A signed part stays as it is, even if empty."""

    def kind(part: Json) -> bool | None:
        is_piece = "text" in part and part.keys() <= {"text", "thought"}
        return bool(part.get("thought")) if is_piece else None

    joined: list[Json] = []
    for is_thought, group in groupby(parts, kind):
        if is_thought is None:
            joined += group
        elif text := "".join(part["text"] for part in group):
            joined.append({"text": text, "thought": True} if is_thought else {"text": text})
    return joined
