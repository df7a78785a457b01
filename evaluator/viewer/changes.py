"""A folder's versions, and the items that flipped between two versions or runs, for the page."""

import time

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.wording import printable
from evaluator.report.compare.compare import Pairing
from evaluator.report.compare.flips import Flips, find_flips
from evaluator.report.compare.sides import MeasuredArm, Side
from evaluator.report.history.listing import history
from evaluator.report.html.items import described
from evaluator.report.text.phrases import Units, name_of, varying_axes, verdict_sentence
from evaluator.results.measure import Entry
from evaluator.results.rows.sides import Sides
from evaluator.viewer.rows import items_in_view
from evaluator.viewer.served_run import ServedRun, Snapshot


def listed_versions(served: ServedRun) -> list[Entry]:
    """List the versions, newest first, each with what changed and its headline scores."""
    listed = []
    versions = history(served.folder().path).versions
    for name, version in zip(served.versions(), versions, strict=False):
        started, results = version["started"], version["results"]
        axes = varying_axes(results) if results else []
        scores = [
            [
                printable(f"{each['task']}: {each['scorer']}"),
                printable(name_of(each, axes)),
                Units.of(each["range"], results).with_interval(each),
                f"{each['items']:,}",
            ]
            for each in results
        ]
        listed.append(
            {
                **{
                    field: version[field] for field in ("version", "current", "complete", "problem")
                },
                "name": name,
                "started": started and time.strftime("%Y-%m-%d %H:%M", time.localtime(started)),
                "changes": list(map(printable, version["changes"])),
                "scores": scores,
            }
        )
    return listed[::-1]


class Changes:
    """What differs between two snapshots, A and B, in each matched pair of their cells."""

    def __init__(self, names: tuple[str, str], a: Snapshot, b: Snapshot) -> None:
        self.snapshots = a, b
        both = zip(names, self.snapshots, strict=True)
        sides = [Side.of(name, each.run, {}).with_headlines() for name, each in both]
        compared = Pairing(sides[0], sides[1]).compared().comparisons
        self._flips = find_flips(*sides)
        self._pairs = [_pair(*each) for each in zip(self._flips, compared, strict=True)]

    def page(self, pair: int | None, ahead: str | None, start: int, count: int) -> Entry:
        """Some of one pair's flipped items: by default those of the first pair that has any."""
        if pair is None:
            pair = next((n for n, each in enumerate(self._flips) if len(each.a_ranks)), 0)
        if pair >= len(self._flips):
            raise InputError(f"These two have only {len(self._flips)} pairs of cells.")
        flips = self._flips[pair]
        is_ahead = flips.a_scores > flips.b_scores
        listed = np.flatnonzero(is_ahead == (ahead == "a")) if ahead else np.arange(len(is_ahead))
        shown = listed[start : start + count]
        both = zip(self.snapshots, (flips.a, flips.b), (flips.a_ranks, flips.b_ranks), strict=True)
        return {
            "pairs": self._pairs,
            "pair": pair,
            "items": len(listed),
            "sides": [_items(own, side, ranks[shown].tolist()) for own, side, ranks in both],
        }


def _pair(flips: Flips, compared: Entry) -> Entry:
    names = dict.fromkeys(name_of(each.arm.label) for each in (flips.a, flips.b))
    units, higher = Units.of(flips.a.measure.scale.range, []), flips.a_scores > flips.b_scores
    return {
        "name": printable(f"{compared['task']}: {compared['scorer']}, {' vs '.join(names)}"),
        "sentence": verdict_sentence(compared, units, "A", "B"),
        "paired": flips.pairs,
        "wins": [int(higher.sum()), int((~higher).sum())],
    }


def _items(snapshot: Snapshot, side: MeasuredArm, ranks: list[int]) -> Entry:
    task = side.measure.task
    task_report, sides = snapshot.report.task_reports[task.number], Sides(task.cells)
    results = [each.measure for each in task_report.sections]
    result = [each.scorer for each in results].index(side.measure.scorer)
    is_shown = np.isin(np.arange(len(task.cells)), side.arm.cells)
    mask = np.broadcast_to(is_shown[:, None, None], task.shape)
    return {
        "task": described(task_report),
        "result": result,
        "index": list(sides).index(sides.key(side.arm.label)),
        "items": list(items_in_view(snapshot, task_report, results[result], ranks, mask)),
    }
