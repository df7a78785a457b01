"""One model's batch API over HTTP. Calls stream up and results down, and the key stays on its host.

Whatever is safe to repeat is retried. Creating a batch is tried once, since it is not.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TypeVar

import aiohttp
from yarl import URL

from evaluator.core import jsonio
from evaluator.core.calls import Action, Cause, Failure
from evaluator.engine.backends.http import (
    CONNECTION_ERRORS,
    MAX_REPLY_BYTES,
    connection_failure,
    open_session,
    read_body,
)
from evaluator.engine.batch.pending import PendingBatch
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.batches import BATCH_APIS
from evaluator.providers.batches.base import BatchResult, HttpRequest, HttpResponse, Remote
from evaluator.providers.documents import WRONG_SHAPE, parse
from evaluator.store.status import LaneStatus

T = TypeVar("T")

_FIRST_BACKOFF, MAX_BACKOFF = 0.25, 20.0  # seconds
_LONGEST_RETRY_AFTER = 600.0
_SLOWEST_UPLOAD = 50_000  # bytes a second
_MAX_REDIRECTS = 5


class BatchError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure

    @property
    def is_refusal(self) -> bool:
        """Whether the request surely had no effect."""
        cause, _, status, *_ = self.failure
        if status is None or cause is Cause.UNREACHABLE:
            return cause in (Cause.UNREACHABLE, Cause.ADDRESS)
        refused = status in (301, 307, 308) or 400 <= status < 500
        return refused and cause not in (Cause.TIMEOUT, Cause.SERVER)


class Client:
    """The requests of one model's batch API. Each raises `BatchError` if it fails."""

    def __init__(self, model: ResolvedModel, status: LaneStatus, resources: AsyncExitStack) -> None:
        self.model, self.status, self._endpoint = model, status, model.endpoint
        self.api = BATCH_APIS[model.endpoint.api](model.endpoint, model.own_name)
        # A fresh connection each time: creating a batch over a stale one would leave it in doubt.
        timeout = model.endpoint.settings.timeout
        self._session = open_session(model.endpoint, resources, read=timeout, reuse=False)

    async def upload(self, pending: PendingBatch) -> HttpRequest:
        """Upload the calls, and return the request that creates the batch."""
        send = partial(self._send, pending=pending)
        return await self.retrying(partial(self.api.upload, pending.name, pending.size, send))

    async def create(self, creation: HttpRequest, pending: PendingBatch) -> Remote:
        attempt = partial(self._read, creation, self.api.read_batch, pending)
        return await self.retrying(attempt, once=True)

    async def get(self, batch_id: str) -> Remote:
        request = HttpRequest("GET", self.api.batch_url(batch_id))
        return await self.retrying(partial(self._read, request, self.api.read_batch))

    async def cancel(self, batch_id: str) -> None:
        url = self.api.batch_url(batch_id, self.api.cancel_suffix)
        await self.retrying(partial(self._send, HttpRequest("POST", url)))

    async def page(
        self, cursor: str | None = None, *, once: bool = False
    ) -> tuple[list[Remote], str | None]:
        """Return some of the account's batches, newest first, and the cursor of the rest."""
        request = HttpRequest("GET", self.api.page_url(cursor))
        return await self.retrying(partial(self._read, request, self.api.read_page), once=once)

    async def results(self, remote: Remote, take: Callable[[BatchResult], object]) -> None:
        """Pass each result to `take`, maybe more than once: a download that breaks starts over."""
        for url in remote.result_urls:
            await self.retrying(partial(self._download, URL(url), take))

    async def is_served(self) -> bool:
        """Return False only if the server has no batch API. An outage must not double the price."""
        try:
            await self.page(once=True)
        except BatchError as error:
            cause, _, status, *_ = error.failure
            return status != 501 and cause not in (Cause.NO_MODEL, Cause.REJECTED, Cause.MALFORMED)
        return True

    async def retrying(
        self, attempt: Callable[[], Awaitable[T]], *, once: bool = False, max_429s: float = math.inf
    ) -> T:
        """Repeat an attempt while its failure is transient, up to the provider's `max_retries`."""
        retries, backoff = 0, _FIRST_BACKOFF
        while True:
            try:
                return await attempt()
            except BatchError as error:
                failure = error.failure
            except CONNECTION_ERRORS as error:
                failure = connection_failure(error, self._endpoint)
            except WRONG_SHAPE:
                where = f"the batch API at {self._endpoint.public_url}"
                failure = Failure(Cause.MALFORMED, f"the answer of {where} cannot be read")
            limit = max_429s if failure.cause is Cause.RATE_LIMIT else math.inf
            limit = min(limit, self._endpoint.settings.max_retries)
            if once or failure.cause.action is not Action.RETRY or retries >= limit:
                raise BatchError(failure)
            self.status.note(failure.cause, failure.message)
            stated = min(failure.retry_after or 0, _LONGEST_RETRY_AFTER)
            await asyncio.sleep(min(backoff, MAX_BACKOFF) + stated)
            retries, backoff = retries + 1, backoff * 2

    async def _read(
        self, request: HttpRequest, reader: Callable[..., T], pending: PendingBatch | None = None
    ) -> T:
        return reader((await self._send(request, pending)).document)

    async def _send(
        self, request: HttpRequest, pending: PendingBatch | None = None
    ) -> HttpResponse:
        headers, seconds = (
            {**self.api.wire.headers, **request.headers},
            self._endpoint.settings.timeout,
        )
        body: bytes | AsyncIterator[bytes] | None = request.head or None
        if request.carries_calls and pending is not None:
            body = pending.stream(request.head, request.tail)
            headers["content-length"] = str(len(request.head) + pending.size + len(request.tail))
            seconds += pending.size / _SLOWEST_UPLOAD
        async with (
            asyncio.timeout(seconds),
            self._session.request(
                request.method, request.url, data=body, headers=headers, allow_redirects=False
            ) as response,
        ):
            data = await self._body(response)
        document = jsonio.loads(data) if data else None
        return HttpResponse(response.headers, document)

    async def _download(self, home: URL, take: Callable[[BatchResult], object]) -> None:
        """Follow redirects, as to a storage host, but take no header to another origin."""
        url = home
        for _ in range(_MAX_REDIRECTS):
            headers = self.api.wire.headers if url.origin() == home.origin() else {}
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                target = url.join(URL(response.headers.get("location", "")))
                if response.status // 100 == 3 and target.scheme in ("https", home.scheme):
                    url = target
                    continue
                if response.status != 200:
                    await self._body(response)
                return await self._take_lines(response, take)
        raise BatchError(Failure(Cause.ADDRESS, "the results are redirected without end"))

    async def _take_lines(
        self, response: aiohttp.ClientResponse, take: Callable[[BatchResult], object]
    ) -> None:
        """Skip damaged lines. Raise if there is no good line, or the last is cut off."""
        rest, good, size = bytearray(), 0, 0
        async for chunk in response.content.iter_any():
            size += len(chunk)
            rest += chunk
            if b"\n" in chunk:
                *lines, rest = rest.split(b"\n")
                good += sum(self._take_line(line, take) for line in lines)
                await asyncio.sleep(0)
            if len(rest) > MAX_REPLY_BYTES:
                raise BatchError(Failure(Cause.OVERSIZED, "a line of the results is too long"))
        is_whole = self._take_line(rest, take) if rest.strip() else good or not size
        if not is_whole:
            raise ValueError("the results are incomplete")

    def _take_line(self, line: bytearray, take: Callable[[BatchResult], object]) -> bool:
        try:
            result = self.api.read_result(parse(bytes(line)))
        except WRONG_SHAPE:
            return False
        take(result)
        return True

    async def _body(self, response: aiohttp.ClientResponse) -> bytes:
        """Read a successful response's body, or raise."""
        if (body := await read_body(response)) is None:
            raise ValueError("the response is too large")
        if response.status // 100 != 2:
            outcome = self.api.wire.decode(response.status, response.headers, body)
            refusal = Failure(Cause.REJECTED, "a filter refused the batch", response.status)
            raise BatchError(outcome if isinstance(outcome, Failure) else refusal)
        return body
