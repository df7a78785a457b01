"""Simulated sets for BLEU, chrF and macro-F1, on which `bench.coverage` tries intervals and tests.

Sets are drawn from a large simulated population, whose own figure is the truth. The two systems
share each item's difficulty, and a cluster's items are neighbours in difficulty.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from evaluator.stats import Difference, Estimate, set_counts
from evaluator.stats.set_counts import NO_CLASS, ClassCounts, SetCounts, SummedCounts
from evaluator.stats.sets import set_difference, set_interval

System = tuple[Any, ...]
"""The figure's name, then the arguments of `translations` or of `labels`."""

POPULATION = 40_000
SIZES = (20, 100, 1000)
SYSTEMS: list[System] = [
    *((name, *each) for name in ("BLEU", "chrF") for each in ((0.4, 0.0), (0.7, 0.03))),
    *(("macro-F1", *each) for each in ((2, 0.95, 0), (3, 0.7, 2), (20, 0.8, 1), (200, 0.7, 0))),
]
_SAME_REPLY = 0.5  # the share of items on which the two systems do not differ


def translations(random: Generator, name: str, quality: float, empty: float) -> SetCounts:
    """A system's n-gram counts. Every system gets the same references."""
    words = np.ceil(np.random.default_rng(0).lognormal(2.7, 0.6, POPULATION))
    wanted = words * (1 if name == "BLEU" else 5)
    given = np.rint(wanted * random.lognormal(0, 0.12, POPULATION))
    given *= random.random(POPULATION) >= empty
    noise = random.normal(0, 0.1, POPULATION)
    right = np.clip(quality + np.linspace(-0.2, 0.2, POPULATION) + noise, 0, 1)
    orders = np.arange(4 if name == "BLEU" else 6)
    grams, references = (np.maximum(each[:, None] - orders, 0) for each in (given, wanted))
    chances = right[:, None] ** (1 + 0.7 * orders)
    matched = random.binomial(np.minimum(grams, references).astype(int), chances)
    if name == "BLEU":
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


@cache
def _population(system: System) -> tuple[SetCounts, SetCounts, float, float]:
    """A system, a worse one, and their true figures."""
    random = np.random.default_rng(list(repr(system).encode()))
    if system[0] == "macro-F1":
        _, classes, accuracy, skew = system
        a, worse = (labels(random, classes, accuracy - gap, skew) for gap in (0, 0.05))
    else:
        name, quality, empty = system
        a, worse = (translations(random, name, quality - gap, empty) for gap in (0, 0.05))
    b = _mixed(a, worse, random.random(POPULATION) < _SAME_REPLY)
    return a, b, a.figure(), b.figure()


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


def alone(random: Generator, system: System, items: int, clustered: bool) -> tuple[Estimate, float]:
    """One set's interval, and the truth."""
    (a, _, truth, _), (drawn, clusters) = _population(system), _draw(random, items, clustered)
    return set_interval(a[drawn], clusters), truth


def gap(random: Generator, system: System, items: int, clustered: bool) -> tuple[Difference, float]:
    """The difference of two systems on one set, and the true one."""
    (a, b, of_a, of_b), (drawn, clusters) = _population(system), _draw(random, items, clustered)
    return set_difference(a[drawn], b[drawn], clusters), of_a - of_b


def null(
    random: Generator, system: System, items: int, clustered: bool
) -> tuple[Difference, float]:
    """As `gap`, with random clusters swapped, which makes the two systems equally good."""
    (a, b, _, _), (drawn, clusters) = _population(system), _draw(random, items, clustered)
    x, y, swapped = a[drawn], b[drawn], (random.random(items) < 0.5)[clusters]
    return set_difference(_mixed(x, y, swapped), _mixed(y, x, swapped), clusters), 0.0


def designs() -> Iterator[tuple[System, int, bool]]:
    """Each system with each size of set, clustered or not. A class has 5 items or more."""
    for system, items, clustered in product(SYSTEMS, SIZES, (False, True)):
        if system[0] != "macro-F1" or items >= 5 * system[1]:
            yield system, items, clustered
