"""The fake provider: checks a request's key and quota, asks the script, and keeps count."""

import asyncio
import base64
import math
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from ssl import SSLContext
from typing import Any, Self

from aiohttp import web

from evaluator import jsonio
from evaluator.calls import Usage
from evaluator.fake.apis.anthropic import Anthropic
from evaluator.fake.apis.base import Dialect
from evaluator.fake.apis.gemini import Gemini
from evaluator.fake.apis.openai import Chat, Responses
from evaluator.fake.batches.anthropic import AnthropicRoutes
from evaluator.fake.batches.gemini import GeminiRoutes
from evaluator.fake.batches.openai import OpenAIRoutes
from evaluator.fake.batches.state import Batches
from evaluator.fake.delivery import deliver, error_response
from evaluator.fake.listener import HOST, Listener
from evaluator.fake.quota import Counting, Enforcement, Gate, Quota, Refusal
from evaluator.fake.script import Answer, Fault, Request, Script
from evaluator.providers.settings import Api

DIALECTS: Mapping[Api, Dialect] = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "gemini": Gemini(),
}

_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key")
_LARGEST_REQUEST = 256 * 2**20


class FakeProvider:
    """Serves inside a `with` block. `script`, `latency` and `key` can be changed meanwhile."""

    def __init__(
        self,
        script: Script | None = None,
        *,
        latency: float = 0,
        rpm: float | None = None,
        tpm: float | None = None,
        enforce: Enforcement = "bucket",
        window: float = 1,
        burst: float | None = None,
        tokens_counted: Counting = "used",
        limit_headers: bool = True,
        retry_after: bool = True,
        key: str | None = None,
        parallel: int | None = None,
        port: int = 0,
        ssl: SSLContext | None = None,
        record: bool = True,
    ) -> None:
        self.script: Script = script or (lambda request: request.prompt)
        self.latency = latency
        self.key = key
        self.port = port
        self.routes = [web.get("/stats", self._stats)]
        """Served before the four APIs. Add to it before starting."""
        self.batches = Batches()
        self.requests: list[Request] = []
        self.calls = 0
        """Every well-formed request, whatever became of it."""
        self.refused = 0
        self.answered = 0
        self.tokens = 0
        self.active = 0
        self.peak = 0
        self._gate = Gate(
            Quota(rpm, tpm, enforce, window, burst, tokens_counted, limit_headers, retry_after)
        )
        self._parallel = parallel
        self._slots: AbstractAsyncContextManager[None] = nullcontext()
        self._ssl = ssl
        self._record = record
        self._seen: Counter[int] = Counter()
        self._listener: Listener | None = None
        self._script_error: Exception | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._script_error is not None:
            raise self._script_error

    def start(self) -> None:
        """Listen, on the same port as before."""
        if self._listener is not None:
            return
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.add_routes(self.routes)
        for kind in (OpenAIRoutes, AnthropicRoutes, GeminiRoutes):
            app.add_routes(kind(self, DIALECTS).routes())
        for api, dialect in DIALECTS.items():
            app.router.add_post(dialect.root + dialect.route, partial(self._handle, api))
        # Any other prefix works too, such as Azure's or a gateway's.
        for api, dialect in DIALECTS.items():
            app.router.add_post(
                "/{prefix:(?:.*/)?}" + dialect.route[1:], partial(self._handle, api)
            )
        if self._parallel:
            self._slots = asyncio.Semaphore(self._parallel)
        self._listener = Listener(app, self.port, self._ssl)
        self.port = self._listener.port

    def stop(self) -> None:
        """Drop all connections and refuse new ones. The counts are kept."""
        listener, self._listener = self._listener, None
        if listener is not None:
            listener.close()

    def url(self, api: Api = "openai") -> str:
        """The base URL, in the form that the API's own SDK takes."""
        return f"{'https' if self._ssl else 'http'}://{HOST}:{self.port}{DIALECTS[api].root}"

    def set_quota(self, **changes: Any) -> None:
        """Change any of the constructor's quota options. The new quota starts unused."""
        self._gate = Gate(replace(self._gate.quota, **changes))

    def receive(self, api: Api, body: Any, model: str | None = None, **known: Any) -> Request:
        """Read a request's body and count it. Raises ValueError if the API would refuse it."""
        dialect = DIALECTS[api]
        try:
            model = model or body["model"]
            messages, max_tokens = dialect.messages(body), dialect.max_tokens(body)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"A field is missing or has the wrong type: {error}") from None
        if not isinstance(max_tokens, int | None):
            raise ValueError("The token cap must be an integer.")
        attempt = 0
        if self._record:
            identity = hash((model, jsonio.dumps(body, sort_keys=True)))
            attempt = self._seen[identity]
            self._seen[identity] += 1
        known.setdefault("stream", bool(body.get("stream")))
        request = Request(
            api, model, messages, body, max_tokens, attempt=attempt, time=time.monotonic(), **known
        )
        self.calls += 1
        if self._record:
            self.requests.append(request)
        return request

    async def consult(self, request: Request) -> Answer | Fault:
        """Run the script. If it raises, the caller gets a 500 and the `with` block the error."""
        try:
            returned = self.script(request)
            result: object = await returned if isawaitable(returned) else returned
            if isinstance(result, str):
                return Answer(result)
            if isinstance(result, Answer | Fault):
                return result
            raise TypeError(f"a script must return text, an Answer or a Fault, not {result!r}")
        except Exception as error:
            self._script_error = self._script_error or error
            return Fault(500, f"The script raised {error!r}.")

    def count_answer(self, usage: Usage) -> None:
        self.answered += 1
        self.tokens += (usage.input or 0) + (usage.output or 0)

    def check_key(self, api: Api, http: web.Request) -> Fault | None:
        """A wrong key is echoed in full, as careless servers do."""
        if self.key is None:
            return None
        given = _keys_given(http)
        if self.key in given:
            return None
        message = f"Incorrect API key provided: {', '.join(filter(None, given)) or 'none'}."
        if api == "gemini":
            return Fault(400, message, code="API_KEY_INVALID")
        return Fault(401, message)

    async def _handle(self, api: Api, http: web.Request) -> web.StreamResponse:
        dialect, route = DIALECTS[api], http.match_info
        known: dict[str, Any] = {"headers": http.headers, "path": http.path_qs}
        if "method" in route:
            known["stream"] = route["method"].startswith("stream")
        try:
            body = jsonio.loads(await http.read())
            request = self.receive(api, body, route.get("model"), **known)
        except ValueError as error:
            return error_response(dialect, Fault(400, str(error)), {})
        if fault := self.check_key(api, http):
            return error_response(dialect, fault, {})

        gate = self._gate
        refusal = gate.admit(request.input_tokens, request.max_tokens, request.time)
        headers = dialect.limit_headers(gate.standings(request.time))
        if refusal:
            self.refused += 1
            return error_response(dialect, _too_many(request, refusal, gate.quota), headers)

        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            async with self._slots:
                result = await self.consult(request)
                if delay := self.latency + result.delay:
                    await asyncio.sleep(delay)
                if isinstance(result, Answer):
                    usage = result.usage(request)
                    gate.settle(usage.output or 0, time.monotonic())
                    self.count_answer(usage)
                return await deliver(http, dialect, request, result, headers)
        finally:
            self.active -= 1

    async def _stats(self, _: web.Request) -> web.Response:
        names = ("calls", "refused", "answered", "tokens", "active", "peak")
        return web.json_response({name: getattr(self, name) for name in names})


def _keys_given(http: web.Request) -> list[str]:
    scheme, _, credentials = http.headers.get("authorization", "").partition(" ")
    given = [credentials]
    if scheme == "Basic":
        given = base64.b64decode(credentials).decode(errors="replace").split(":", 1)
    return [*given, *(http.headers.get(name, "") for name in _KEY_HEADERS), *http.query.values()]


def _too_many(request: Request, refusal: Refusal, quota: Quota) -> Fault:
    too_large = math.isinf(refusal.wait)
    message = f"{'Request too large' if too_large else 'Rate limit reached'} for {request.model}"
    message += f" on {refusal.kind} per min"
    if quota.limit_headers:
        message += f": Limit {refusal.limit:g}, Requested {refusal.amount:g}"
    wait = refusal.wait if quota.retry_after and not too_large else None
    return Fault(429, f"{message}.", retry_after=wait)
