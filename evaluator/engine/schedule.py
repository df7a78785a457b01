"""Hands each lane its next request, lazily and in the seeded order.

Each lane has a cursor of its own, so a slow provider stalls no other. A request that a reply makes
possible on another lane, such as its judge's, waits in a backlog as one number and is rendered from
the log when its turn comes. A key is never out twice at once, so identical requests share one call.
"""

import asyncio
import heapq
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from evaluator.core.request import Request
from evaluator.engine.lockstep import Lockstep, stage_of
from evaluator.planning.pending import Lacks, PendingWork
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.trial.replay import TrialReplay

_TRIALS_PER_TURN = 256  # before other coroutines get the event loop
_MAX_HANDED_OVER = 4096  # trials that another lane may hand to a lane with their texts
_RECENT_WAITERS = 8  # are searched for a trial that asks twice, since thousands may share a key


class _Queue:
    """One lane's share of the work."""

    def __init__(self, cursor: Iterator[TrialRef]) -> None:
        self.cursor = cursor
        self.next = next(cursor, None)
        self.backlog: deque[int] = deque()
        self.ready: deque[Request] = deque()
        self.out: dict[int, list[TrialRef]] = {}  # by key: the trials that wait for it
        # By key: the first of those trials, suspended, or T turns would take T squared look-ups.
        # A batch has too many out to keep them, so only `take` turns this on.
        self.suspended: dict[int, TrialReplay] | None = None
        self.changed = asyncio.Event()

    @property
    def has_room(self) -> bool:
        """Whether it takes over a suspended trial, as an agent's goes between model and tools."""
        return self.suspended is not None and len(self.suspended) < _MAX_HANDED_OVER


