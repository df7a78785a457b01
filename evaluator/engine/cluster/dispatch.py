"""Hands admitted attempts to relays in chunks, and each outcome back as soon as it is there.

Nothing is sent twice from here: a lost relay's attempts fail, and so pass the gate and the budget
again. Nor does an attempt wait for a relay to start, which would undo its pacing: while none is
up that can reach its address, the driver makes it.
"""

import asyncio
import logging
import pickle
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import anyio
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator.calls import Cause, Failure, Message
from evaluator.engine.cluster.nodes import cpu_count, live_nodes
from evaluator.engine.cluster.relay import HEARTBEAT_SECONDS, Relay
from evaluator.engine.http import Attempt, Sender, http_sender
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.wires import Wire

_log = logging.getLogger("evaluator")
_MOST_RELAYS = 8  # more than one driver can keep busy
_LINGER = 0.004  # a trip to Ray costs the driver as much CPU as several calls do
_LARGEST_CHUNK = 256
_FIRST_WAIT, _RESTART_WAIT = 30.0, 1.0
_LONGEST_SILENCE = 12 * HEARTBEAT_SECONDS
_LOST = Failure(Cause.WORKER, "the Ray worker that made the call was lost"), None
_BROKEN = Failure(Cause.CONNECTION, "the Ray worker could not make the call"), None


class _Route(NamedTuple):
    """The arguments of `Relay.learn`."""

    number: int
    lane: int
    endpoint: Endpoint
    wire: Wire
    authorities: bytes | None


class _Link:
    """The driver's end of one relay, which it replaces whenever it is lost."""

    def __init__(self, node: str, routes: list[_Route], linger: float) -> None:
        self.is_up = self.is_here = False
        self.open: dict[int, asyncio.Future[Attempt]] = {}
        self.chunk: list[tuple[int, int, list[Message]]] = []
        self.sent = 0
        self._node, self._routes, self._linger = node, routes, linger
        self._has_work = asyncio.Event()

    def send(self, route: int, messages: list[Message]) -> "asyncio.Future[Attempt]":
        serial = self.sent = self.sent + 1
        future = self.open[serial] = asyncio.Future[Attempt]()
        if not self.chunk:
            self._has_work.set()
        self.chunk.append((serial, route, messages))
        return future

    async def keep_up(self) -> None:
        """Until cancelled."""
        # Relays mostly wait, so they reserve no CPU: scorers may have them all.
        relays = ray.remote(num_cpus=0)(Relay)
        place: Any = NodeAffinitySchedulingStrategy(self._node, soft=False)
        while ray.is_initialized():  # or Ray would start itself again
            relay = relays.options(scheduling_strategy=place).remote(self._linger)
            try:
                self.is_here = await relay.address.remote() == ray.util.get_node_ip_address()
                self.is_up = True
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._deliver, relay)
                    tasks.start_soon(self._collect, relay)
            except* (ray.exceptions.RayError, TimeoutError):
                if not self.is_up:  # it did not even start: the node is gone
                    place = "SPREAD"
                if self.open:
                    _log.warning(
                        f"A Ray worker was lost. Calls to be made again: {len(self.open):,}."
                    )
            finally:
                self.is_up, self.chunk = False, []
                for serial in list(self.open):
                    self._settle(serial, _LOST)
                if ray.is_initialized():
                    ray.kill(relay)
            await asyncio.sleep(_RESTART_WAIT)

    async def _deliver(self, relay: Any) -> None:
        learned = 0
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_LINGER)
            while learned < len(self._routes):
                await relay.learn.remote(*self._routes[learned])
                learned += 1
            chunk, self.chunk = self.chunk, []
            self._has_work.clear()
            await relay.start.remote(pickle.dumps(chunk))

    async def _collect(self, relay: Any) -> None:
        while True:
            async with asyncio.timeout(_LONGEST_SILENCE):
                finished = await relay.collect.remote()
            for serial, attempt in pickle.loads(finished):
                self._settle(serial, attempt or _BROKEN)

    def _settle(self, serial: int, attempt: Attempt) -> None:
        future = self.open.pop(serial)
        if not future.done():  # its caller may have been cancelled
            future.set_result(attempt)


class _LaneSender:
    def __init__(
        self, endpoint: Endpoint, direct: Sender, links: list[_Link], routes: list[_Route]
    ) -> None:
        self._endpoint, self._direct, self._links, self._routes = endpoint, direct, links, routes
        ca_file = endpoint.settings.ca_file
        self._authorities = None if ca_file is None else Path(ca_file).read_bytes()
        self._stays_here = names_this_machine(endpoint.proxy or endpoint.base_url)
        self._numbers: dict[Wire, int] = {}
        self._link: _Link | None = None

    async def send(self, wire: Wire, messages: list[Message]) -> Attempt:
        link = self._link
        if link is None or not 0 < len(link.chunk) < _LARGEST_CHUNK:
            link = self._link = self._choose()
            if link is None:
                return await self._direct.send(wire, messages)
        route = self._numbers.get(wire)
        if route is None:
            route = self._numbers[wire] = len(self._routes)
            self._routes.append(_Route(route, id(self), self._endpoint, wire, self._authorities))
        return await link.send(route, messages)

    def _choose(self) -> _Link | None:
        """A relay whose next chunk has room, or else the one with the fewest open calls."""
        usable = [
            each for each in self._links if each.is_up and (each.is_here or not self._stays_here)
        ]
        return min(
            usable,
            key=lambda each: (not 0 < len(each.chunk) < _LARGEST_CHUNK, len(each.open), each.sent),
            default=None,
        )


class Dispatcher:
    """All lanes share the relays, which live for as long as the first lane's sender."""

    def __init__(self) -> None:
        here = ray.get_runtime_context().get_node_id()
        nodes = sorted((node["NodeID"] for node in live_nodes()), key=lambda node: node != here)
        count = min(max(len(nodes), cpu_count() - 1), _MOST_RELAYS)
        self._nodes = list(islice(cycle(nodes), count))  # one for each relay
        self._routes: list[_Route] = []
        self._links: list[_Link] = []

    @asynccontextmanager
    async def sender(self, endpoint: Endpoint) -> AsyncIterator[Sender]:
        async with self._relays(), http_sender(endpoint) as direct:
            yield _LaneSender(endpoint, direct, self._links, self._routes)

    @asynccontextmanager
    async def _relays(self) -> AsyncIterator[None]:
        if self._links:
            yield
            return
        # The more relays, the longer each gathers, so that the trips a second stay the same.
        linger = _LINGER * len(self._nodes)
        self._links = [_Link(node, self._routes, linger) for node in self._nodes]
        # Not a task group: the engine opens senders inside a scope of its own that ends earlier.
        tasks = [asyncio.create_task(link.keep_up()) for link in self._links]
        try:
            with anyio.move_on_after(_FIRST_WAIT):
                while not all(link.is_up for link in self._links):
                    await asyncio.sleep(0.02)
            yield
        finally:
            for task in tasks:
                task.cancel()
            with anyio.CancelScope(shield=True):
                for task in tasks:
                    with suppress(asyncio.CancelledError):
                        await task


def names_this_machine(url: str) -> bool:
    """Whether the address would mean another server on another node, as a local model's does."""
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
