"""Runs callables that were passed from Python in this process, away from the engine's thread."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Awaitable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any, TypeAlias

import anyio

from evaluator.core.calls import Outcome
from evaluator.usercode.calls import Call, awaited

_THREAD_NAME = "evaluator-functions"
_Inbox: TypeAlias = queue.SimpleQueue[tuple[Call, Future[Outcome]] | None]  # None ends its thread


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


class Threads:
    """Runs plain callables on threads, and starts one only when all the others are busy.

    A call that times out is left running. These are daemon threads, unlike those of the standard
    pools, so that such a call cannot keep the program from ending.
    """

    def __init__(self) -> None:
        self._idle: list[_Inbox] = []
        self._all: list[_Inbox] = []

    async def call(self, call: Call) -> Outcome:
        inbox, result = self._idle.pop() if self._idle else self._start(), Future[Outcome]()
        result.set_running_or_notify_cancel()
        inbox.put((call, result))
        with anyio.move_on_after(call.timeout):
            return await asyncio.wrap_future(result)
        return call.timed_out()

    def close(self) -> None:
        for inbox in self._all:
            inbox.put(None)

    def _start(self) -> _Inbox:
        inbox: _Inbox = queue.SimpleQueue()
        self._all.append(inbox)
        threading.Thread(target=self._serve, args=[inbox], name=_THREAD_NAME, daemon=True).start()
        return inbox

    def _serve(self, inbox: _Inbox) -> None:
        for call, result in iter(inbox.get, None):
            try:
                outcome = call.make(call.function, _wait)
            except KeyboardInterrupt as error:  # no terminal sends one here
                outcome = call.raised(error)
            self._idle.append(inbox)
            result.set_result(outcome)


class LoopThread:
    """Runs async callables on an event loop of their own, so one that blocks delays no reply."""

    def __init__(self) -> None:
        self._closed: Future[None] = Future()

    async def call(self, call: Call) -> Outcome:
        running = asyncio.run_coroutine_threadsafe(call.make_async(call.function), self._loop)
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

        threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
        return loop
