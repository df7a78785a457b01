"""A task's results as NumPy columns: a few numbers a row, and none of the texts.

Every column is indexed by [cell, rank, repeat].
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Reply
from evaluator.core.request import RunLogs, TrialRef
from evaluator.planning.graders import Grade, Grader, JudgeGrader
from evaluator.planning.trail import Trail
from evaluator.results.costs import Prices, costs
from evaluator.runs.task import CompiledTask
from evaluator.store.array_cache import Arrays, from_array, to_array
from evaluator.store.index import UNKNOWN_TOKENS, Basis, Kind
from evaluator.trial.score import Status

NO_ANSWER = 0
_MAX_LABELS = 32
_MAX_NOTES = 50
_TRIALS_AT_ONCE = 32_768


@dataclass(frozen=True)
class Spent:
    """Over a row's calls. NaN where one of them did not say; 0 for a row that made none."""

    input: NDArray[np.float32]
    output: NDArray[np.float32]
    cost: NDArray[np.float64]
    latency: NDArray[np.float32]


@dataclass(frozen=True)
class Scores:
    status: NDArray[np.uint8]
    value: NDArray[np.float64]  # NaN unless scored
    answer: NDArray[np.uint32]  # equal codes for equal extracted answers
    # The rest is for scorers whose targets are few, and for judges.
    gold: NDArray[np.uint32] | None
    labels: dict[int, str]  # the text of each code, if there are few
    judging: Spent | None
    flipped: NDArray[np.float32] | None  # NaN unless judged in both orders
    notes: dict[str, int]  # the commonest reasons why rows failed


@dataclass(frozen=True)
class Table:
    answered: NDArray[np.uint8]  # Status.SCORED where there is a reply, or FAILED or PENDING
    capped: NDArray[np.bool_]  # the reply hit its token cap
    retriable: NDArray[np.bool_]  # a failure that running again would retry
    spent: Spent
    scores: dict[str, Scores]

    @classmethod
    def of(cls, task: CompiledTask, arrays: Arrays) -> "Table":
        def spent(prefix: str) -> Spent:
            return Spent(*(arrays[f"{prefix}{name}"] for name in Spent.__annotations__))

        scores = {}
        for number, grader in enumerate(task.graders):
            if f"{number}.status" in arrays:
                labels, notes = from_array(arrays[f"{number}.texts"])
                scores[grader.name] = Scores(
                    arrays[f"{number}.status"],
                    arrays[f"{number}.value"],
                    arrays[f"{number}.answer"],
                    arrays.get(f"{number}.gold"),
                    dict(labels),
                    spent(f"{number}.") if f"{number}.cost" in arrays else None,
                    arrays.get(f"{number}.flipped"),
                    dict(notes),
                )
        return cls(arrays["answered"], arrays["capped"], arrays["retriable"], spent(""), scores)


def trials(task: CompiledTask, ranks: Sequence[int]) -> Iterator[TrialRef]:
    repeats = range(task.repeats)
    for rank in ranks:
        for cell in task.cells:
            for repeat in repeats:
                yield TrialRef(task, cell, rank, repeat)


