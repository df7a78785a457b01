"""How often the default intervals hold the truth, and the tests reject a true null.

The baseline sees the same data. It is the usual mean plus or minus 1.96 standard errors over rows,
or the z-test that goes with it. A cell passes within three standard errors of its simulation.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.stats import binom

from bench import harness
from evaluator import stats

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.intp]
Outcome = tuple[float, float]
"""Whether our method was right, and whether the baseline was; or the exact chance of each."""

SIZES = (20, 50, 273, 400)
ACCURACIES = (0.5, 0.9, 0.99)
# How items are grouped, and the correlation within a group.
GROUPINGS = (("pairs", 0.5), ("pairs", 0.9), ("unequal", 0.3))
ALONE = ("independent", 0.0)
# The chances that only A is right, and that only B is.
GAPS = ((0.01, 0.0), (0.02, 0.01), (0.05, 0.0), (0.08, 0.02), (0.15, 0.05), (0.2, 0.0))
NULLS = ((0.005, 0.005), (0.1, 0.1))
# Scores from 0 to 1, as a function of a uniform draw.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "uniform": lambda u: u,
    "skewed": lambda u: u**8,
    "two-humped": lambda u: np.sin(np.pi * u / 2) ** 2,
    "five-point": lambda u: np.digitize(u, (0.02, 0.05, 0.15, 0.4)) / 4,
    "mostly full": lambda u: np.minimum(u * 10, 1),
    "rare zero": lambda u: np.where(u < 0.01, 0, 0.9 + u / 10),
}


@dataclass(frozen=True, slots=True)
class Cell:
    study: str
    trial: partial[Outcome]
    runs: int
    """0 for a trial that is enumerated exactly."""
    bound: float | None = 0.93


def grouped(random: Generator, items: int, grouping: tuple[str, float]) -> tuple[Floats, Codes]:
    """Uniform draws and their clusters. Items copy their cluster's draw to reach a correlation."""
    kind, correlation = grouping
    codes = np.arange(items) // (2 if kind == "pairs" else 1)
    if kind == "unequal":
        weights = random.lognormal(size=max(items // 10, 5))
        codes = random.choice(len(weights), items, p=weights / weights.sum())
    copies = random.random(items) < math.sqrt(correlation)
    return np.where(copies, random.random(codes.max() + 1)[codes], random.random(items)), codes


def holds(result: stats.Estimate | stats.Difference | None, truth: float) -> bool:
    """An undefined interval counts as a miss."""
    if result is None or result.low is None or result.high is None:
        return False
    return result.low <= truth <= result.high


def normal_holds(rows: Floats, truth: float) -> bool:
    return bool(abs(rows.mean() - truth) <= 1.96 * rows.std(ddof=1) / math.sqrt(rows.size))


@cache
def _binary_limits(items: int) -> Floats:
    results = [stats.interval(np.arange(items) < right) for right in range(items + 1)]
    return np.array([(result.low, result.high) for result in results])


def binary(_: Generator, items: int, accuracy: float) -> Outcome:
    low, high = _binary_limits(items).T
    shares = np.arange(items + 1) / items
    normal = abs(shares - accuracy) <= 1.96 * np.sqrt(shares * (1 - shares) / (items - 1))
    chances = binom.pmf(np.arange(items + 1), items, accuracy)
    return float(chances @ ((low <= accuracy) & (accuracy <= high))), float(chances @ normal)


def clustered(
    random: Generator, items: int, accuracy: float, grouping: tuple[str, float], wordings: int = 1
) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    fresh = random.random((items, wordings))
    fresh[:, 0] = draws
    rows = 1.0 * (np.where(random.random(fresh.shape) < 0.7, draws[:, None], fresh) < accuracy)
    return holds(stats.interval(rows, codes), accuracy), normal_holds(rows, accuracy)


@cache
def _true_mean(shape: str) -> float:
    return float(SHAPES[shape]((np.arange(10**6) + 0.5) / 10**6).mean())


def bounded(random: Generator, items: int, shape: str, grouping: tuple[str, float]) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    scores, truth = SHAPES[shape](draws), _true_mean(shape)
    return holds(stats.interval(scores, codes, range=(0, 1)), truth), normal_holds(scores, truth)


def log_normal(random: Generator, items: int) -> Outcome:
    scores, truth = random.lognormal(size=items), math.exp(0.5)
    return holds(stats.interval(scores), truth), normal_holds(scores, truth)


def _arms(draws: Floats, rates: tuple[float, float]) -> tuple[Floats, Floats]:
    return 1.0 * (draws < rates[0]), 1.0 * (draws > 1 - rates[1])


def gap(
    random: Generator, items: int, rates: tuple[float, float], grouping: tuple[str, float]
) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    (a, b), truth = _arms(draws, rates), rates[0] - rates[1]
    return holds(stats.paired(a, b, codes), truth), normal_holds(a - b, truth)


def null(random: Generator, items: int, discordance: float, grouping: tuple[str, float]) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    a, b = _arms(draws, (discordance / 2, discordance / 2))
    return stats.paired(a, b, codes).p > 0.05, normal_holds(a - b, 0)


def continuous_null(random: Generator, items: int, grouping: tuple[str, float]) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    a, b = draws**4, (1 - draws) ** 4
    return stats.paired(a, b, codes, range=(0, 1)).p > 0.05, normal_holds(a - b, 0)


def many_nulls(random: Generator, items: int, arms: int) -> Outcome:
    pairs = list(combinations(1.0 * (random.random((arms, items)) < random.random(items)), 2))
    adjusted = stats.adjust([stats.paired(a, b).p for a, b in pairs])
    return min(adjusted) > 0.05, all(normal_holds(a - b, 0) for a, b in pairs)


def _judged(
    random: Generator, items: int, rate: float, skill: tuple[float, float], kind: tuple[str, float]
) -> tuple[Floats, Floats, Codes, float]:
    """People's labels, the judge's, their clusters, and the true kappa."""
    draws, codes = grouped(random, items, kind)
    passed, wrongly = rate * skill[0], (1 - rate) * (1 - skill[1])
    human, judge = draws < rate, (draws < passed) | (draws > 1 - wrongly)
    chance = rate * (passed + wrongly) + (1 - rate) * (1 - passed - wrongly)
    agreed = passed + 1 - rate - wrongly
    return 1.0 * human, 1.0 * judge, codes, (agreed - chance) / (1 - chance)


def kappa(
    random: Generator, labels: int, rate: float, skill: tuple[float, float], kind: tuple[str, float]
) -> Outcome:
    human, judge, codes, truth = _judged(random, labels, rate, skill, kind)
    if not np.ptp([human, judge]):  # One label throughout has no kappa to cover: draw again.
        return kappa(random, labels, rate, skill, kind)
    chance = human.mean() * judge.mean() + (1 - human.mean()) * (1 - judge.mean())
    normal = normal_holds(((human == judge) - chance) / (1 - chance), truth)
    return holds(stats.agreement(human, judge, codes).kappa, truth), normal


def kappa_of_four(random: Generator, labels: int, truth: float) -> Outcome:
    """The judge copies the human label with the chance `truth`, and otherwise draws its own."""
    shares = np.array([0.6, 0.25, 0.1, 0.05])
    human, guess = random.choice(4, (2, labels), p=shares)
    judge, chance = np.where(random.random(labels) < truth, human, guess), shares @ shares
    normal = normal_holds(((human == judge) - chance) / (1 - chance), truth)
    return holds(stats.agreement(human, judge).kappa, truth), normal


def corrected(
    random: Generator, labels: int, rate: float, skill: tuple[float, float], kind: tuple[str, float]
) -> Outcome:
    human, judge, codes, _ = _judged(random, 2000, rate, skill, kind)
    # Twins are labelled together; other items are drawn regardless of their clusters.
    chosen = np.arange(labels) if kind[0] == "pairs" else random.choice(2000, labels, replace=False)
    result = stats.corrected(judge, human[chosen], chosen, codes)
    return holds(result, rate), normal_holds(human[chosen], rate)


def cells() -> Iterator[Cell]:
    def grid(
        study: str,
        trial: Callable[..., Outcome],
        runs: int,
        *axes: Sequence[object],
        bound: float | None = 0.93,
    ) -> Iterator[Cell]:
        for point in product(*axes):
            names = trial.__code__.co_varnames[1 : len(point) + 1]
            yield Cell(study, partial(trial, **dict(zip(names, point, strict=True))), runs, bound)

    skills = ((0.95, 0.95), (0.9, 0.7))
    sweep = np.linspace(0.5, 0.999, 500).tolist()
    yield from grid("binary, independent", binary, 0, SIZES, ACCURACIES)
    yield from grid("binary, dense sweep", binary, 0, SIZES, sweep, bound=0.91)
    yield from grid("binary, 3 wordings", clustered, 3000, SIZES, ACCURACIES, GROUPINGS[:2], [3])
    yield from grid("bounded, large", bounded, 1500, [3000], list(SHAPES), [ALONE, GROUPINGS[0]])
    yield from grid("unbounded, log-normal", log_normal, 900, (20, 400, 3000), bound=None)
    yield from grid("kappa, 4 labels", kappa_of_four, 450, (30, 200), (0.3, 0.6, 0.9))
    yield from grid("test, Holm over 15 pairs", many_nulls, 1500, (50, 400), [6], bound=0.95)
    for kind in ("independent", "pairs", "unequal"):
        groupings = [grouping for grouping in (ALONE, *GROUPINGS) if grouping[0] == kind]
        one, last = partial(grid, bound=0.91 if kind == "unequal" else 0.93), groupings[-1:]
        if kind != "independent":
            yield from one(f"binary, {kind}", clustered, 3000, SIZES, ACCURACIES, groupings)
        yield from one(f"bounded, {kind}", bounded, 600, SIZES, list(SHAPES), last)
        yield from one(f"difference, {kind}", gap, 900, SIZES, GAPS + NULLS, last)
        yield from one(f"kappa, {kind}", kappa, 450, (30, 200), (0.5, 0.7, 0.9), skills, last)
        yield from one(f"PPI++, {kind}", corrected, 900, (30, 200), (0.5, 0.7, 0.9), skills, last)
        yield from grid(f"test, {kind}", null, 1500, SIZES, (0.05, 0.2), groupings, bound=0.95)
        yield from grid("test, continuous", continuous_null, 900, (20, 100), last, bound=0.95)


def measure(cell: Cell, runs: int, repeats: int, random: Generator) -> tuple[Floats, bool]:
    """Each repeat's share of right outcomes, ours and the baseline's, and whether ours pass."""
    each = max(runs // repeats, 1)
    shares = np.mean([[cell.trial(random) for _ in range(each)] for _ in range(repeats)], axis=1)
    bound = cell.bound or 0.0
    allowance = 3 * math.sqrt(bound * (1 - bound) / (each * repeats)) if cell.runs else 0
    return shares, bool(shares[:, 0].mean() >= bound - allowance)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = harness.parser("coverage", __doc__)
    parser.add_argument("--only", default="", help="run the studies whose name contains this")
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of runs")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    studies: dict[str, list[Cell]] = {}
    for cell in cells():
        if options.only in cell.study:
            studies.setdefault(cell.study, []).append(cell)
    if not studies:
        parser.error(f'no study has "{options.only}" in its name')

    rows, details = [], []
    for study, grid in sorted(studies.items()):
        print(study, file=sys.stderr)
        random = np.random.default_rng([options.seed, *study.encode()])
        grid = grid[:2] if options.tiny else grid
        runs = round(grid[0].runs * options.scale / (20 if options.tiny else 1))
        results = [measure(cell, runs, options.repeats, random) for cell in grid]
        shares = np.array([result[0] for result in results])
        by_cell, by_repeat = shares.mean(axis=1), shares.mean(axis=0)
        passed = all(result[1] for result in results)
        if runs:
            passed &= by_cell[:, 0].mean() >= 0.945 - 3 * math.sqrt(0.052 / (runs * len(grid)))
        rows.append(
            {
                "study": study,
                "cells": len(grid),
                "runs a cell": runs or "exact",
                "worst": float(by_cell[:, 0].min()),
                "mean": harness.Spread.of(by_repeat[:, 0].tolist()),
                "baseline's worst": float(by_cell[:, 1].min()),
                "bound": grid[0].bound,
                "met": None if grid[0].bound is None else bool(passed),
            }
        )
        details += [
            {"study": study, **cell.trial.keywords, "ours": ours, "baseline": baseline}
            for cell, (ours, baseline) in zip(grid, by_cell.tolist(), strict=True)
        ]
    note = "For a test, the figure is the share of true nulls that it did not reject."
    harness.publish(options, rows, notes=[note], details=details)
    return int(any(row["met"] is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
