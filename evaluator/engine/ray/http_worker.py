"""The Ray actor that makes HTTP attempts, with the same sender as a single process uses.

API keys reach it only as arguments of `start`, which Ray neither logs nor keeps.
"""

import asyncio
import gc
import pickle
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from evaluator.core.calls import Cause, Failure
from evaluator.core.messages import Message
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.http import HttpSender
from evaluator.engine.limits.open_files import fit_to_file_limit
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.wires import Wire

HEARTBEAT_SECONDS = 5.0
_MAX_SOCKETS = 65_000
_BROKEN = Failure(Cause.CONNECTION, "the Ray worker could not make the call"), None


class Route(NamedTuple):
    """Where and how attempts are sent. A worker gets each once, and then only its key."""

    lane: str
    endpoint: Endpoint
    wire: Wire
    certificates: bytes | None  # the contents of the endpoint's `ca_file`

    @property
    def pool(self) -> tuple[str, str]:
        """Each replica of each lane has its own connections and deadlines."""
        return self.lane, self.endpoint.base_url


class HttpWorker:
    """Starts attempts in chunks, and holds their outcomes until the driver collects them."""

    def __init__(self, gather_seconds: float) -> None:
        self._gather_seconds = gather_seconds
        self._open = AsyncExitStack()
        self._routes: dict[int, Route] = {}
        self._senders: dict[tuple[str, str], HttpSender] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._finished: list[tuple[int, Attempt]] = []
        self._has_finished = asyncio.Event()
        fit_to_file_limit({"": _MAX_SOCKETS})
        gc.freeze()

    async def start(self, chunk: bytes) -> None:
        for serial, key, route, messages in pickle.loads(chunk):
            route = self._routes.setdefault(key, route)
            if route.pool not in self._senders:
                self._senders[route.pool] = self._open_sender(route)
            task = asyncio.create_task(self._send(serial, route, messages))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def collect(self) -> bytes:
        """Return the attempts that have ended, or an empty list as a heartbeat."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_finished.wait(), HEARTBEAT_SECONDS)
        if self._sending:
            await asyncio.sleep(self._gather_seconds)
        finished, self._finished = self._finished, []
        self._has_finished.clear()
        return pickle.dumps(finished)

    def _open_sender(self, route: Route) -> HttpSender:
        endpoint = route.endpoint
        with NamedTemporaryFile(suffix=".pem", buffering=0) as file:
            if route.certificates is not None:
                file.write(route.certificates)
                settings = endpoint.settings.model_copy(update={"ca_file": file.name})
                endpoint = replace(endpoint, settings=settings)
            return HttpSender(endpoint, self._open)

    async def _send(self, serial: int, route: Route, messages: list[Message]) -> None:
        attempt: Attempt = _BROKEN  # after a bug here, the driver would otherwise wait for ever
        with suppress(Exception):
            attempt = await self._senders[route.pool].send(route.wire, messages)
        self._finished.append((serial, attempt))
        self._has_finished.set()
