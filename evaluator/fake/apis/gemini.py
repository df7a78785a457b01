"""Gemini's generateContent. It has no headers about limits: the wait comes in the body."""

from collections.abc import Iterator
from typing import Any

from evaluator.core.messages import Message
from evaluator.fake.apis.base import Dialect, Json, message_of, pieces, turns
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
_RPC = "type.googleapis.com/google.rpc"


class Gemini(Dialect):
    route = "{version}/models/{model:.+}:{method:(?:streamG|g)enerateContent}"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        contents = [
            {"role": _ROLES[content.get("role", "user")], "content": content["parts"]}
            for content in body["contents"]
        ]
        messages = turns(contents, body.get("systemInstruction", {}).get("parts"))
        return messages, body.get("generationConfig", {}).get("maxOutputTokens")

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
            "candidates": [_candidate([p for p in parts if p["text"]], answer.finish)],
            "usageMetadata": {"promptTokenCount": usage.input}
            | {name: count for name, count in counts.items() if count},
            "modelVersion": answer.version or request.model,
        }

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        for piece in pieces(answer.reasoning):
            yield {"candidates": [_candidate([{"text": piece, "thought": True}])]}
        for piece in pieces(answer.text):
            yield {"candidates": [_candidate([{"text": piece}])]}
        yield {**self.reply(request, answer), "candidates": [_candidate([], answer.finish)]}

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
