"""The Completions API: a text that the model continues, with no chat template around it."""

from collections.abc import Mapping
from typing import Any, ClassVar

from evaluator.core.calls import Outcome, Params
from evaluator.core.messages import Message
from evaluator.providers import logprobs
from evaluator.providers.documents import Json
from evaluator.providers.formats.chat import Chat
from evaluator.providers.media import Accepted
from evaluator.providers.wires import StreamDecoder


class Completions(Chat):
    """Its replies differ from Chat Completions' only in where a choice holds its text."""

    title = "Completions"
    lacks = ("reasoning_effort",)
    media: ClassVar[Mapping[str, Accepted]] = {}
    message_fields: ClassVar[tuple[str, ...]] = ("prompt", "echo")

    def put_parameters(self, model: str, params: Params) -> str:
        super().put_parameters(model, params)
        for field in ("max_completion_tokens", "top_logprobs"):
            self.fields.pop(field, None)
        self.put("max_tokens", "max_tokens", params.get("max_tokens"))
        if self.logprobs is not None:  # some servers take 0 to mean none at all
            self.put("logprobs", "logprobs", max(self.logprobs, 1))
        if self.preset.wraps_completions:
            self.warn("may put a completion into the model's own template, if the model has one")
        return "/completions"

    def body(self, messages: list[Message]) -> Json:
        return {**self.fields, "prompt": messages[0]["content"]}

    def read_reply(self, document: Json) -> Outcome | Json:
        choice = document["choices"][0]
        if "message" not in choice:  # an assembled stream has one
            choice = {**choice, "message": {"content": choice["text"]}}
        return super().read_reply({**document, "choices": [choice]})

    def add_event(self, stream: StreamDecoder, event: Json) -> None:
        choices = [
            {**each, "delta": {"content": each.get("text")}, "logprobs": _as_in_chat(each)}
            for each in event.get("choices") or ()
        ]
        super().add_event(stream, {**event, "choices": choices})


def _as_in_chat(choice: Json) -> Any:
    given = choice.get("logprobs")
    if not isinstance(given, dict) or "content" in given:
        return given
    return {"content": [{**t, "top_logprobs": t["top"]} for t in logprobs.from_chat(given) or ()]}
