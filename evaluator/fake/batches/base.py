"""What the fake's batch APIs share: keys, faults, and running the script over a batch."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, TypeAlias

from aiohttp import web

from evaluator import jsonio
from evaluator.fake.apis.base import Dialect, Json
from evaluator.fake.batches.state import Batch, Step, shuffled
from evaluator.fake.delivery import deliver
from evaluator.fake.script import Answer, Fault, Request
from evaluator.providers.settings import Api

if TYPE_CHECKING:
    from evaluator.fake.server import FakeProvider

Handler: TypeAlias = Callable[[web.Request], Awaitable[web.Response]]
QUEUE_FULL = Fault(429, "Enqueued token limit reached.", code="token_limit_exceeded")


class Refusal(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class BatchRoutes(ABC):
    apis: ClassVar[tuple[Api, ...]]
    id_prefix: ClassVar[str]

    def __init__(self, fake: "FakeProvider", dialects: Mapping[Api, Dialect]) -> None:
        self.fake, self.batches, self.dialects = fake, fake.batches, dialects
        self._ending = asyncio.Lock()

    @abstractmethod
    def routes(self) -> list[web.RouteDef]: ...

    @abstractmethod
    def describe(self, batch: Batch, http: web.Request) -> Json: ...

    @abstractmethod
    def line(self, batch: Batch, custom_id: str, result: Answer | Fault | None) -> Json: ...

    def route(self, method: str, path: str, step: Step, handler: Handler) -> web.RouteDef:
        api = self.apis[0]

        async def guarded(http: web.Request) -> web.StreamResponse:
            await (http.post() if http.content_type == "multipart/form-data" else http.read())
            response, fault = None, self.fake.check_key(api, http) or self.batches.before(step)
            try:
                if fault is None:
                    response = await handler(http)
                    fault = self.batches.after(step)
            except Refusal as refusal:
                fault = refusal.fault
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                fault = Fault(400, f"The request is not valid: {error}")
            if response is not None and fault is None:
                return response
            assert fault is not None
            if response is not None and fault.manner == "cut":
                return await _send_half(http, response)
            return await deliver(http, self.dialects[api], Request(api, "", [], {}), fault, {})

        return web.route(method, path, guarded)

    def create(
        self, api: Api, calls: Iterable[tuple[str, Json]], fields: Json, model: str | None = None
    ) -> Batch:
        requests: dict[str, Request] = {}
        for custom_id, body in calls:
            if custom_id in requests or not re.fullmatch(r"[\w-]{1,64}", custom_id, re.ASCII):
                raise ValueError(f"the id {custom_id} is repeated or malformed")
            if body.get("stream"):
                raise ValueError("a batch cannot stream")
            requests[custom_id] = self.fake.receive(api, body, model)
        if len({request.model for request in requests.values()}) != 1:
            raise ValueError("a batch needs calls, all to one model")
        batch = Batch(f"{self.id_prefix}{len(self.batches.created) + 1}", api, requests, fields)
        self.batches.created.append(batch)
        return batch

    def require_room(self, calls: int) -> None:
        if not self.batches.has_room_for(calls):
            raise Refusal(QUEUE_FULL)

    async def find(self, batch_id: str) -> Batch:
        for batch in self.batches.created:
            if batch.id == batch_id and batch.api in self.apis:
                await self.advance(batch)
                return batch
        raise Refusal(Fault(404, f"There is no batch {batch_id}.", code="not_found"))

    async def get(self, http: web.Request) -> web.Response:
        return web.json_response(self.describe(await self.find(http.match_info["id"]), http))

    async def cancel(self, http: web.Request) -> web.Response:
        batch = await self.find(http.match_info["id"])
        if batch.state is not None:
            raise ValueError("the batch has ended")
        batch.end("cancelled", batch.answered)
        return web.json_response(self.describe(batch, http))

    async def page(
        self, http: web.Request, after: str | None, size: str | None
    ) -> tuple[list[Json], str | None]:
        """Newest first. Also gives the last id, if more follow."""
        own = [batch for batch in reversed(self.batches.created) if batch.api in self.apis]
        start = [batch.id for batch in own].index(after) + 1 if after else 0
        end = start + min(int(size or 20), self.batches.page_size)
        for batch in own[start:end]:
            await self.advance(batch)
        described = [self.describe(batch, http) for batch in own[start:end]]
        return described, own[end - 1].id if end < len(own) else None

    async def advance(self, batch: Batch) -> None:
        # Shielded, or a client that hangs up would have the script run twice.
        await asyncio.shield(self._finish(batch))

    async def _finish(self, batch: Batch) -> None:
        async with self._ending:
            if batch.state is not None or (batch.ending is None and self.batches.held):
                return
            results: dict[str, Answer | Fault | None] = dict.fromkeys(batch.requests)
            for custom_id, request in list(batch.requests.items())[: batch.answered]:
                results[custom_id] = result = await self.fake.consult(request)
                if isinstance(result, Answer):
                    self.fake.count_answer(result.usage(request))
            batch.ending = batch.ending or "completed"
            batch.results = [] if batch.ending == "failed" else list(results.items())

    def results(self, batch: Batch, kinds: tuple[type, ...] = (object,)) -> web.Response:
        if batch.results is None:
            raise Refusal(Fault(404, "The batch has no results yet.", code="not_found"))
        lines = [self.line(batch, *each) for each in batch.results if isinstance(each[1], kinds)]
        body = b"".join(jsonio.dumps(line) + b"\n" for line in self.batches.edit(shuffled(lines)))
        return web.Response(body=body, content_type="application/octet-stream")

    def document(self, batch: Batch, custom_id: str, result: Answer | Fault) -> Json:
        dialect = self.dialects[batch.api]
        if isinstance(result, Fault):
            return dialect.error(result)
        return dialect.reply(batch.requests[custom_id], result)


def count_of(batch: Batch, kind: type) -> int:
    return sum(isinstance(result, kind) for _, result in batch.results or ())


def lines_of(file: bytes) -> list[Json]:
    return [jsonio.loads(line) for line in file.splitlines()]


async def _send_half(http: web.Request, whole: web.Response) -> web.StreamResponse:
    assert isinstance(whole.body, bytes)
    half = web.StreamResponse(headers={"content-length": str(len(whole.body))})
    await half.prepare(http)
    await half.write(whole.body[: len(whole.body) // 2])
    if http.transport:
        http.transport.close()
    return half
