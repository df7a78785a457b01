"""OpenAI Responses. It has no stop sequences, so replies are cut at them on our side."""

from collections.abc import Mapping
from typing import ClassVar

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import Medium, Message, Tool, is_plain
from evaluator.providers import logprobs
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.formats.chat import named_schema
from evaluator.providers.media import MB, WEB_IMAGES, Accepted, data_url, file_name, parts_of
from evaluator.providers.tools import (
    TOOL_MODES,
    as_text,
    native_turn,
    read_call,
    unless_only_built_in,
    with_ids,
)
from evaluator.providers.usage import checked, stated_cost
from evaluator.providers.wires import StreamDecoder, Wire, unfinished

_API = "responses"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_TOOL_CALLS = ("_call", "_approval_request")  # how the types of such items end
_INCOMPLETE: dict[str | None, Finish] = {
    None: "length",
    "max_output_tokens": "length",
    "max_tokens": "length",
    "content_filter": "refusal",
}


class Responses(Wire):
    title = "Responses"
    lacks = ("seed",)
    media: ClassVar[Mapping[str, Accepted]] = {
        "image": Accepted(WEB_IMAGES, 20 * MB),
        "file": Accepted(("application/*", "text/*"), 50 * MB),
    }
    max_request_bytes = 70 * MB  # 50 MB of files, as Base64
    message_fields = ("input",)
    cap_paths = ("max_output_tokens",)

    def put_parameters(self, model: str, params: Params) -> str:
        # Unlike the other APIs, this one keeps every call unless it is told not to.
        self.fields |= {"model": model, "store": False}
        self.put("max_tokens", "max_output_tokens", params.get("max_tokens"))
        for name in ("temperature", "top_p"):
            self.put(name, name, params.get(name))
        self.put("reasoning_effort", "reasoning.effort", params.get("reasoning_effort"))
        if "json_schema" in params:
            schema = named_schema(self, params["json_schema"])
            self.put("json_schema", "text.format", {"type": "json_schema", **schema})
        if self.logprobs is not None:
            self.fields["include"] = ["message.output_text.logprobs"]
            self.put("logprobs", "top_logprobs", self.logprobs)
        self.put("stream", "stream", self.streams or None)
        return "/responses"

    def body(self, messages: list[Message]) -> Json:
        if is_plain(messages):
            body = {**self.fields, "input": messages}
        else:
            items = [item for m in with_ids(messages, _API, ".+") for item in _items(m)]
            body = {**self.fields_for(messages), "input": items}
        return self.with_marks(body, messages, "input")

    def tool_fields(self, tools: list[Tool]) -> Json:
        # Left unsaid, `strict` is on, and the API then makes optional parameters required.
        fields: Json = {"tools": [{"type": "function", **tool, "strict": False} for tool in tools]}
        if choice := self.tool_choice:
            named = {"type": "function", "name": choice}
            fields["tool_choice"] = choice if choice in TOOL_MODES else named
        if "reasoning" in self.fields:  # OpenAI sends it unasked, and other hosts may not
            fields["include"] = ["reasoning.encrypted_content"]
        return fields

    def read_reply(self, document: Json) -> Outcome:
        status = document.get("status", "completed")
        if status not in ("completed", "complete", "incomplete"):
            return unfinished(status, self.read_usage(document))
        finish: Finish = "stop"
        if status == "incomplete":
            reason = section(document, "incomplete_details").get("reason")
            if reason not in _INCOMPLETE:
                return unfinished(reason, self.read_usage(document))
            finish = _INCOMPLETE[reason]
        texts, thoughts, has_commentary = [], [], False
        tokens: list[Json] = []
        for item in document["output"]:
            if item["type"] == "reasoning":
                thoughts += [p["text"] for p in item.get("content") or item.get("summary") or ()]
            elif item["type"] == "message":
                for part in item["content"]:
                    if part["type"] == "refusal":
                        texts.append(part["refusal"])
                        finish = "refusal"
                    elif part["type"] == "output_text" and item.get("phase") == "commentary":
                        thoughts.append(part["text"])  # what the model says on its way to an answer
                        has_commentary = True
                    elif part["type"] == "output_text":
                        texts.append(part["text"])
                        if part.get("logprobs"):
                            tokens += logprobs.from_openai(part["logprobs"]) or ()
        if not (document["output"] or section(document, "usage") or status == "incomplete"):
            return Failure(Cause.MALFORMED, "the reply has neither output nor token counts", 200)
        counts = self.read_usage(document, has_text=any(texts))
        if (
            finish == "stop"
            and self.preset.self_hosted
            and counts.output == (self.max_output or -1)
        ):
            finish = "length"  # llama.cpp calls a reply completed even when the cap has cut it
        version = optional_text(document.get("model")) or None
        reply = Reply("".join(texts), finish, counts, "\n\n".join(thoughts), version)
        calls_tools = any(item["type"].endswith(_TOOL_CALLS) for item in document["output"])
        if has_commentary and finish == "stop" and not (texts or calls_tools):
            return unfinished("commentary", counts)
        if tokens:
            reply = reply._replace(logprobs=tokens)
        if not calls_tools:
            return reply
        return unless_only_built_in(_with_calls(reply, document["output"]))

    def read_usage(self, document: Json, *, has_text: bool = False) -> Usage:
        usage = section(document, "usage")
        details = section(usage, "input_tokens_details")
        counts = Usage(
            count(usage.get("input_tokens")),
            count(usage.get("output_tokens")),
            count(details.get("cached_tokens")) or 0,
            count(details.get("cache_write_tokens")) or 0,
            count(section(usage, "output_tokens_details").get("reasoning_tokens")) or 0,
            stated_cost(usage),
            self.billed_tier(document.get("service_tier")),
        )
        return checked(counts, count(usage.get("total_tokens")), has_text=has_text)

    def add_event(self, stream: StreamDecoder, event: Json) -> None:
        # The last event repeats the whole reply, so the pieces before it can go unread.
        if event.get("type") in _LAST_EVENTS:
            stream.latest["response"] = event["response"]
        elif event.get("type") == "response.output_item.done":
            stream.pieces["items"].append(section(event, "item"))

    def assemble(self, stream: StreamDecoder) -> Json | None:
        response: Json | None = stream.latest.get("response")
        # The last event encrypts reasoning anew. What is known to be accepted is the item's own.
        signed = {i.get("id"): i for i in stream.pieces["items"] if i.get("encrypted_content")}
        if not (response and signed and response.get("output")):
            return response
        return {**response, "output": [signed.get(i.get("id"), i) for i in response["output"]]}


def _items(message: Message) -> list[Json]:
    if native := native_turn(message, _API):
        return list(native)
    content = parts_of(message, _text, _medium) if message.get("media") else message["content"]
    if message["role"] == "tool":
        call_id = message.get("tool_call_id", "")
        return [{"type": "function_call_output", "call_id": call_id, "output": content}]
    calls = [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["name"],
            "arguments": as_text(call["arguments"]),
        }
        for call in message.get("tool_calls", ())
    ]
    said: Json = {"role": message["role"], "content": content}
    return [said, *calls] if content or not calls else calls


def _text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _medium(medium: Medium) -> Json:
    if medium["kind"] == "image":
        return {"type": "input_image", "image_url": data_url(medium), "detail": "auto"}
    return {"type": "input_file", "filename": file_name(medium), "file_data": data_url(medium)}


def _with_calls(reply: Reply, items: list[Json]) -> Reply:
    calls = [
        read_call(item.get("call_id"), item.get("name"), item.get("arguments"))
        for item in items
        if item["type"] == "function_call"
    ]
    return reply._replace(tool_calls=calls, native={_API: items}) if calls else reply
