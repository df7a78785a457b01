"""Anthropic Messages."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from evaluator.core import jsonio
from evaluator.core.messages import Medium, Message, Tool, ToolCall
from evaluator.fake import conversation
from evaluator.fake.apis.base import Dialect, Json, message_of, pieces
from evaluator.fake.quota import LimitStatus
from evaluator.fake.script import Answer, Fault, Request

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(Dialect):
    route = "v1/messages"
    cloud_routes = ("anthropic/models/{model}:{method:(?:streamR|r)awPredict}",)  # Vertex AI's
    wait_headers = ("retry-after",)

    def read(self, body: Json) -> tuple[list[Message], Any]:
        first = [{"role": "system", "content": body["system"]}] if body.get("system") else []
        messages = [each for turn in first + body["messages"] for each in _messages(turn)]
        return messages, body["max_tokens"]

    def read_tools(self, tools: list[Json]) -> list[Tool]:
        return [conversation.tool(t, t["input_schema"]) for t in tools if "input_schema" in t]

    def reply(self, request: Request, answer: Answer) -> Json:
        blocks: list[Json] = []
        if answer.reasoning:
            signed = conversation.signature_of(answer.reasoning)
            blocks.append({"type": "thinking", "thinking": answer.reasoning, "signature": signed})
        if answer.text:
            blocks.append({"type": "text", "text": answer.text})
        blocks += (
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["arguments"]}
            for call in conversation.calls_of(request, answer)
        )
        waits = answer.tool_calls and answer.finish == "stop"
        usage = answer.usage(request)
        return {
            "id": "msg_fake",
            "type": "message",
            "role": "assistant",
            "model": answer.version or request.model,
            "content": blocks,
            "stop_reason": "tool_use" if waits else _STOP_REASONS[answer.finish],
            "stop_sequence": None,
            "usage": {
                "input_tokens": (usage.input or 0) - usage.cached - usage.cache_written,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.cache_written,
                "output_tokens": usage.output,
                "output_tokens_details": {"thinking_tokens": usage.reasoning},
            },
        }

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        whole = self.reply(request, answer)
        so_far = {**whole["usage"], "output_tokens": 1, "output_tokens_details": None}
        opened: Json = {**whole, "content": [], "stop_reason": None, "usage": so_far}
        yield {"type": "message_start", "message": opened}
        yield {"type": "ping"}
        for index, block in enumerate(whole["content"]):
            empty, deltas = _streamed(block)
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
            "usage": {**whole["usage"], "input_tokens": None, "cache_read_input_tokens": None},
        }
        yield {"type": "message_stop"}

    def error(self, fault: Fault) -> Json:
        usual = "invalid_request_error" if fault.status < 500 else "api_error"
        error: Json = {
            "type": fault.type or _ERROR_TYPES.get(fault.status, usual),
            "message": message_of(fault),
        }
        if fault.code:
            error["details"] = {"error_code": fault.code}
        return {"type": "error", "error": error, "request_id": "req_fake"}

    def limit_headers(self, status: LimitStatus) -> dict[str, str]:
        kind, limit, left, full_in = status
        full_at = datetime.now(UTC) + timedelta(seconds=math.ceil(full_in))
        shown = left if kind == "requests" else min(limit, round(left, -3))
        return {
            f"anthropic-ratelimit-{kind}-limit": str(limit),
            f"anthropic-ratelimit-{kind}-remaining": str(shown),
            f"anthropic-ratelimit-{kind}-reset": f"{full_at:%Y-%m-%dT%H:%M:%SZ}",
        }


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """Return a block as it opens, and the deltas that fill it."""
    kind = block["type"]
    if kind == "tool_use":
        given = block["input"] or ""
        text = given if isinstance(given, str) else jsonio.dumps(given).decode()
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in ("", *pieces(text))]
        return {**block, "input": {}}, deltas
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "text":
        return {**block, kind: ""}, deltas
    signed = {"type": "signature_delta", "signature": block["signature"]}
    return {**block, kind: "", "signature": ""}, [*deltas, signed]


def _messages(turn: Json) -> Iterator[Message]:
    """Read a turn. Each tool result that opens it is a message of its own."""
    if isinstance(turn["content"], str):
        yield {"role": turn["role"], "content": turn["content"]}
        return
    blocks = list(turn["content"])
    while blocks and blocks[0].get("type") == "tool_result":
        block = blocks.pop(0)
        parts, is_error = _parts(block.get("content", "")), bool(block.get("is_error"))
        yield conversation.result(block["tool_use_id"], parts, is_error=is_error)
    if blocks or not turn["content"]:
        calls: list[ToolCall] = [
            {"id": block["id"], "name": block["name"], "arguments": {**block["input"]}}
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        message = conversation.message(turn["role"], _parts(blocks), calls)
        first = blocks[0] if blocks else {}
        reasoning, signature = first.get("thinking", ""), first.get("signature", "")
        conversation.check_signed(message, reasoning=reasoning, signature=signature)
        yield message


def _parts(content: Any) -> Iterator[str | Medium]:
    for block in [{"text": content}] if isinstance(content, str) else content:
        match block:
            case {"source": {"type": "base64", "media_type": media_type, "data": data}}:
                if block["type"] == "document" and media_type != "application/pdf":
                    raise ValueError(f"A document must be application/pdf, not {media_type}.")
                yield conversation.medium(media_type, data)
            case _:
                yield block.get("text", "")
