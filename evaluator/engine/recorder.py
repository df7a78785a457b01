"""Writes what happens in a run: outcomes to the log, and the rest to its status and events."""

import logging
import time
from collections import deque
from typing import Any

import anyio

from evaluator.core import jsonio
from evaluator.core.calls import Failure, Outcome, Reply
from evaluator.core.request import PYTHON_LANE, Call, Check
from evaluator.planning.models import ResolvedModel
from evaluator.planning.pending import PendingWork
from evaluator.results.costs import spend
from evaluator.runs.open_run import OpenRun
from evaluator.store.files import cannot_write
from evaluator.store.index import ABSENT, Basis
from evaluator.store.lines import make_line
from evaluator.store.status import LaneStatus, RunStatus, write_status

_log = logging.getLogger("evaluator")
_RATE_SAMPLES = 60  # the rate is over this many ticks
_MAX_VERSIONS = 20
_SHORTEST_KEY = 16  # a shorter secret could be an ordinary word of a reply


class Recorder:
    def __init__(self, plan: OpenRun, survey: PendingWork) -> None:
        self._plan, self._log = plan, plan.stored.log
        before, spent = RunStatus.read(plan.folder), spend(self._log, plan.prices)
        self.lanes = {
            lane: LaneStatus(
                lane, jobs, survey.stored_by_lane[lane], failed_before=survey.failed_by_lane[lane]
            )
            for lane, jobs in survey.jobs_by_lane.items()
            if jobs or lane != PYTHON_LANE
        }
        self.status = RunStatus(
            lanes=list(self.lanes.values()),
            seconds=before.seconds,
            spent_usd=spent.usd,
            unpriced=spent.unpriced,
            budget_usd=plan.sweep.budget_usd,
            versions=before.versions,
        )
        self._started = time.monotonic() - before.seconds
        self._samples: deque[tuple[float, list[int]]] = deque(maxlen=_RATE_SAMPLES)
        self._versions: dict[Any, str | None] = {}  # the latest, by caller
        self._events: list[bytes] = []

    def record(
        self,
        call: Call,
        model: ResolvedModel,
        outcome: Outcome,
        latency: float | None,
        worst: float = 0,
    ) -> float:
        """Log a call's outcome, and return what it cost a budget that reserved `worst`."""
        lane = self.lanes[call.lane]
        if isinstance(outcome, Failure):
            self._log.append(call.key, make_line(call.key, call.labels, outcome, latency))
            self._count_failure(lane, outcome)
            return 0
        for secret in model.endpoint.secrets:
            if len(secret) >= _SHORTEST_KEY and secret in outcome.text + outcome.reasoning:
                text, reasoning = (each.replace(secret, "[redacted]") for each in outcome[:4:3])
                outcome = outcome._replace(text=text, reasoning=reasoning)
        cost, basis = model.cost(outcome)
        if cost is None and worst:
            cost, basis = worst, Basis.BOUND
        self._log.append(call.key, make_line(call.key, call.labels, outcome, latency, cost, basis))
        lane.new += 1
        if outcome.version != self._versions.get(call.caller):
            self._note_version(call, outcome)
        if cost is None:
            self.status.unpriced += 1
            return 0
        self.status.spent_usd += cost
        return cost

    def record_check(self, check: Check, outcome: Outcome) -> None:
        self._plan.stored.scores.append(check.key, make_line(check.key, check.labels, outcome))
        lane = self.lanes[PYTHON_LANE]
        if isinstance(outcome, Failure):
            lane.note(outcome.cause, outcome.message)
            self._count_failure(lane, outcome)
        else:
            lane.new += 1

    def is_new(self, call: Call) -> bool:
        """False for a call that failed in an earlier run."""
        return self._log.index.find(call.key) == ABSENT

    def event(self, kind: str, **fields: Any) -> None:
        self._events.append(jsonio.dumps({"time": round(time.time(), 3), "event": kind, **fields}))

    def tick(self) -> None:
        """Bring the status up to date."""
        now, status = time.monotonic(), self.status
        status.updated, status.seconds = time.time(), now - self._started
        status.log_bytes = sum(size for _, size in self._log.state())
        done = [lane.new + lane.failed for lane in status.lanes]
        self._samples.append((now, done))
        then, done_then = self._samples[0]
        for lane, count, earlier in zip(status.lanes, done, done_then, strict=True):
            if now > then and lane.left:
                lane.per_minute = (count - earlier) / (now - then) * 60

    async def save(self) -> None:
        """Bring everything to the disk, off the event loop."""
        events, self._events = self._events, []
        await anyio.to_thread.run_sync(self._write, self.status.to_json(), events)

    def _write(self, status: dict[str, Any], events: list[bytes]) -> None:
        folder = self._plan.folder
        self._log.sync()
        self._plan.stored.scores.sync()
        write_status(folder, status)
        if events:
            try:
                with folder.events.open("ab") as file:
                    file.write(b"\n".join(events) + b"\n")
            except OSError as error:
                raise cannot_write(folder.events, error) from None

    def _count_failure(self, lane: LaneStatus, failure: Failure) -> None:
        lane.failed += 1
        trouble = lane.errors.get(failure.cause) or lane.note(failure.cause, failure.message)
        trouble.rows += 1

    def _note_version(self, call: Call, reply: Reply) -> None:
        caller, version = call.caller, reply.version
        self._versions[caller] = version
        name = f"{caller.model}@{caller.revision}" if caller.revision else caller.model
        seen = self.status.versions.setdefault(name, [])
        if version is None or version in seen or len(seen) >= _MAX_VERSIONS:
            return
        if seen and caller.provider != "local":
            self.event("version", lane=call.lane, version=version, before=seen[-1])
            _log.warning(
                f'{caller.model} now answers as "{version}", and earlier as "{seen[-1]}". If the '
                "weights changed, give the model a new `revision` to keep the replies apart."
            )
        seen.append(version)
