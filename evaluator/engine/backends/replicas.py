"""Spreads one model's calls over the replicas of its server, and leaves out those that fail.

A call that fails at one replica goes straight to another, so its lane sees a failure only if all
the working replicas gave one. A replica is blamed only for a call that another one then answered,
so rows that always fail have no replica left out.
"""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from anyio.abc import TaskGroup

from evaluator.core.calls import Action, Cause, Failure, Outcome
from evaluator.core.request import Request
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.engine.backends.model import ModelBackend
from evaluator.planning.resolved_model import ResolvedModel

_log = logging.getLogger("evaluator")
_MAX_FAILURES = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0  # seconds until a probe
_PROBE_LATENCIES, _SHORTEST_PROBE = 4, 1.0  # a probe gets so many times the slowest reply's seconds
_MAX_TIMEOUTS = 2  # in one attempt, or a row that hangs would wait at every replica
_NO_ANSWER = Failure(Cause.TIMEOUT, "no reply in four times as long as the slowest so far took")
_LOAD = attrgetter("in_flight", "sent")


@dataclass(eq=False, slots=True)
class _Replica:
    url: str  # without credentials
    backend: Backend
    in_flight: int = 0
    sent: int = 0
    replies: int = 0
    failures: int = 0  # that it was blamed for, since its last reply
    times_down: int = 0
    down_since: float | None = None
    probe_at: float = 0


class _Failed(NamedTuple):
    replica: _Replica
    failure: Failure
    replies: int  # the replica's, at the time


class ReplicaBackend(ModelBackend):
    """Sends each call to the working replica that has the fewest in flight."""

    def __init__(
        self,
        model: ResolvedModel,
        backend_of: Callable[[ResolvedModel], Backend],
        event: Callable[..., None],
    ) -> None:
        super().__init__(model)
        self._working = [
            _Replica(each.public_url, backend_of(model.at(each)))
            for each in model.endpoint.replicas
        ]
        self._down: list[_Replica] = []
        self._event, self._slowest = event, 0.0

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        self._now = asyncio.get_running_loop().time
        for replica in self._working:
            await replica.backend.open(resources, tasks)

    async def send(self, request: Request) -> Attempt:
        """Try the replicas in turn. The limits that a response states are only that replica's."""
        failed: list[_Failed] = []
        while replica := self._choose(failed):
            outcome = await self._send_to(replica, request)
            if not isinstance(outcome, Failure) or outcome.usage is not None:  # it was billed
                for each in failed:
                    self._blame(each)
                return outcome, None
            if outcome.cause is Cause.WORKER:
                return outcome, None
            if outcome.cause is Cause.UNREACHABLE:  # no row can cause that
                self._mark_down(replica, outcome)
            failed.append(_Failed(replica, outcome, replica.replies))
        # Prefer a working replica's failure, and then one that is worth retrying.
        deciding = [each for each in failed if each.replica in self._working] or failed
        failures = (each.failure for each in deciding)
        return min(failures, key=lambda each: each.cause.action is not Action.RETRY), None

    def _choose(self, failed: list[_Failed]) -> _Replica | None:
        if not failed:
            for replica in self._down:
                if replica.probe_at <= self._now():
                    return replica
            return min(self._working or self._down, key=_LOAD)
        if sum(each.failure.cause is Cause.TIMEOUT for each in failed) >= _MAX_TIMEOUTS:
            return None
        tried = {each.replica for each in failed}
        left = (each for each in self._working or self._down if each not in tried)
        return min(left, key=_LOAD, default=None)

    async def _send_to(self, replica: _Replica, request: Request) -> Outcome:
        started, was_down = self._now(), replica.down_since is not None
        replica.in_flight += 1
        replica.sent += 1
        sending = self._probe(replica, request) if was_down else replica.backend.send(request)
        try:
            outcome, _ = await sending
        finally:
            replica.in_flight -= 1
        if not isinstance(outcome, Failure):
            replica.replies += 1
            replica.failures = 0
            self._slowest = max(self._slowest, self._now() - started)
            if was_down:
                self._mark_up(replica)
        return outcome

    async def _probe(self, replica: _Replica, request: Request) -> Attempt:
        """Send a call to a replica that is down, but not for long if another could answer it."""
        since, replica.probe_at = replica.down_since or 0, math.inf
        seconds = max(self._slowest * _PROBE_LATENCIES, _SHORTEST_PROBE)
        try:
            async with asyncio.timeout(seconds if self._working and self._slowest else None):
                return await replica.backend.send(request)
        except TimeoutError:
            return _NO_ANSWER, None
        finally:
            now = self._now()
            replica.probe_at = now + min(max((now - since) / 2, _FIRST_PAUSE), _LONGEST_PAUSE)

    def _blame(self, failed: _Failed) -> None:
        replica = failed.replica
        if replica.replies == failed.replies:
            replica.failures += 1
            if replica.failures >= _MAX_FAILURES:
                self._mark_down(replica, failed.failure)

    def _mark_down(self, replica: _Replica, failure: Failure) -> None:
        if replica.down_since is not None:
            return
        self._working.remove(replica)
        self._down.append(replica)
        replica.down_since = now = self._now()
        replica.probe_at = now + _FIRST_PAUSE
        replica.times_down += 1
        url, (cause, message, *_) = replica.url, failure
        self._event("replica_down", lane=self.name, url=url, cause=cause, message=message)
        if replica.times_down == 1:  # one that comes and goes would fill the screen
            working, total = len(self._working), len(self._working) + len(self._down)
            _log.warning(
                f"{self.name}: the replica {url} is left out until it answers again: "
                f"{message.rstrip('. ')}. Replicas in use: {working} of {total}."
            )

    def _mark_up(self, replica: _Replica) -> None:
        if replica.down_since is None:
            return
        seconds, replica.down_since = round(self._now() - replica.down_since, 1), None
        self._down.remove(replica)
        self._working.append(replica)
        self._event("replica_up", lane=self.name, url=replica.url, seconds=seconds)
        if replica.times_down == 1:
            _log.warning(f"{self.name}: the replica {replica.url} answers again.")
