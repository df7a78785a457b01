"""What a script is given, and what it can have the fake provider do."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self, TypeAlias

from evaluator.core import jsonio
from evaluator.core.calls import Finish, Usage
from evaluator.core.messages import Message, Tool
from evaluator.fake.likelihoods import words
from evaluator.providers.settings import Api

Echo: TypeAlias = Literal["vllm", "together", "llama.cpp", "ignored"]
MEDIUM_TOKENS = 85  # for each image, file or sound, whatever its size


def count_tokens(text: str) -> int:
    """The fake's tokeniser: four characters are a token."""
    return math.ceil(len(text) / 4)


def _json_tokens(values: Sequence[Any]) -> int:
    return math.ceil(len(jsonio.dumps(values)) / 4) if values else 0


@dataclass(frozen=True, slots=True)
class Request:
    """One call to the fake provider, as its script sees it."""

    api: Api
    model: str
    messages: list[Message]
    """The same for every API: a system prompt comes first, and Gemini's "model" is "assistant"."""
    body: dict[str, Any]
    max_tokens: int | None = None
    stream: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    path: str = ""
    """With its query."""
    attempt: int = 0
    """How many times this same body came before, for this model."""
    time: float = 0.0
    """When it arrived, by `time.monotonic`."""
    tools: Sequence[Tool] = ()
    """The functions that are offered, each with a name, a description and parameters."""
    logprobs: int | None = None
    """How many alternatives are asked for with each token's log-probability, if that is."""
    route: str | None = None
    """For a base model: `completions`, or llama.cpp's `tokenize` or `completion`."""
    echo: Echo = "vllm"
    """The fake's setting of that name, when the request came."""

    @property
    def prompt(self) -> str:
        """The last thing that the user said."""
        return next((m["content"] for m in reversed(self.messages) if m["role"] == "user"), "")

    @property
    def is_echo(self) -> bool:
        """Whether it asks for the prompt's own log-probabilities."""
        return self.route == "completions" and bool(self.body.get("echo"))

    @property
    def input_tokens(self) -> int:
        if self.is_echo:
            return 1 + len(words(self.prompt))
        tokens = _json_tokens(self.tools)
        for message in self.messages:
            tokens += count_tokens(message["content"])
            if len(message) > 2:
                tokens += MEDIUM_TOKENS * len(message.get("media", ()))
                tokens += _json_tokens(message.get("tool_calls", ()))
        return tokens


@dataclass(frozen=True, slots=True)
class Answer:
    """A reply for the fake provider to send, in the format of the API that was called."""

    text: str = ""
    _: KW_ONLY
    finish: Finish = "stop"
    reasoning: str = ""
    input_tokens: int | None = None
    """Includes `cached` and `cache_written`. By default counted from the request."""
    output_tokens: int | None = None
    """Includes reasoning. By default counted from the texts. Never above the request's cap."""
    cached: int = 0
    cache_written: int = 0
    cost_usd: float | None = None
    """Only Chat Completions has a field for it."""
    version: str | None = None
    """By default the model that was asked for."""
    delay: float = 0
    """Seconds, on top of the provider's latency."""
    tool_calls: Sequence[Mapping[str, Any]] = ()
    """Each has a `name` and `arguments`. Any `reasoning` is then signed, and must come back."""
    logprobs: Sequence[Mapping[str, Any]] | None = None
    """Each token's `token`, `logprob` and `top`, sent if asked for. By default made up."""
    likelihoods: Mapping[str, float] = field(default_factory=dict)
    """The log-likelihood of each continuation, with its space, that the prompt may end with."""

    def __post_init__(self) -> None:
        for call in self.tool_calls:
            if not isinstance(call, Mapping) or "name" not in call:
                raise TypeError(f"tool_calls is a list of dicts with a name, but holds {call!r}")

    def tokens(self, request: Request) -> list[dict[str, Any]]:
        """Return the log-probabilities to send, with as many alternatives as were asked for."""
        if request.logprobs is None:
            return []
        tokens = self.logprobs
        if tokens is None:
            texts = [self.text[start : start + 4] for start in range(0, len(self.text), 4)]
            others = [{"token": f"<{n}>", "logprob": -2.0 - n} for n in range(1, request.logprobs)]
            chosen = [{"token": text, "logprob": -0.25} for text in texts]
            tokens = [{**each, "top": [each, *others]} for each in chosen]
        return [{**each, "top": list(each.get("top", ()))[: request.logprobs]} for each in tokens]

    def usage(self, request: Request) -> Usage:
        reasoning = count_tokens(self.reasoning)
        output = 1 if request.is_echo else self.output_tokens
        if output is None:
            output = count_tokens(self.text) + reasoning + _json_tokens(self.tool_calls)
        if request.max_tokens is not None:
            output = min(output, request.max_tokens)
        prompt = request.input_tokens if self.input_tokens is None else self.input_tokens
        cache = self.cached, self.cache_written
        return Usage(max(prompt, sum(cache)), output, *cache, min(reasoning, output), self.cost_usd)


@dataclass(frozen=True, slots=True)
class Fault:
    """An error in the shape of the API that was called. The class methods make other faults."""

    status: int = 500
    message: str | None = None
    _: KW_ONLY
    code: str | None = None
    type: str | None = None
    """By default the one that the API gives with this status."""
    param: str | None = None
    retry_after: float | None = None
    delay: float = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    manner: Literal["error", "raw", "reset", "cut", "hang", "drip", "inside_200", "bomb"] = "error"
    amount: float = 0
    """The seconds between a drip's bytes, or the bytes in a bomb."""

    @classmethod
    def raw(cls, status: int, body: bytes | str, headers: Mapping[str, str] | None = None) -> Self:
        """Exactly this."""
        data = body.encode() if isinstance(body, str) else body
        return cls(status, body=data, headers=headers or {}, manner="raw")

    @classmethod
    def html(cls, status: int = 502) -> Self:
        """A proxy's error page."""
        page = f"<html>\n<body>\n<h1>{status}</h1>\n<p>The gateway failed.</p>\n</body>\n</html>\n"
        return cls.raw(status, page, {"content-type": "text/html"})

    @classmethod
    def blank(cls) -> Self:
        """A 200 that holds only keep-alive lines."""
        return cls.raw(200, "\n\n\n", {"content-type": "application/json"})

    @classmethod
    def redirect(cls, location: str, status: int = 307) -> Self:
        return cls.raw(status, "", {"location": location})

    @classmethod
    def reset(cls) -> Self:
        """Drop the connection without a word."""
        return cls(manner="reset")

    @classmethod
    def cut(cls) -> Self:
        """Send half of a good reply, and hang up."""
        return cls(manner="cut")

    @classmethod
    def hang(cls) -> Self:
        """Never answer."""
        return cls(manner="hang")

    @classmethod
    def drip(cls, interval: float = 1) -> Self:
        """Send a 200, and then a byte every `interval` seconds without end."""
        return cls(manner="drip", amount=interval)

    @classmethod
    def inside_200(
        cls, status: int = 500, message: str | None = None, *, code: str | None = None
    ) -> Self:
        """The error for `status` as the body of a 200, or as an event in a stream."""
        return cls(status, message, code=code, manner="inside_200")

    @classmethod
    def gzip_bomb(cls, size: int = 256 * 2**20) -> Self:
        """A 200 that unpacks to `size` bytes, about a thousand times what is sent."""
        return cls(manner="bomb", amount=size)


Result: TypeAlias = str | Answer | Fault
Script: TypeAlias = Callable[[Request], Result | Awaitable[Result]]