class Schedule:
    """The requests that a run lacks, by lane. Each one that is handed out must be `done`."""

    def __init__(self, run: OpenRun, pending: PendingWork, lockstep: Lockstep | None) -> None:
        self._tasks, self._logs, self._lockstep = run.tasks, pending.logs, lockstep
        self.set_aside: set[int] = set()
        """Keys that are not handed out: they are in a batch, or their refusal is undecided."""
        self._queues: dict[str, _Queue] = {}
        for lane in +pending.by_lane:
            cursors = [_cursor(task, pending.lacks[task.number], lane) for task in run.tasks]
            self._queues[lane] = _Queue(heapq.merge(*cursors, key=stage_of(run)))

    @property
    def lanes(self) -> list[str]:
        return list(self._queues)

    async def take(self, lane: str) -> Request:
        """Wait for the lane's next request."""
        queue = self._queues.get(lane) or _Queue(iter(()))
        queue.suspended = queue.suspended or {}
        while (request := self.poll(lane, _TRIALS_PER_TURN)) is None:
            await asyncio.sleep(0)
            await queue.changed.wait()
            queue.changed.clear()
        return request

    def poll(self, lane: str, trials: int) -> Request | None:
        """Return the lane's next request, if one of its next `trials` has one now."""
        queue = self._queues.get(lane)
        if queue is None:
            return None
        while not queue.ready:
            if not trials:
                queue.changed.set()
                return None
            trials -= 1
            trial = queue.next
            if queue.backlog:
                trial = self._unpack(queue.backlog.popleft())
            elif trial is not None and self._may_start(trial):
                queue.next = next(queue.cursor, None)
            else:
                return None
            self._queue_missing(trial, queue)
            if self._lockstep is not None and not queue.ready:
                self._wake_all()
        return queue.ready.popleft()

    def put_back(self, request: Request) -> None:
        """Undo `poll`."""
        self._queues[request.callee.lane].ready.appendleft(request)

    def done(self, request: Request) -> int:
        """Continue the trials that waited for a request, whose outcome is now in the log.

        Return how many spare calls those have turned out not to need.
        """
        self.set_aside.discard(request.key)
        queue = self._queues.get(request.callee.lane)
        if queue is None:
            return 0
        unneeded = 0
        replay = queue.suspended.pop(request.key, None) if queue.suspended else None
        for trial in queue.out.pop(request.key, ()):
            if trial.task.has_follow_ups(trial.cell):
                replay = self._queue_missing(trial, queue if replay else None, replay)
                solver = trial.cell.solver
                if solver.spare_calls and replay and replay.has_ended_with(request):
                    unneeded += solver.calls + solver.spare_calls - len(replay.solving.line_ids())
            elif self._lockstep is not None:
                self._lockstep.finish(trial)
            replay = None
        if self._lockstep is not None:
            self._wake_all()
        return unneeded

    def again(self, lane: str, key: int) -> None:
        """Hand out a key anew, which was set aside and got no outcome."""
        self.set_aside.discard(key)
        if queue := self._queues.get(lane):
            queue.backlog.extend(map(self._pack, queue.out.pop(key, ())))
            queue.changed.set()

    def close(self, lane: str) -> None:
        """Leave the lane's remaining requests pending."""
        queue = self._queues.pop(lane, None)
        if queue is not None and self._lockstep is not None:
            self._lockstep.has_parked_lane = True
            self._wake_all()

    def catch_up(self) -> None:
        """If a lane waits for early stopping, give that the few scores that it has not read."""
        lockstep = self._lockstep
        if lockstep is not None and lockstep.waits_for_scores and lockstep.read_scores():
            self._wake_all()

    def can_start(self, lane: str) -> bool:
        self.catch_up()
        queue = self._queues.get(lane)
        return queue is not None and bool(
            queue.ready or queue.backlog or (queue.next and self._may_start(queue.next))
        )

    def can_move(self, lane: str) -> bool:
        """Whether the lane has any work that is not set aside, and waits for no other lane."""
        out = self._queues[lane].out if lane in self._queues else {}
        return any(key not in self.set_aside for key in reversed(out)) or self.can_start(lane)

    def _queue_missing(
        self, trial: TrialRef, polled: _Queue | None, replay: TrialReplay | None = None
    ) -> TrialReplay | None:
        """Queue this trial's missing requests, each on its own lane.

        Those of the `polled` lane are ready at once, and so are a solver's if their lane has room.
        For any other, the trial goes into that lane's backlog.
        """
        lockstep = self._lockstep
        missing: Sequence[Request] = ()
        if lockstep is None or lockstep.wants(trial):
            if replay is None:
                replay = trial.replay(self._logs, trial.task.calling_scorers)
            else:
                replay.advance()
            missing = replay.missing
        for request in missing:
            key, queue = request.key, self._queues.get(request.callee.lane)
            waiting = queue.out.get(key) if queue else None
            if queue is None or (waiting and trial in waiting[-_RECENT_WAITERS:]):
                continue
            if waiting:
                waiting.append(trial)
            elif key in self.set_aside:
                queue.out[key] = [trial]
            elif queue is polled or (replay and replay.solving.missing and queue.has_room):
                queue.out[key] = [trial]
                queue.ready.append(request)
                if replay and queue.suspended is not None and trial.task.has_follow_ups(trial.cell):
                    queue.suspended[key] = replay
            else:
                queue.backlog.append(self._pack(trial))
            queue.changed.set()
        if lockstep is not None and not missing:
            lockstep.finish(trial)
        return replay

    def _may_start(self, trial: TrialRef) -> bool:
        return self._lockstep is None or self._lockstep.allows(trial)

    def _wake_all(self) -> None:
        for queue in self._queues.values():
            queue.changed.set()

    def _pack(self, trial: TrialRef) -> int:
        task, cell, rank, repeat = trial
        within = (rank * len(task.cells) + cell.number) * task.repeats + repeat
        return within * len(self._tasks) + task.number

    def _unpack(self, packed: int) -> TrialRef:
        within, number = divmod(packed, len(self._tasks))
        task = self._tasks[number]
        within, repeat = divmod(within, task.repeats)
        rank, cell = divmod(within, len(task.cells))
        return TrialRef(task, task.cells[cell], rank, repeat)


def _cursor(task: CompiledTask, lacks: NDArray[np.uint8], lane: str) -> Iterator[TrialRef]:
    """Yield the trials that may have a request for this lane."""
    solves = np.array([any(each.lane == lane for each in cell.configs[0]) for cell in task.cells])
    scores = any(callee.lane == lane for scorer in task.scorers for callee in scorer.callees)
    chosen = solves[:, None, None] & (lacks != Lacks.NOTHING)
    return task.trials(chosen | (lacks == Lacks.FOLLOW_UP) if scores else chosen)
