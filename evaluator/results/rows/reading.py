"""A run's rows as plain dicts, read from the log a few at a time. Unknown is None, never 0.

Every wanted row is there, so a row that failed or is pending shows with no reply.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias, Unpack

from evaluator.core.calls import Failure, Message, Reply
from evaluator.core.request import TrialRef
from evaluator.planning.graders import Grade, Grader, JudgeGrader
from evaluator.planning.trail import Answer, Trail
from evaluator.results.rows.selection import RowFilter, Selection, select
from evaluator.results.table import Calls
from evaluator.runs.open_run import OpenRun
from evaluator.store.folder import IMPORTED
from evaluator.store.log import Log
from evaluator.trial.score import Status

__all__ = ["ResultRow", "RowFilter", "read_rows", "row_of", "rows_at", "rows_of"]

ResultRow: TypeAlias = dict[str, Any]
_Spender: TypeAlias = tuple[dict[str, Any], Sequence[int]]  # a dict to fill, and its calls' places
_ROWS_AT_ONCE = 128
_LABELS = [status.label for status in Status]


def read_rows(plan: OpenRun, **chosen: Unpack[RowFilter]) -> Iterator[ResultRow]:
    """By task, then in the order of the data, then by cell and repeat. A bad filter raises now."""
    return rows_of(plan, select(plan, chosen))


def rows_of(plan: OpenRun, selections: Iterable[Selection]) -> Iterator[ResultRow]:
    return chain.from_iterable(rows_at(plan, each.trials(), each.graders) for each in selections)


def row_of(plan: OpenRun, trial: TrialRef) -> ResultRow:
    return next(rows_at(plan, [trial], trial.task.graders))


def rows_at(
    plan: OpenRun, trials: Iterable[TrialRef], graders: Sequence[Grader]
) -> Iterator[ResultRow]:
    remaining = iter(trials)
    while block := list(islice(remaining, _ROWS_AT_ONCE)):
        spenders: list[_Spender] = []
        rows = [_row(plan, trial, graders, spenders) for trial in block]
        _fill_in_spending(plan, spenders)
        yield from rows


def _row(
    plan: OpenRun, trial: TrialRef, graders: Sequence[Grader], spenders: list[_Spender]
) -> ResultRow:
    task, cell, rank, repeat = trial
    log, trail = plan.stored.log, Trail(trial, plan.stored)
    answer = trail.answer()
    outcome = answer.outcome
    reply = outcome if isinstance(outcome, Reply) else None
    grades = trail.grades(answer, graders)
    row: ResultRow = {
        "task": task.name,
        "id": trail.item.id,
        "row": int(task.positions[rank]),
        "cluster": trail.item.cluster,
        "model": cell.model,
        "prompt": cell.variant.prompt,
        "params": dict(cell.point),
        "vars": dict(cell.variant.vars),
        "repeat": repeat,
        "reply": reply.text if reply else None,
        "scores": {
            grader.name: _score(log, grader, grade, spenders)
            for grader, grade in zip(graders, grades, strict=True)
        },
        "finish": reply.finish if reply else None,
        "error": outcome.message if isinstance(outcome, Failure) else None,
        **_unknown_spending(),
        "version": reply.version if reply else None,
        "reasoning": (reply.reasoning or None) if reply else None,
        "earlier_replies": _earlier_replies(log, answer),
        "messages": _messages(plan, trail, answer),
        "data": dict(trail.item.row),
    }
    if answer.places:
        spenders.append((row, answer.places))
    return row


def _messages(plan: OpenRun, trail: Trail, answer: Answer) -> list[Message]:
    if plan.manifest.tasks[trail.trial.task.name].source != IMPORTED:
        return trail.messages()
    return plan.stored.log.line(answer.places[0])["messages"] if answer.places else []


def _earlier_replies(log: Log, answer: Answer) -> list[str]:
    """Those of the steps before the one that the row has reached."""
    places = answer.places if answer.outcome is None else answer.places[:-1]
    return [log.line(place)["reply"] for place in places]


def _score(log: Log, grader: Grader, grade: Grade, spenders: list[_Spender]) -> dict[str, Any]:
    status, value, extracted, note = grade.score
    score: dict[str, Any] = {
        "value": value,
        "status": _LABELS[status],
        "extracted": extracted,
        "target": grade.gold,
        "note": note,
    }
    if isinstance(grader, JudgeGrader):
        lines = map(log.line, grade.places)
        score |= {"flipped": grade.flipped, **_unknown_spending()}
        score["judges"] = [{"model": line["model"], "reply": line.get("reply")} for line in lines]
        if grade.places:
            spenders.append((score, grade.places))
    return score


def _unknown_spending() -> dict[str, Any]:
    return {"tokens": {"input": None, "output": None}, "cost_usd": None, "latency": None}


def _fill_in_spending(plan: OpenRun, spenders: list[_Spender]) -> None:
    """From the same sums as the report's, so that the two agree. NaN is not equal to itself."""
    calls = Calls()
    for _, places in spenders:
        calls.add(places)
    totals = calls.totals(plan.stored, plan.prices)
    columns = [totals[name].tolist() for name in ("input", "output", "cost", "latency")]
    for (spender, _), read, written, cost, latency in zip(spenders, *columns, strict=True):
        spender["tokens"] = {
            "input": int(read) if read == read else None,
            "output": int(written) if written == written else None,
        }
        spender["cost_usd"] = cost if cost == cost else None
        spender["latency"] = int(latency * 1000 + 0.5) / 1000 if latency == latency else None
