"""The fake provider: checks a request's key and quota, asks the script, and keeps count."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from ssl import SSLContext
from typing import Any, Self

from aiohttp import web

from evaluator.core import jsonio
from evaluator.core.listener import HOST, Listener
from evaluator.fake.apis import BASE_MODEL_ROUTES, DIALECTS
from evaluator.fake.batches.anthropic import AnthropicRoutes
from evaluator.fake.batches.gemini import GeminiRoutes
from evaluator.fake.batches.openai import OpenAIRoutes
from evaluator.fake.batches.state import Batches
from evaluator.fake.delivery import deliver
from evaluator.fake.quota import Quota, QuotaEnforcer
from evaluator.fake.responder import Responder
from evaluator.fake.script import Answer, Fault, Request
from evaluator.providers.settings import Api

_LARGEST_REQUEST = 256 * 2**20


@dataclass(kw_only=True, eq=False, repr=False)
class FakeProvider(Responder, Quota):
    """Serves inside a `with` block. `script`, `latency` and `key` can be changed meanwhile."""

    latency: float = 0
    parallel: int | None = None
    port: int = 0
    ssl: SSLContext | None = None

    def __post_init__(self) -> None:
        Responder.__post_init__(self)
        Quota.__post_init__(self)
        self.routes = [web.get("/stats", self._stats)]
        """Served before the four APIs. Add to it before starting."""
        self.batches = Batches()
        self.refused = 0
        self.active = 0
        self.peak = 0
        self._enforcer = QuotaEnforcer(self)
        self._slots: AbstractAsyncContextManager[None] = nullcontext()
        self._listener: Listener | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self.script_error is not None:
            raise self.script_error

    def start(self) -> None:
        """Listen, on the same port as before."""
        if self._listener is not None:
            return
        app = web.Application(client_max_size=_LARGEST_REQUEST)
        app.add_routes(self.routes)
        for kind in (OpenAIRoutes, AnthropicRoutes, GeminiRoutes):
            app.add_routes(kind(self, self.batches).routes())
        prefix = "/{prefix:(?:.*/)?}"  # any works, such as Azure's or a gateway's
        for api, dialect in DIALECTS.items():
            for route in (dialect.route, *dialect.cloud_routes):
                app.router.add_post(prefix + route, partial(self._handle, api, None))
        for route in BASE_MODEL_ROUTES:
            app.router.add_post(prefix + route, partial(self._handle, "openai", route))
        if self.parallel:
            self._slots = asyncio.Semaphore(self.parallel)
        self._listener = Listener(app, self.port, self.ssl)
        self.port = self._listener.port

    def stop(self) -> None:
        """Drop all connections and refuse new ones. The counts are kept."""
        listener, self._listener = self._listener, None
        if listener is not None:
            listener.close()

    def url(self, api: Api = "openai") -> str:
        """The base URL, in the form that the API's own SDK takes."""
        return f"{'https' if self.ssl else 'http'}://{HOST}:{self.port}{DIALECTS[api].root}"

    def set_quota(self, **changes: Any) -> None:
        """Change any of the constructor's quota options. The new quota starts unused."""
        Quota(**changes)  # raises for a wrong name or value
        vars(self).update(changes)
        self._enforcer = QuotaEnforcer(self)

    async def _handle(self, api: Api, route: str | None, http: web.Request) -> web.StreamResponse:
        parts = http.match_info
        known: dict[str, Any] = {"headers": http.headers, "path": http.path_qs, "route": route}
        if "method" in parts:
            known["stream"] = parts["method"].startswith("stream")
        try:
            body = jsonio.loads(await http.read())
            request = self.receive(api, body, parts.get("model"), **known)
        except ValueError as error:
            return await deliver(http, Request(api, "", [], {}), Fault(400, str(error)), {})
        if fault := self.check_key(api, http):
            return await deliver(http, request, fault, {})

        enforcer = self._enforcer
        refusal = enforcer.admit(request.input_tokens, request.max_tokens, request.time)
        headers: dict[str, str] = {}
        for status in enforcer.statuses(request.time).values():
            headers |= DIALECTS[api].limit_headers(status)
        if refusal:
            self.refused += 1
            return await deliver(http, request, refusal, headers)

        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            async with self._slots:
                result = await self.consult(request)
                if delay := self.latency + result.delay:
                    await asyncio.sleep(delay)
                if isinstance(result, Answer):
                    result = self.cache.bill(request, result, request.time)
                    usage = result.usage(request)
                    enforcer.count_output(usage.output or 0, time.monotonic())
                    self.count_answer(usage)
                return await deliver(http, request, result, headers)
        finally:
            self.active -= 1

    async def _stats(self, _: web.Request) -> web.Response:
        names = ("calls", "refused", "answered", "tokens", "active", "peak")
        return web.json_response({name: getattr(self, name) for name in names})
