"""Hands each lane its next job, lazily and in the seeded order.

Each lane has a cursor of its own, so a slow provider stalls no other. A job that a reply makes
possible, such as its judge's, waits in a backlog as one number and is rendered from the log when
its turn comes. A key is never out twice at once, so identical requests share one call.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from evaluator.core.request import Job, TrialRef
from evaluator.engine.lockstep import Lockstep, stepper
from evaluator.planning.pending import Lacks, PendingWork
from evaluator.planning.trail import has_sequel, missing_jobs
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask

_RANKS_AT_ONCE = 1024
_VISITS_PER_TURN = 256  # before other coroutines get the event loop


class _Queue:
    """One lane's share of the work."""

    def __init__(self, cursor: Iterator[TrialRef]) -> None:
        self.cursor = cursor
        self.next: TrialRef | None = None
        self.backlog: deque[int] = deque()
        self.ready: deque[Job] = deque()
        self.out: dict[int, list[TrialRef]] = {}  # by key: the trials that wait for it
        self.changed = asyncio.Event()

    @property
    def is_idle(self) -> bool:
        return self.next is None and not (self.backlog or self.out)


class Schedule:
    def __init__(
        self, plan: OpenRun, survey: PendingWork, lockstep: Lockstep | None = None
    ) -> None:
        self._plan, self._lockstep = plan, lockstep
        self._queues: dict[str, _Queue] = {}
        for lane in +survey.jobs_by_lane:
            cursors = [_cursor(task, survey.lacks[task.number], lane) for task in plan.tasks]
            self._queues[lane] = queue = _Queue(heapq.merge(*cursors, key=stepper(plan)))
            self._advance(queue)

    @property
    def lanes(self) -> list[str]:
        return list(self._queues)

    @property
    def is_finished(self) -> bool:
        return all(queue.is_idle for queue in self._queues.values())

    async def take(self, lane: str) -> Job:
        """Wait for the lane's next job. `done` must follow, unless the lane is closed."""
        while (job := self.poll(lane, _VISITS_PER_TURN)) is None:
            queue = self._queues.get(lane)
            changed = queue.changed if queue else asyncio.Event()
            await asyncio.sleep(0)
            await changed.wait()
        return job

    def poll(self, lane: str, visits: int | None = None) -> Job | None:
        """The lane's next job, if there is one now among the next `visits` trials."""
        queue = self._queues.get(lane)
        if queue is None:
            return None
        visited = 0
        while not queue.ready:
            if visited == visits:
                queue.changed.set()
                return None
            visited += 1
            trial = queue.next
            if queue.backlog:
                trial = self._unpack(queue.backlog.popleft())
            elif trial is not None and (self._lockstep is None or self._lockstep.allows(trial)):
                self._advance(queue)
            else:
                queue.changed.clear()
                return None
            self._visit(trial, queue)
            if self._lockstep is not None and not queue.ready:
                self._wake_all()
        return queue.ready.popleft()

    def done(self, job: Job) -> None:
        """The job's outcome is in the log."""
        queue = self._queues.get(job.lane)
        for trial in queue.out.pop(job.key) if queue else ():
            if has_sequel(trial):
                self._visit(trial, None)
            elif self._lockstep is not None:
                self._lockstep.release(trial)
        if self._lockstep is not None:
            self._wake_all()

    def close(self, lane: str) -> None:
        """Leave the lane's remaining jobs pending."""
        queue = self._queues.pop(lane, None)
        if queue is not None and self._lockstep is not None:
            waiting = [trial for trials in queue.out.values() for trial in trials]
            for trial in filter(None, [queue.next, *map(self._unpack, queue.backlog), *waiting]):
                self._lockstep.release(trial)
            self._wake_all()

    def _visit(self, trial: TrialRef, visitor: _Queue | None) -> None:
        """Start the visitor's jobs for a trial that it holds, and pass the others on."""
        lockstep = self._lockstep
        if trial.rank < trial.task.wanted[trial.cell.number]:
            for job in missing_jobs(trial, self._plan.stored):
                queue = self._queues.get(job.lane)
                if queue is None:
                    continue
                waiting = queue.out.get(job.key)
                if waiting is None and queue is visitor:
                    queue.out[job.key] = [trial]
                    queue.ready.append(job)
                elif waiting is None:
                    queue.backlog.append(self._pack(trial))
                    queue.changed.set()
                elif trial not in waiting[-8:]:
                    waiting.append(trial)
                else:
                    continue
                if lockstep is not None:
                    lockstep.hold(trial)
        if lockstep is not None:
            lockstep.release(trial)

    def _advance(self, queue: _Queue) -> None:
        queue.next = next(queue.cursor, None)
        if self._lockstep is not None and queue.next is not None:
            self._lockstep.hold(queue.next)

    def _wake_all(self) -> None:
        for queue in self._queues.values():
            queue.changed.set()

    def _pack(self, trial: TrialRef) -> int:
        task, cell, rank, repeat = trial
        within = (rank * len(task.cells) + cell.number) * task.repeats + repeat
        return within * len(self._plan.tasks) + task.number

    def _unpack(self, packed: int) -> TrialRef:
        within, number = divmod(packed, len(self._plan.tasks))
        task = self._plan.tasks[number]
        place, repeat = divmod(within, task.repeats)
        rank, cell = divmod(place, len(task.cells))
        return TrialRef(task, task.cells[cell], rank, repeat)


def _cursor(task: CompiledTask, lacks: NDArray[np.uint8], lane: str) -> Iterator[TrialRef]:
    """The trials that may have a job for this lane, with all of an item's cells in a row."""
    answers = np.array([bool(c.callers) and c.callers[0][0].model == lane for c in task.cells])
    answers = answers[:, None, None]
    for start in range(0, len(task), _RANKS_AT_ONCE):
        block = lacks[:, start : start + _RANKS_AT_ONCE]
        chosen = answers & (block != Lacks.NOTHING)
        if lane in task.grading_lanes:
            chosen |= block == Lacks.SEQUEL
        for rank, cell, repeat in np.argwhere(chosen.swapaxes(0, 1)).tolist():
            yield TrialRef(task, task.cells[cell], start + rank, repeat)
