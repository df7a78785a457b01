"""The back end of Python functions. One that raises fails its row, never the run."""

import asyncio
import math
import queue
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskGroup

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.rows import Row
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.redaction import redact
from evaluator.providers.settings import ProviderSettings, Quota
from evaluator.usercode.functions import Functions, describe

_CHUNK_SECONDS = 0.25  # long enough to hide the hand-over, short enough to lose little to a kill
_LARGEST_CHUNK, _MAX_WAITING = 256, 4096
_NO_TIMEOUT = 1e9  # seconds; a thread cannot be stopped
_LONGEST_MESSAGE = 400

Chunk: TypeAlias = Sequence[tuple[Any, Row, str]]  # a function, a row and a reply


def run_scorer(function: Any, row: Row, reply: str) -> Outcome:
    try:
        value = function(Row(row), reply)
        if hasattr(value, "__await__"):
            value = anyio.run(_awaited, value)
        if value is None:
            return Reply("")
        is_number = hasattr(value, "__float__") and not isinstance(value, str | bytes)
        if not (is_number and math.isfinite(value := float(value))):
            what = value if is_number else f"a {type(value).__name__}"
            return Failure(Cause.SCORER, f"the scorer returned {what}, not a finite number")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Failure(Cause.SCORER, f"the scorer raised {describe(error)}"[:_LONGEST_MESSAGE])
    return Reply(repr(value), value=value)


async def _awaited(value: Any) -> Any:
    return await value


class FunctionBackend(Backend):
    """Runs Python scorers in chunks, since handing each to a thread or to Ray would cost more."""

    name = FunctionConfig.lane

    def __init__(self, functions: Functions, chunks_at_once: int = 1) -> None:
        self.is_served = False
        """Whether a thread keeps calling `serve`. If not, each chunk gets a worker thread."""
        self._functions, self._chunks_at_once = functions, chunks_at_once
        self._waiting: asyncio.Queue[tuple[Request, asyncio.Future[Outcome]]] = asyncio.Queue()
        self._chunks: queue.SimpleQueue[tuple[Chunk, Future[list[Outcome]]]] = queue.SimpleQueue()
        width = min(chunks_at_once * _LARGEST_CHUNK, _MAX_WAITING)
        settings = ProviderSettings.model_validate({"concurrency": width, "timeout": _NO_TIMEOUT})
        self.limits = LaneLimits(settings, Quota.model_validate({}), first_width=width)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        for _ in range(self._chunks_at_once):
            tasks.start_soon(self._run_chunks)

    async def send(self, request: Request) -> Attempt:
        result = asyncio.Future[Outcome]()
        self._waiting.put_nowait((request, result))
        outcome = await result
        if isinstance(outcome, Failure):
            outcome = outcome._replace(message=redact(outcome.message, self.secrets))
        return outcome, None

    def serve(self, seconds: float | None = None) -> None:
        """Run the next chunk on this thread, if one comes within `seconds`."""
        try:
            chunk, result = self._chunks.get(timeout=seconds)
        except queue.Empty:
            return
        outcomes = [
            run_scorer(function if callable(function) else self._functions[function], row, reply)
            for function, row, reply in chunk
        ]
        result.set_result(outcomes)

    async def _run(self, chunk: Chunk) -> list[Outcome]:
        result: Future[list[Outcome]] = Future()
        result.set_running_or_notify_cancel()
        self._chunks.put((chunk, result))
        if not self.is_served:
            await anyio.to_thread.run_sync(self.serve, abandon_on_cancel=True)
        return await asyncio.wrap_future(result)

    async def _run_chunks(self) -> None:
        size, waiting = 1, self._waiting
        while True:
            taken = [await waiting.get()]
            taken += [waiting.get_nowait() for _ in range(min(size - 1, waiting.qsize()))]
            started = time.monotonic()
            chunk: Any = [(each.callee.function, *each.input) for each, _ in taken]  # type: ignore[union-attr]
            outcomes = await self._run(chunk)
            in_time = int(len(taken) * _CHUNK_SECONDS / (time.monotonic() - started + 1e-6))
            size = max(1, min(size * 2, _LARGEST_CHUNK, in_time))
            for (_, result), outcome in zip(taken, outcomes, strict=True):
                if not result.cancelled():
                    result.set_result(outcome)
