"""Sends admitted attempts to HTTP workers in chunks, and returns each outcome as it arrives.

Nothing is sent twice from here. A lost worker's attempts fail, so that their retries count against
the quota and the budget. While no suitable worker is up, the driver makes the attempt itself,
because a delay would undo the rate limiter's spacing. It does the same while a worker holds too
many bytes of media.
"""

import asyncio
import logging
import pickle
from contextlib import AsyncExitStack
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import anyio
import ray
from anyio.abc import TaskGroup
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evaluator.core.calls import Cause, Failure
from evaluator.core.media import media_of, with_data
from evaluator.core.messages import Message
from evaluator.core.request import Request
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.model import ModelBackend
from evaluator.engine.ray.http_worker import HEARTBEAT_SECONDS, HttpWorker, Route
from evaluator.engine.ray.nodes import cpu_count, live_nodes
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.urls import is_on_this_machine
from evaluator.providers.wires import Wire

_log = logging.getLogger("evaluator")
_MAX_WORKERS = 8  # more than one driver can keep busy
_GATHER_SECONDS = 0.004  # a trip to Ray costs the driver as much CPU as several calls do
_LARGEST_CHUNK = 256
_MAX_MEDIA_BYTES = 32_000_000  # in one worker's open calls
_FIRST_WAIT, _RESTART_WAIT = 30.0, 1.0
_LONGEST_SILENCE = 12 * HEARTBEAT_SECONDS
_LOST = Failure(Cause.WORKER, "the Ray worker that made the call was lost"), None


class _WorkerHandle:
    """Exchanges chunks with one HTTP worker, and replaces the worker whenever it is lost."""

    def __init__(self, node: str, gather_seconds: float) -> None:
        self.is_started = self.is_up = False
        self.is_here = node == ray.get_runtime_context().get_node_id()
        self.open: dict[int, asyncio.Future[Attempt]] = {}
        self.chunk: list[tuple[int, int, Route | None, list[Message]]] = []
        self.sent = self.media_bytes = 0
        self._node, self._gather_seconds = node, gather_seconds
        self._routes: dict[Wire, int] = {}  # the keys of those that the worker has
        self._has_work = asyncio.Event()

    def send(self, route: Route, messages: list[Message]) -> "asyncio.Future[Attempt]":
        self.sent += 1
        future = self.open[self.sent] = asyncio.Future[Attempt]()
        key = self._routes.setdefault(route.wire, self.sent)  # a new token makes a new wire
        self.chunk.append((self.sent, key, route if key == self.sent else None, messages))
        self._has_work.set()
        return future

    async def run(self) -> None:
        """Keep a worker running until cancelled."""
        actor = ray.remote(num_cpus=0)(HttpWorker)  # it mostly waits, so scorers get every CPU
        # With soft=True, Ray often puts all the workers on one node.
        placement: Any = NodeAffinitySchedulingStrategy(self._node, soft=False)
        while ray.is_initialized():  # or Ray would start itself again
            worker = actor.options(scheduling_strategy=placement).remote(self._gather_seconds)
            try:
                await worker.__ray_ready__.remote()
                self.is_up = True
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._deliver, worker)
                    tasks.start_soon(self._collect, worker)
            except* (ray.exceptions.RayError, TimeoutError):
                if not self.is_up:  # it did not even start, so its node is gone
                    placement, self.is_here = "SPREAD", False
                if self.open:
                    _log.warning(
                        f"A Ray worker was lost. Calls to be made again: {len(self.open):,}."
                    )
            finally:
                self.is_up, self.chunk, self._routes = False, [], {}
                for serial in list(self.open):
                    self._resolve(serial, _LOST)
                if ray.is_initialized():
                    ray.kill(worker)
            await asyncio.sleep(_RESTART_WAIT)

    async def _deliver(self, worker: Any) -> None:
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            chunk, self.chunk = self.chunk, []
            self._has_work.clear()
            await worker.start.remote(pickle.dumps(chunk))

    async def _collect(self, worker: Any) -> None:
        while True:
            async with asyncio.timeout(_LONGEST_SILENCE):
                finished = await worker.collect.remote()
            for serial, attempt in pickle.loads(finished):
                self._resolve(serial, attempt)

    def _resolve(self, serial: int, attempt: Attempt) -> None:
        future = self.open.pop(serial)
        if not future.done():  # its caller may have been cancelled
            future.set_result(attempt)


def make_workers() -> list[_WorkerHandle]:
    """Spread the workers over the nodes, this one first."""
    here = ray.get_runtime_context().get_node_id()
    nodes = sorted((node["NodeID"] for node in live_nodes()), key=lambda node: node != here)
    count = min(max(len(nodes), cpu_count() - 1), _MAX_WORKERS)
    # The more workers, the longer each gathers, so that the trips a second stay the same.
    return [_WorkerHandle(node, _GATHER_SECONDS * count) for node in islice(cycle(nodes), count)]


class RayModelBackend(ModelBackend):
    """Sends one model's attempts through the workers, or directly if none can take them."""

    def __init__(self, workers: list[_WorkerHandle], model: ResolvedModel) -> None:
        super().__init__(model)
        self._workers, ca_file = workers, model.endpoint.settings.ca_file
        self._certificates = None if ca_file is None else Path(ca_file).read_bytes()
        self._is_remote = not is_on_this_machine(model.endpoint.proxy or model.endpoint.base_url)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        """Also start the workers, which all models share, if this is the first to open."""
        await super().open(resources, tasks)
        new = [each for each in self._workers if not each.is_started]
        for worker in new:
            worker.is_started = True
            tasks.start_soon(worker.run)
        with anyio.move_on_after(_FIRST_WAIT):
            while not all(worker.is_up for worker in new):
                await asyncio.sleep(0.02)

    async def send(self, request: Request) -> Attempt:
        size = sum(medium["bytes"] for medium in media_of(request.input))
        # A worker whose next chunk has room, or else the one with the fewest open calls.
        worker = min(
            (each for each in self._workers if each.is_up and (each.is_here or self._is_remote)),
            key=lambda each: (not 0 < len(each.chunk) < _LARGEST_CHUNK, len(each.open), each.sent),
            default=None,
        )
        if worker is None or (worker.media_bytes and worker.media_bytes + size > _MAX_MEDIA_BYTES):
            return await super().send(request)
        wire = self._model.wire(request.config)
        route = Route(self.name, self._model.endpoint, wire, self._certificates)
        try:
            # The worker may have no disk in common with this machine.
            sent = worker.send(route, with_data(request.input) if size else request.input)
        except OSError as error:
            return Failure(Cause.CONNECTION, f"cannot read {error.filename}"), None
        worker.media_bytes += size
        try:
            return await sent
        finally:
            worker.media_bytes -= size
