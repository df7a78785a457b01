"""Runs callables that were passed from Python in this process, away from the engine's thread."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any

import anyio

from evaluator.core.calls import Outcome
from evaluator.usercode.calls import Call, awaited


class CallersThread:
    """Runs plain callables on the thread that started the run: signals need the main one.

    A thread cannot be stopped, so these calls have no timeout.
    """

    def __init__(self) -> None:
        self._chunks: queue.SimpleQueue[tuple[Sequence[Call], Future[list[Outcome]]]]
        self._chunks = queue.SimpleQueue()

    async def run(self, calls: Sequence[Call], is_served: bool) -> AsyncIterator[Outcome]:
        result: Future[list[Outcome]] = Future()
        result.set_running_or_notify_cancel()
        self._chunks.put((calls, result))
        if not is_served:
            await anyio.to_thread.run_sync(self.serve, abandon_on_cancel=True)
        for outcome in await asyncio.wrap_future(result):
            yield outcome

    def serve(self, seconds: float | None = None) -> None:
        """Run the next chunk on this thread, if one comes within `seconds`."""
        try:
            calls, result = self._chunks.get(timeout=seconds)
        except queue.Empty:
            return
        result.set_result([call.make(call.function, _wait) for call in calls])


def _wait(value: Awaitable[Any]) -> Any:
    return anyio.run(awaited, value)


class LoopThread:
    """Runs async callables on an event loop of their own, so one that blocks delays no reply."""

    def __init__(self) -> None:
        self._closed: Future[None] = Future()

    async def call(self, call: Call) -> Outcome:
        running = asyncio.run_coroutine_threadsafe(_make(call), self._loop)
        with anyio.move_on_after(call.timeout):
            return await asyncio.wrap_future(running)
        return call.timed_out()

    def close(self) -> None:
        """Cancel what still runs, without waiting for it."""
        self._closed.set_result(None)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()

        def run() -> None:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(awaited(asyncio.wrap_future(self._closed, loop=loop)))

        threading.Thread(target=run, name="evaluator-functions", daemon=True).start()
        return loop


async def _make(call: Call) -> Outcome:
    try:
        return call.role.read(await call.function(*call.arguments, **call.keywords))
    except BaseException as error:
        return call.raised(error)
