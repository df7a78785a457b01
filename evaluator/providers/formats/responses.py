"""OpenAI Responses. It has no stop sequences, so replies are cut at them on our side."""

from evaluator.core.calls import Cause, Failure, Finish, Outcome, Params, Reply, Usage
from evaluator.core.messages import Message
from evaluator.providers.caching import marked
from evaluator.providers.documents import Json, count, optional_text, section
from evaluator.providers.formats.chat import named_schema
from evaluator.providers.usage import checked, stated_cost
from evaluator.providers.wires import StreamDecoder, Wire, unfinished, unless_only_tools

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
        self.put("stream", "stream", self.streams or None)
        return "/responses"

    def body(self, messages: list[Message]) -> Json:
        body = {**self.fields, "input": messages}
        return marked(body, messages, self.prefixes, "input") if self.prefixes else body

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
        return unless_only_tools(reply, calls_tools)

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

    def assemble(self, stream: StreamDecoder) -> Json | None:
        return stream.latest.get("response")
