"""Gemini's generateContent."""

from urllib.parse import quote

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import Message
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.usage import checked
from evaluator.providers.wires import (
    StreamDecoder,
    Wire,
    split_system,
    unfinished,
    unless_only_tools,
)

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
    message_fields = ("contents", "systemInstruction")
    cap_paths = ("generationConfig.maxOutputTokens",)
    tier_fields = ("serviceTier", "service_tier")

    def put_parameters(self, model: str, params: Params) -> str:
        for name, field in _FIELDS.items():
            self.put(name, f"generationConfig.{field}", params.get(name))
        if "json_schema" in params:
            self.put("json_schema", "generationConfig.responseMimeType", "application/json")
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
        contents = [
            {"role": "user" if m["role"] == "user" else "model", "parts": [{"text": m["content"]}]}
            for m in turns
        ]
        body = {**self.fields, "contents": contents}
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        return body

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
        if reason and reason not in _FINISHES and (text.strip() or not calls_tools):
            return unfinished(reason, usage)
        reasoning = "".join([part.get("text", "") for part in parts if part.get("thought")])
        reply = Reply(text, _FINISHES.get(reason, "stop"), usage, reasoning, version)
        return unless_only_tools(reply, calls_tools)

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

    def assemble(self, stream: StreamDecoder) -> Json | None:
        reason = stream.latest.get("finishReason")
        if not (reason or _is_blocked(stream.latest)):
            return None
        candidate = {"content": {"parts": stream.pieces["parts"]}, "finishReason": reason}
        return {**stream.latest, "candidates": [candidate]}


def _is_blocked(document: Json) -> bool:
    return bool(section(document, "promptFeedback").get("blockReason"))


def _parts(candidate: Json) -> list[Json]:
    return section(candidate, "content").get("parts") or []
