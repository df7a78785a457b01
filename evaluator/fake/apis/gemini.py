"""Gemini's generateContent. It has no headers about limits: the wait comes in the body."""

from collections.abc import Iterator
from typing import Any

from evaluator.core import jsonio
from evaluator.core.messages import Medium, Message, Tool, ToolCall
from evaluator.fake import conversation
from evaluator.fake.apis.base import Dialect, Json, message_of, pieces
from evaluator.fake.script import Answer, Fault, Request

_FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
_ROLES = {"user": "user", "model": "assistant"}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    402: "RESOURCE_EXHAUSTED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_SCHEMA_FIELDS = ("parametersJsonSchema", "parameters_json_schema", "parameters")
_RPC = "type.googleapis.com/google.rpc"


class Gemini(Dialect):
    route = "{version}/models/{model:.+}:{method:(?:streamG|g)enerateContent}"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        messages = [each for content in body["contents"] for each in _messages(content)]
        if system := body.get("systemInstruction", {}).get("parts"):
            messages.insert(0, conversation.message("system", map(_part, system)))
        return messages, body.get("generationConfig", {}).get("maxOutputTokens")

    def read_tools(self, tools: list[Json]) -> list[Tool]:
        return [
            conversation.tool(each, next(filter(None, map(each.get, _SCHEMA_FIELDS)), None))
            for tool in tools
            for each in tool.get("functionDeclarations", ())
        ]

    def read_logprobs(self, body: Json) -> int | None:
        config = body.get("generationConfig", {})
        return int(config.get("logprobs", 0)) if config.get("responseLogprobs") else None

    def reply(self, request: Request, answer: Answer) -> Json:
        parts: list[Json] = [{"text": answer.reasoning, "thought": True}, {"text": answer.text}]
        usage = answer.usage(request)
        counts = {
            "candidatesTokenCount": (usage.output or 0) - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "cachedContentTokenCount": usage.cached,
            "totalTokenCount": (usage.input or 0) + (usage.output or 0),
        }
        return {
            "candidates": [_last_candidate([p for p in parts if p["text"]], request, answer)],
            "usageMetadata": {"promptTokenCount": usage.input}
            | {name: count for name, count in counts.items() if count},
            "modelVersion": answer.version or request.model,
        }

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        for piece in pieces(answer.reasoning):
            yield {"candidates": [_candidate([{"text": piece, "thought": True}])]}
        for piece in pieces(answer.text):
            yield {"candidates": [_candidate([{"text": piece}])]}
        yield {**self.reply(request, answer), "candidates": [_last_candidate([], request, answer)]}

    def error(self, fault: Fault) -> Json:
        details: list[Json] = []
        if fault.code and fault.status == 429:
            violations = [{"quotaId": fault.code}]
            details.append({"@type": f"{_RPC}.QuotaFailure", "violations": violations})
        elif fault.code:
            details.append({"@type": f"{_RPC}.ErrorInfo", "reason": fault.code})
        if fault.retry_after is not None:
            delay = f"{round(fault.retry_after, 3):g}s"
            details.append({"@type": f"{_RPC}.RetryInfo", "retryDelay": delay})
        status = fault.type or _STATUSES.get(fault.status, "INTERNAL")
        error = {"code": fault.status, "message": message_of(fault), "status": status}
        return {"error": {**error, "details": details} if details else error}


def _candidate(parts: list[Json], finish: str | None = None) -> Json:
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    ending = {"finishReason": _FINISH_REASONS[finish]} if finish else {}
    return {"index": 0, "content": content, **ending}


def _last_candidate(parts: list[Json], request: Request, answer: Answer) -> Json:
    """Add what a stream sends at its end: the tool calls, log-probabilities and finish reason."""
    calls = conversation.calls_of(request, answer)
    if broken := [call["arguments"] for call in calls if isinstance(call["arguments"], str)]:
        ending = {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": broken[0]}
        return _candidate(parts) | ending
    called: list[Json] = [
        {"functionCall": {"id": call["id"], "name": call["name"], "args": call["arguments"]}}
        for call in calls
    ]
    if called and answer.reasoning:
        called[0]["thoughtSignature"] = conversation.signature_of(answer.reasoning)
    candidate = _candidate(parts + called, answer.finish)
    if tokens := answer.tokens(request):
        candidate["logprobsResult"] = {
            "chosenCandidates": list(map(_token, tokens)),
            "topCandidates": [{"candidates": list(map(_token, each["top"]))} for each in tokens],
        }
    return candidate


def _token(token: Json) -> Json:
    return {"token": token["token"], "logProbability": token["logprob"]}


def _messages(content: Json) -> Iterator[Message]:
    """Read a turn. Each tool result in it is a message of its own."""
    results = [part["functionResponse"] for part in content["parts"] if "functionResponse" in part]
    yield from map(_result, results)
    parts = [part for part in content["parts"] if "functionResponse" not in part]
    if parts or not results:
        called = [part for part in parts if "functionCall" in part]
        role = _ROLES[content.get("role", "user")]
        message = conversation.message(role, map(_part, parts), map(_call, called))
        signature = called[0].get("thoughtSignature", "") if called else ""
        conversation.check_signed(message, reasoning=None, signature=signature)
        yield message


def _call(part: Json) -> ToolCall:
    call = part["functionCall"]
    return {"id": call.get("id", ""), "name": call["name"], "arguments": {**call.get("args", {})}}


def _result(given: Json) -> Message:
    response = given["response"]
    value = response.get("error", response.get("output", response))
    text = value if isinstance(value, str) else jsonio.dumps(value).decode()
    parts = [text, *map(_part, given.get("parts", ()))]
    result = conversation.result(given.get("id", ""), parts, is_error="error" in response)
    return {**result, "name": given["name"]}


def _part(part: Json) -> str | Medium:
    if inline := part.get("inlineData") or part.get("inline_data"):
        return conversation.medium(inline.get("mimeType") or inline["mime_type"], inline["data"])
    return "" if part.get("thought") else str(part.get("text", ""))
