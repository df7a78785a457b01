"""A task's results as NumPy columns: a few numbers per row, and none of the texts.

Every column is indexed by [cell, rank, repeat]. When the logs have grown, a trial is scored again
only if it had failed, or if a request that it lacked has arrived.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import nan
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import fingerprint
from evaluator.results.costs import Prices, own_prices, usage_totals
from evaluator.results.parts import NOT_GIVEN, Parts
from evaluator.runs.answers import Vote, classes_of, vote_of
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result, counter_of, may_have_parts
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.stats.set_counts import NO_CLASS
from evaluator.store.array_cache import Arrays, from_array, to_array
from evaluator.store.index import halves
from evaluator.sweep.metric_settings import MACRO_F1, OF_ATTEMPTS
from evaluator.trial.protocols import Scorer, Trial
from evaluator.trial.replay import RunLogs
from evaluator.trial.score import SCORING_VERSION, Score, Status

Missing: TypeAlias = NDArray[np.uint64]
"""A line for each missing request: its trial's position in a flat column, and half of its key."""

NO_ANSWER = NO_CLASS
_CACHE_FORMAT = 2
MAX_LABELS = 30
_MAX_NOTES, _NOTES_KEPT = 50, 5
_TRIALS_AT_ONCE = 2048
_ANSWERED = {Reply: Status.SCORED, Failure: Status.FAILED, NoneType: Status.PENDING}
_WITHHELD = "the reasons are left out, since the task is private"
_NO_VOTE = Vote(None)
_NO_PARTS: Mapping[str, float] = {}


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
    vote: NDArray[np.uint32] | None  # with repeats: equal codes for equal answers
    is_free_text: NDArray[np.bool_] | None  # no answer was found, so the whole reply is the vote
    target: NDArray[np.uint32] | None  # where there are classes: the code of the right one
    answer: NDArray[np.uint32] | None  # and of the one given
    counts: NDArray[np.float32] | None  # for a figure of the whole set; has a further axis
    parts: Parts
    judging: Spent | None  # for a scorer that asks models
    flipped: NDArray[np.float32] | None  # NaN unless judged in both orders
    labels: dict[int, str]  # each class's text, while they are few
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
        names = dict.fromkeys(name for cell in task.cells for name in cell.solver.counts)
        self.counts = {name: self._column(name, np.float32, nan) for name in names}
        """What solvers count in a row, such as an agent's turns. NaN without a reply."""
        self.scores = {each.name: self._scores(f"{n}.", each) for n, each in enumerate(scorers)}

    @property
    def statuses(self) -> list[NDArray[np.uint8]]:
        return [self.answered, *(scores.status for scores in self.scores.values())]

    def scores_of(self, result: Result) -> Scores:
        """A result's columns. What judges cost stays with their scorer's own result."""
        scores = self.scores[result.scorer.name]
        if self._task.settings.private:
            scores = _without_texts(scores)
        if result.part is not None:
            status, value = scores.parts.read(result.part, scores.status)
            return replace(scores, status=status, value=value, judging=None)
        if may_have_parts(result.scorer):  # a mapping gives no score of its own
            is_lacking = (scores.status == Status.SCORED) & np.isnan(scores.value)
            if is_lacking.any():
                scores = replace(scores, status=np.where(is_lacking, NOT_GIVEN, scores.status))
        return replace(scores, judging=None) if result.metric else scores

    def fill(self, trials: Iterator[TrialRef], logs: RunLogs, prices: Prices) -> Missing:
        """Replay these trials, write their rows, and return the requests that they lack."""
        missing = array("Q")
        while block := list(islice(trials, _TRIALS_AT_ONCE)):
            missing.extend(self._fill_block(block, logs, prices))
        for number, scores in enumerate(self.scores.values()):
            texts = [list(scores.labels.items()), scores.notes.most_common(_NOTES_KEPT)]
            self.arrays[f"{number}.texts"] = to_array(texts)
        return np.frombuffer(missing, np.uint64).reshape(-1, 2)

    def _fill_block(self, block: list[TrialRef], logs: RunLogs, prices: Prices) -> list[int]:
        answered, capped, calls, missing = [], [], [], list[int]()
        _, ranks, repeats = self._task.shape
        own = [_Rows(*each) for each in zip(self._scorers, self.scores.values(), strict=True)]
        for trial in block:
            replay = trial.replay(logs, self._scorers)
            outcome, found = replay.outcome, replay.scores()
            answered.append(_ANSWERED[type(outcome)])
            capped.append(type(outcome) is Reply and outcome.finish == "length")
            calls.append(replay.solving.line_ids())
            for request in replay.missing:
                position = (trial.cell.number * ranks + trial.rank) * repeats + trial.repeat
                missing += position, halves(request.key)[0]
            if self.counts and type(outcome) is Reply and (made := replay.solving.result):
                for name, count in zip(trial.cell.solver.counts, made.counts, strict=True):
                    self.counts[name][trial.cell.number, trial.rank, trial.repeat] = count
            for number, score in enumerate(found):
                rows = own[number]
                rows.add(score, replay.trial)
                if rows.scores.vote is not None:
                    vote = _NO_VOTE
                    if score.status == Status.SCORED and type(outcome) is Reply:
                        vote = vote_of(number, self._scorers, found, outcome.text)
                    rows.votes.append((label_code(vote.answer), vote.is_free_text))
                if rows.scores.judging:
                    rows.calls.append(replay.scoring[number].line_ids() if replay.scoring else [])
        at = tuple(np.array([(cell.number, rank, repeat) for _, cell, rank, repeat in block]).T)
        self.answered[at], self.capped[at], self.retriable[at] = bytearray(answered), capped, False
        for rows in own:
            rows.write(at)
        spending = [(self.spent, calls), *((rows.scores.judging, rows.calls) for rows in own)]
        for spent, line_ids in spending:
            if spent is not None:
                totals = usage_totals(logs.calls, line_ids, prices)
                self.retriable[at] |= totals.pop("retriable")
                for name, total in totals.items():
                    getattr(spent, name)[at] = total
        return missing

    def _column(
        self, name: str, dtype: type[np.generic], first: float = 0, further: tuple[int, ...] = ()
    ) -> NDArray[Any]:
        if name not in self.arrays:
            self.arrays[name] = np.full(self._task.shape + further, first, dtype)
        return self.arrays[name]

    def _spent(self, prefix: str) -> Spent:
        types = dict.fromkeys(Spent._fields, np.float32) | {"cost": np.float64}
        return Spent(*(self._column(prefix + name, dtype) for name, dtype in types.items()))

    def _scores(self, prefix: str, scorer: Scorer) -> Scores:
        labels, notes = from_array(self.arrays.get(f"{prefix}texts", to_array([[], []])))
        counter, classes = counter_of(scorer), _needs_classes(scorer)
        votes = self._task.repeats > 1 and counter is None
        return Scores(
            self._column(f"{prefix}status", np.uint8, Status.PENDING),
            self._column(f"{prefix}value", np.float64, nan),
            self._column(f"{prefix}vote", np.uint32) if votes else None,
            self._column(f"{prefix}free_text", np.bool_) if votes else None,
            self._column(f"{prefix}target", np.uint32) if classes else None,
            self._column(f"{prefix}answer", np.uint32) if classes else None,
            self._column(f"{prefix}counts", np.float32, 0, (counter.width,)) if counter else None,
            Parts(self.arrays, prefix, self._task.shape),
            self._spent(prefix) if scorer.asks_models else None,
            self._column(f"{prefix}flipped", np.float32, nan) if scorer.asks_models else None,
            dict(labels),
            Counter(dict(notes)),
        )


