"""The HTTP server. It listens on loopback, answers only to loopback's names, and only reads.

A run's objects are not made for threads, so all work on them is done by one worker thread, and
never by the event loop. Light work on files has other threads, so it need not wait for scoring.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from evaluator.core import jsonio
from evaluator.core.errors import InputError, StorageError
from evaluator.core.listener import HOST
from evaluator.core.wording import printable
from evaluator.report.html.media import OTHER, medium_file, medium_type
from evaluator.results.measure import Entry
from evaluator.viewer import pages
from evaluator.viewer.changes import Changes, listed_versions
from evaluator.viewer.progress import progress
from evaluator.viewer.rows import Listing, Query
from evaluator.viewer.served_run import NotStarted, ServedRun, ServedRuns

T = TypeVar("T")
_HOST_NAMES = (HOST, "localhost", "::1")  # with any port, since a tunnel may change it
_PAGE_SECONDS = 10.0  # after which a page that is not ready says so
_MAX_ITEMS = 50  # in one answer
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # pages add their own policy
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Routes:
    """Answers the requests for some runs' pages and rows."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._runs = ServedRuns(addresses)
        self._worker = ThreadPoolExecutor(1)
        self._opening: dict[str, asyncio.Future[bytes]] = {}
        # Only the latest of each is kept, since either may hold a few numbers per row.
        self._listing: Listing | None = None
        self._changes: Changes | None = None

    def application(self) -> web.Application:
        app = web.Application(middlewares=[_guarded])
        app.router.add_get("/", self._home)
        app.router.add_get("/runs/{name}/", self._page)
        app.router.add_get("/runs/{name}/media/{digest}", self._medium)
        for answer in (self.progress, self.rows, self.changes, self.versions, self.report):
            app.router.add_get(f"/runs/{{name}}/{answer.__name__}.json", answer)
        app.on_response_prepare.append(_add_headers)
        app.on_cleanup.append(self._stop)
        return app

    async def _stop(self, app: web.Application) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def progress(self, request: web.Request) -> web.Response:
        return _json(await asyncio.to_thread(progress, await self._served(request)))

    async def report(self, request: web.Request) -> web.Response:
        served = await self._served(request)
        return await self._on_worker(lambda: _json(served.latest().report.to_json()))

    async def versions(self, request: web.Request) -> web.Response:
        served = await self._served(request)
        return await self._on_worker(lambda: _json({"versions": listed_versions(served)}))

    async def rows(self, request: web.Request) -> web.Response:
        served, span = await self._served(request), _span(request)
        query = [each for each in request.query.items() if each[0] not in ("from", "count")]
        return await self._on_worker(lambda: _json(self._listed(served, query).page(*span)))

    async def changes(self, request: web.Request) -> web.Response:
        a, b = await self._served(request), await self._named(request.query.get("against", ""))
        pair = _integer(request, "pair") if "pair" in request.query else None
        view = pair, request.query.get("ahead"), *_span(request)
        return await self._on_worker(lambda: _json(self._compared(a, b).page(*view)))

    def _listed(self, served: ServedRun, query: Query) -> Listing:
        snapshot, last = served.shown(), self._listing
        if last is None or (last.snapshot, last.query) != (snapshot, query):
            self._listing = last = None
            self._listing = last = Listing(snapshot, query)
        return last

    def _compared(self, a: ServedRun, b: ServedRun) -> Changes:
        snapshots = a.shown(), b.latest()
        if self._changes is None or self._changes.snapshots != snapshots:
            self._changes = Changes((a.name, b.name), *snapshots)
        return self._changes

    def _refreshed_page(self, served: ServedRun) -> bytes:
        if served.page and served.page[0] != served.stamp():
            self._listing = self._changes = None  # or they would keep the old snapshot in memory
        return pages.run_page(served, self._runs)

    async def _home(self, request: web.Request) -> web.Response:
        if len(self._runs.given) == 1:
            raise web.HTTPFound(pages.url_of(*self._runs.given))
        return _html(await asyncio.to_thread(pages.runs_page, self._runs))

    async def _page(self, request: web.Request) -> web.Response:
        served = await self._served(request)
        if (page := self._opening.get(served.name)) is None:
            page = asyncio.ensure_future(self._on_worker(partial(self._refreshed_page, served)))
            self._opening[served.name] = page
            page.add_done_callback(partial(self._opened, served.name))
        await asyncio.wait([page], timeout=_PAGE_SECONDS)
        if not page.done():
            said = "Its replies are being scored. That takes about two minutes for a million."
            return _html(pages.notice_page(f"Opening {served.name}", said, retries=True), 202)
        return _html(page.result())

    def _opened(self, name: str, page: asyncio.Future[bytes]) -> None:
        del self._opening[name]
        if not page.cancelled():
            page.exception()  # or asyncio would log one that nobody waited for

    async def _medium(self, request: web.Request) -> web.StreamResponse:
        served, digest = await self._served(request), request.match_info["digest"]
        path = await asyncio.to_thread(lambda: medium_file(served.folder(), digest))
        if path is None:
            raise web.HTTPNotFound(text="This run has no such medium.")
        kind = await asyncio.to_thread(medium_type, path)
        headers = {"Content-Type": kind, "Content-Security-Policy": "default-src 'none'; sandbox"}
        if kind == OTHER:
            headers["Content-Disposition"] = "attachment"
        return web.Response(body=await asyncio.to_thread(path.read_bytes), headers=headers)

    async def _served(self, request: web.Request) -> ServedRun:
        return await self._named(request.match_info["name"])

    async def _named(self, name: str) -> ServedRun:
        if (served := await asyncio.to_thread(self._runs.find, name)) is None:
            raise web.HTTPNotFound(text=printable(f'No run or version is served as "{name}".'))
        return served

    async def _on_worker(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse other host names, by which another site's page could read this one. Explain errors."""
    name = None
    with suppress(ValueError):
        name = urlsplit(f"//{request.headers.get('Host', '')}").hostname
    if name not in _HOST_NAMES:
        raise web.HTTPForbidden(text=f"This server answers only as {HOST} or localhost.")
    try:
        return await handler(request)
    except (InputError, StorageError, OSError) as error:
        said = printable(str(error))
        if not request.path.endswith("/"):
            return web.Response(text=said, status=400)
        if isinstance(error, NotStarted):
            said += " This page opens it when one does."
            return _html(pages.notice_page("Waiting for the run", said, retries=True), 202)
        return _html(pages.notice_page("This run cannot be shown", said, retries=False), 409)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _integer(request: web.Request, name: str, default: int = 0) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f'{name} must be a whole number, and is "{text}".')
    return int(text)


def _span(request: web.Request) -> tuple[int, int]:
    return _integer(request, "from"), min(_integer(request, "count", 10), _MAX_ITEMS)


def _json(fields: Entry) -> web.Response:
    return web.Response(body=jsonio.dumps(fields), content_type="application/json")


def _html(page: bytes, status: int = 200) -> web.Response:
    return web.Response(body=page, status=status, content_type="text/html", charset="utf-8")
