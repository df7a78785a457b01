"""One attempt over HTTP. It has a total deadline, follows no redirect and never raises."""

import socket
import ssl
from contextlib import AsyncExitStack, suppress
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from evaluator.core.calls import Cause, Failure, Reply
from evaluator.core.errors import InputError
from evaluator.core.messages import Message
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.deadlines import Deadlines
from evaluator.engine.backends.media_body import request_body
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.limits import read_limits
from evaluator.providers.wires import Wire

MAX_REPLY_BYTES = 64 * 2**20  # after decompression
CONNECTION_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_CONNECT_SECONDS = 30
# So that a connection which died while the laptop slept is noticed long before the deadline.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
OVERSIZED = Failure(Cause.OVERSIZED, f"the reply exceeds {MAX_REPLY_BYTES >> 20} MiB")


def trust(endpoint: Endpoint) -> ssl.SSLContext | bool:
    """Load the endpoint's `ca_file`. True stands for the system's authorities alone."""
    file = endpoint.settings.ca_file
    if file is None:
        return True
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(file)
    except OSError as error:
        raise InputError(
            f"providers.{endpoint.name}.ca_file: cannot read {file} ({error.strerror}). "
            "Name a PEM file of certificates."
        ) from None
    return context


def open_session(
    endpoint: Endpoint, resources: AsyncExitStack, *, read: float | None = None, reuse: bool = True
) -> aiohttp.ClientSession:
    """Open a session that closes with `resources`. `read` is the longest silence, in seconds."""
    # Below the deadline, so that a host which drops packets is unreachable and not merely slow.
    connecting = min(endpoint.settings.timeout * 0.9, _CONNECT_SECONDS)
    session = aiohttp.ClientSession(
        # The pool has no limit of its own: waiting for a connection would count against a deadline.
        connector=aiohttp.TCPConnector(
            limit=0, ssl=trust(endpoint), socket_factory=_socket, force_close=not reuse
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=connecting, sock_read=read),
        proxy=endpoint.proxy,
    )
    resources.push_async_callback(session.close)
    return session


async def read_body(response: aiohttp.ClientResponse) -> bytes | None:
    """Read a whole body. Return None if it is larger than `MAX_REPLY_BYTES`."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            response.close()
            return None
    return bytes(body)


def _socket(address: Any) -> socket.socket:
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEP_ALIVE.items():
        with suppress(AttributeError, OSError):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return opened


class HttpSender:
    """Makes one lane's attempts, over a pool of connections of its own."""

    def __init__(self, endpoint: Endpoint, resources: AsyncExitStack) -> None:
        self._endpoint, self._session = endpoint, open_session(endpoint, resources)
        self._parsed: dict[Wire, tuple[URL, CIMultiDict[str]]] = {}
        self._deadlines = Deadlines(endpoint.settings.timeout, queues=endpoint.may_queue)

    async def send(self, wire: Wire, messages: list[Message]) -> Attempt:
        deadline, replied = self._deadlines.start(), False
        try:
            async with deadline:
                attempt = await self._exchange(wire, messages)
            replied = isinstance(attempt[0], Reply)
            return attempt
        except CONNECTION_ERRORS as error:
            return connection_failure(error, self._endpoint), None
        finally:
            self._deadlines.end(deadline, replied=replied)

    async def _exchange(self, wire: Wire, messages: list[Message]) -> Attempt:
        if wire not in self._parsed:
            self._parsed[wire] = URL(wire.url), CIMultiDict(wire.headers)
        url, headers = self._parsed[wire]
        data = request_body(wire, messages) if wire.method == "POST" else None
        async with self._session.request(
            wire.method, url, data=data, headers=headers, allow_redirects=False
        ) as response:
            limits = read_limits(response.headers, self._endpoint.preset)
            stream = wire.stream() if wire.streams and response.status == 200 else None
            content, body, size = response.content, bytearray(), 0
            while not content.at_eof():
                chunk = await content.readany()
                size += len(chunk)
                if size > MAX_REPLY_BYTES:
                    response.close()
                    return OVERSIZED, limits
                if stream is None:
                    body += chunk
                else:
                    stream.feed(chunk)
        if stream is not None:
            return stream.finish(), limits
        return wire.decode(response.status, response.headers, bytes(body)), limits


def connection_failure(error: Exception, endpoint: Endpoint, ca_setting: str = "") -> Failure:
    """Describe one of the `CONNECTION_ERRORS`."""
    # Never str() or repr() of the error as a whole: some quote the URL or the headers.
    where, ca_setting = endpoint.public_url, ca_setting or f"providers.{endpoint.name}.ca_file"
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return Failure(
                Cause.ADDRESS,
                f"the certificate of {where} is not trusted "
                f"({getattr(error.certificate_error, 'verify_message', 'invalid')}). For a "
                f"private authority, set {ca_setting}",
            )
        case aiohttp.ClientHttpProxyError():
            cause = Cause.AUTH if error.status in (401, 403, 407) else Cause.UNREACHABLE
            return Failure(cause, f"the proxy answered {error.status}", error.status)
        case aiohttp.ClientConnectorError():
            via = " through the proxy" if endpoint.proxy else ""
            reason = endpoint.redact(error.os_error.strerror or type(error).__name__)
            return Failure(Cause.UNREACHABLE, f"cannot connect to {where}{via}: {reason}")
        case aiohttp.ConnectionTimeoutError():
            return Failure(Cause.UNREACHABLE, f"cannot connect to {where}: timed out")
        case TimeoutError():
            seconds = endpoint.settings.timeout
            return Failure(Cause.TIMEOUT, f"no complete reply within the timeout of {seconds:g} s")
    return Failure(Cause.CONNECTION, f"the connection broke ({type(error).__name__})")
