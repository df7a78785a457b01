"""A schedule that knows of calls which are away in batches, and hands none of them out again."""

from collections import deque

from evaluator.core.request import Job
from evaluator.engine.lockstep import Lockstep
from evaluator.engine.schedule import Schedule
from evaluator.planning.pending import PendingWork
from evaluator.runs.open_run import OpenRun


class BatchSchedule(Schedule):
    def __init__(self, plan: OpenRun, survey: PendingWork, lockstep: Lockstep | None) -> None:
        super().__init__(plan, survey, lockstep)
        self.away: set[int] = set()

    def poll(self, lane: str, visits: int | None = None) -> Job | None:
        job = super().poll(lane, visits)
        while job is not None and job.key in self.away:
            if visits is not None:
                self._queues[lane].changed.set()
                return None
            job = super().poll(lane)
        return job

    def put_back(self, job: Job) -> None:
        """Undo `poll`."""
        self._queues[job.lane].ready.appendleft(job)

    def landed(self, job: Job) -> None:
        """Its outcome is in the log. The lane may not have come to it yet, or ever."""
        if self._bring_back(job.lane, job.key):
            self.done(job)

    def again(self, lane: str, key: int) -> None:
        """It came back without an outcome, and is to be handed out anew."""
        if self._bring_back(lane, key):
            queue = self._queues[lane]
            queue.backlog.extend(map(self._pack, queue.out.pop(key)))
            queue.changed.set()

    def can_start(self, lane: str) -> bool:
        queue = self._queues.get(lane)
        if queue is None:
            return False
        if queue.ready or queue.backlog:
            return True
        return queue.next is not None and (
            self._lockstep is None or self._lockstep.allows(queue.next)
        )

    def can_move(self, lane: str) -> bool:
        """Whether the lane has any work that does not wait for a batch."""
        out = self._queues[lane].out
        return self.can_start(lane) or any(key not in self.away for key in reversed(out))

    def _bring_back(self, lane: str, key: int) -> bool:
        """Whether any trial waits for the key."""
        self.away.discard(key)
        queue = self._queues.get(lane)
        if queue is None or key not in queue.out:
            return False
        if queue.ready:
            queue.ready = deque(job for job in queue.ready if job.key != key)
        return True
