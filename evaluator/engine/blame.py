"""Decides whether a refused request is its row's fault or the provider's, live or in a batch.

A refusal is undecided at first. If a call that was sent later gets a reply, it was the row's, which
fails permanently. If different rows are refused one after another, it is the provider's: the lane
is parked, and no row fails permanently. The cause only sets how many rows that takes.

Calls in flight overtake each other, so a reply to one of them makes the row's fault only likely.
The proof is a reply to a call that was sent after the refusal came back.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from evaluator.core.calls import Action, Cause, Failure
from evaluator.core.request import Request
from evaluator.engine.context import RunContext
from evaluator.engine.limits.failure_runs import FailureRuns
from evaluator.engine.recorder import Priced

# These are found on our side or in a reply, so they say nothing about the provider.
_CERTAINLY_THE_ROWS = (Cause.OVERSIZED, Cause.SCORER, Cause.TOOL_CALL)
_OF_THE_ACCOUNT = (Cause.BILLING, Cause.DAILY_QUOTA, Cause.ADDRESS)
_UNAUTHORISED = 401
_MIN_CHANCE = 1e-4  # the chance of so many bad rows in a row, at the rate seen so far
_FEW_ROWS, _SOME_ROWS, _MANY_ROWS = 4, 8, 32


class Refusal(NamedTuple):
    request: Request
    failure: Failure
    serial: int
    latency: float | None = None
    last_sent: int = 0  # the highest serial number when it came back; 0 in a batch


@dataclass
class _Evidence:
    """What is known of the calls with one set of parameters: a model may refuse only one set."""

    sent: int = 0
    rows_blamed: int = 0
    runs: FailureRuns = field(default_factory=FailureRuns)
    undecided: list[Refusal] = field(default_factory=list)
    likely: list[Refusal] = field(default_factory=list)  # the row's, but not yet proven
    rows: set[Hashable] = field(default_factory=set)  # refused since the latest reply
    gave_up: Refusal | None = None  # the latest call that ran out of retries, maybe for a bug


class Blame:
    """Stores each of a lane's refusals, hands its request out again, or parks the lane."""

    def __init__(
        self, context: RunContext, priced: Priced, park: Callable[[Failure, Request], None]
    ) -> None:
        self._context, self._priced, self._park = context, priced, park
        self._evidence: dict[str, _Evidence] = defaultdict(_Evidence)
        self._asked_twice: set[int] = set()

    def sending(self, request: Request) -> int:
        """Return the serial number of a call that is about to be sent."""
        evidence = self._evidence[request.callee.group]
        evidence.sent += 1
        return evidence.sent

    def last_sent(self, request: Request) -> int:
        return self._evidence[request.callee.group].sent

    def answered(self, request: Request, serial: int) -> None:
        evidence = self._evidence[request.callee.group]
        if serial > evidence.runs.answered:
            evidence.runs.answered = serial
            if evidence.likely:
                likely, evidence.likely = evidence.likely, []
                for refusal in likely:
                    self._blame_row_once_proven(evidence, refusal)
            if evidence.rows:
                undecided, evidence.undecided, evidence.rows = evidence.undecided, [], set()
                for refusal in undecided:
                    self._decide(evidence, refusal)

    def refused(self, refusal: Refusal) -> None:
        """Take a failure that is not worth retrying at once."""
        request, failure, serial, *_ = refusal
        evidence = self._evidence[request.callee.group]
        if self._decide(evidence, refusal):
            return
        # Rows that failed in an earlier start do not count, or they could park the lane every time.
        counts = self._context.is_new(request) or not _may_be_the_rows(failure)
        rows = evidence.runs.add(serial, request.row if counts else None)
        if rows >= _rows_needed(failure, evidence.runs.all_failed(serial)):
            self._blame_provider(evidence, refusal)

    def failed(self, request: Request, serial: int) -> None:
        """Note a failed attempt that may be a bug's, so that it breaks no run of failures."""
        self._evidence[request.callee.group].runs.add(serial, None)

    def gave_up(self, last: Refusal) -> None:
        """Take such a call once it is out of retries. Park the lane if every row does the same."""
        request, failure, serial, *_ = last
        evidence = self._evidence[request.callee.group]
        evidence.gave_up = last
        rows = evidence.runs.add(serial, request.row if self._context.is_new(request) else None)
        never_worked = serial >= _SOME_ROWS and evidence.runs.all_failed(serial)
        if rows >= (_FEW_ROWS if never_worked else _MANY_ROWS):
            self._park(failure, request)

    def conclude(self) -> bool:
        """Decide all refusals once no more evidence can come. Return whether there were any."""
        for evidence in self._evidence.values():
            last, evidence.gave_up = evidence.gave_up, None
            if last and not self._context.replies[last.request.callee.lane]:
                self._park(last.failure, last.request)
        pending = [each for each in self._evidence.values() if each.undecided or each.likely]
        for evidence in pending:
            if all(self._is_the_rows(evidence, refusal) for refusal in evidence.undecided):
                while evidence.undecided:
                    self._blame_row(evidence.undecided.pop())
            else:
                self._blame_provider(evidence, evidence.undecided[-1], is_last=True)
            while evidence.likely:
                refusal = evidence.likely.pop()
                if refusal.request.callee.lane not in self._context.parked:
                    self._blame_row(refusal)
                elif _may_be_the_rows(refusal.failure):
                    self._store_for_retry(refusal)
        return bool(pending)

    def _decide(self, evidence: _Evidence, refusal: Refusal) -> bool:
        """Blame the row if that is clear already, and return True. Otherwise leave it undecided."""
        if refusal.serial < evidence.runs.answered or refusal.failure.cause in _CERTAINLY_THE_ROWS:
            evidence.rows_blamed += 1
            self._blame_row_once_proven(evidence, refusal)
            return True
        evidence.undecided.append(refusal)
        evidence.rows.add(refusal.request.row)
        self._context.schedule.set_aside.add(refusal.request.key)
        return False

    def _blame_row_once_proven(self, evidence: _Evidence, refusal: Refusal) -> None:
        is_certain = refusal.failure.cause in _CERTAINLY_THE_ROWS
        if is_certain or refusal.last_sent < evidence.runs.answered:
            self._blame_row(refusal)
        else:
            evidence.likely.append(refusal)
            self._context.schedule.set_aside.add(refusal.request.key)

    def _is_the_rows(self, evidence: _Evidence, refusal: Refusal) -> bool:
        """Guess whether one of a run's last refusals, which no call follows, is its row's fault."""
        request, failure, *_ = refusal
        if failure.cause is Cause.TOO_LONG:
            return True
        if _is_the_accounts(failure):
            return False
        if (evidence.rows_blamed / evidence.sent) ** len(evidence.rows) >= _MIN_CHANCE:
            return True
        if len(evidence.rows) >= _SOME_ROWS:
            return False
        if len(evidence.rows) == 1 and (evidence.runs.answered or _may_be_the_rows(failure)):
            return True
        return self._context.replies[request.callee.lane] > 0 and not self._context.is_new(request)

    def _blame_row(self, refusal: Refusal) -> None:
        request, failure, _, latency, _ = refusal
        if _may_be_the_rows(failure) or request.key in self._asked_twice:
            if failure.is_final is None:
                failure = failure._replace(is_final=not _is_the_accounts(failure))
            self._context.store(request, failure, self._priced, latency)
        else:  # such as a stray 404 from one host of many
            self._asked_twice.add(request.key)
            self._context.schedule.again(request.callee.lane, request.key)

    def _blame_provider(self, evidence: _Evidence, last: Refusal, *, is_last: bool = False) -> None:
        """Park the lane. Refusals that may yet be the rows' are stored, so the next start knows."""
        is_unclear = is_last and self._context.replies[last.request.callee.lane] > 0
        undecided, evidence.undecided = evidence.undecided, []
        self._park(last.failure, last.request)
        for refusal in undecided:
            failure = refusal.failure
            if _may_be_the_rows(failure) or (is_unclear and not _is_the_accounts(failure)):
                self._store_for_retry(refusal)

    def _store_for_retry(self, refusal: Refusal) -> None:
        failure = refusal.failure._replace(is_final=False)
        self._context.store(refusal.request, failure, self._priced, refusal.latency)


def _may_be_the_rows(failure: Failure) -> bool:
    return failure.cause.action is Action.FAIL


def _is_the_accounts(failure: Failure) -> bool:
    return failure.cause in _OF_THE_ACCOUNT or failure.status == _UNAUTHORISED


def _rows_needed(failure: Failure, all_failed: bool) -> int:
    """Return how many different rows must be refused in turn before the provider is blamed."""
    if _is_the_accounts(failure):
        return 1 if all_failed else _FEW_ROWS
    if not all_failed or failure.cause is Cause.TOO_LONG:
        return _MANY_ROWS
    return _SOME_ROWS if _may_be_the_rows(failure) else _FEW_ROWS
