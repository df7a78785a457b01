"""What the fake's batch APIs share: keys, faults, and running the script over a batch."""

import asyncio
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from types import UnionType
from typing import ClassVar, TypeAlias

from aiohttp import web

from evaluator.core import jsonio
from evaluator.fake.apis.base import Json
from evaluator.fake.batches.state import Batch, Batches, Step
from evaluator.fake.delivery import deliver, send_half
from evaluator.fake.responder import Responder
from evaluator.fake.script import Answer, Fault, Request
from evaluator.providers.settings import Api

Handler: TypeAlias = Callable[[web.Request], Awaitable[web.Response]]
_QUEUE_FULL = Fault(429, "Enqueued token limit reached.", code="token_limit_exceeded")


class FaultError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class BatchRoutes(ABC):
    """Serves one provider's batch API. A subclass gives its paths and its JSON."""

    apis: ClassVar[tuple[Api, ...]]
    id_prefix: ClassVar[str]
    path: ClassVar[str]
    """Of the list of batches."""
    page_fields: ClassVar[tuple[str, str]]
    """The query's fields for the cursor and for the size of a page."""
    cancel_suffix: ClassVar[str] = "/cancel"
    accepts_when_full: ClassVar[bool] = False
    """A full queue fails a batch after its creation, and does not refuse it."""

    def __init__(self, responder: Responder, batches: Batches) -> None:
        self.responder, self.batches = responder, batches
        self._ending = asyncio.Lock()

    @abstractmethod
    def own_routes(self) -> list[web.RouteDef]:
        """Return the routes that upload, create and download."""

    @abstractmethod
    def describe(self, batch: Batch, http: web.Request) -> Json: ...

    @abstractmethod
    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json: ...

    def routes(self) -> list[web.RouteDef]:
        return [
            *self.own_routes(),
            self.route("GET", self.path, "list", self._list),
            self.route("GET", self.path + "/{id}", "get", self._get),
            self.route("POST", self.path + "/{id}" + self.cancel_suffix, "cancel", self._cancel),
        ]

    def route(self, method: str, path: str, step: Step, handler: Handler) -> web.RouteDef:
        api = self.apis[0]

        async def guarded(http: web.Request) -> web.StreamResponse:
            await (http.post() if http.content_type == "multipart/form-data" else http.read())
            fault = self.responder.check_key(api, http) or self.batches.before(step)
            try:
                if fault is None:
                    # Shielded, or a client that hangs up would have the script run twice.
                    response = await asyncio.shield(handler(http))
                    if (fault := self.batches.after(step)) is None:
                        return response
                    if fault.manner == "cut" and isinstance(body := response.body, bytes):
                        return await send_half(http, {"content-length": str(len(body))}, body)
            except FaultError as error:
                fault = error.fault
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                fault = Fault(400, f"The request is not valid: {error}")
            return await deliver(http, Request(api, "", [], {}), fault, {})

        return web.route(method, path, guarded)

    async def create(
        self, http: web.Request, api: Api, calls: list[tuple[str, Json]], fields: Json
    ) -> web.Response:
        has_room = self.batches.has_room_for(len(calls))
        if not (has_room or self.accepts_when_full):
            raise FaultError(_QUEUE_FULL)
        requests: dict[str, Request] = {}
        model = http.match_info.get("model")
        route = "completions" if fields.get("endpoint") == "/v1/completions" else None
        for custom_id, body in calls:
            if custom_id in requests or not re.fullmatch(r"[\w-]{1,64}", custom_id, re.ASCII):
                raise ValueError(f"the id {custom_id} is repeated or malformed")
            if body.get("stream"):
                raise ValueError("a batch cannot stream")
            requests[custom_id] = self.responder.receive(api, body, model, route=route)
        if len({request.model for request in requests.values()}) != 1:
            raise ValueError("a batch needs calls, all to one model")
        batch = Batch(f"{self.id_prefix}{len(self.batches.created) + 1}", api, requests, fields)
        self.batches.created.append(batch)
        accepted = self.describe(batch, http)
        if not has_room:
            batch.end("failed", error=_QUEUE_FULL)
            await self._advance(batch)
        return web.json_response(accepted)

    def lines_of(self, file: str) -> list[Json]:
        return [jsonio.loads(line) for line in self.batches.files[file].splitlines()]

    async def _find(self, http: web.Request) -> Batch:
        batch_id = http.match_info["id"]
        for batch in self.batches.created:
            if batch.id == batch_id and batch.api in self.apis:
                await self._advance(batch)
                return batch
        raise FaultError(Fault(404, f"There is no batch {batch_id}.", code="not_found"))

    async def _get(self, http: web.Request) -> web.Response:
        return web.json_response(self.describe(await self._find(http), http))

    async def _cancel(self, http: web.Request) -> web.Response:
        batch = await self._find(http)
        if batch.state is not None:
            raise ValueError("the batch has ended")
        batch.end("cancelled", batch.answered)
        return web.json_response(self.describe(batch, http))

    async def _list(self, http: web.Request) -> web.Response:
        after, size = map(http.query.get, self.page_fields)
        own = [batch for batch in reversed(self.batches.created) if batch.api in self.apis]
        start = [batch.id for batch in own].index(after) + 1 if after else 0
        end = start + min(int(size or 20), self.batches.page_size)
        for batch in own[start:end]:
            await self._advance(batch)
        described = [self.describe(batch, http) for batch in own[start:end]]
        return web.json_response(self.page(described, own[end - 1].id if end < len(own) else None))

    def page(self, batches: list[Json], cursor: str | None) -> Json:
        """Write a page of the list. There is a cursor if more pages follow."""
        ends = {"first_id": batches[0]["id"], "last_id": batches[-1]["id"]} if batches else {}
        return {"object": "list", "data": batches, "has_more": cursor is not None, **ends}

    async def _advance(self, batch: Batch) -> None:
        """Run the script over a batch that is due to end."""
        async with self._ending:
            if batch.state is not None or (batch.ending is None and self.batches.held):
                return
            results: dict[str, Answer | Fault | None] = dict.fromkeys(batch.requests)
            for custom_id, request in list(batch.requests.items())[: batch.answered]:
                results[custom_id] = result = await self.responder.consult(request)
                if isinstance(result, Answer):
                    results[custom_id] = result = self.responder.cache.bill(request, result)
                    self.responder.count_answer(result.usage(request))
            batch.ending = batch.ending or "completed"
            batch.results = [] if batch.ending == "failed" else list(results.items())

    async def download(self, http: web.Request, kinds: type | UnionType = object) -> web.Response:
        batch = await self._find(http)
        if batch.results is None:
            raise FaultError(Fault(404, "The batch has no results yet.", code="not_found"))
        lines = [self.line(batch, *each) for each in batch.results if isinstance(each[1], kinds)]
        random.Random(0).shuffle(lines)
        body = b"".join(jsonio.dumps(line) + b"\n" for line in self.batches.edit(lines))
        return web.Response(body=body, content_type="application/octet-stream")
