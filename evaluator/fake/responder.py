"""What the fake's live and batch routes share: the key, the script and the counts."""

import base64
import time
from collections import Counter
from dataclasses import KW_ONLY, dataclass, replace
from inspect import isawaitable
from typing import Any

from aiohttp import web

from evaluator.core import jsonio
from evaluator.core.calls import Usage
from evaluator.fake.agent import play
from evaluator.fake.apis import dialect_of
from evaluator.fake.cache import PromptCache
from evaluator.fake.conversation import check_results
from evaluator.fake.script import Answer, Echo, Fault, Request, Script
from evaluator.providers.settings import Api

_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key")


@dataclass(eq=False, repr=False)
class Responder:
    """Reads and counts requests, and gets their answers from the script."""

    script: Script | None = None
    _: KW_ONLY
    key: str | None = None
    record: bool = True
    echo: Echo = "vllm"

    def __post_init__(self) -> None:
        self.requests: list[Request] = []
        self.calls = 0
        """Every well-formed request, whatever became of it."""
        self.answered = 0
        self.tokens = 0
        self.cache = PromptCache()
        self._seen: Counter[int] = Counter()
        self.script = self.script or play
        self.script_error: Exception | None = None

    def receive(self, api: Api, body: Any, model: str | None = None, **known: Any) -> Request:
        """Read a request's body and count it. Raises ValueError if the API would refuse it."""
        try:
            model = model or body["model"]
            dialect = dialect_of(api, known.get("route"))
            messages, max_tokens = dialect.read(body)
            known["logprobs"] = dialect.read_logprobs(body)
            if body.get("tools"):
                known["tools"] = dialect.read_tools(body["tools"])
            check_results(messages)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"A field is missing or has the wrong type: {error}") from None
        if not isinstance(max_tokens, int | None):
            raise ValueError("The token cap must be an integer.")
        known.setdefault("stream", bool(body.get("stream")))
        known["echo"] = self.echo
        request = Request(api, model, messages, body, max_tokens, time=time.monotonic(), **known)
        self.calls += 1
        if self.record:
            identity = hash((model, jsonio.dumps(body, sort_keys=True)))
            request = replace(request, attempt=self._seen[identity])
            self._seen[identity] += 1
            self.requests.append(request)
        return request

    async def consult(self, request: Request) -> Answer | Fault:
        """Run the script. If it raises, the caller gets a 500 and the `with` block the error."""
        if request.route and not dialect_of(request.api, request.route).is_scripted:
            return Answer()
        try:
            returned = self.script(request)  # type: ignore[misc]
            result: object = await returned if isawaitable(returned) else returned
            if isinstance(result, str):
                return Answer(result)
            if isinstance(result, Answer | Fault):
                return result
            raise TypeError(f"a script must return text, an Answer or a Fault, not {result!r}")
        except Exception as error:
            self.script_error = self.script_error or error
            return Fault(500, f"The script raised {error!r}.")

    def count_answer(self, usage: Usage) -> None:
        self.answered += 1
        self.tokens += (usage.input or 0) + (usage.output or 0)

    def check_key(self, api: Api, http: web.Request) -> Fault | None:
        """Return the error for a wrong key. It echoes the key in full, as careless servers do."""
        if self.key is None or self.key in (given := _keys_given(http)):
            return None
        message = f"Incorrect API key provided: {', '.join(filter(None, given)) or 'none'}."
        if api == "gemini":
            return Fault(400, message, code="API_KEY_INVALID")
        return Fault(401, message)


def _keys_given(http: web.Request) -> list[str]:
    scheme, _, credentials = http.headers.get("authorization", "").partition(" ")
    given = [credentials]
    if scheme == "Basic":
        given = base64.b64decode(credentials).decode(errors="replace").split(":", 1)
    return [*given, *(http.headers.get(name, "") for name in _KEY_HEADERS), *http.query.values()]
