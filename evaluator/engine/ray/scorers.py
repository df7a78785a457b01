"""Runs Python scorers as Ray tasks. One that kills its process fails only its own row."""

import logging
from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any

import ray

from evaluator.core.calls import Cause, Failure, Outcome
from evaluator.engine.backends.function import Chunk, FunctionBackend, run_scorer
from evaluator.engine.ray.nodes import cpu_count
from evaluator.engine.ray.packaging import PackagedFunction, identity
from evaluator.usercode.functions import Functions, describe

_log = logging.getLogger("evaluator")
_TRIES = 3  # for a single row, since the process may have died for another reason
_DIED = Failure(Cause.SCORER, f"the scorer's process died {_TRIES} times on this row")


class RayFunctionBackend(FunctionBackend):
    """Scores each chunk in a task with one CPU, and splits a chunk whose process dies."""

    def __init__(self, functions: Functions, scorers: Mapping[Hashable, PackagedFunction]) -> None:
        super().__init__(functions, cpu_count() + 1)  # one waits, so that no core idles
        if scorers and not cpu_count():
            _log.warning("The Ray cluster has no CPUs. Python scorers wait until it gets some.")
        self._stored = {name: ray.put(scorer) for name, scorer in scorers.items()}
        self._task = ray.remote(num_cpus=1, max_retries=0)(_score)

    async def _run(self, chunk: Chunk) -> list[Outcome]:
        rows = [(identity(function), row, reply) for function, row, reply in chunk]
        for _ in range(_TRIES if len(rows) == 1 else 1):
            task = self._task.remote(self._stored, rows)
            try:
                outcomes: list[Outcome] = await task
            except ray.exceptions.RayError:
                continue
            except BaseException:
                if ray.is_initialized():  # or it would start itself again
                    ray.cancel(task, force=True)
                raise
            return outcomes
        if len(rows) == 1:
            return [_DIED]
        half = len(chunk) // 2
        return await self._run(chunk[:half]) + await self._run(chunk[half:])


@cache
def _unpack(reference: Any) -> Any:
    return ray.get(reference).unpack()


def _score(stored: Mapping[Hashable, Any], rows: Chunk) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for name, row, reply in rows:
        try:
            function = _unpack(stored[name])
        except (Exception, SystemExit) as error:  # on a node that joined after the start
            reason = f"a Ray worker cannot load the scorer: {describe(error)}"
            outcomes.append(Failure(Cause.SCORER, reason))
        else:
            outcomes.append(run_scorer(function, row, reply))
    return outcomes
