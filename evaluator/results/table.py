"""A task's results as NumPy columns: a few numbers a row, and none of the texts.

Every column is indexed by [cell, rank, repeat]. A trial that has all its scores never changes, so
when the log has grown, only the others are scored again.
"""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import nan
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import fingerprint
from evaluator.results.costs import Prices, own_prices, usage_totals
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.store.array_cache import Arrays, from_array, to_array
from evaluator.store.index import ABSENT
from evaluator.trial.protocols import Scorer
from evaluator.trial.replay import RunLogs
from evaluator.trial.score import SCORING_VERSION, Score, Status

NO_ANSWER = 0
_MAX_LABELS = 32
_MAX_NOTES, _NOTES_KEPT = 50, 5
_TRIALS_AT_ONCE = 2048
_ANSWERED = {Reply: Status.SCORED, Failure: Status.FAILED, NoneType: Status.PENDING}


class Spent(NamedTuple):
    """Over a row's calls. NaN where one of them did not say; 0 for a row that made none."""

    input: NDArray[np.float32]
    output: NDArray[np.float32]
    cost: NDArray[np.float64]
    latency: NDArray[np.float32]


@dataclass(frozen=True)
class Scores:
    """One scorer's columns."""

    status: NDArray[np.uint8]
    value: NDArray[np.float64]  # NaN unless scored
    answer: NDArray[np.uint32]  # equal codes for equal extracted answers
    target: NDArray[np.uint32] | None  # likewise, for a scorer that has classes
    judging: Spent | None  # for a scorer that asks models
    flipped: NDArray[np.float32] | None  # NaN unless judged in both orders
    labels: dict[int, str]  # each code's text, while they are few
    notes: Counter[str]  # why rows failed


class Table:
    """The columns of one task under some of its scorers. They are views of `arrays`."""

    def __init__(
        self, task: CompiledTask, scorers: Sequence[Scorer], arrays: Arrays | None = None
    ) -> None:
        """Without `arrays`, every trial is pending."""
        self._task, self._scorers, self.arrays = task, scorers, arrays or {}
        # Status.SCORED where there is a reply, or FAILED or PENDING.
        self.answered = self._column("answered", np.uint8, Status.PENDING)
        self.capped = self._column("capped", np.bool_)  # the reply hit its token cap
        self.retriable = self._column("retriable", np.bool_)  # running again would ask again
        self.spent = self._spent("")
        self.scores = {each.name: self._scores(f"{n}.", each) for n, each in enumerate(scorers)}

    @property
    def statuses(self) -> list[NDArray[np.uint8]]:
        return [self.answered, *(scores.status for scores in self.scores.values())]

    def fill(self, trials: Iterator[TrialRef], logs: RunLogs, prices: Prices) -> None:
        """Replay these trials, and write their rows."""
        while block := list(islice(trials, _TRIALS_AT_ONCE)):
            self._fill_block(block, logs, prices)
        for number, scores in enumerate(self.scores.values()):
            texts = [list(scores.labels.items()), scores.notes.most_common(_NOTES_KEPT)]
            self.arrays[f"{number}.texts"] = to_array(texts)

    def _fill_block(self, block: list[TrialRef], logs: RunLogs, prices: Prices) -> None:
        answered, capped, calls = [], [], []
        rows: list[list[tuple[Any, ...]]] = [[] for _ in self._scorers]
        judged: list[list[list[int]]] = [[] for _ in self._scorers]
        own = list(zip(self.scores.values(), rows, judged, strict=True))
        for trial in block:
            replay = trial.replay(logs, self._scorers)
            outcome = replay.outcome
            answered.append(_ANSWERED[type(outcome)])
            capped.append(type(outcome) is Reply and outcome.finish == "length")
            calls.append(replay.solving.line_ids())
            for number, score in enumerate(replay.scores()):
                scores, numbers, judge_calls = own[number]
                numbers.append(_as_numbers(score, scores))
                if scores.judging:
                    judge_calls.append(replay.scoring[number].line_ids() if replay.scoring else [])
        at = tuple(np.array([(cell.number, rank, repeat) for _, cell, rank, repeat in block]).T)
        self.answered[at], self.capped[at], self.retriable[at] = bytearray(answered), capped, False
        spending: list[tuple[Spent | None, list[list[int]]]] = [(self.spent, calls)]
        for scores, numbers, judge_calls in own:
            columns = (scores.status, scores.value, scores.answer, scores.target, scores.flipped)
            for column, values in zip(columns, zip(*numbers, strict=True), strict=True):
                if column is not None:
                    column[at] = values
            spending.append((scores.judging, judge_calls))
        for spent, line_ids in spending:
            if spent is not None:
                totals = usage_totals(logs.calls, line_ids, prices)
                self.retriable[at] |= totals.pop("retriable")
                for name, total in totals.items():
                    getattr(spent, name)[at] = total

    def _column(self, name: str, dtype: type[np.generic], first: float = 0) -> NDArray[Any]:
        if name not in self.arrays:
            self.arrays[name] = np.full(self._task.shape, first, dtype)
        return self.arrays[name]

    def _spent(self, prefix: str) -> Spent:
        types = dict.fromkeys(Spent._fields, np.float32) | {"cost": np.float64}
        return Spent(*(self._column(prefix + name, dtype) for name, dtype in types.items()))

    def _scores(self, prefix: str, scorer: Scorer) -> Scores:
        labels, notes = from_array(self.arrays.get(f"{prefix}texts", to_array([[], []])))
        return Scores(
            self._column(f"{prefix}status", np.uint8, Status.PENDING),
            self._column(f"{prefix}value", np.float64, nan),
            self._column(f"{prefix}answer", np.uint32),
            self._column(f"{prefix}target", np.uint32) if scorer.has_classes else None,
            self._spent(prefix) if scorer.asks_models else None,
            self._column(f"{prefix}flipped", np.float32, nan) if scorer.asks_models else None,
            dict(labels),
            Counter(dict(notes)),
        )