class _Rows:
    """One scorer's results for a block of trials, on their way into its columns."""

    def __init__(self, scorer: Scorer, scores: Scores) -> None:
        self._scorer, self._counter, self.scores = scorer, counter_of(scorer), scores
        self._numbers: list[tuple[int, float, float]] = []
        self._classes: list[tuple[int, int]] = []
        self._counts: list[Sequence[int]] = []
        self._parts: list[Mapping[str, float | None]] = []
        self.votes: list[tuple[int, bool]] = []
        self.calls: list[list[int]] = []  # the lines of its judges

    def add(self, score: Score, trial: Trial) -> None:
        status, value, _, note, _, flipped, parts, _, counts = score
        scores, notes = self.scores, self.scores.notes
        if note and status == Status.FAILED and (note in notes or len(notes) < _MAX_NOTES):
            notes[note] += 1
        self._numbers.append(
            (int(status), nan if value is None else value, nan if flipped is None else flipped)
        )
        self._parts.append(parts or _NO_PARTS)
        if scores.target is not None:
            target, answer = classes_of(self._scorer, score)
            self._classes.append(
                (label_code(target, scores.labels), label_code(answer, scores.labels))
            )
        if self._counter:
            self._counts.append(counts or self._counter.empty_counts(trial.row, trial.names))

    def write(self, at: tuple[NDArray[np.intp], ...]) -> None:
        scores = self.scores
        groups: list[tuple[Sequence[NDArray[Any] | None], Sequence[tuple[Any, ...]]]] = [
            ([scores.status, scores.value, scores.flipped], self._numbers),
            ([scores.vote, scores.is_free_text], self.votes),
            ([scores.target, scores.answer], self._classes),
        ]
        for columns, rows in groups:
            for column, values in zip(columns, zip(*rows, strict=True), strict=False):
                if column is not None:
                    column[at] = values
        if scores.counts is not None:
            scores.counts[at] = self._counts
        if scores.parts or any(self._parts):
            scores.parts.write(at, self._parts)


