"""Chat Completions and Responses, which share their errors and headers."""

from collections.abc import Iterator
from typing import Any

from evaluator.core.messages import Medium, Message, Tool, ToolCall
from evaluator.fake import conversation
from evaluator.fake.apis.base import CREATED, Dialect, Json, message_of, pieces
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
        messages = list(map(_chat_message, body["messages"]))
        return messages, body.get("max_completion_tokens", body.get("max_tokens"))

    def read_tools(self, tools: list[Json]) -> list[Tool]:
        functions = [tool["function"] for tool in tools if tool["type"] == "function"]
        return [conversation.tool(each, each.get("parameters")) for each in functions]

    def read_logprobs(self, body: Json) -> int | None:
        return int(body.get("top_logprobs") or 0) if body.get("logprobs") else None

    def reply(self, request: Request, answer: Answer) -> Json:
        content = answer.text or ("" if answer.finish == "stop" and not answer.tool_calls else None)
        message: Json = {"role": "assistant", "content": content}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        reason = _FINISH_REASONS[answer.finish]
        if answer.tool_calls:
            reason = "tool_calls" if reason == "stop" else reason
            message["tool_calls"] = [
                {"id": call["id"], "type": "function", "function": _function(call)}
                for call in conversation.calls_of(request, answer)
            ]
        choice = {"index": 0, "message": message, "finish_reason": reason}
        if tokens := answer.tokens(request):
            choice["logprobs"] = {"content": list(map(_token, tokens))}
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
        (choice,) = whole["choices"]
        deltas: list[Json] = [
            {"role": "assistant", "content": ""},
            *({"reasoning_content": piece} for piece in pieces(answer.reasoning)),
            *({"content": piece} for piece in pieces(answer.text)),
        ]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            steps = [{**call, "function": {**call["function"], "arguments": ""}}]
            steps += ({"function": {"arguments": p}} for p in pieces(call["function"]["arguments"]))
            deltas += ({"tool_calls": [{"index": index, **step}]} for step in steps)
        for delta in deltas:
            yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {field: value for field, value in choice.items() if field != "message"}
        yield {**chunk, "choices": [{**ending, "delta": {}}]}
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield {**chunk, "choices": [], "usage": whole["usage"]}

    def error_inside_200(self, request: Request, fault: Fault) -> Json:
        """As OpenRouter sends it, with the status as the code."""
        return {"error": {"code": fault.status, "type": fault.code, "message": message_of(fault)}}


class Responses(_OpenAI):
    route = "responses"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        given = body["input"]
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        if body.get("instructions"):
            items = [{"role": "system", "content": body["instructions"]}, *items]
        return _messages_of_items(items), body.get("max_output_tokens")

    def read_tools(self, tools: list[Json]) -> list[Tool]:
        functions = [tool for tool in tools if tool["type"] == "function"]
        return [conversation.tool(each, each.get("parameters")) for each in functions]

    def read_logprobs(self, body: Json) -> int | None:
        is_asked = "message.output_text.logprobs" in (body.get("include") or ())
        return int(body.get("top_logprobs") or 0) if is_asked else None

    def reply(self, request: Request, answer: Answer) -> Json:
        status = "completed" if answer.finish == "stop" else "incomplete"
        output: list[Json] = []
        if answer.reasoning:
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            output.append({"type": "reasoning", "id": "rs_fake", "summary": summary})
            output[0]["encrypted_content"] = conversation.signature_of(answer.reasoning)
        if answer.text or (status == "completed" and not answer.tool_calls):
            part: Json = {"type": "output_text", "text": answer.text, "annotations": []}
            if tokens := answer.tokens(request):
                part["logprobs"] = list(map(_token, tokens))
            message = {"type": "message", "id": "msg_fake", "role": "assistant", "status": status}
            output.append({**message, "content": [part]})
        for call in conversation.calls_of(request, answer):
            ids = {"id": f"fc_{call['id']}", "call_id": call["id"]}
            output.append({"type": "function_call", **ids, **_function(call), "status": status})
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
            opened = {**item, "arguments": ""} if "arguments" in item else {**item, "content": []}
            yield {"type": "output_item.added", "output_index": index, "item": opened}
            for piece in pieces(item.get("arguments", "")):
                position = {"item_id": item["id"], "output_index": index}
                yield {"type": "function_call_arguments.delta", **position, "delta": piece}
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


def _function(call: ToolCall) -> Json:
    return {"name": call["name"], "arguments": conversation.written(call)}


def _call(call_id: str, function: Json) -> ToolCall:
    arguments = conversation.parsed(function["arguments"])
    return {"id": call_id, "name": function["name"], "arguments": arguments}


def _token(token: Json) -> Json:
    data = list(token["token"].encode(errors="replace"))
    entry = {"token": token["token"], "logprob": token["logprob"], "bytes": data}
    return {**entry, "top_logprobs": list(map(_token, token["top"]))} if "top" in token else entry


def _parts(content: Any) -> list[str | Medium]:
    return [content] if isinstance(content, str) else list(map(_part, content))


def _part(part: Json) -> str | Medium:
    match part:
        case {"input_audio": {"data": data, "format": kind}}:
            return conversation.medium("audio/mpeg" if kind == "mp3" else f"audio/{kind}", data)
        case (
            {"image_url": {"url": url} | str(url)}
            | {"file": {"file_data": url}}
            | {"file_data": url}
            | {"document_url": url}
        ):
            return conversation.medium_at(url)
    return str(part.get("text", ""))


def _chat_message(turn: Json) -> Message:
    if turn["role"] == "tool":
        return conversation.result(turn["tool_call_id"], _parts(turn["content"]))
    if not turn.get("tool_calls"):
        return conversation.message(turn["role"], _parts(turn["content"]))
    calls = [_call(call["id"], call["function"]) for call in turn["tool_calls"]]
    message = conversation.message(turn["role"], _parts(turn.get("content") or ""), calls)
    reasoning = turn.get("reasoning_content") or ""
    conversation.check_signed(message, reasoning=reasoning, signature=None)
    return message


def _messages_of_items(items: list[Json]) -> list[Message]:
    """Read the input of Responses, where one turn of the assistant can be several items."""
    messages: list[Message] = []
    signature = ""
    for item in items:
        match item.get("type", "message"):
            case "reasoning":
                signature = item.get("encrypted_content") or ""
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append(conversation.message("assistant", ()))
                messages[-1].setdefault("tool_calls", []).append(_call(item["call_id"], item))
                conversation.check_signed(messages[-1], reasoning=None, signature=signature)
            case "function_call_output":
                messages.append(conversation.result(item["call_id"], _parts(item["output"])))
                signature = ""
            case _:
                messages.append(conversation.message(item["role"], _parts(item["content"])))
    return messages
