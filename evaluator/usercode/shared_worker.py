"""Runs many calls of async functions at once, on the event loop of one worker process.

If that process ends or its loop is blocked, nothing tells which call did it. So each call that was
under way is made again alone, in a second process, where only the one at fault fails.
"""

import asyncio
from collections.abc import Hashable, Mapping
from contextlib import suppress
from itertools import count

from evaluator.core.calls import Outcome
from evaluator.usercode.calls import Call
from evaluator.usercode.packaging import PackagedFunction
from evaluator.usercode.worker import Worker

_GRACE_SECONDS = 1.0  # for a process that is alive to report a timeout itself


class SharedWorker:
    """Takes calls from any number of tasks, for as long as `serve` is running."""

    def __init__(self, functions: Mapping[Hashable, PackagedFunction]) -> None:
        self._shared, self._alone = Worker(functions, is_shared=True), Worker(functions)
        self._sending, self._retrying = asyncio.Lock(), asyncio.Lock()
        self._numbers, self._is_busy = count(), asyncio.Event()
        # By number. A result of None means that the call must be made again alone.
        self._sent: dict[int, tuple[Call, asyncio.Future[Outcome | None]]] = {}

    async def call(self, call: Call) -> Outcome:
        result = asyncio.Future[Outcome | None]()
        async with self._sending:
            process = await self._shared.start(call.timeout)
            if process is None:
                return self._shared.not_loaded(call)
            number = next(self._numbers)
            self._sent[number] = call, result
            self._is_busy.set()
            with suppress(TimeoutError, ConnectionError):  # `serve` finds that out too
                await process.send([(number, call)], call.timeout)
        if (outcome := await result) is None:
            async with self._retrying:
                [outcome] = [each async for each in self._alone.run([call])]
        return outcome

    async def serve(self) -> None:
        """Hand each call its outcome, until cancelled. Then end the processes."""
        try:
            while await self._is_busy.wait():
                try:
                    await self._receive_all()
                except (TimeoutError, EOFError, ConnectionError):
                    async with self._sending:
                        await self._shared.stop()
                        for number in list(self._sent):
                            self._finish(number, None)
                self._is_busy.clear()
        finally:
            await self._shared.stop()
            await self._alone.stop()

    async def _receive_all(self) -> None:
        while self._sent and (process := self._shared.process):
            seconds = min(call.timeout for call, _ in self._sent.values()) + _GRACE_SECONDS
            self._finish(*await process.receive(seconds))

    def _finish(self, number: int, outcome: Outcome | None) -> None:
        if not (result := self._sent.pop(number)[1]).cancelled():
            result.set_result(outcome)
