"""From a result's rows to one number per item, or its counts: all that the statistics read.

What the model did counts against it, and what the infrastructure did is left out, unless the
settings switch either rule. Repeats and wordings of an item are never taken as independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaluator import stats
from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.results import ratios
from evaluator.results.parts import NOT_GIVEN
from evaluator.results.table import NO_ANSWER, Scores, Table
from evaluator.runs.results import Result, counter_of
from evaluator.runs.task import CompiledTask
from evaluator.stats.set_counts import ClassCounts, SetCounts, SummedCounts
from evaluator.stats.sets import pseudo_values
from evaluator.sweep.metric_settings import MACRO_MEAN, MAJORITY, OF_ATTEMPTS, pass_at_of
from evaluator.sweep.settings import ReportSettings
from evaluator.trial.protocols import Scorer
from evaluator.trial.score import Status

Entry: TypeAlias = dict[str, Any]  # of one of a report's lists, as in its JSON
Floats: TypeAlias = NDArray[np.float64]
Ranks: TypeAlias = NDArray[np.int32]
Sample: TypeAlias = Floats | SetCounts  # by item: its score, or its counts
_DIGITS = 6


@dataclass(frozen=True)
class Scale:
    """The values that a scorer's scores can take."""

    range: tuple[float, float] | None
    binary: bool
    lowest: float  # what a row without an answer scores; without a range, the lowest seen

    @classmethod
    def of(cls, scorer: Scorer, scores: Scores, is_part: bool = False) -> "Scale":
        span, binary = scorer.range, None if is_part else scorer.binary
        if binary is None:
            seen = scores.value[~np.isnan(scores.value)]
            binary = span in (None, (0, 1)) and bool(((seen == 0) | (seen == 1)).all())
            if span is None and not binary:
                return cls(None, False, float(seen.min()))
        span = span or (0, 1)
        return cls(span, binary, span[0])

    def joined(self, other: "Scale") -> "Scale":
        """Return the scale of one scorer in two runs, of which only one may look binary."""
        span = self.range if self.range == other.range else None
        return Scale(span, self.binary and other.binary, min(self.lowest, other.lowest))


