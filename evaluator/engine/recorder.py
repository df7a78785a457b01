"""Writes what happens in a run: outcomes to the log, and the rest to its status and events."""

import logging
import time
from collections import deque
from copy import deepcopy
from operator import methodcaller
from typing import Any, TypeAlias

import anyio

from evaluator.core import jsonio
from evaluator.core.calls import Outcome, Reply
from evaluator.core.json_path import map_texts
from evaluator.core.request import LOCAL, ModelConfig, Request
from evaluator.engine.backends.base import Backend
from evaluator.engine.silence import note_silence
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.redaction import MIN_KEY_LENGTH, REDACTED
from evaluator.runs.open_run import OpenRun
from evaluator.store.files import saving
from evaluator.store.index import Basis
from evaluator.store.lines import Line, make_line
from evaluator.store.status import Ending, RunStatus, write_status

_log = logging.getLogger("evaluator")
_ALL_BITS = 2**128 - 1  # of a key
_RATE_SAMPLES = 60  # the rate is over this many ticks

Priced: TypeAlias = Backend | ResolvedModel  # what made a reply, live or in a batch


class Recorder:
    """The only writer of a run's logs, status and events."""

    def __init__(self, run: OpenRun, status: RunStatus) -> None:
        self._run, self.status = run, status
        self.lanes = {lane.lane: lane for lane in status.lanes}
        self.is_cut_short = False
        """Whether requests were left out on purpose, so that a finished run still lacks them."""
        self._started = time.monotonic() - status.seconds
        self._samples: deque[tuple[float, list[int]]] = deque(maxlen=_RATE_SAMPLES)
        self._events: list[bytes] = []
        self._replies = dict.fromkeys(self.lanes, 0)  # at the last tick

    def record(
        self,
        request: Request,
        outcome: Outcome,
        priced: Priced,
        latency: float | None,
        bound: float,
        *,
        is_last: bool = True,
    ) -> float:
        """Log an attempt's outcome and return its cost, which is `bound` if it cannot be priced.

        Unless it is the request's last attempt, its line has the inverse of the request's key. So
        totals count that line, and no trial finds it.
        """
        if isinstance(outcome, Reply):
            outcome = _without_secrets(outcome, priced.secrets)
        cost, basis = (0, Basis.PRICED) if outcome.usage is None else priced.cost(outcome.usage)
        if cost is None and bound:
            cost, basis = bound, Basis.BOUND
        key = request.key if is_last else request.key ^ _ALL_BITS
        labels = {**request.labels, **request.callee.labels}
        line = make_line(key, labels, outcome, latency, cost, basis)
        self._run.logs.of(request.callee).append(key, line)
        self.status.add_cost(cost)
        lane = self.lanes[request.callee.lane]
        if isinstance(outcome, Reply):
            lane.new += 1
            if outcome.version is not None:
                self._note_version(request.config, outcome.version)
        elif is_last:
            lane.failed += 1
            (lane.errors.get(outcome.cause) or lane.note(outcome.cause, outcome.message)).rows += 1
        return cost or 0

    def note_reused(self, line: Line) -> None:
        """Count a reply that was taken from another run while this one was sending."""
        lane = self.lanes[line["model"]]
        lane.stored, lane.wanted = lane.stored + 1, max(lane.wanted - 1, 0)
        self.status.reused += 1
        self.status.add_version(line["model"], line.get("revision"), line["version"])

    def event(self, kind: str, **fields: Any) -> None:
        self._events.append(jsonio.dumps({"time": round(time.time(), 3), "event": kind, **fields}))

    def tick(self, ending: Ending | None = None) -> None:
        """Bring the status up to date. With an `ending`, for the last time."""
        now, status = time.monotonic(), self.status
        elapsed = now - self._samples[-1][0] if self._samples else 0
        for lane in status.lanes:
            note_silence(self._run, lane, elapsed, has_replied=lane.new > self._replies[lane.lane])
            self._replies[lane.lane] = lane.new
        status.updated, status.seconds = time.time(), now - self._started
        status.log_bytes = self._run.logs.calls.size
        done = [lane.new + lane.failed for lane in status.lanes]
        self._samples.append((now, done))
        then, done_then = self._samples[0]
        for lane, count, earlier in zip(status.lanes, done, done_then, strict=True):
            if now > then and lane.left:
                lane.per_minute = (count - earlier) / (now - then) * 60
        if ending is not None:
            self._end(ending)

    async def save(self) -> None:
        """Write the logs, the status and the events to the disk, off the event loop."""
        events, self._events = self._events, []
        with anyio.CancelScope(shield=True):  # or a run that ends just now would lose these events
            await anyio.to_thread.run_sync(self._write, deepcopy(self.status), events)

    def _write(self, status: RunStatus, events: list[bytes]) -> None:
        folder = self._run.folder
        self._run.logs.calls.sync()
        self._run.logs.scores.sync()
        write_status(folder, status)
        if events:
            with saving(folder.events), folder.events.open("ab") as file:
                file.write(b"\n".join(events) + b"\n")

    def _end(self, ending: Ending) -> None:
        lanes, self.status.ending = self.status.lanes, ending
        left_behind = ("parked", "waiting")
        is_cut_short = self.is_cut_short or any(lane.state in left_behind for lane in lanes)
        for lane in lanes:
            lane.in_flight, lane.silent_seconds = 0, 0
            if ending == "finished" and not is_cut_short:
                # Shared calls, judges asked again and early stops all make the forecast inexact.
                lane.wanted = lane.new + lane.failed
            if not lane.left and lane.state not in left_behind:
                lane.state, lane.reason = "done", None
        self.event("stop", ending=ending)

    def _note_version(self, config: ModelConfig, version: str) -> None:
        before = self.status.add_version(config.model, config.revision, version)
        if before and config.provider != LOCAL:
            self.event("version", lane=config.lane, version=version, before=before)
            _log.warning(
                f'{config.model} now answers as "{version}", and earlier as "{before}". If the '
                "weights changed, give the model a new `revision` to keep the replies apart."
            )


def _without_secrets(reply: Reply, secrets: tuple[str, ...]) -> Reply:
    """Redact keys, which a server can echo in any stored text, the model's name included."""
    for secret in secrets:
        if len(secret) < MIN_KEY_LENGTH:
            continue
        if secret in f"{reply.text}{reply.reasoning}{reply.version}":
            reply = reply._replace(
                text=reply.text.replace(secret, REDACTED),
                reasoning=reply.reasoning.replace(secret, REDACTED),
                version=reply.version and reply.version.replace(secret, REDACTED),
            )
        if reply.tool_calls and secret in str([reply.tool_calls, reply.native]):
            redact = methodcaller("replace", secret, REDACTED)
            calls, native = map_texts([reply.tool_calls, reply.native], redact)
            reply = reply._replace(tool_calls=calls, native=native)
    return reply
