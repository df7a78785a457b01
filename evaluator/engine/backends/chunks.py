"""Hands a function's calls over in chunks, since one at a time would cost more than most take."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeAlias

from anyio.abc import TaskGroup

from evaluator.core.calls import Outcome
from evaluator.usercode.calls import Call

_CHUNK_SECONDS = 0.25  # long enough to hide the hand-over, short enough to lose little to a kill
LARGEST_CHUNK = 256
_QUICK_CALLS = 10  # slots that take this many within the delay are enough
_WARM_UP_SECONDS = 0.3  # a process is slow at its first call, which imports what it needs

RunChunk: TypeAlias = Callable[[Sequence[Call]], AsyncIterator[Outcome]]
Slot: TypeAlias = Callable[[], AbstractAsyncContextManager[RunChunk]]  # runs a chunk at a time


class ChunkQueue:
    """Shares calls among its slots, in chunks that grow while the calls are quick.

    A slot is opened only when a call would otherwise wait, since each may start a process. With a
    `delay`, further slots are opened only if a call waits that long behind slow ones.
    """

    def __init__(self, tasks: TaskGroup, slots: Sequence[Slot], delay: float = 0) -> None:
        self._waiting: asyncio.Queue[tuple[Call, asyncio.Future[Outcome]]] = asyncio.Queue()
        self._tasks, self._slots, self._unopened = tasks, len(slots), list(slots)
        self._idle = self._taken = 0
        self._delay, self._is_delaying, self._is_warm = delay, False, asyncio.Event()

    async def send(self, call: Call) -> Outcome:
        result = asyncio.Future[Outcome]()
        self._waiting.put_nowait((call, result))
        if self._lacks_slots and not self._is_delaying:
            if self._delay and len(self._unopened) < self._slots:
                self._is_delaying = True
                self._tasks.start_soon(self._open_after_delay)
            else:
                self._open_slots()
        return await result

    @property
    def _lacks_slots(self) -> bool:
        return bool(self._unopened) and self._waiting.qsize() > self._idle

    def _open_slots(self) -> None:
        while self._lacks_slots:
            self._idle += 1
            self._tasks.start_soon(self._run_chunks, self._unopened.pop())

    async def _open_after_delay(self) -> None:
        await self._is_warm.wait()
        while self._lacks_slots:
            waiting, taken = self._waiting.qsize(), self._taken
            await asyncio.sleep(self._delay)
            if self._taken - taken < min(waiting, _QUICK_CALLS):
                self._open_slots()
        self._is_delaying = False

    async def _run_chunks(self, slot: Slot) -> None:
        size, waiting = 1, self._waiting
        async with slot() as run:
            asyncio.get_running_loop().call_later(_WARM_UP_SECONDS, self._is_warm.set)
            while True:
                taken = [await waiting.get()]
                self._idle -= 1
                more = min(size - 1, waiting.qsize() // self._slots)  # the others get their share
                taken += [waiting.get_nowait() for _ in range(more)]
                self._taken += len(taken)
                started, results = time.monotonic(), (result for _, result in taken)
                async for outcome in run([call for call, _ in taken]):
                    if not (result := next(results)).cancelled():
                        result.set_result(outcome)
                self._idle += 1
                in_time = int(len(taken) * _CHUNK_SECONDS / (time.monotonic() - started + 1e-6))
                size = max(1, min(size * 2, LARGEST_CHUNK, in_time))
