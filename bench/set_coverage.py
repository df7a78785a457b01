"""How often the intervals of BLEU, chrF and macro-F1 hold the truth, and their tests a true null.

Sets are drawn from a large simulated population, whose own figure is the truth. The two systems
share each item's difficulty, and a cluster's items are neighbours in difficulty.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bench import harness
from evaluator.stats import Difference, Estimate, set_counts
from evaluator.stats.set_counts import NO_CLASS, ClassCounts, SetCounts, SummedCounts
from evaluator.stats.sets import set_difference, set_interval

Floats = NDArray[np.float64]

POPULATION, RUNS = 40_000, 400
SIZES = (20, 100, 1000)
COVERAGE, FALSE_POSITIVES = 0.93, 0.05
_SAME_REPLY = 0.5  # the share of items on which the two systems do not differ


def translations(random: Generator, name: str, quality: float, empty: float) -> SetCounts:
    """A system's n-gram counts. Every system gets the same references."""
    words = np.ceil(np.random.default_rng(0).lognormal(2.7, 0.6, POPULATION))
    wanted = words * (1 if name == "bleu" else 5)
    given = np.rint(wanted * random.lognormal(0, 0.12, POPULATION))
    given *= random.random(POPULATION) >= empty
    noise = random.normal(0, 0.1, POPULATION)
    right = np.clip(quality + np.linspace(-0.2, 0.2, POPULATION) + noise, 0, 1)
    orders = np.arange(4 if name == "bleu" else 6)
    grams, references = (np.maximum(each[:, None] - orders, 0) for each in (given, wanted))
    chances = right[:, None] ** (1 + 0.7 * orders)
    matched = random.binomial(np.minimum(grams, references).astype(int), chances)
    if name == "bleu":
        return SummedCounts(
            right, np.column_stack([given, wanted, matched, grams]), set_counts.bleu
        )
    counts = np.stack([grams, references, matched], axis=2).reshape(POPULATION, -1)
    return SummedCounts(right, counts, set_counts.chrf)


def labels(random: Generator, classes: int, accuracy: float, skew: float) -> SetCounts:
    """A system's answers, of which a third of the wrong ones are missing."""
    shares = np.arange(1.0, classes + 1) ** -skew
    targets = np.random.default_rng(0).choice(classes, POPULATION, p=shares / shares.sum())
    is_right = random.random(POPULATION) >= (1 - accuracy) * np.linspace(1.8, 0.2, POPULATION)
    others = (targets + random.integers(1, classes, POPULATION)) % classes + 1
    others[random.random(POPULATION) < 1 / 3] = NO_CLASS
    answers = np.where(is_right, targets + 1, others)
    columns = np.column_stack([targets + 1, answers]).astype(np.uint32)
    weights = np.ones((POPULATION, 1))
    return ClassCounts(is_right.astype(np.float64), columns[:, :1], columns[:, 1:], weights)


def _systems(random: Generator) -> Iterator[tuple[str, SetCounts, SetCounts, int]]:
    """Each study's name, a system, a worse one, and the fewest items that it is tried on."""
    for name, (quality, empty) in product(("bleu", "chrf"), ((0.4, 0.0), (0.7, 0.03))):
        a, b = (translations(random, name, quality - gap, empty) for gap in (0, 0.05))
        yield name, a, b, 0
    for classes, accuracy, skew in ((2, 0.95, 0), (3, 0.7, 2), (20, 0.8, 1), (200, 0.7, 0)):
        a, b = (labels(random, classes, accuracy - gap, skew) for gap in (0, 0.05))
        yield "macro-F1", a, b, 5 * classes


def _mixed(a: SetCounts, b: SetCounts, from_a: NDArray[np.bool_]) -> SetCounts:
    mixed = b[np.arange(len(b))]  # a copy
    for name, values in vars(mixed).items():
        if isinstance(values, np.ndarray):
            values[from_a] = getattr(a, name)[from_a]
    return mixed


def _draw(random: Generator, items: int, clustered: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """The items of one set, and their clusters, which are of unequal sizes."""
    clusters = random.integers(max(items // 4, 10), size=items) if clustered else np.arange(items)
    near = random.integers(POPULATION // 20, size=items)
    return (random.integers(POPULATION, size=items)[clusters] + near) % POPULATION, clusters


def _holds(found: Estimate | Difference, truth: float) -> bool:
    return found.low is not None and found.high is not None and found.low <= truth <= found.high


def _trial(
    random: Generator, a: SetCounts, b: SetCounts, truths: Floats, items: int, clustered: bool
) -> tuple[bool, bool, bool, bool]:
    """Whether each interval held, a true null was rejected, and an interval and test disagreed."""
    drawn, clusters = _draw(random, items, clustered)
    x, y = a[drawn], b[drawn]
    gap = set_difference(x, y, clusters)
    swapped = (random.random(items) < 0.5)[clusters]  # this makes the two systems equally good
    null = set_difference(_mixed(x, y, swapped), _mixed(y, x, swapped), clusters)
    return (
        _holds(set_interval(x, clusters), truths[0]),
        _holds(gap, truths[0] - truths[1]),
        null.p <= FALSE_POSITIVES,
        any(_holds(each, 0) == (each.p <= FALSE_POSITIVES) for each in (gap, null)),
    )


def studies(runs: int = RUNS, seed: int = 0) -> list[dict[str, Any]]:
    """One row for each figure, with its worst cells. A bound is met within 3 standard errors."""
    random, cells = np.random.default_rng(seed), dict[str, list[Floats]]()
    for name, a, worse, fewest in _systems(random):
        b = _mixed(a, worse, random.random(POPULATION) < _SAME_REPLY)
        truths = np.array([a.figure(), b.figure()])
        for items, clustered in product((n for n in SIZES if n >= fewest), (False, True)):
            outcomes = [_trial(random, a, b, truths, items, clustered) for _ in range(runs)]
            cells.setdefault(name, []).append(np.mean(outcomes, axis=0))
    allowance = 3 * math.sqrt(FALSE_POSITIVES * (1 - FALSE_POSITIVES) / runs)
    rows = []
    for name, own in cells.items():
        alone, gap, false, disagreeing = np.transpose(own)
        covers = min(alone.min(), gap.min()) >= COVERAGE - allowance
        keeps_level = false.max() <= FALSE_POSITIVES + allowance
        rows.append(
            {
                "study": name,
                "cells": len(own),
                "runs a cell": runs,
                "worst coverage": float(alone.min()),
                "mean coverage": float(alone.mean()),
                "worst of a gap": float(gap.min()),
                "most false positives": float(false.max()),
                "disagreements": round(disagreeing.sum() * runs),
                "met": bool(covers and keeps_level and not disagreeing.any()),
            }
        )
    return rows


def main(arguments: Sequence[str] | None = None) -> int:
    parser = harness.parser("set_coverage", __doc__)
    parser.add_argument("--runs", type=harness.positive, default=RUNS, help="sets for each cell")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rows = studies(10 if options.tiny else options.runs, options.seed)
    harness.publish(options, rows)
    return int(not all(row["met"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