def score_table(run: OpenRun, task: CompiledTask) -> Table:
    """The task's table, from the cache as far as that still holds."""
    name = "table-" + fingerprint(
        [SCORING_VERSION, task.fingerprint, task.repeats, run.manifest.weights],
        [[config.context for own in c.configs for config in own] or c.model for c in task.cells],
        run.manifest.tasks[task.name].functions,
        {model: price.model_dump() for model, price in run.sweep.prices.items()},
    )
    logs, cached = (run.logs.calls, run.logs.scores), run.cache.load(name)
    now, then = [log.version() for log in logs], cached and from_array(cached["logs"])
    if then == now:
        return Table(task, task.scorers, cached)
    if cached and then and [log.version(n) for log, (n, _) in zip(logs, then, strict=True)] == then:
        table = Table(task, task.scorers, {key: each.copy() for key, each in cached.items()})
        stale = _may_have_changed(run, task, table)
        for scores in table.scores.values():
            scores.notes.clear()  # every failed row is among the stale ones
    else:
        table, stale = Table(task, task.scorers), np.ones(task.shape, bool)
    table.fill(task.trials(stale), run.logs, own_prices(run))
    run.cache.put(name, table.arrays | {"logs": to_array(now)})
    return Table(task, task.scorers, table.arrays)


def _may_have_changed(run: OpenRun, task: CompiledTask, table: Table) -> NDArray[np.bool_]:
    """The trials that were pending or had failed, but for those that still have no line at all."""
    stale: NDArray[np.bool_] = np.maximum.reduce(table.statuses) >= Status.FAILED
    for cell in (cell for cell in task.cells if cell.solver.has_first_key):
        for repeat in np.flatnonzero(stale[cell.number].any(axis=0)).tolist():
            line_ids = run.logs.calls.index.find_all(task.first_keys(cell, repeat))
            stale[cell.number, :, repeat] &= line_ids != ABSENT
    return stale


def _as_numbers(score: Score, scores: Scores) -> tuple[int, float, int, int, float]:
    """A row's status, value, answer, target and flips. Its texts are noted in `scores`."""
    status, value, extracted, note, target, flipped, _, _ = score
    if (
        note
        and status == Status.FAILED
        and (note in scores.notes or len(scores.notes) < _MAX_NOTES)
    ):
        scores.notes[note] += 1
    return (
        int(status),
        nan if value is None else value,
        NO_ANSWER if value is None else _code(extracted or repr(value), scores.labels),
        NO_ANSWER if scores.target is None else _code(target or "", scores.labels),
        nan if flipped is None else flipped,
    )


def _code(text: str, labels: dict[int, str]) -> int:
    code = zlib.crc32(text.encode(errors="replace")) or NO_ANSWER + 1
    if len(labels) <= _MAX_LABELS:
        labels[code] = text
    return code
