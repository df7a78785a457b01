"""The wires of a likelihood, which may take several HTTP requests. See `providers/likelihoods.py`.

A step's body travels as the `native` of a lone message, and its response as a reply's `value`.
"""

from evaluator.core.calls import Outcome, Params, Reply
from evaluator.core.messages import Message
from evaluator.providers.documents import Json, optional_text
from evaluator.providers.formats.completions import Completions

STEP = "step"  # the parameter that names a step's route
ECHO, TOKENIZE, NEXT_TOKEN, PROPERTIES = "/completions", "/tokenize", "/completion", "/props"


class Likelihood(Completions):
    """Without a step it stands for the whole likelihood, in plans and budgets."""

    message_fields = ("prompt", "echo", "logprobs", "max_tokens")
    max_sends = 2  # the context may be sent again, to count its tokens

    def put_parameters(self, model: str, params: Params) -> str:
        self.streams, self._step = False, params.get(STEP, ECHO)
        self.fields["model"] = model
        if self._step == PROPERTIES:
            self.method = "GET"
        elif self._step == ECHO:
            # Not every server can generate nothing.
            self.fields |= {"echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
            self.sent |= dict.fromkeys(("echo", "logprobs"), "echo")
        return str(self._step)

    def address(self, path: str) -> str:
        """llama.cpp's own routes lie beside /v1."""
        if self._step == ECHO:
            return super().address(path)
        base, mark, query = self._endpoint.base_url.partition("?")
        return f"{base.removesuffix('/v1')}{path}{mark}{query}"

    def body(self, messages: list[Message]) -> Json:
        return {**self.fields, **messages[0]["native"]}

    def read_reply(self, document: Json) -> Outcome | Json:
        version = optional_text(document.get("model")) or None
        return Reply("", usage=self.read_usage(document), version=version, value=document)
