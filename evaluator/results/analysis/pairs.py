"""All the comparisons of one measure: their tests as arrays, and each entry when it is read.

200 models and 20 prompts have 436,000 comparisons. The correction needs every p-value, but a report
prints few of the intervals. To count or to choose comparisons, read the arrays.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from itertools import product
from math import isnan, nan

import numpy as np
from numpy.typing import NDArray

from evaluator import stats
from evaluator.results.analysis.comparisons import (
    VERDICTS,
    as_entry,
    between,
    corrected,
    from_sequence,
    lead_of,
    token_ratio,
    tokens_per_reply,
)
from evaluator.results.contrasts import Contrasts
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.measure import Entry, Floats, Measure, Sample
from evaluator.results.on_demand import OnDemand
from evaluator.results.parts import NOT_GIVEN
from evaluator.sweep.settings import ReportSettings

STOPPED = (
    "This task stopped early, and this interval does not allow for that: it may be too narrow."
)
_MAX_ONE_BY_ONE = 100  # so few comparisons are quick to make whole
_SIGNS = {"a": 1, "b": -1}


class Comparisons(OnDemand[Entry]):
    """One entry per contrast. `decide_together` must give the verdicts before any is read."""

    def __init__(
        self,
        measure: Measure,
        contrasts: Contrasts,
        samples: Sequence[Sample],
        stopping: EarlyStopping | None = None,
    ) -> None:
        """`samples` has one for each arm. The tests of `stopping` replace the fixed ones."""
        self.contrasts, self._measure, self._samples = contrasts, measure, samples
        self._is_stopped = min(measure.wanted) < len(measure.task)
        self._tokens = cache(partial(tokens_per_reply, measure))
        self._entries: dict[int, Entry] = {}
        self._figures: dict[object, Entry] = {}  # by number, or by the counts that decide them
        self._tests: stats.PairTests | None = None
        has_arrays = not (
            stopping or measure.result.is_of_set or measure.settings.test == "bootstrap"
        )
        if has_arrays and len(self) > _MAX_ONE_BY_ONE:
            tests = self._tests = self._tested(contrasts.first, contrasts.second)
            leads = (
                tests.wins - tests.losses if measure.settings.test == "sign" else tests.difference
            )
            columns = np.array([tests.difference, tests.pairs, tests.p, leads, np.zeros(len(self))])
        else:
            for number, test in enumerate(stopping.tests if stopping else ()):
                assert stopping is not None
                self._figures[number] = from_sequence(test, measure, stopping.overall_level)
            rows = [_as_row(self._figures_of(number)) for number in range(len(self))]
            columns = np.array(rows, np.float64).reshape(-1, 5).T
        self.difference: Floats = columns[0]
        """As in the entries, with NaN for None. So are `p` and `p_adjusted`."""
        self.pairs = columns[1].astype(np.intp)
        self.p: Floats = columns[2]
        self.p_adjusted = np.full(len(self), nan)
        self.leads: Floats = columns[3]
        """Positive where the test would find for A."""
        self.sign = columns[4].astype(np.int8)
        """1 where the verdict is "a", -1 where it is "b", and otherwise 0."""

    def __len__(self) -> int:
        return len(self.contrasts)

    def winners_and_losers(self, settings: ReportSettings) -> list[tuple[int, int]]:
        """The arm that wins and the one that loses each comparison, corrected as `settings` say."""
        signs = _decided(self.p, self.leads, self.sign, self.contrasts.axis, settings)[1]
        sides = np.array([self.contrasts.first, self.contrasts.second])
        winners, losers = np.where(signs > 0, sides, sides[::-1])[:, signs != 0].tolist()
        return list(zip(winners, losers, strict=True))

    @property
    def is_quick_in_bulk(self) -> bool:
        """Whether `p_between` gives many p-values in about the time of a few."""
        return self._tests is not None and self._tests.on_grid

    def p_between(self, firsts: Sequence[int], seconds: Sequence[int]) -> Floats:
        """The p-values of any arms against any others. NaN where two have no item in common."""
        samples, arms, shape = self._samples, self.contrasts.arms, (len(firsts), len(seconds))
        if self._tests is None:
            found = [
                between(self._measure, arms[a], arms[b], samples[a], samples[b])["p"]
                for a, b in product(firsts, seconds)
            ]
            return np.array(found, np.float64).reshape(shape)
        first, second = np.indices(shape).reshape(2, -1)
        own = [samples[number] for number in (*firsts, *seconds)]
        return self._tested(first, second + len(firsts), own).p.reshape(shape)

    def _tested(
        self, first: NDArray[np.intp], second: NDArray[np.intp], samples: Sequence[Sample] = ()
    ) -> stats.PairTests:
        measure, scores = self._measure, np.array(samples or self._samples)
        clusters = None if measure.clusters is None else measure.clusters.astype(np.intp)
        test = "sign" if measure.settings.test == "sign" else "permutation"
        return stats.paired_tests(scores, first, second, clusters, test=test)

    def _make(self, number: int) -> Entry:
        if (entry := self._entries.get(number)) is not None:
            return entry
        measure, (axis, a, b) = self._measure, self.contrasts[number]
        entry = self._entries[number] = {
            **measure.heading,
            "axis": axis,
            "slice": measure.slice,
            "a": a.label,
            "b": b.label,
            **self._figures_of(number),
            "token_ratio": token_ratio(measure, self._tokens(a), self._tokens(b))
            if measure.settings.detail
            else None,
        }
        if not isnan(adjusted := self.p_adjusted.item(number)):
            entry["p"], entry["p_adjusted"] = self.p.item(number), adjusted
            entry["verdict"] = VERDICTS[self.sign.item(number)]
        return entry

    def _figures_of(self, number: int) -> Entry:
        key: object = number
        if (tests := self._tests) and self._goes_by_counts:
            key = (tests.wins.item(number), tests.losses.item(number), tests.pairs.item(number))
        elif tests and self._goes_by_totals and (quick := self._from_totals(tests, number)):
            return quick
        if (found := self._figures.get(key)) is None:
            at = self.contrasts.first.item(number), self.contrasts.second.item(number)
            (first, a), (second, b) = ((self.contrasts.arms[n], self._samples[n]) for n in at)
            p = tests.p.item(number) if tests else None
            found = between(self._measure, first, second, a, b, p)
            if self._is_stopped:
                found["warning"] = found["warning"] or STOPPED
            if tests is None or self._goes_by_counts:
                self._figures[key] = found
        return found

    def _from_totals(self, tests: stats.PairTests, number: int) -> Entry | None:
        settings, items = self._measure.settings, len(self._samples[0])
        if settings.test == "mcnemar":  # which does not fit averages, and gets a warning
            return None
        found = tests.of_averages(number, settings.test, settings.level)
        return None if found is None else as_entry(found) | {"pairs_lost": items - found.pairs}

    @cached_property
    def _goes_by_totals(self) -> bool:
        """Whether a few totals of a pair's differences are enough for its figures."""
        measure = self._measure
        return (
            measure.clusters is None
            and measure.scale.binary
            and measure.settings.interval == "auto"
            and not self._is_stopped
            and not (measure.scores.status == NOT_GIVEN).any()
        )

    @cached_property
    def _goes_by_counts(self) -> bool:
        """Whether all comparisons with the same wins, losses and pairs have the same figures."""
        scores = np.array(self._samples)
        return self._goes_by_totals and bool(np.isin(scores[~np.isnan(scores)], (0, 1)).all())


