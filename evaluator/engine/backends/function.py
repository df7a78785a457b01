"""The lane of Python scorers. One that raises fails its row, never the run."""

import asyncio
import math
import queue
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Protocol, TypeAlias

import anyio

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.request import PYTHON_LANE, Check
from evaluator.core.rows import Row
from evaluator.engine.recorder import Recorder
from evaluator.engine.schedule import Schedule
from evaluator.providers.redaction import redact
from evaluator.usercode.functions import Functions, describe

_CHUNK_SECONDS = 0.25  # long enough to hide the hand-over, short enough to lose little to a kill
_LARGEST_CHUNK = 512
_LONGEST_MESSAGE = 400

Chunk: TypeAlias = Sequence[tuple[Any, Row, str]]  # a function, a row and a reply


class Checker(Protocol):
    """Runs chunks of Python scorers, here or elsewhere."""

    width: int  # chunks at once

    async def check(self, chunk: Chunk) -> list[Outcome]: ...


def _run_chunk(functions: Functions, chunk: Chunk) -> list[Outcome]:
    return [
        run_scorer(function if callable(function) else functions[function], row, reply)
        for function, row, reply in chunk
    ]


def run_scorer(function: Any, row: Row, reply: str) -> Outcome:
    try:
        value = function(Row(row), reply)
        if hasattr(value, "__await__"):
            value = anyio.run(_awaited, value)
        if value is None:
            return Reply("")
        if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
            return Failure(
                Cause.SCORER, f"the scorer returned a {type(value).__name__}, not a number"
            )
        if not math.isfinite(value := float(value)):
            return Failure(Cause.SCORER, f"the scorer returned {value}, not a finite number")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return Failure(Cause.SCORER, f"the scorer raised {describe(error)}"[:_LONGEST_MESSAGE])
    return Reply(repr(value))


async def _awaited(value: Any) -> Any:
    return await value


class InThread:
    width = 1

    def __init__(self, functions: Functions) -> None:
        self._functions = functions

    async def check(self, chunk: Chunk) -> list[Outcome]:
        return await anyio.to_thread.run_sync(
            _run_chunk, self._functions, chunk, abandon_on_cancel=True
        )


class InForeground:
    """Runs scorers on the thread that calls `serve`. Some use signals, which need the main one."""

    width = 1

    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._chunks: queue.SimpleQueue[tuple[Chunk, Future[list[Outcome]]]] = queue.SimpleQueue()

    async def check(self, chunk: Chunk) -> list[Outcome]:
        result: Future[list[Outcome]] = Future()
        result.set_running_or_notify_cancel()
        self._chunks.put((chunk, result))
        return await asyncio.wrap_future(result)

    def serve(self, seconds: float) -> None:
        """Run one chunk, if one comes within `seconds`."""
        try:
            chunk, result = self._chunks.get(timeout=seconds)
        except queue.Empty:
            return
        result.set_result(_run_chunk(self._functions, chunk))


async def run_checks(
    schedule: Schedule, recorder: Recorder, checker: Checker, secrets: tuple[str, ...]
) -> None:
    """Until cancelled. A scorer that calls a provider itself may quote one of the `secrets`."""

    async def work() -> None:
        size = 1
        while True:
            jobs = [await schedule.take(PYTHON_LANE)]
            while len(jobs) < size and (job := schedule.poll(PYTHON_LANE, size)):
                jobs.append(job)
            checks = [job for job in jobs if isinstance(job, Check)]
            started = time.monotonic()
            outcomes = await checker.check(
                [(each.function, each.row, each.reply) for each in checks]
            )
            seconds = time.monotonic() - started + 1e-6
            size = min(size * 2, _LARGEST_CHUNK)
            size = max(1, min(size, int(len(jobs) * _CHUNK_SECONDS / seconds)))
            for check, outcome in zip(checks, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    outcome = outcome._replace(message=redact(outcome.message, secrets))
                recorder.record_check(check, outcome)
                schedule.done(check)

    async with anyio.create_task_group() as tasks:
        for _ in range(checker.width):
            tasks.start_soon(work)
