"""Sends admitted attempts to HTTP workers in chunks, and returns each outcome as it arrives.

Nothing is sent twice from here. A lost worker's attempts fail, so that their retries count against
the quota and the budget. While no suitable worker is up, the driver makes the attempt itself,
because a delay would undo the rate limiter's spacing.
"""

import asyncio
import logging
import pickle
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_address
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator.core.calls import Cause, Failure, Message
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.http import Sender, http_sender
from evaluator.engine.ray.http_worker import HEARTBEAT_SECONDS, HttpWorker, Route
from evaluator.engine.ray.nodes import cpu_count, live_nodes
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.wires import Wire

_log = logging.getLogger("evaluator")
_MAX_RELAYS = 8  # more than one driver can keep busy
_GATHER_SECONDS = 0.004  # a trip to Ray costs the driver as much CPU as several calls do
_LARGEST_CHUNK = 256
_FIRST_WAIT, _RESTART_WAIT = 30.0, 1.0
_LONGEST_SILENCE = 12 * HEARTBEAT_SECONDS
_LOST = Failure(Cause.WORKER, "the Ray worker that made the call was lost"), None
_BROKEN = Failure(Cause.CONNECTION, "the Ray worker could not make the call"), None


class _WorkerHandle:
    """Exchanges chunks with one HTTP worker, and replaces the worker whenever it is lost."""

    def __init__(self, node: str, routes: list[Route], gather_seconds: float) -> None:
        self.is_up = self.is_here = False
        self.open: dict[int, asyncio.Future[Attempt]] = {}
        self.chunk: list[tuple[int, int, list[Message]]] = []
        self.sent = 0
        self._node, self._routes, self._gather_seconds = node, routes, gather_seconds
        self._has_work = asyncio.Event()

    def send(self, route: int, messages: list[Message]) -> "asyncio.Future[Attempt]":
        serial = self.sent = self.sent + 1
        future = self.open[serial] = asyncio.Future[Attempt]()
        if not self.chunk:
            self._has_work.set()
        self.chunk.append((serial, route, messages))
        return future

    async def run(self) -> None:
        """Keep a worker running until cancelled."""
        actor = ray.remote(num_cpus=0)(HttpWorker)  # it mostly waits, so scorers get every CPU
        # With soft=True, Ray often puts all the workers on one node.
        placement: Any = NodeAffinitySchedulingStrategy(self._node, soft=False)
        while ray.is_initialized():  # or Ray would start itself again
            worker = actor.options(scheduling_strategy=placement).remote(self._gather_seconds)
            try:
                self.is_here = await worker.address.remote() == ray.util.get_node_ip_address()
                self.is_up = True
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._deliver, worker)
                    tasks.start_soon(self._collect, worker)
            except* (ray.exceptions.RayError, TimeoutError):
                if not self.is_up:  # it did not even start, so its node is gone
                    placement = "SPREAD"
                if self.open:
                    _log.warning(
                        f"A Ray worker was lost. Calls to be made again: {len(self.open):,}."
                    )
            finally:
                self.is_up, self.chunk = False, []
                for serial in list(self.open):
                    self._resolve(serial, _LOST)
                if ray.is_initialized():
                    ray.kill(worker)
            await asyncio.sleep(_RESTART_WAIT)

    async def _deliver(self, worker: Any) -> None:
        routes_sent = 0
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            new_routes, routes_sent = self._routes[routes_sent:], len(self._routes)
            chunk, self.chunk = self.chunk, []
            self._has_work.clear()
            await worker.start.remote(new_routes, pickle.dumps(chunk))

    async def _collect(self, worker: Any) -> None:
        while True:
            async with asyncio.timeout(_LONGEST_SILENCE):
                finished = await worker.collect.remote()
            for serial, attempt in pickle.loads(finished):
                self._resolve(serial, attempt or _BROKEN)

    def _resolve(self, serial: int, attempt: Attempt) -> None:
        future = self.open.pop(serial)
        if not future.done():  # its caller may have been cancelled
            future.set_result(attempt)


class _LaneSender:
    """Sends one lane's attempts through the workers, or directly if none can take them."""

    def __init__(
        self, endpoint: Endpoint, direct: Sender, workers: list[_WorkerHandle], routes: list[Route]
    ) -> None:
        self._endpoint, self._direct = endpoint, direct
        self._workers, self._routes = workers, routes
        ca_file = endpoint.settings.ca_file
        self._certificates = None if ca_file is None else Path(ca_file).read_bytes()
        self._needs_this_node = names_this_machine(endpoint.proxy or endpoint.base_url)
        self._route_indexes: dict[Wire, int] = {}
        self._worker: _WorkerHandle | None = None

    async def send(self, wire: Wire, messages: list[Message]) -> Attempt:
        worker = self._worker
        if worker is None or not 0 < len(worker.chunk) < _LARGEST_CHUNK:
            worker = self._worker = self._choose()
            if worker is None:
                return await self._direct.send(wire, messages)
        route = self._route_indexes.get(wire)
        if route is None:
            route = self._route_indexes[wire] = len(self._routes)
            self._routes.append(Route(id(self), self._endpoint, wire, self._certificates))
        return await worker.send(route, messages)

    def _choose(self) -> _WorkerHandle | None:
        """Return a worker whose next chunk has room, or else the one with the fewest open calls."""
        usable = [each for each in self._workers if each.is_up]
        if self._needs_this_node:
            usable = [each for each in usable if each.is_here]
        return min(
            usable,
            key=lambda each: (not 0 < len(each.chunk) < _LARGEST_CHUNK, len(each.open), each.sent),
            default=None,
        )


class Dispatcher:
    """Gives each lane a sender. All share the workers, which live as long as the first sender."""

    def __init__(self) -> None:
        here = ray.get_runtime_context().get_node_id()
        nodes = sorted((node["NodeID"] for node in live_nodes()), key=lambda node: node != here)
        count = min(max(len(nodes), cpu_count() - 1), _MAX_RELAYS)
        self._nodes = list(islice(cycle(nodes), count))  # one for each worker
        self._routes: list[Route] = []
        self._workers: list[_WorkerHandle] = []

    @asynccontextmanager
    async def sender(self, endpoint: Endpoint) -> AsyncIterator[Sender]:
        async with self._running_workers(), http_sender(endpoint) as direct:
            yield _LaneSender(endpoint, direct, self._workers, self._routes)

    @asynccontextmanager
    async def _running_workers(self) -> AsyncIterator[None]:
        if self._workers:
            yield
            return
        # The more workers, the longer each gathers, so that the trips a second stay the same.
        gather_seconds = _GATHER_SECONDS * len(self._nodes)
        self._workers = [_WorkerHandle(node, self._routes, gather_seconds) for node in self._nodes]
        # Not a task group: the engine opens senders inside a scope of its own that ends earlier.
        tasks = [asyncio.create_task(worker.run()) for worker in self._workers]
        try:
            with anyio.move_on_after(_FIRST_WAIT):
                while not all(worker.is_up for worker in self._workers):
                    await asyncio.sleep(0.02)
            yield
        finally:
            for task in tasks:
                task.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait(tasks)


def names_this_machine(url: str) -> bool:
    """Tell whether `url` is a loopback address, which other nodes cannot use."""
    host = urlsplit(url).hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
