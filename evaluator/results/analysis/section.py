"""All that a report says about one result of one task.

Slices are worked out when first asked for: 57 subjects have 57 times the comparisons, and the
report that ends a run does not print them.
"""

from collections.abc import Sequence
from math import comb, inf
from statistics import stdev
from typing import NamedTuple

from evaluator.results.analysis.comparisons import between, comparison, decide, from_sequence
from evaluator.results.analysis.estimates import result
from evaluator.results.analysis.ranking import groups
from evaluator.results.contrasts import Arm, arms_of, contrasts_of
from evaluator.results.early_stopping import EarlyStopping
from evaluator.results.measure import Entry, Measure, Sample

_AS_TESTED = ("wrong", "skip", "mean")  # the rules under which early stopping reads scores
_STOPPED = (
    "This task stopped early, and this interval does not allow for that: it may be too narrow."
)


class Findings(NamedTuple):
    """The estimates and comparisons over all items, or within one slice."""

    cells: list[Entry]
    arms: list[Entry]  # a family's entry has "wordings"; a lone prompt's is its cell's
    comparisons: list[Entry]

    @property
    def families(self) -> list[Entry]:
        return [entry for entry in self.arms if "wordings" in entry]


class Section:
    """The estimates, comparisons and ranking of one measure."""

    def __init__(self, measure: Measure, stopping: EarlyStopping | None) -> None:
        measure.check()
        self.measure = measure
        self.arms = arms_of(measure.task.cells)
        self.contrasts = contrasts_of(self.arms)
        self.stopped = min(measure.wanted) < len(measure.task)
        self._sliced: dict[str, list[Findings]] = {}
        self.overall, values = self._findings(measure)
        settings = measure.settings
        as_tested = (settings.unanswered, settings.failed, measure.metric) == _AS_TESTED
        if stopping and stopping.scorer.name == measure.scorer and as_tested:
            for entry, test in zip(self.overall.comparisons, stopping.tests, strict=True):
                entry.update(from_sequence(test, measure, stopping.overall_level))
        decide(self.overall.comparisons, settings)
        estimates = [entry["estimate"] for entry in self.overall.arms]
        self.order = sorted(
            range(len(estimates)),
            key=lambda n: inf if estimates[n] is None else -round(estimates[n], 12),
        )
        """The numbers of the arms, best first. Those without a score come last."""
        rank = {self.arms[number]: at for at, number in enumerate(self.order)}
        pairs = [(rank[a], rank[b]) for _, a, b in self.contrasts]
        self.by_ranks = dict(zip(pairs, self.overall.comparisons, strict=True))
        """The overall comparisons, by the positions of their two sides in `order`."""
        self.ranking = self._ranking(values)

    def sliced(self, column: str) -> list[Findings]:
        if column not in self._sliced:
            parts = [self._findings(each)[0] for each in self.measure.sliced(column)]
            decide((each for part in parts for each in part.comparisons), self.measure.settings)
            self._sliced[column] = parts
        return self._sliced[column]

    @property
    def slices(self) -> list[Findings]:
        return [part for column in self.measure.task.slices for part in self.sliced(column)]

    def _findings(self, measure: Measure) -> tuple[Findings, dict[Arm, Sample]]:
        """Estimate and compare the arms. Each arm's item scores are returned too."""
        values = {arm: measure.sample(arm.cells) for arm in self.arms}
        cells: dict[int, Entry] = {}
        arms = []
        for arm in self.arms:
            entry = result(measure, arm, values[arm])
            own = [measure.task.cells[number] for number in arm.cells]
            if [cell.label for cell in own] == [arm.label]:
                cells[own[0].number] = entry
            else:
                for cell in own:
                    alone = Arm(cell.label, [cell.number], arm.is_free)
                    cells[cell.number] = result(measure, alone, measure.sample(alone.cells))
                entry |= _wordings([cells[number] for number in arm.cells])
            arms.append(entry)
        comparisons = [comparison(measure, c, values[c.a], values[c.b]) for c in self.contrasts]
        for entry in [*cells.values(), *arms, *comparisons] if self.stopped else ():
            entry["warning"] = entry["warning"] or _STOPPED
        return Findings([cells[number] for number in sorted(cells)], arms, comparisons), values

    def _ranking(self, values: dict[Arm, Sample]) -> list[Entry]:
        entries = [self.overall.arms[number] for number in self.order]
        ranked = [self.arms[n] for n in self.order if self.overall.arms[n]["estimate"] is not None]
        size = len(ranked)
        verdicts = {
            (min(at), max(at)): e["verdict"] for at, e in self.by_ranks.items() if max(at) < size
        }
        settings = self.measure.settings
        others = 1 if settings.correction == "none" else comb(size, 2) - len(verdicts)

        def apart(i: int, j: int) -> bool:
            """Arms that differ on several axes. The ranking picks the pairs, hence Bonferroni."""
            if (i, j) in verdicts or self.stopped:
                return False
            a, b = ranked[i], ranked[j]
            p = between(self.measure, a, b, values[a], values[b])["p"]
            return p is not None and p * others <= 1 - settings.level

        known = {pair for pair, verdict in verdicts.items() if verdict in ("a", "b")}
        stretches = groups(size, known, apart)
        return [
            entry
            | {"rank": at + 1 if at < size else None}
            | {"groups": [n for n, each in enumerate(stretches) if at in each]}
            for at, entry in enumerate(entries)
        ]


def _wordings(cells: Sequence[Entry]) -> Entry:
    found = [cell["estimate"] for cell in cells if cell["estimate"] is not None]
    spread = None
    if len(found) > 1:
        spread = {"lowest": min(found), "highest": max(found), "sd": stdev(found)}
    return {"wordings": [cell["prompt"] for cell in cells], "spread": spread}
