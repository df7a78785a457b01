"""The back end of Python functions. What one does fails its own call, never the run.

A function that a sweep names runs in worker processes. A callable runs in this process.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from anyio.abc import TaskGroup

from evaluator.core.calls import Failure, Outcome
from evaluator.core.request import FunctionConfig, Request
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.engine.backends.chunks import LARGEST_CHUNK, ChunkQueue, RunChunk
from evaluator.engine.backends.in_process import CallersThread, LoopThread, Threads
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.redaction import redact
from evaluator.providers.settings import ProviderSettings, Quota
from evaluator.usercode.calls import DEFAULT_TIMEOUT, ONE_A_CORE, Call
from evaluator.usercode.packaging import PackagedFunction, identity
from evaluator.usercode.shared_worker import SharedWorker
from evaluator.usercode.signatures import is_async
from evaluator.usercode.worker import Worker

_NO_TIMEOUT = 1e9  # seconds; each call has its own
_ASYNC_CONCURRENCY = 8

Group: TypeAlias = Mapping[Hashable, PackagedFunction]  # what one process loads, by `identity`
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
        self._functions, self._is_open = functions, False
        self._caller, self._loop, self._threads = CallersThread(), LoopThread(), Threads()
        self._routes: dict[FunctionConfig, tuple[Any, Send]] = {}
        self._shared: dict[Hashable, Send] = {}
        settings = ProviderSettings.model_validate({"concurrency": width, "timeout": _NO_TIMEOUT})
        self.limits = LaneLimits(settings, Quota.model_validate({}), first_width=width)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        """Open it once, although each lane that calls functions asks."""
        if not self._is_open:
            self._is_open, self._tasks, self._resources = True, tasks, resources
            resources.callback(self._loop.close)
            resources.callback(self._threads.close)

    async def send(self, request: Request) -> Attempt:
        assert isinstance(request.callee, FunctionConfig)
        return await self.call(request.callee, *request.input, lane=self.name), None

    async def call(
        self, config: FunctionConfig, arguments: Any, keywords: dict[str, Any], *, lane: str
    ) -> Outcome:
        """Call a function once. Those of different lanes do not share their concurrency."""
        if config not in self._routes:
            self._routes[config] = self._route(config, lane)
        function, send = self._routes[config]
        timeout = config.timeout or DEFAULT_TIMEOUT
        outcome = await send(Call(function, arguments, keywords, config.role, timeout))
        if isinstance(outcome, Failure):
            outcome = outcome._replace(message=redact(outcome.message, self.secrets))
        return outcome

    def concurrency(self, config: FunctionConfig) -> int:
        """How many calls of a function run at once."""
        if config.concurrency == ONE_A_CORE:
            from loky import cpu_count  # it knows of a container's share

            return int(cpu_count())
        is_cheap = _is_async(self._functions.get(identity(config.function), config.function))
        return config.concurrency or (_ASYNC_CONCURRENCY if is_cheap else 1)

    def serve(self, seconds: float | None = None) -> None:
        """Run the next chunk of plain callables on this thread, if one comes within `seconds`."""
        self._caller.serve(seconds)

    def _route(self, config: FunctionConfig, lane: str) -> tuple[Any, Send]:
        """Return how calls name the function, and what sends them."""
        name, shared = identity(config.function), self._shared
        concurrency = self.concurrency(config)
        function = self._functions.get(name, config.function)
        if isinstance(function, PackagedFunction):
            # The functions of one file share their processes, and so whatever the file loads.
            if (key := (lane, function.code, function.is_async, concurrency)) not in shared:
                group = {
                    each: other
                    for each, other in self._functions.items()
                    if isinstance(other, PackagedFunction) and other.code == function.code
                }
                shared[key] = self._to_workers(group, config, is_async=function.is_async)
            return name, shared[key]
        self._resources.callback(os.chdir, Path.cwd())  # in case the callable leaves it
        if is_async(function) or config.timeout or config.concurrency:
            send = self._loop.call if is_async(function) else self._threads.call
            limited = partial(_within, asyncio.Semaphore(concurrency), send)
            return function, shared.setdefault((lane, name, concurrency), limited)
        if None not in shared:
            run = partial(self._caller.run, is_served=self.is_served)
            shared[None] = ChunkQueue(self._tasks, [lambda: nullcontext(run)]).send
        return function, shared[None]

    def _to_workers(self, group: Group, config: FunctionConfig, *, is_async: bool) -> Send:
        """Plain functions take a process for each call at once, and async ones share one."""
        concurrency = self.concurrency(config)
        if not is_async:
            slots = [partial(_worker, group, config.timeout or DEFAULT_TIMEOUT)] * concurrency
            return ChunkQueue(self._tasks, slots, config.role.spawn_delay).send
        worker = SharedWorker(group)
        self._tasks.start_soon(worker.serve)
        return partial(_within, asyncio.Semaphore(concurrency), worker.call)


def _is_async(function: Any) -> bool:
    return function.is_async if isinstance(function, PackagedFunction) else is_async(function)


async def _within(limit: asyncio.Semaphore, send: Send, call: Call) -> Outcome:
    async with limit:
        return await send(call)


@asynccontextmanager
async def _worker(group: Group, timeout: float) -> AsyncIterator[RunChunk]:
    worker = Worker(group)
    try:
        await worker.start(timeout)
        yield worker.run
    finally:
        await worker.stop()
