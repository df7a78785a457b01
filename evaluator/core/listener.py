"""Serves an aiohttp application on loopback from its own thread, for sync and async callers."""

import asyncio
import socket
import sys
import threading
from ssl import SSLContext

from aiohttp import web

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

HOST = "127.0.0.1"
_BACKLOG = 8192  # the system's own maximum still applies


class Listener:
    """Listens from when it is built until `close`."""

    def __init__(self, app: web.Application, port: int, ssl: SSLContext | None = None) -> None:
        listening = socket.create_server((HOST, port), backlog=_BACKLOG)
        self._loop = new_event_loop()
        self._closing = asyncio.Event()
        self.port: int = listening.getsockname()[1]

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve(app, listening, ssl))

        self._thread = threading.Thread(target=run, name="listener", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Drop every connection, as a crash would."""
        self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:  # a script may stop its own server
            self._thread.join()

    async def _serve(
        self, app: web.Application, listening: socket.socket, ssl: SSLContext | None
    ) -> None:
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        await web.SockSite(runner, listening, ssl_context=ssl, backlog=_BACKLOG).start()
        await self._closing.wait()
        for connection in runner.server.connections if runner.server else ():
            if connection.transport:
                connection.transport.abort()
        await runner.cleanup()
