"""The one loop that feeds a solver or a scorer from the log, until it returns or lacks a response.

The engine sends what is missing, the plan counts it, and the report reads what is returned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.messages import Message
from evaluator.core.request import Callee, Request
from evaluator.store.index import ABSENT, Kind
from evaluator.store.lines import read_outcome
from evaluator.store.log import Log
from evaluator.trial.protocols import Response, Scorer, Solver, Steps, Trial
from evaluator.trial.score import PENDING, Score, ScoringError, Status

T = TypeVar("T")
Responses: TypeAlias = list[tuple[Callee, Response]]
NOT_ASKED = Response(Failure(Cause.REJECTED, "it was not asked"), {}, ABSENT, False)
"""The response to an optional request that the log lacks."""


@dataclass(frozen=True)
class RunLogs:
    """A run's two logs, and the rule for asking again after a stored failure."""

    calls: Log
    scores: Log  # what Python functions returned
    is_running: bool = False  # a reader takes every stored failure as it is
    retry_failed: bool = False

    def of(self, callee: Callee) -> Log:
        return self.calls if callee.is_model else self.scores

    def find(self, request: Request) -> Response | None:
        """The response to a request, or None if it has to be sent."""
        log = self.of(request.callee)
        line_id = log.index.find(request.key)
        if line_id == ABSENT and request.former_key is not None:
            line_id = log.index.find(request.former_key)
        if line_id == ABSENT:
            return NOT_ASKED if request.is_optional and not self.retry_failed else None
        is_new = self.is_running and line_id >= log.opened_with
        line = log.line(line_id)
        if "reply" not in line and not is_new and log.index.kind(line_id) in self._again(log):
            return None
        return Response(read_outcome(line), line, line_id, is_new)

    def are_missing(self, line_ids: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Say for many calls at once, before any is sent, which `find` would not find."""
        missing: NDArray[np.bool_] = line_ids == ABSENT
        kinds = self.calls.index.entries["kind"][line_ids[~missing]]
        missing[~missing] = np.isin(kinds, self._again(self.calls))
        return missing

    def _again(self, log: Log) -> tuple[Kind, ...]:
        """The kinds of failure from earlier starts that are asked again."""
        if not self.is_running:
            return ()
        # Calling a function again costs nothing, and what made it raise may have been fixed.
        if self.retry_failed or log is self.scores:
            return Kind.TRANSIENT_FAILURE, Kind.FINAL_FAILURE
        return (Kind.TRANSIENT_FAILURE,)


class Replay(Generic[T]):
    """A generator, run as far as the logs allow. `advance` goes on once they hold more."""

    __slots__ = ("_asked", "_logs", "_steps", "last_call", "missing", "responses", "result")

    def __init__(self, steps: Steps[T], logs: RunLogs, responses: Responses | None = None) -> None:
        self._steps, self._logs = steps, logs
        # What the generator waits for: one request, or several generators side by side.
        self._asked: Request | list[Replay[Any]] | None = None
        self.missing: Sequence[Request] = ()
        self.last_call: Request | None = None  # to a model
        self.responses: Responses = [] if responses is None else responses
        """All that it has been sent, with its branches."""
        self.result: T | None = None
        """None while a request is missing."""
        self.advance()

    def advance(self) -> None:
        asked = self._asked
        sent: Any = None
        while self.result is None:
            if isinstance(asked, Request):
                sent = self._logs.find(asked)
                if sent is None:
                    self._asked, self.missing = asked, (asked,)
                    return
                if sent is not NOT_ASKED:
                    self.responses.append((asked.callee, sent))
            elif asked is not None:
                for branch in asked:
                    branch.advance()
                if missing := [request for branch in asked for request in branch.missing]:
                    self._asked, self.missing = asked, missing
                    return
                sent = [branch.result for branch in asked]
            try:
                step = self._steps.send(sent)
            except (StopIteration, ScoringError) as end:
                self.result, self.missing = end.value, ()
                return
            if isinstance(step, Request):
                asked = step
                if step.callee.is_model:
                    self.last_call = step
            else:
                asked = [Replay(each, self._logs, self.responses) for each in step]

    def line_ids(self) -> list[int]:
        """The lines of the model calls that it has used, for their tokens and cost."""
        return [each.line_id for callee, each in self.responses if callee.is_model]


class TrialReplay:
    """A whole trial: its solver, and then its scorers side by side."""

    __slots__ = ("_logs", "_scorers", "scoring", "solving", "trial")

    def __init__(
        self, trial: Trial, solver: Solver, scorers: Sequence[Scorer], logs: RunLogs
    ) -> None:
        self.trial, self._scorers, self._logs = trial, scorers, logs
        self.solving = Replay(solver.solve(trial), logs)
        self.scoring: list[Replay[Score]] = []  # one for each scorer, once there is a reply
        if self.solving.result:
            self._start_scorers()

    def advance(self) -> None:
        for replay in self.scoring:
            replay.advance()
        if not self.scoring:
            self.solving.advance()
            self._start_scorers()

    @property
    def missing(self) -> Sequence[Request]:
        return self.solving.missing or [each for own in self.scoring for each in own.missing]

    @property
    def outcome(self) -> Outcome | None:
        """None while the solver lacks a response."""
        return self.solving.result.outcome if self.solving.result else None

    def has_ended_with(self, request: Request) -> bool:
        """Whether the solver's outcome is that of this request."""
        return self.solving.result is not None and self.solving.result.key == request.key

    def messages(self) -> list[Message]:
        """What was, or will be, sent in the last call that the solver has reached."""
        transcript = self.solving.result
        if transcript:
            return transcript.messages()
        return self.solving.last_call.input if self.solving.last_call else []

    def scores(self) -> list[Score]:
        """One for each scorer. A trial without a reply has failed, or is pending, under all."""
        if self.scoring:
            return [replay.result or PENDING for replay in self.scoring]
        outcome, (row, names, *_) = self.outcome, self.trial
        score = Score(Status.FAILED, note=outcome.message) if type(outcome) is Failure else PENDING
        return [score._replace(target=scorer.target(row, names)) for scorer in self._scorers]

    def _start_scorers(self) -> None:
        transcript = self.solving.result
        if transcript and isinstance(reply := transcript.outcome, Reply):
            for scorer in self._scorers:
                self.scoring.append(Replay(scorer.score(self.trial, reply, transcript), self._logs))