def score_table(run: OpenRun, task: CompiledTask) -> Table:
    """The task's table, from the cache as far as that still holds."""
    name = "table-" + fingerprint(
        [_CACHE_FORMAT, SCORING_VERSION, task.fingerprint, task.repeats, run.manifest.weights],
        [[config.context for own in c.configs for config in own] or c.model for c in task.cells],
        run.manifest.tasks[task.name].functions,
        [_needs_classes(scorer) for scorer in task.scorers],
        {model: price.model_dump() for model, price in run.sweep.prices.items()},
    )
    logs, cached = (run.logs.calls, run.logs.scores), run.cache.load(name)
    now, then = [log.version() for log in logs], cached and from_array(cached["logs"])
    if then == now:
        return Table(task, task.scorers, cached)
    if cached and then and [log.version(n) for log, (n, _) in zip(logs, then, strict=True)] == then:
        table = Table(task, task.scorers, {key: each.copy() for key, each in cached.items()})
        stale = _stale(run.logs, table, cached["missing"])
        waiting = cached["missing"][~stale.ravel()[cached["missing"][:, 0]]]
        for scores in table.scores.values():
            scores.notes.clear()  # every failed row is among the stale ones
    else:
        table, stale = Table(task, task.scorers), np.ones(task.shape, bool)
        waiting = np.empty((0, 2), np.uint64)
    missing = np.vstack([waiting, table.fill(task.trials(stale), run.logs, own_prices(run))])
    run.cache.put(name, table.arrays | {"logs": to_array(now), "missing": missing})
    return Table(task, task.scorers, table.arrays)


def _stale(logs: RunLogs, table: Table, missing: Missing) -> NDArray[np.bool_]:
    """Mark the trials that had failed, and those that lacked a request which is now logged."""
    stale: NDArray[np.bool_] = np.any([each == Status.FAILED for each in table.statuses], axis=0)
    logged = np.concatenate([log.index.entries["high"] for log in (logs.calls, logs.scores)])
    positions, keys = missing.T
    stale.ravel()[positions[np.isin(keys, logged, kind="sort")]] = True
    return stale


def _without_texts(scores: Scores) -> Scores:
    """Withhold what reports could quote of a private task: its classes, and why rows failed."""
    labels = {code: f"class {number}" for number, code in enumerate(sorted(scores.labels), 1)}
    notes = Counter({_WITHHELD: scores.notes.total()} if scores.notes else {})
    return replace(scores, labels=labels, notes=notes)


def _needs_classes(scorer: Scorer) -> bool:
    return scorer.has_classes or not {MACRO_F1, *OF_ATTEMPTS}.isdisjoint(scorer.settings.metrics)


def label_code(text: str | None, labels: dict[int, str] | None = None) -> int:
    """A number for a text, which is noted in `labels` while they are few."""
    if text is None:
        return NO_ANSWER
    code = zlib.crc32(text.encode(errors="replace")) or NO_ANSWER + 1
    if labels is not None and len(labels) <= MAX_LABELS:
        labels[code] = text
    return code
