"""Sends an answer or a fault over the connection."""

import asyncio
import gzip
import math
import socket
import struct
from contextlib import suppress
from functools import lru_cache

from aiohttp import web

from evaluator.core import jsonio
from evaluator.fake.apis import dialect_of
from evaluator.fake.script import Answer, Fault, Request

_JSON = {"content-type": "application/json"}
_EVENTS = {"content-type": "text/event-stream"}
_UNFINISHED = Answer("This reply never arrives in full.")


async def deliver(
    http: web.Request, request: Request, result: Answer | Fault, headers: dict[str, str]
) -> web.StreamResponse:
    """Send a result in the format of the request's API, with `headers` about the quota."""
    dialect = dialect_of(request.api, request.route)
    usual = headers | (_EVENTS if request.stream else _JSON)
    if isinstance(result, Answer):
        chunks = _chunks(request, result)
        if not request.stream:
            return web.Response(body=chunks[0], headers=usual)
        return await _send(http, usual, chunks)

    match result.manner:
        case "error":
            if (seconds := result.retry_after) is not None:
                for name in dialect.wait_headers:
                    headers[name] = str(math.ceil(seconds * (1000 if name.endswith("ms") else 1)))
            body, headers = jsonio.dumps(dialect.error(result)), _JSON | headers
            return web.Response(
                status=result.status, body=body, headers={**headers, **result.headers}
            )
        case "raw":
            return web.Response(status=result.status, body=result.body, headers=result.headers)
        case "inside_200":
            error = dialect.error_inside_200(request, result)
            if not request.stream:
                return web.Response(body=jsonio.dumps(error), headers=usual)
            opening = _chunks(request, _UNFINISHED)[0]
            return await _send(http, usual, [opening, dialect.frame(error)])
        case "bomb":
            body = await asyncio.to_thread(_bomb, int(result.amount))
            return web.Response(body=body, headers=usual | {"content-encoding": "gzip"})
        case "cut":
            return await send_half(http, usual, b"".join(_chunks(request, _UNFINISHED)))
        case "drip":
            response = await _send(http, usual, [])
            with suppress(ConnectionError):
                while True:
                    await response.write(b"\n")
                    await asyncio.sleep(result.amount)
        case "reset" if http.transport:
            # Lingering for no time makes the close a reset instead of an orderly end.
            with suppress(OSError):
                connection = http.transport.get_extra_info("socket")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            http.transport.abort()
    # The handler is cancelled once either side has hung up.
    never: asyncio.Future[web.Response] = asyncio.Future()
    return await never


async def send_half(http: web.Request, headers: dict[str, str], body: bytes) -> web.StreamResponse:
    response = await _send(http, headers, [body[: len(body) // 2]])
    if http.transport:
        http.transport.close()
    return response


def _chunks(request: Request, answer: Answer) -> list[bytes]:
    dialect = dialect_of(request.api, request.route)
    if not request.stream:
        return [jsonio.dumps(dialect.reply(request, answer))]
    return [*map(dialect.frame, dialect.events(request, answer)), dialect.last_event]


async def _send(
    http: web.Request, headers: dict[str, str], chunks: list[bytes]
) -> web.StreamResponse:
    response = web.StreamResponse(headers=headers)
    with suppress(ConnectionError):
        await response.prepare(http)
        for chunk in filter(None, chunks):
            await response.write(chunk)
    return response


@lru_cache(maxsize=4)
def _bomb(size: int) -> bytes:
    return gzip.compress(bytes(size))
