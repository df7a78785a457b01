"""Anthropic Messages."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from evaluator.core.messages import Message
from evaluator.fake.apis.base import Dialect, Json, message_of, pieces, turns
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
    wait_headers = ("retry-after",)

    def read(self, body: Json) -> tuple[list[Message], Any]:
        return turns(body["messages"], body.get("system")), body["max_tokens"]

    def reply(self, request: Request, answer: Answer) -> Json:
        blocks = [
            {"type": "thinking", "thinking": answer.reasoning, "signature": "fake"},
            {"type": "text", "text": answer.text},
        ]
        usage = answer.usage(request)
        return {
            "id": "msg_fake",
            "type": "message",
            "role": "assistant",
            "model": answer.version or request.model,
            "content": [block for block in blocks if block[block["type"]]],
            "stop_reason": _STOP_REASONS[answer.finish],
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
            kind = block["type"]
            empty = {**block, kind: ""}
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            for piece in pieces(block[kind]):
                delta = {"type": f"{kind}_delta", kind: piece}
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