class ByRanks(Mapping[tuple[int, int], Entry]):
    """Comparisons by the positions of A and of B in a ranking. A key's look-up makes one entry."""

    def __init__(self, comparisons: Comparisons, order: Sequence[int]) -> None:
        ranks, contrasts = np.argsort(order), comparisons.contrasts
        self._comparisons = comparisons
        self.first, self.second = ranks[contrasts.first], ranks[contrasts.second]
        """Those positions, for each comparison."""

    @cached_property
    def _numbers(self) -> dict[tuple[int, int], int]:
        keys = zip(self.first.tolist(), self.second.tolist(), strict=True)
        return {key: number for number, key in enumerate(keys)}

    def __getitem__(self, key: tuple[int, int]) -> Entry:
        return self._comparisons[self._numbers[key]]

    def __contains__(self, key: object) -> bool:
        return key in self._numbers

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._comparisons)


def decide_together(parts: Sequence[Comparisons], settings: ReportSettings) -> None:
    """Correct the p-values of each axis for their number in all the parts, and set the verdicts."""
    columns = [(part.p, part.leads, part.sign, part.contrasts.axis) for part in parts]
    p, leads, signs, axes = map(np.concatenate, zip(*columns, strict=True))
    adjusted, signs = _decided(p, leads, signs, axes, settings)
    start = 0
    for part in parts:
        own = slice(start, start := start + len(part))
        part.p_adjusted, part.sign = adjusted[own], signs[own]


def _decided(
    p: Floats,
    leads: Floats,
    signs: NDArray[np.int8],
    axes: NDArray[np.intp],
    settings: ReportSettings,
) -> tuple[Floats, NDArray[np.int8]]:
    """The corrected p-values and the verdicts' signs. A comparison without a p keeps its sign."""
    adjusted, signs = np.full(len(p), nan), signs.copy()
    for axis in np.unique(axes):
        own = (axes == axis) & ~np.isnan(p)
        adjusted[own], signs[own] = corrected(p[own], leads[own], settings)
    return adjusted, signs


def _as_row(found: Entry) -> tuple[float | None, ...]:
    sign = _SIGNS.get(found["verdict"], 0)
    return found["difference"], found["pairs"], found["p"], lead_of(found), sign
