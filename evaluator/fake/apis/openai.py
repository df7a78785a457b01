"""Chat Completions and Responses, which share their errors and headers."""

from collections.abc import Iterator
from typing import Any

from evaluator.core.messages import Message
from evaluator.fake.apis.base import CREATED, Dialect, Json, message_of, pieces, turns
from evaluator.fake.quota import LimitStatus
from evaluator.fake.script import Answer, Fault, Request

_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}
_FINISH_REASONS = {"stop": "stop", "length": "length", "refusal": "content_filter"}
_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


class _OpenAI(Dialect):
    root = "/v1"
    wait_headers = ("retry-after", "retry-after-ms")

    def error(self, fault: Fault) -> Json:
        usual = "invalid_request_error" if fault.status < 500 else "server_error"
        return {
            "error": {
                "message": message_of(fault),
                "type": fault.type or ("requests" if fault.status == 429 else usual),
                "param": fault.param,
                "code": fault.code or _CODES.get(fault.status),
            }
        }

    def limit_headers(self, status: LimitStatus) -> dict[str, str]:
        return {
            f"x-ratelimit-limit-{status.kind}": str(status.limit),
            f"x-ratelimit-remaining-{status.kind}": str(status.left),
            f"x-ratelimit-reset-{status.kind}": f"{round(status.full_in, 3):g}s",
        }


class Chat(_OpenAI):
    route = "chat/completions"
    last_event = b"data: [DONE]\n\n"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        return turns(body["messages"]), body.get("max_completion_tokens", body.get("max_tokens"))

    def reply(self, request: Request, answer: Answer) -> Json:
        content = answer.text or ("" if answer.finish == "stop" else None)
        message = {"role": "assistant", "content": content}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        choice = {"index": 0, "message": message, "finish_reason": _FINISH_REASONS[answer.finish]}
        usage = answer.usage(request)
        counts: Json = {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": (usage.input or 0) + (usage.output or 0),
            "prompt_tokens_details": {
                "cached_tokens": usage.cached,
                "cache_write_tokens": usage.cache_written,
            },
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        }
        if usage.cost_usd is not None:
            counts["cost"] = usage.cost_usd
        return {
            "id": "chatcmpl-fake",
            "object": "chat.completion",
            "created": CREATED,
            "model": answer.version or request.model,
            "choices": [choice],
            "usage": counts,
        }

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        whole = self.reply(request, answer)
        chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
        deltas = [
            {"role": "assistant", "content": ""},
            *({"reasoning_content": piece} for piece in pieces(answer.reasoning)),
            *({"content": piece} for piece in pieces(answer.text)),
            {},
        ]
        for delta in deltas:
            reason = None if delta else _FINISH_REASONS[answer.finish]
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield {**chunk, "choices": [], "usage": whole["usage"]}

    def error_inside_200(self, request: Request, fault: Fault) -> Json:
        """As OpenRouter sends it, with the status as the code."""
        return {"error": {"code": fault.status, "type": fault.code, "message": message_of(fault)}}


class Responses(_OpenAI):
    route = "responses"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        given = body["input"]
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return turns(messages, body.get("instructions")), body.get("max_output_tokens")

    def reply(self, request: Request, answer: Answer) -> Json:
        status = "completed" if answer.finish == "stop" else "incomplete"
        output: list[Json] = []
        if answer.reasoning:
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            output.append({"type": "reasoning", "id": "rs_fake", "summary": summary})
        if answer.text or status == "completed":
            part = {"type": "output_text", "text": answer.text, "annotations": []}
            message = {"type": "message", "id": "msg_fake", "role": "assistant", "status": status}
            output.append({**message, "content": [part]})
        usage = answer.usage(request)
        reason = _INCOMPLETE.get(answer.finish)
        return {
            **_response(answer.version or request.model, status),
            "incomplete_details": {"reason": reason} if reason else None,
            "output": output,
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": (usage.input or 0) + (usage.output or 0),
                "input_tokens_details": {
                    "cached_tokens": usage.cached,
                    "cache_write_tokens": usage.cache_written,
                },
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        for number, event in enumerate(self._steps(self.reply(request, answer))):
            yield {**event, "type": f"response.{event['type']}", "sequence_number": number}

    def _steps(self, whole: Json) -> Iterator[Json]:
        yield {"type": "created", "response": _response(whole["model"], "in_progress")}
        for index, item in enumerate(whole["output"]):
            opened = {**item, "content": []}
            yield {"type": "output_item.added", "output_index": index, "item": opened}
            for part in item.get("content", ()):
                position = {"item_id": item["id"], "output_index": index, "content_index": 0}
                yield {"type": "content_part.added", **position, "part": {**part, "text": ""}}
                for piece in pieces(part["text"]):
                    yield {"type": "output_text.delta", **position, "delta": piece, "logprobs": []}
                yield {"type": "output_text.done", **position, "text": part["text"], "logprobs": []}
                yield {"type": "content_part.done", **position, "part": part}
            yield {"type": "output_item.done", "output_index": index, "item": item}
        yield {"type": whole["status"], "response": whole}

    def error_inside_200(self, request: Request, fault: Fault) -> Json:
        usual = "invalid_prompt" if fault.status == 400 else "server_error"
        error = {
            "code": fault.code or _CODES.get(fault.status, usual),
            "message": message_of(fault),
        }
        failed = {**_response(request.model, "failed"), "error": error}
        if request.stream:
            return {"type": "response.failed", "sequence_number": 1, "response": failed}
        return failed


def _response(model: str, status: str) -> Json:
    return {
        "id": "resp_fake",
        "object": "response",
        "created_at": CREATED,
        "model": model,
        "status": status,
        "error": None,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
