"""All that a report says about one result of one task.

Slices are worked out when first asked for: 57 subjects have 57 times the comparisons, and the
report that ends a run does not print them.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache, cached_property
from math import comb, inf
from statistics import stdev
from typing import NamedTuple

import numpy as np

from evaluator.results.analysis.estimates import PerRow, result
from evaluator.results.analysis.pairs import STOPPED, ByRanks, Comparisons, decide_together
from evaluator.results.analysis.ranking import groups
from evaluator.results.contrasts import Arm, Contrasts, arms_of
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.measure import Entry, Floats, Measure

_BLOCK = 16  # ranks on each side of the pairs that the ranking tests together
_AS_TESTED = ("wrong", "skip", "mean")  # the rules under which early stopping reads scores


class Findings(NamedTuple):
    """The estimates and comparisons over all items, or within one slice."""

    cells: list[Entry]
    arms: list[Entry]  # a family's entry has "wordings"; a lone prompt's is its cell's
    comparisons: Comparisons

    @property
    def families(self) -> list[Entry]:
        return [entry for entry in self.arms if "wordings" in entry]


class Section:
    """The estimates, comparisons and ranking of one measure."""

    def __init__(self, measure: Measure, stopping: EarlyStopping | None, per_row: PerRow) -> None:
        measure.check()
        self.measure, self._per_row = measure, per_row
        self.arms = arms_of(measure.task.cells)
        self.contrasts = Contrasts(self.arms)
        self.stopped = min(measure.wanted) < len(measure.task)
        self._sliced: dict[str, list[Findings]] = {}
        settings = measure.settings
        as_tested = (settings.unanswered, settings.failed, measure.metric) == _AS_TESTED
        is_tested = stopping and stopping.scorer.name == measure.scorer and as_tested
        self.overall = self._findings(measure, stopping if is_tested else None)
        decide_together([self.overall.comparisons], settings)
        estimates = [entry["estimate"] for entry in self.overall.arms]
        self.order = sorted(
            range(len(estimates)),
            key=lambda n: inf if estimates[n] is None else -round(estimates[n], 12),
        )
        """The numbers of the arms, best first. Those without a score come last."""
        self.by_ranks = ByRanks(self.overall.comparisons, self.order)
        """The overall comparisons, by the positions of their two sides in `order`."""

    def sliced(self, column: str) -> list[Findings]:
        if column not in self._sliced:
            parts = [self._findings(each) for each in self.measure.sliced(column)]
            decide_together([part.comparisons for part in parts], self.measure.settings)
            self._sliced[column] = parts
        return self._sliced[column]

    @property
    def slices(self) -> list[Findings]:
        return [part for column in self.measure.task.slices for part in self.sliced(column)]

    def _findings(self, measure: Measure, stopping: EarlyStopping | None = None) -> Findings:
        """Estimate the arms, and compare them: by the tests of `stopping`, if it is given."""
        samples = [measure.sample(arm.cells) for arm in self.arms]
        cells: dict[int, Entry] = {}
        arms = []
        for arm, sample in zip(self.arms, samples, strict=True):
            entry = result(measure, arm, sample, self._per_row)
            own = [measure.task.cells[number] for number in arm.cells]
            if [cell.label for cell in own] == [arm.label]:
                cells[own[0].number] = entry
            else:
                for cell in own:
                    alone = Arm(cell.label, [cell.number], arm.is_recorded)
                    values = measure.sample(alone.cells)
                    cells[cell.number] = result(measure, alone, values, self._per_row)
                entry |= _wordings([cells[number] for number in arm.cells])
            arms.append(entry)
        for entry in [*cells.values(), *arms] if self.stopped else ():
            entry["warning"] = entry["warning"] or STOPPED
        comparisons = Comparisons(measure, self.contrasts, samples, stopping)
        return Findings([cells[number] for number in sorted(cells)], arms, comparisons)

    @cached_property
    def ranking(self) -> list[Entry]:
        """The arms' entries in `order`, with their `rank` and `groups`."""
        entries = [self.overall.arms[number] for number in self.order]
        size = sum(entry["estimate"] is not None for entry in entries)
        compared, settings = self.overall.comparisons, self.measure.settings
        above, below = np.sort([self.by_ranks.first, self.by_ranks.second], axis=0)
        are_ranked = below < size
        others = 1 if settings.correction == "none" else comb(size, 2) - int(are_ranked.sum())

        side = _BLOCK if compared.is_quick_in_bulk else 1

        @cache
        def block(row: int, column: int) -> Floats:
            firsts, seconds = (self.order[n * side : (n + 1) * side] for n in (row, column))
            return compared.p_between(firsts, seconds)

        def apart(i: int, j: int) -> bool:
            """Test two arms that differ on several axes, with Bonferroni's correction."""
            if self.stopped or (i, j) in self.by_ranks or (j, i) in self.by_ranks:
                return False
            p = float(block(i // side, j // side)[i % side, j % side])
            return p * others <= 1 - settings.level

        differ = are_ranked & (compared.sign != 0)
        known = zip(above[differ].tolist(), below[differ].tolist(), strict=True)
        stretches = groups(size, known, apart)
        starts, stops = [each.start for each in stretches], [each.stop for each in stretches]
        return [
            entry
            | {"rank": at + 1 if at < size else None}
            | {"groups": list(range(bisect_right(stops, at), bisect_right(starts, at)))}
            for at, entry in enumerate(entries)
        ]


def _wordings(cells: Sequence[Entry]) -> Entry:
    found = [cell["estimate"] for cell in cells if cell["estimate"] is not None]
    spread = None
    if len(found) > 1:
        spread = {"lowest": min(found), "highest": max(found), "sd": stdev(found)}
    return {"wordings": [cell["prompt"] for cell in cells], "spread": spread}
