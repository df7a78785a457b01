"""Runs Python functions in Ray tasks.

A task hands its chunk to a `Worker`, as a run without Ray does, so timeouts and crashes are dealt
with in the same way. Only the loss of the task itself is dealt with here.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import ray
from anyio.abc import TaskGroup

from evaluator.core.calls import Outcome
from evaluator.core.request import FunctionConfig
from evaluator.engine.backends.chunks import LARGEST_CHUNK, ChunkQueue
from evaluator.engine.backends.function import FunctionBackend, Group, Send
from evaluator.engine.ray.nodes import cpu_count
from evaluator.usercode.calls import Call
from evaluator.usercode.functions import function_name
from evaluator.usercode.packaging import PackagedFunction, identity, pack
from evaluator.usercode.worker import Worker

if TYPE_CHECKING:
    from evaluator.planning.checked_run import CheckedRun

_log = logging.getLogger("evaluator")
_TRIES = 3  # for a single call, since the task may have been lost for another reason
_MAX_WAITING = 4096
_workers: dict[tuple[str, Any], Worker] = {}  # in each of Ray's processes, by run and group


def pack_functions(checked: "CheckedRun") -> dict[Hashable, PackagedFunction]:
    """Package each function that Ray will run, under its `identity`."""
    packaged = {}
    for task in checked.run.tasks:
        for each in task.callees():
            if isinstance(each, FunctionConfig) and not each.role.is_local:
                noun, name = each.role.noun, identity(each.function)
                own_name = each.labels.get(noun) or function_name(each.function)
                label = f'{noun} "{own_name}" of task "{task.name}"'
                found = checked.functions.get(name, each.function)
                is_packaged = isinstance(found, PackagedFunction)
                packaged[name] = replace(found, label=label) if is_packaged else pack(found, label)
    return packaged


class RayFunctionBackend(FunctionBackend):
    """Runs each chunk in a task with one CPU, and splits a chunk whose task is lost."""

    def __init__(
        self, functions: Mapping[Hashable, PackagedFunction], local: FunctionBackend
    ) -> None:
        """`local` runs the functions that must stay on this machine."""
        self._local = local
        self._default_slots = cpu_count() + 1  # one waits, so that no core idles
        super().__init__(functions, min(self._default_slots * LARGEST_CHUNK, _MAX_WAITING))
        if functions and not cpu_count():
            _log.warning("The Ray cluster has no CPUs. Python functions wait until it gets some.")
        self._task = ray.remote(num_cpus=1, max_retries=0)(_run_chunk)
        self._run_id = uuid.uuid4().hex

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        await super().open(resources, tasks)
        await self._local.open(resources, tasks)

    async def call(
        self, config: FunctionConfig, arguments: Any, keywords: dict[str, Any], *, lane: str
    ) -> Outcome:
        call = self._local.call if config.role.is_local else super().call
        return await call(config, arguments, keywords, lane=lane)

    def concurrency(self, config: FunctionConfig) -> int:
        return config.concurrency or self._default_slots

    def _to_workers(self, group: Group, config: FunctionConfig, *, is_async: bool) -> Send:
        run = partial(self._run, [ray.put(group)])  # in a list, it is fetched only when needed
        return ChunkQueue(self._tasks, [lambda: nullcontext(run)] * self.concurrency(config)).send

    async def _run(self, group: list[Any], calls: Sequence[Call]) -> AsyncIterator[Outcome]:
        for outcome in await self._outcomes(group, calls):
            yield outcome

    async def _outcomes(self, group: list[Any], calls: Sequence[Call]) -> list[Outcome]:
        for _ in range(_TRIES if len(calls) == 1 else 1):
            task = self._task.remote(self._run_id, group, calls)
            try:
                outcomes: list[Outcome] = await task
            except ray.exceptions.RayError:
                continue
            except BaseException:
                if ray.is_initialized():  # or it would start itself again
                    ray.cancel(task, force=True)
                raise
            return outcomes
        if len(calls) == 1:
            return [calls[0].not_made(f"lost its Ray task {_TRIES} times on this row")]
        half = len(calls) // 2
        return await self._outcomes(group, calls[:half]) + await self._outcomes(group, calls[half:])


def _run_chunk(run_id: str, group: list[Any], calls: Sequence[Call]) -> list[Outcome]:
    if (key := (run_id, group[0].hex())) not in _workers:
        _workers[key] = Worker(ray.get(group[0]))

    async def run() -> list[Outcome]:
        for earlier in [each for each in _workers if each[0] != run_id]:
            await _workers.pop(earlier).stop()
        return [outcome async for outcome in _workers[key].run(calls)]

    return asyncio.run(run())
