"""The back end of Python functions. What one does fails its own call, never the run.

A function that a sweep names runs in worker processes. A callable runs in this process.
"""

import asyncio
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
from evaluator.engine.backends.in_process import CallersThread, LoopThread, Threads
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.redaction import redact
from evaluator.providers.settings import ProviderSettings, Quota
from evaluator.usercode.calls import DEFAULT_TIMEOUT, ONE_A_CORE, Call
from evaluator.usercode.packaging import PackagedFunction, identity
from evaluator.usercode.shared_worker import SharedWorker
from evaluator.usercode.signatures import is_async
from evaluator.usercode.worker import Worker

_CHUNK_SECONDS = 0.25  # long enough to hide the hand-over, short enough to lose little to a kill
LARGEST_CHUNK = 256
_NO_TIMEOUT = 1e9  # seconds; each call has its own
_ASYNC_CONCURRENCY = 8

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
        self._functions, self._is_open = functions, False
        self._caller, self._loop, self._threads = CallersThread(), LoopThread(), Threads()
        self._routes: dict[FunctionConfig, tuple[Any, Send]] = {}
        self._shared: dict[Hashable, Send] = {}
        settings = ProviderSettings.model_validate({"concurrency": width, "timeout": _NO_TIMEOUT})
        self.limits = LaneLimits(settings, Quota.model_validate({}), first_width=width)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        """Each lane that calls functions opens it."""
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
        name, concurrency, shared = (
            identity(config.function),
            self.concurrency(config),
            self._shared,
        )
        function = self._functions.get(name, config.function)
        if isinstance(function, PackagedFunction):
            # The functions of one file share their processes, and so whatever the file loads.
            if (key := (lane, function.code, function.is_async, concurrency)) not in shared:
                group = {
                    each: other
                    for each, other in self._functions.items()
                    if isinstance(other, PackagedFunction) and other.code == function.code
                }
                shared[key] = self._to_workers(group, concurrency, is_async=function.is_async)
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

    def _to_workers(self, group: Group, concurrency: int, *, is_async: bool) -> Send:
        """Plain functions take a process for each call at once, and async ones share one."""
        if not is_async:
            return ChunkQueue(self._tasks, [partial(_worker, group)] * concurrency).send
        worker = SharedWorker(group)
        self._tasks.start_soon(worker.serve)
        return partial(_within, asyncio.Semaphore(concurrency), worker.call)


def _is_async(function: Any) -> bool:
    return function.is_async if isinstance(function, PackagedFunction) else is_async(function)


async def _within(limit: asyncio.Semaphore, send: Send, call: Call) -> Outcome:
    async with limit:
        return await send(call)


@asynccontextmanager
async def _worker(group: Group) -> AsyncIterator[RunChunk]:
    worker = Worker(group)
    try:
        yield worker.run
    finally:
        await worker.stop()


class ChunkQueue:
    """Hands calls to its slots in chunks, since handing over each would cost more than most do.

    A slot is opened only when a call would otherwise wait, since each may start a process.
    """

    def __init__(self, tasks: TaskGroup, slots: Sequence[Slot]) -> None:
        self._waiting: asyncio.Queue[tuple[Call, asyncio.Future[Outcome]]] = asyncio.Queue()
        self._tasks, self._slots, self._unopened = tasks, len(slots), list(slots)
        self._idle = 0

    async def send(self, call: Call) -> Outcome:
        result = asyncio.Future[Outcome]()
        self._waiting.put_nowait((call, result))
        if self._unopened and self._waiting.qsize() > self._idle:
            self._idle += 1
            self._tasks.start_soon(self._run_chunks, self._unopened.pop())
        return await result

    async def _run_chunks(self, slot: Slot) -> None:
        size, waiting = 1, self._waiting
        async with slot() as run:
            while True:
                taken = [await waiting.get()]
                self._idle -= 1
                more = min(size - 1, waiting.qsize() // self._slots)  # the others get their share
                taken += [waiting.get_nowait() for _ in range(more)]
                started, results = time.monotonic(), (result for _, result in taken)
                async for outcome in run([call for call, _ in taken]):
                    if not (result := next(results)).cancelled():
                        result.set_result(outcome)
                self._idle += 1
                in_time = int(len(taken) * _CHUNK_SECONDS / (time.monotonic() - started + 1e-6))
                size = max(1, min(size * 2, LARGEST_CHUNK, in_time))