def tabulate(
    task: CompiledTask, stored: RunLogs, prices: Prices, ranks: range, graders: Sequence[Grader]
) -> Arrays:
    """Grade these ranks. The result is for `Table.of`, and can be kept in the checkpoint."""
    shape = (len(task.cells), len(ranks), task.repeats)
    arrays: Arrays = {}
    scorers = [_ScoreColumns(task, grader) for grader in graders]
    at_once = max(1, _TRIALS_AT_ONCE // (shape[0] * shape[2]))
    for start in range(0, len(ranks), at_once):
        block = ranks[start : start + at_once]
        for name, column in _grade_block(task, stored, prices, block, scorers).items():
            if name not in arrays:
                arrays[name] = np.empty(shape, column.dtype)
            by_rank = column.reshape(len(block), shape[0], shape[2])
            arrays[name][:, start : start + len(block)] = by_rank.swapaxes(0, 1)
    for scorer in scorers:
        labels = scorer.labels if len(scorer.labels) <= _MAX_LABELS else {}
        texts = [[(code, text) for text, code in labels.items()], scorer.notes.most_common(5)]
        arrays[f"{scorer.prefix}texts"] = to_array(texts)
    return arrays


def _grade_block(
    task: CompiledTask,
    stored: RunLogs,
    prices: Prices,
    ranks: range,
    scorers: list["_ScoreColumns"],
) -> Arrays:
    answered, capped, calls = bytearray(), bytearray(), Calls()
    graders = [scorer.grader for scorer in scorers]
    for trial in trials(task, ranks):
        trail = Trail(trial, stored)
        answer = trail.answer()
        outcome = answer.outcome
        if isinstance(outcome, Reply):
            answered.append(Status.SCORED)
            capped.append(outcome.finish == "length")
        else:
            answered.append(Status.PENDING if outcome is None else Status.FAILED)
            capped.append(False)
        calls.add(answer.places)
        for scorer, grade in zip(scorers, trail.grades(answer, graders), strict=True):
            scorer.add(grade)
    columns = calls.totals(stored, prices)
    columns |= {"answered": np.array(answered, np.uint8), "capped": np.array(capped, bool)}
    for scorer in scorers:
        own = scorer.take(stored, prices)
        columns["retriable"] |= own.pop("retriable", False)
        columns |= {scorer.prefix + name: column for name, column in own.items()}
    return columns


class Calls:
    """The places of each trial's calls, so that their sums come from the index at once."""

    def __init__(self) -> None:
        self._places, self._counts = array("i"), array("i")

    def add(self, places: Sequence[int]) -> None:
        self._places.extend(places)
        self._counts.append(len(places))

    def totals(self, stored: RunLogs, prices: Prices) -> Arrays:
        entries = stored.log.index.entries(np.asarray(self._places))
        owners = np.repeat(np.arange(len(self._counts)), self._counts)

        def total(values: NDArray[Any]) -> NDArray[np.float64]:
            return np.bincount(owners, values, len(self._counts)).astype(np.float64)

        def tokens(kind: str) -> NDArray[np.float32]:
            counts = np.where(entries[kind] == UNKNOWN_TOKENS, nan, entries[kind])
            return total(counts).astype(np.float32)

        return {
            "input": tokens("input"),
            "output": tokens("output"),
            "cost": total(np.where(entries["basis"] == Basis.BOUND, nan, costs(entries, prices))),
            "latency": total(entries["latency"]).astype(np.float32),
            "retriable": total(entries["kind"] == Kind.TRANSIENT_FAILURE) > 0,
        }


class _ScoreColumns:
    def __init__(self, task: CompiledTask, grader: Grader) -> None:
        self.grader, self.prefix = grader, f"{task.graders.index(grader)}."
        self.labels: dict[str, int] = {}
        self.notes: Counter[str] = Counter()
        self._has_classes = task.settings.scorers[grader.name].type == "choice"
        self._is_judge = isinstance(grader, JudgeGrader)
        self._clear()

    def _clear(self) -> None:
        self._status, self._value, self._answer = array("B"), array("d"), array("I")
        self._gold, self._flipped, self._calls = array("I"), array("f"), Calls()

    def add(self, grade: Grade) -> None:
        status, value, extracted, note = grade.score
        self._status.append(status)
        self._value.append(nan if value is None else value)
        self._answer.append(NO_ANSWER if value is None else self._code(extracted or repr(value)))
        if self._has_classes:
            self._gold.append(self._code(grade.gold or ""))
        elif self._is_judge:
            self._calls.add(grade.places)
            self._flipped.append(nan if grade.flipped is None else grade.flipped)
        if (
            status == Status.FAILED
            and note
            and (note in self.notes or len(self.notes) < _MAX_NOTES)
        ):
            self.notes[note] += 1

    def take(self, stored: RunLogs, prices: Prices) -> Arrays:
        columns: dict[str, Any] = {
            "status": self._status,
            "value": self._value,
            "answer": self._answer,
        }
        if self._has_classes:
            columns["gold"] = self._gold
        elif self._is_judge:
            columns |= {"flipped": self._flipped, **self._calls.totals(stored, prices)}
        self._clear()
        return {name: np.asarray(column) for name, column in columns.items()}

    def _code(self, text: str) -> int:
        code = zlib.crc32(text.encode(errors="replace")) or NO_ANSWER + 1
        if len(self.labels) <= _MAX_LABELS:
            self.labels[text] = code
        return code
