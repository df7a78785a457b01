"""A run's rows as plain dicts, read from the log a few at a time. Unknown is None, never 0.

Every wanted row is there, so a row that failed or is pending shows with no reply.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Failure, Reply
from evaluator.core.messages import public_form
from evaluator.results.costs import Prices, own_prices, usage_totals
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.trial.protocols import Scorer
from evaluator.trial.replay import Replay, TrialReplay
from evaluator.trial.score import Score, Status

ResultRow: TypeAlias = dict[str, Any]
_Spender: TypeAlias = tuple[dict[str, Any], Sequence[int]]  # a dict to fill, and its calls' lines
_ROWS_AT_ONCE = 128
_LABELS = [status.label for status in Status]


def in_data_order(task: CompiledTask, mask: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Return the ranks of the items that have a row in the mask, in the order of the data."""
    ranks = np.flatnonzero(mask.any(axis=(0, 2)))
    by_position = np.full(len(task.items), -1, np.int32)
    by_position[task.positions[ranks]] = ranks
    return by_position[by_position >= 0]


def trials_of(task: CompiledTask, mask: NDArray[np.bool_], rank: int) -> list[TrialRef]:
    """Return those of an item's trials that the mask picks, by cell and then by repeat."""
    cells, repeats = mask[:, rank].nonzero()
    chosen = zip(cells.tolist(), repeats.tolist(), strict=True)
    return [TrialRef(task, task.cells[cell], rank, repeat) for cell, repeat in chosen]


def rows_at(
    run: OpenRun, trials: Iterable[TrialRef], scorers: Sequence[Scorer]
) -> Iterator[ResultRow]:
    remaining, prices = iter(trials), own_prices(run)
    while block := list(islice(remaining, _ROWS_AT_ONCE)):
        spenders: list[_Spender] = []
        rows = [_row(run, trial, scorers, spenders) for trial in block]
        _fill_in_spending(run, spenders, prices)
        yield from rows


def further_fields(cell: Cell) -> list[str]:
    """The fields that only some cells' rows have."""
    config = next(iter(cell.configs[0]), None)
    has_logprobs = config is not None and "logprobs" in config.params
    return [
        *cell.solver.row_fields,
        *["revision"] * (cell.revision is not None),
        *["logprobs"] * has_logprobs,
    ]


def split_transcript(row: ResultRow) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The messages of a row's first call, and those that followed. Without turns, none did."""
    if "transcript" not in row:
        return row["messages"], []
    messages, made = row["transcript"], len(row["earlier_replies"]) + (row["reply"] is not None)
    own = [n for n, each in enumerate(messages) if each["role"] == "assistant"]
    first = own[max(len(own) - made, 0)] if own and made else len(messages)
    return messages[:first], messages[first:]


def _row(
    run: OpenRun, trial: TrialRef, scorers: Sequence[Scorer], spenders: list[_Spender]
) -> ResultRow:
    task, cell, rank, repeat = trial
    replay, item = trial.replay(run.logs, scorers), task.item(rank)
    outcome = replay.outcome
    responses = [each for callee, each in replay.solving.responses if callee.is_model]
    reply = outcome if isinstance(outcome, Reply) else None
    scoring: Sequence[Replay[Score] | None] = replay.scoring or [None] * len(scorers)
    earlier = responses if outcome is None else responses[:-1]
    if cell.solver.calls + cell.solver.spare_calls == 1:  # its requests are side by side
        earlier = []
    row: ResultRow = {
        "task": task.name,
        "id": item.id,
        "row": int(task.positions[rank]),
        "cluster": item.cluster,
        "model": cell.model,
        "prompt": cell.variant.prompt,
        "params": dict(cell.point),
        "vars": dict(cell.variant.vars),
        "repeat": repeat,
        "reply": reply.text if reply else None,
        "scores": {
            scorer.name: _score(scorer, score, own, spenders)
            for scorer, score, own in zip(scorers, replay.scores(), scoring, strict=True)
        },
        "finish": reply.finish if reply else None,
        "error": outcome.message if isinstance(outcome, Failure) else None,
        **_unknown_spending(),
        "version": reply.version if reply else None,
        "reasoning": (reply.reasoning or None) if reply else None,
        "earlier_replies": [each.line["reply"] for each in earlier if "reply" in each.line],
        "messages": list(map(public_form, replay.messages())),
        "data": dict(item.row),
    }
    row |= {name: _further(name, cell, replay, reply) for name in further_fields(cell)}
    if responses and (mark := responses[-1].line.get("reused")):
        row["reused_from"] = mark["from"]
    if responses:
        spenders.append((row, replay.solving.line_ids()))
    return row


def _further(name: str, cell: Cell, replay: TrialReplay, reply: Reply | None) -> Any:
    transcript = replay.solving.result
    match name:
        case "revision":
            return cell.revision
        case "transcript" if transcript is None:
            return list(map(public_form, replay.messages()))
        case "transcript" if transcript:
            return transcript.conversation()
        case "tool_calls":
            return transcript and list(transcript.tool_calls)
        case "logprobs":
            return reply and reply.logprobs
    return reply and reply.value  # an application's output, or the likelihoods


def _score(
    scorer: Scorer, score: Score, replay: Replay[Score] | None, spenders: list[_Spender]
) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "value": score.value,
        "status": _LABELS[score.status],
        "extracted": score.extracted,
        "target": score.target,
        "note": score.note,
    }
    if score.parts is not None:
        fields["parts"] = dict(score.parts)
    if scorer.asks_models:
        lines = [each.line for _, each in replay.responses] if replay else []
        fields |= {"flipped": score.flipped, **_unknown_spending()}
        fields["judges"] = [{"model": line["model"], "reply": line.get("reply")} for line in lines]
        if replay and lines:
            spenders.append((fields, replay.line_ids()))
    return fields


def _unknown_spending() -> dict[str, Any]:
    return {"tokens": {"input": None, "output": None}, "cost_usd": None, "latency": None}


def _fill_in_spending(run: OpenRun, spenders: list[_Spender], prices: Prices) -> None:
    """Set tokens, cost and latency from the same sums as the report's. NaN becomes None."""
    totals = usage_totals(run.logs.calls, [line_ids for _, line_ids in spenders], prices)
    columns = [totals[name].tolist() for name in ("input", "output", "cost", "latency")]
    for (spender, _), read, written, cost, latency in zip(spenders, *columns, strict=True):
        spender["tokens"] = {
            "input": int(read) if read == read else None,
            "output": int(written) if written == written else None,
        }
        spender["cost_usd"] = cost if cost == cost else None
        spender["latency"] = int(latency * 1000 + 0.5) / 1000 if latency == latency else None