@dataclass(frozen=True, eq=False)
class Measure:
    """One result on all of a task's items, or on one slice of them."""

    task: CompiledTask
    table: Table
    result: Result
    scores: Scores
    scale: Scale
    settings: ReportSettings
    seed: int
    wanted: Sequence[int]  # how many ranks each cell wants
    ranks: Ranks | None = None  # ascending; None for all
    slice: dict[str, str] | None = None
    by_item: bool = False  # even where the scorer takes each cluster as a whole

    @classmethod
    def of(
        cls,
        task: CompiledTask,
        table: Table,
        result: Result,
        settings: ReportSettings,
        seed: int,
        wanted: Sequence[int],
    ) -> "Measure":
        if (settings.pass_at or 0) > task.repeats:
            raise InputError(
                f"pass@{settings.pass_at} needs {settings.pass_at} repeats, and this run has "
                f"{counted(task.repeats, 'repeat')}. Lower pass_at, or run with more --repeats."
            )
        scores = table.scores_of(result)
        scale = Scale.of(result.scorer, scores, is_part=result.part is not None)
        if result.is_of_set:
            scale = replace(scale, binary=False)
        return cls(task, table, result, scores, scale, settings, seed, wanted)

    def check(self) -> None:
        """Refuse a metric that the scores, now that they are known, cannot give."""
        scores, scorer, metric = self.scores, self.result.scorer, self.result.metric
        is_scored, problem = scores.status == Status.SCORED, None
        if metric and scores.parts and np.isnan(scores.value).all():
            problem = "one score per row, and it returns a mapping. Give it a scorer of its own"
        elif pass_at_of(metric) and not self.scale.binary:
            problem = "scores of 0 or 1, and it gave others. Remove it from `metrics`"
        elif (
            self.metric == MAJORITY
            and scores.is_free_text is not None
            and 2 * (scores.is_free_text & is_scored).sum() > is_scored.sum()
        ):
            fix = "Add a scorer with an `extract`" if scorer.asks_models else "Give it an `extract`"
            problem = (
                f"answers to vote on, and most replies are free text. {fix} that finds the answer, "
                "or do without the majority"
            )
        if problem:
            raise InputError(
                f'task "{self.task.name}": {self.metric} of the scorer "{scorer.name}" needs '
                f"{problem}. Running the sweep again pays for no stored reply."
            )

    def sliced(self, column: str) -> list["Measure"]:
        labels, codes = self.task.slices[column]
        order = np.argsort(codes, kind="stable").astype(np.int32)
        parts = np.split(order, np.cumsum(np.bincount(codes, minlength=len(labels)))[:-1])
        named = sorted(zip(labels, parts, strict=True), key=lambda each: _natural(each[0]))
        return [replace(self, ranks=ranks, slice={column: label}) for label, ranks in named]

    @property
    def scorer(self) -> str:
        """The result's name, which reports give as its `scorer`."""
        return self.result.name

    @property
    def whole(self) -> bool:
        """Whether a cluster is scored as one item."""
        return self.result.scorer.settings.aggregate == "all" and not self.by_item

    @property
    def metric(self) -> str:
        """How rows become the figure: the result's own metric, or else the report's shorthand."""
        if self.result.metric or self.result.is_of_set:
            return self.result.metric or "pooled"
        if self.settings.pass_at and self.scale.binary:  # only right and wrong can pass
            return f"pass@{self.settings.pass_at}"
        return MAJORITY if self.settings.majority else "mean"

    @property
    def pass_at(self) -> int | None:
        return pass_at_of(self.metric)

    @property
    def heading(self) -> Entry:
        return {"task": self.task.name, "scorer": self.scorer}

    @cached_property
    def row_clusters(self) -> Ranks:
        return self.task.clusters if self.ranks is None else self.task.clusters[self.ranks]

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each cluster begins. A cluster's items are neighbours in the seeded order."""
        return np.flatnonzero(np.diff(self.row_clusters, prepend=-1))

    @cached_property
    def clusters(self) -> Ranks | None:
        """The cluster of each of `values`; None if each stands alone."""
        related = bool((self.row_clusters[1:] == self.row_clusters[:-1]).any())
        return self.row_clusters if related and not self.whole else None

    def rows(self, column: NDArray[Any], cell: int) -> NDArray[Any]:
        """A cell's wanted rows of a column, by item and repeat."""
        wanted = self.wanted[cell]
        own: NDArray[Any] = column[cell]
        return own[:wanted] if self.ranks is None else own[self.ranks[: self._before(wanted)]]

    def _before(self, rank: int) -> int:
        return rank if self.ranks is None else int(self.ranks.searchsorted(rank))

    def items_wanted(self, cell: int) -> int:
        """How many of `values` lie before the cell's early stop."""
        rows = self._before(self.wanted[cell])
        return int(np.searchsorted(self.starts, rows)) if self.whole else rows

    def left_out(self, status: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Say which rows the settings leave out, given their statuses."""
        is_lacking = (status == Status.FAILED.value) | (status == Status.PENDING.value)
        is_unanswered = (status > Status.SCORED.value) & (status < Status.FAILED.value)
        skipped: NDArray[np.bool_] = is_lacking & (self.settings.failed == "skip")
        return skipped | (is_unanswered & (self.settings.unanswered == "skip"))

    def not_given(self, cells: Sequence[int]) -> NDArray[np.bool_]:
        """Say which of `values` are of items that have no such part in any of these cells."""
        status = self.scores.status[list(cells)]
        status = status if self.ranks is None else status[:, self.ranks]
        lacking = (status == NOT_GIVEN).all(axis=(0, 2))
        return np.asarray(np.logical_and.reduceat(lacking, self.starts) if self.whole else lacking)

    def sample(self, cells: Sequence[int]) -> Sample:
        """Pool these cells into what intervals and tests read: scores or counts, by item."""
        return self._counts(cells) if self.result.is_of_set else self._means(cells)

    def values(self, cells: Sequence[int], fill: float = np.nan) -> Floats:
        """One number per item over these cells, or NaN, whose mean is the figure.

        Left-out rows score `fill`. A figure of the whole set has pseudo-values instead, which take
        no `fill` and can lie outside its range.
        """
        if self.result.is_of_set:
            return pseudo_values(self._counts(cells))
        return self._means(cells, fill)

    def item_values(self, cells: Sequence[int]) -> Floats:
        """Each item's own score, rounded so that equal scores compare equal."""
        return replace(self, by_item=True)._means(cells).round(_DIGITS)

    def _means(self, cells: Sequence[int], fill: float = np.nan) -> Floats:
        size = len(self.starts if self.whole else self.row_clusters)
        sums, counts = np.zeros(size), np.zeros(size, np.int32)
        for cell in cells:
            tries = self._tries(cell, fill)
            known = ~np.isnan(tries)
            sums[: len(tries)] += tries.sum(axis=1, where=known)
            counts[: len(tries)] += known.sum(axis=1, dtype=np.int32)
        with np.errstate(invalid="ignore"):
            return np.divide(sums, counts, out=sums)

    def _counts(self, cells: Sequence[int]) -> SetCounts:
        scores, size = self.scores, len(self.row_clusters)
        if self.metric == MACRO_MEAN:
            _, groups = next(iter(self.task.slices.values()))
            own = groups if self.ranks is None else groups[self.ranks]
            return ratios.macro_mean(self._means(cells), own)

        def pooled(column: NDArray[Any], beyond: int = 0) -> NDArray[Any]:
            """One line per item, with all the repeats of these cells."""
            own = [self.rows(column, cell) for cell in cells]
            lines = np.full((size, len(cells), *column.shape[2:]), beyond, column.dtype)
            for number, rows in enumerate(own):
                lines[: len(rows), number] = rows
            return lines.reshape(size, len(cells) * column.shape[2], *column.shape[3:])

        status = pooled(scores.status, NOT_GIVEN)
        counted = ~self.left_out(status) & (status != NOT_GIVEN)
        weights = counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)
        if counter := counter_of(self.result.scorer):
            assert scores.counts is not None
            counts = np.einsum("it,itk->ik", weights, pooled(scores.counts))
            return SummedCounts(self._means(cells), counts, counter.formula)
        assert scores.target is not None
        assert scores.answer is not None
        answers = pooled(scores.answer)
        if self.metric in OF_ATTEMPTS:
            return ratios.of_attempts(self.result, self._means(cells), answers, weights)
        if not self.result.scorer.has_classes:  # any text can be an answer, but is no class
            answers[~np.isin(answers, scores.target[cells[0]])] = NO_ANSWER
        return ClassCounts(self._means(cells), pooled(scores.target), answers, weights)

    def _tries(self, cell: int, fill: float) -> Floats:
        status = self.rows(self.scores.status, cell)
        left_out = self.left_out(status)
        tries = np.where(
            status == Status.SCORED.value, self.rows(self.scores.value, cell), self.scale.lowest
        )
        tries[left_out] = fill
        tries[status == NOT_GIVEN] = np.nan
        if self.metric == MAJORITY and self.scores.vote is not None and len(tries):
            is_empty = np.isnan(tries).all(axis=1)
            tries = self._majority(self.rows(self.scores.vote, cell), tries, status)
            tries[is_empty] = np.nan
            # Any missing vote might have turned the result, so the bounds give up the item.
            left_out = (np.all if np.isnan(fill) else np.any)(left_out, axis=1, keepdims=True)
            tries[left_out] = fill
        if self.whole and len(tries):
            starts = self.starts[self.starts < len(tries)]
            tries = np.fmin.reduceat(tries, starts)
            # Keeping the incomplete clusters that are known to be wrong would bias the estimate.
            tries[np.logical_or.reduceat(left_out, starts)] = fill
        return _passes(tries, self.pass_at) if self.pass_at else tries

    def _majority(self, votes: NDArray[np.uint32], tries: Floats, status: NDArray[Any]) -> Floats:
        scored = (status == Status.SCORED) & (votes != NO_ANSWER)
        answers = np.where(scored, votes.astype(np.int64), -1)
        won = scored & (answers == stats.majority(answers)[:, None])
        first = np.take_along_axis(tries, won.argmax(axis=1)[:, None], axis=1)
        return np.where(won.any(axis=1, keepdims=True), first, self.scale.lowest)


def has_score(sample: Sample) -> NDArray[np.bool_]:
    """Say which of a sample's items have a score."""
    return ~np.isnan(sample.scores if isinstance(sample, SetCounts) else sample)


def _passes(tries: Floats, k: int) -> Floats:
    made = (~np.isnan(tries)).sum(axis=1)
    enough, chances = made >= k, np.full(len(tries), np.nan)
    if enough.any():
        chances[enough] = stats.pass_at_k((tries[enough] == 1).sum(axis=1), made[enough], k)
    return chances[:, None]


def _natural(label: str) -> tuple[int, str]:
    """Give a sort key by which level 2 comes before level 10."""
    return (len(label), label) if label.isdecimal() else (2**31, label)
