"""The actor that makes attempts on a worker, with the same sender as a single process uses.

Keys reach it as arguments of `learn` alone, which Ray neither logs nor keeps, and stay in memory.
"""

import asyncio
import gc
import pickle
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from tempfile import NamedTemporaryFile

from evaluator.calls import Message
from evaluator.engine.http import Attempt, Sender, http_sender
from evaluator.engine.open_files import fit_to_file_limit
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.wires import Wire

HEARTBEAT_SECONDS = 5.0
_MOST_SOCKETS = 65_000


class Relay:
    def __init__(self, linger: float) -> None:
        """Outcomes gather for `linger` seconds, since each trip costs the driver CPU."""
        self._linger = linger
        self._open = AsyncExitStack()
        self._routes: dict[int, tuple[Sender, Wire]] = {}
        self._senders: dict[int, Sender] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._finished: list[tuple[int, Attempt | None]] = []
        self._has_news = asyncio.Event()
        fit_to_file_limit({"": _MOST_SOCKETS})
        gc.freeze()

    async def address(self) -> str:
        import ray

        return str(ray.util.get_node_ip_address())

    async def learn(
        self, route: int, lane: int, endpoint: Endpoint, wire: Wire, authorities: bytes | None
    ) -> None:
        if lane not in self._senders:
            with NamedTemporaryFile(suffix=".pem") as file:
                if authorities is not None:
                    file.write(authorities)
                    file.flush()
                    settings = endpoint.settings.model_copy(update={"ca_file": file.name})
                    endpoint = replace(endpoint, settings=settings)
                self._senders[lane] = await self._open.enter_async_context(http_sender(endpoint))
        self._routes[route] = self._senders[lane], wire

    async def start(self, chunk: bytes) -> None:
        for serial, route, messages in pickle.loads(chunk):
            task = asyncio.create_task(self._send(serial, route, messages))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def collect(self) -> bytes:
        """The attempts that have ended, from whichever chunk. With none, only a sign of life."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), HEARTBEAT_SECONDS)
        if self._sending:
            await asyncio.sleep(self._linger)
        finished, self._finished = self._finished, []
        self._has_news.clear()
        return pickle.dumps(finished)

    async def _send(self, serial: int, route: int, messages: list[Message]) -> None:
        attempt = None  # tells the driver of a bug here, which it would otherwise wait out for ever
        with suppress(Exception):
            sender, wire = self._routes[route]
            attempt = await sender.send(wire, messages)
        self._finished.append((serial, attempt))
        self._has_news.set()
