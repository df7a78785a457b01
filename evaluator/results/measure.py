"""From a scorer's rows to one number an item, which is all that the statistics read.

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
from evaluator.results.table import Scores, Table
from evaluator.runs.task import CompiledTask
from evaluator.sweep.settings import ReportSettings
from evaluator.trial.protocols import Scorer
from evaluator.trial.score import Status

Entry: TypeAlias = dict[str, Any]  # of one of a report's lists, as in its JSON
Floats: TypeAlias = NDArray[np.float64]
Ranks: TypeAlias = NDArray[np.int32]
_DIGITS = 6


@dataclass(frozen=True)
class Scale:
    """The values that a scorer's scores can take."""

    range: tuple[float, float] | None
    binary: bool
    lowest: float  # what a row without an answer scores; without a range, the lowest seen

    @classmethod
    def of(cls, scorer: Scorer, scores: Scores) -> "Scale":
        span, binary = scorer.range, scorer.binary
        if binary is None:
            seen = scores.value[scores.status == Status.SCORED]
            binary = span in (None, (0, 1)) and bool(((seen == 0) | (seen == 1)).all())
            if span is None and not binary:
                return cls(None, False, float(seen.min()))
        span = span or (0, 1)
        return cls(span, binary, span[0])

    def joined(self, other: "Scale") -> "Scale":
        """For one scorer in two runs, of which only one may have met a score beyond 0 and 1."""
        span = self.range if self.range == other.range else None
        return Scale(span, self.binary and other.binary, min(self.lowest, other.lowest))


@dataclass(frozen=True, eq=False)
class Measure:
    """One scorer on all of a task's items, or on one slice of them."""

    task: CompiledTask
    table: Table
    scorer: str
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
        scorer: Scorer,
        settings: ReportSettings,
        seed: int,
        wanted: Sequence[int],
    ) -> "Measure":
        if (settings.pass_at or 0) > task.repeats:
            raise InputError(
                f"pass@{settings.pass_at} needs {settings.pass_at} repeats, and this run has "
                f"{counted(task.repeats, 'repeat')}. Lower pass_at, or run with more --repeats."
            )
        scale = Scale.of(scorer, table.scores[scorer.name])
        return cls(task, table, scorer.name, scale, settings, seed, wanted)

    def sliced(self, column: str) -> list["Measure"]:
        labels, codes = self.task.slices[column]
        order = np.argsort(codes, kind="stable").astype(np.int32)
        parts = np.split(order, np.cumsum(np.bincount(codes, minlength=len(labels)))[:-1])
        named = sorted(zip(labels, parts, strict=True), key=lambda each: _natural(each[0]))
        return [replace(self, ranks=ranks, slice={column: label}) for label, ranks in named]

    @property
    def scores(self) -> Scores:
        return self.table.scores[self.scorer]

    @property
    def whole(self) -> bool:
        """Whether a cluster is scored as one item."""
        return self.task.settings.scorers[self.scorer].aggregate == "all" and not self.by_item

    @property
    def pass_at(self) -> int | None:
        """Only scores of right and wrong can pass."""
        return self.settings.pass_at if self.scale.binary else None

    @property
    def metric(self) -> str:
        """The name of the way in which an item's repeats are combined."""
        if self.pass_at:
            return f"pass@{self.pass_at}"
        return "majority" if self.settings.majority else "mean"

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
        is_lacking = status >= Status.FAILED.value
        is_unanswered = ~is_lacking & (status != Status.SCORED.value)
        return (is_lacking & (self.settings.failed == "skip")) | (
            is_unanswered & (self.settings.unanswered == "skip")
        )

    def values(self, cells: Sequence[int], fill: float = np.nan) -> Floats:
        """Each item's score over these cells, or NaN. Left-out rows score `fill`."""
        size = len(self.starts if self.whole else self.row_clusters)
        sums, counts = np.zeros(size), np.zeros(size, np.int32)
        for cell in cells:
            tries = self._tries(cell, fill)
            known = ~np.isnan(tries)
            sums[: len(tries)] += tries.sum(axis=1, where=known)
            counts[: len(tries)] += known.sum(axis=1, dtype=np.int32)
        with np.errstate(invalid="ignore"):
            return np.divide(sums, counts, out=sums)

    def item_values(self, cells: Sequence[int]) -> Floats:
        """As `values`, with one for each item, and rounded so that equal scores compare equal."""
        return replace(self, by_item=True).values(cells).round(_DIGITS)

    def _tries(self, cell: int, fill: float) -> Floats:
        status = self.rows(self.scores.status, cell)
        left_out = self.left_out(status)
        tries = np.where(
            status == Status.SCORED, self.rows(self.scores.value, cell), self.scale.lowest
        )
        tries[left_out] = fill
        if self.settings.majority and len(tries):
            tries = self._majority(cell, tries, status == Status.SCORED)
            # Any missing vote might have turned the result, so the bounds give up the item.
            left_out = (np.all if np.isnan(fill) else np.any)(left_out, axis=1, keepdims=True)
            tries[left_out] = fill
        if self.whole and len(tries):
            starts = self.starts[self.starts < len(tries)]
            tries = np.minimum.reduceat(tries, starts)
            # Keeping the incomplete clusters that are known to be wrong would bias the estimate.
            tries[np.logical_or.reduceat(left_out, starts)] = fill
        return _passes(tries, self.pass_at) if self.pass_at else tries

    def _majority(self, cell: int, tries: Floats, scored: NDArray[np.bool_]) -> Floats:
        answers = np.where(scored, self.rows(self.scores.answer, cell).astype(np.int64), -1)
        won = scored & (answers == stats.majority(answers)[:, None])
        first = np.take_along_axis(tries, won.argmax(axis=1)[:, None], axis=1)
        return np.where(won.any(axis=1, keepdims=True), first, self.scale.lowest)


def _passes(tries: Floats, k: int) -> Floats:
    made = (~np.isnan(tries)).sum(axis=1)
    enough, chances = made >= k, np.full(len(tries), np.nan)
    if enough.any():
        chances[enough] = stats.pass_at_k((tries[enough] == 1).sum(axis=1), made[enough], k)
    return chances[:, None]


def _natural(label: str) -> tuple[int, str]:
    """Level 2 comes before level 10."""
    return (len(label), label) if label.isdecimal() else (2**31, label)
