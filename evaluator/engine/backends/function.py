"""The back end of Python functions. What one does fails its own call, never the run.

A function that a sweep names runs in worker processes. A callable runs in this process.
"""

import asyncio
import inspect
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from anyio.abc import TaskGroup

from evaluator.core.calls import Failure, Outcome
from evaluator.core.request import FunctionConfig, Request
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.engine.backends.in_process import CallersThread, LoopThread
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.redaction import redact
from evaluator.providers.settings import ProviderSettings, Quota
from evaluator.usercode.calls import Call
from evaluator.usercode.functions import function_name
from evaluator.usercode.packaging import PackagedFunction, identity
from evaluator.usercode.worker import Worker

_log = logging.getLogger("evaluator")
_CHUNK_SECONDS = 0.25  # long enough to hide the hand-over, short enough to lose little to a kill
LARGEST_CHUNK = 256
_NO_TIMEOUT = 1e9  # seconds; each call has its own
_DEFAULT_TIMEOUT, _ASYNC_CONCURRENCY = 300.0, 8

Group: TypeAlias = Mapping[Hashable, PackagedFunction]  # what one process loads, by `identity`
RunChunk: TypeAlias = Callable[[Sequence[Call]], AsyncIterator[Outcome]]
Slot: TypeAlias = Callable[[], AbstractAsyncContextManager[RunChunk]]  # runs a chunk at a time
Send: TypeAlias = Callable[[Call], Awaitable[Outcome]]


class FunctionBackend(Backend):
    """Sends each function's calls to where it runs, within its concurrency."""

    name = FunctionConfig.lane
    _tasks: TaskGroup
    _resources: AsyncExitStack

    def __init__(self, functions: Mapping[Any, Any], width: int = 2 * LARGEST_CHUNK) -> None:
        """`functions` has what to run for each `identity`, unless that is the callable itself."""
        self.is_served = False
        """Whether a thread keeps calling `serve`. If not, each chunk gets a worker thread."""
        self._functions = functions
        self._caller, self._loop = CallersThread(), LoopThread()
        self._routes: dict[FunctionConfig, tuple[Any, Send]] = {}
        self._shared: dict[Hashable, Send] = {}
        settings = ProviderSettings.model_validate({"concurrency": width, "timeout": _NO_TIMEOUT})
        self.limits = LaneLimits(settings, Quota.model_validate({}), first_width=width)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        self._tasks, self._resources = tasks, resources
        resources.callback(self._loop.close)

    async def send(self, request: Request) -> Attempt:
        config = request.callee
        assert isinstance(config, FunctionConfig)
        if config not in self._routes:
            self._routes[config] = self._route(config)
        function, send = self._routes[config]
        timeout = config.timeout or _DEFAULT_TIMEOUT
        arguments, keywords = request.input
        outcome = await send(Call(function, arguments, keywords, config.role, timeout))
        if isinstance(outcome, Failure):
            outcome = outcome._replace(message=redact(outcome.message, self.secrets))
        return outcome, None

    def serve(self, seconds: float | None = None) -> None:
        """Run the next chunk of plain callables on this thread, if one comes within `seconds`."""
        self._caller.serve(seconds)

    def _route(self, config: FunctionConfig) -> tuple[Any, Send]:
        """Return how calls name the function, and what sends them."""
        name, concurrency, shared = identity(config.function), config.concurrency, self._shared
        function = self._functions.get(name, config.function)
        if isinstance(function, PackagedFunction):
            # The functions of one file share their processes, and so whatever the file loads.
            if (key := (function.code, concurrency)) not in shared:
                group = {
                    each: other
                    for each, other in self._functions.items()
                    if isinstance(other, PackagedFunction) and other.code == function.code
                }
                shared[key] = ChunkQueue(self._tasks, self._slots(group, concurrency)).send
            return name, shared[key]
        self._resources.callback(os.chdir, Path.cwd())  # in case the callable leaves it
        if any(map(inspect.iscoroutinefunction, [function, type(function).__call__])):
            limit = asyncio.Semaphore(concurrency or _ASYNC_CONCURRENCY)
            return function, shared.setdefault((name, concurrency), partial(self._await, limit))
        if config.timeout or (concurrency or 1) > 1:
            _log.warning(
                f"The {config.role.noun} {function_name(function)} is a plain callable, so it runs "
                "on the caller's thread, with no `timeout` or `concurrency`. For those, name it as "
                "file.py:name, or make it async."
            )
        if None not in shared:
            run = partial(self._caller.run, is_served=self.is_served)
            shared[None] = ChunkQueue(self._tasks, [lambda: nullcontext(run)]).send
        return function, shared[None]

    def _slots(self, group: Group, concurrency: int | None) -> list[Slot]:
        """One process unless more are asked for, since each loads the file again."""
        return [partial(_worker, group)] * (concurrency or 1)

    async def _await(self, limit: asyncio.Semaphore, call: Call) -> Outcome:
        async with limit:
            return await self._loop.call(call)


@asynccontextmanager
async def _worker(group: Group) -> AsyncIterator[RunChunk]:
    worker = Worker(group)
    try:
        yield worker.run
    finally:
        await worker.stop()


class ChunkQueue:
    """Hands calls to its slots in chunks, since handing over each would cost more than most do."""

    def __init__(self, tasks: TaskGroup, slots: Sequence[Slot]) -> None:
        self._waiting: asyncio.Queue[tuple[Call, asyncio.Future[Outcome]]] = asyncio.Queue()
        self._slots = len(slots)
        for slot in slots:
            tasks.start_soon(self._run_chunks, slot)

    async def send(self, call: Call) -> Outcome:
        result = asyncio.Future[Outcome]()
        self._waiting.put_nowait((call, result))
        return await result

    async def _run_chunks(self, slot: Slot) -> None:
        size, waiting = 1, self._waiting
        async with slot() as run:
            while True:
                taken = [await waiting.get()]
                more = min(size - 1, waiting.qsize() // self._slots)  # the others get their share
                taken += [waiting.get_nowait() for _ in range(more)]
                started, results = time.monotonic(), (result for _, result in taken)
                async for outcome in run([call for call, _ in taken]):
                    if not (result := next(results)).cancelled():
                        result.set_result(outcome)
                in_time = int(len(taken) * _CHUNK_SECONDS / (time.monotonic() - started + 1e-6))
                size = max(1, min(size * 2, LARGEST_CHUNK, in_time))
