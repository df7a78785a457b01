"""The Completions API, with the prompt's log-probabilities where vLLM or Together puts them."""

from collections.abc import Iterator
from typing import Any

from evaluator.core.messages import Message
from evaluator.fake.apis.base import Json, pieces
from evaluator.fake.apis.openai import Chat
from evaluator.fake.likelihoods import BOS, last_logprob, likeliest, words
from evaluator.fake.script import Answer, Request

_GENERATED = {"token": ".", "logprob": -0.25, "top": [{"token": ".", "logprob": -0.25}]}


class Completions(Chat):
    route = "completions"

    def read(self, body: Json) -> tuple[list[Message], Any]:
        if not isinstance(body["prompt"], str):
            raise TypeError("the prompt must be one text")
        return [{"role": "user", "content": body["prompt"]}], body.get("max_tokens", 16)

    def read_logprobs(self, body: Json) -> int | None:
        return None if body.get("logprobs") is None else int(body["logprobs"])

    def reply(self, request: Request, answer: Answer) -> Json:
        whole: Json = super().reply(request, answer) | {"object": "text_completion"}
        reason, text = whole["choices"][0]["finish_reason"], answer.text
        tokens = answer.tokens(request)
        if request.is_echo:
            tokens = [_GENERATED] * (request.max_tokens != 0)
            text, prompt = "." * len(tokens), _scored(request.prompt, answer)
            if request.echo == "vllm":
                text, tokens = request.prompt + text, prompt + tokens
            elif request.echo == "together":
                columns = _columns(prompt)
                del columns["top_logprobs"]
                whole["prompt"] = [{"text": request.prompt, "logprobs": columns}]
            elif request.echo == "llama.cpp":
                whole["timings"] = {"prompt_n": len(prompt), "predicted_n": len(tokens)}
        logprobs = _columns(tokens) if tokens and request.logprobs is not None else None
        choice = {"index": 0, "text": text, "logprobs": logprobs, "finish_reason": reason}
        return whole | {"choices": [choice]}

    def events(self, request: Request, answer: Answer) -> Iterator[Json]:
        whole = self.reply(request, answer)
        chunk, (choice,) = {**whole, "usage": None}, whole["choices"]
        for piece in pieces(choice["text"]):
            yield {**chunk, "choices": [{"index": 0, "text": piece, "finish_reason": None}]}
        yield {**chunk, "choices": [{**choice, "text": ""}]}
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield {**whole, "choices": []}


def _scored(text: str, answer: Answer) -> list[Json]:
    tokens, texts = list[Json]([{"token": BOS, "logprob": None, "top": None}]), []
    for word in words(text):
        texts.append(word)
        logprob = last_logprob(texts, answer.likelihoods)
        top = dict([likeliest(word, logprob), (word, logprob)])
        alternatives = [{"token": token, "logprob": value} for token, value in top.items()]
        tokens.append({"token": word, "logprob": logprob, "top": alternatives})
    return tokens


def _columns(tokens: list[Json]) -> Json:
    return {
        "tokens": [each["token"] for each in tokens],
        "token_logprobs": [each["logprob"] for each in tokens],
        "top_logprobs": [
            None if each["top"] is None else {t["token"]: t["logprob"] for t in each["top"]}
            for each in tokens
        ],
    }
