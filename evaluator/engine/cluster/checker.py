"""Python scorers as Ray tasks, a core each. One that kills its process fails only its own row."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

import ray

from evaluator.calls import Cause, Failure, Outcome
from evaluator.engine.checks import Chunk, run_scorer
from evaluator.engine.cluster.nodes import cpu_count
from evaluator.engine.cluster.parcel import Parcel, identity
from evaluator.sweep.functions import describe

_log = logging.getLogger("evaluator")
_TRIES = 3  # of a row by itself: the first deaths may not have been its doing
_DIED = Failure(Cause.SCORER, f"the scorer's process died {_TRIES} times on this row")
_unpacked: dict[str, Any] = {}  # on a worker, by digest


class RayChecker:
    def __init__(self, parcels: Mapping[Hashable, Parcel]) -> None:
        self.width = cpu_count() + 1  # one waits, so that no core idles between chunks
        if parcels and self.width == 1:
            _log.warning("The Ray cluster has no CPUs. Python scorers wait until it gets some.")
        self._digests = {name: parcel.digest for name, parcel in parcels.items()}
        self._stored = {self._digests[name]: ray.put(parcel) for name, parcel in parcels.items()}
        self._task = ray.remote(num_cpus=1, max_retries=0)(_score)

    async def check(self, chunk: Chunk) -> list[Outcome]:
        rows = [(self._digests[identity(function)], row, reply) for function, row, reply in chunk]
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
        return await self.check(chunk[:half]) + await self.check(chunk[half:])


def _score(stored: Mapping[str, Any], rows: Chunk) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for digest, row, reply in rows:
        try:
            if digest not in _unpacked:
                _unpacked[digest] = ray.get(stored[digest]).unpack()
        except (Exception, SystemExit) as error:  # on a node that joined after the start
            reason = f"a Ray worker cannot load the scorer: {describe(error)}"
            outcomes.append(Failure(Cause.SCORER, reason))
        else:
            outcomes.append(run_scorer(_unpacked[digest], row, reply))
    return outcomes
