"""How often the default intervals hold the truth, and the tests reject a true null.

The baseline sees the same data. It is the usual mean plus or minus 1.96 standard errors over rows,
or the z-test that goes with it. A cell passes within three standard errors of its simulation,
and only if no interval disagreed with its test.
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

from bench import harness, set_coverage
from evaluator import stats

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.intp]
Outcome = tuple[float, ...]
"""Whether our method was right, and whether the baseline was; or the exact chance of each.

A paired comparison adds whether its interval and its test disagreed.
"""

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
    bound: float = 0.93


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


def disagrees(result: stats.Difference) -> bool:
    return result.low is not None and holds(result, 0) == (result.p <= 0.05)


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
    result = stats.paired(a, b, codes)
    return holds(result, truth), normal_holds(a - b, truth), disagrees(result)


@cache
def _counted_gaps(items: int) -> tuple[Codes, Floats]:
    """Each possible count of wins and losses, with its limits and whether they fit its test."""
    counts = [(wins, losses) for wins in range(items + 1) for losses in range(items + 1 - wins)]
    at = np.arange(items)
    results = [stats.paired(at < wins, at >= items - losses) for wins, losses in counts]
    return np.array(counts), np.array([(r.low, r.high, disagrees(r)) for r in results])


def exact_gap(_: Generator, items: int, discordance: float, lead: float) -> Outcome:
    (wins, losses), (low, high, disagreed) = (each.T for each in _counted_gaps(items))
    chances = binom.pmf(wins + losses, items, discordance)
    chances *= binom.pmf(wins, wins + losses, (1 + lead) / 2)
    truth, seen = discordance * lead, (wins - losses) / items
    normal = abs(seen - truth) <= 1.96 * np.sqrt(((wins + losses) / items - seen**2) / (items - 1))
    return chances @ ((low <= truth) & (truth <= high)), chances @ normal, disagreed.any()


def scored_gap(
    random: Generator, items: int, shape: str, errors: float, grouping: tuple[str, float]
) -> Outcome:
    """A's scores are B's shape, raised by about so many standard errors: near the threshold."""
    draws, codes = grouped(random, items, grouping)
    lift = min(errors * 0.6 / math.sqrt(items), 1)
    a, b = lift + (1 - lift) * SHAPES[shape](draws), SHAPES[shape](1 - draws)
    result, truth = stats.paired(a, b, codes, range=(0, 1)), lift * (1 - _true_mean(shape))
    return holds(result, truth), normal_holds(a - b, truth), disagrees(result)


def repeated_gap(random: Generator, items: int, truth: float) -> Outcome:
    ease = random.random((items, 1)) * (1 - truth)
    a, b = (1.0 * (random.random((items, 4)) < ease + lift) for lift in (truth, 0))
    result = stats.paired(a, b)
    return holds(result, truth), normal_holds(a - b, truth), disagrees(result)


def unbounded_gap(random: Generator, items: int, factor: float) -> Outcome:
    a, b = random.lognormal(size=items) * random.lognormal(sigma=0.5, size=(2, items))
    result, truth = stats.paired(factor * a, b), (factor - 1) * math.exp(0.625)
    return holds(result, truth), normal_holds(factor * a - b, truth), disagrees(result)


def chosen_methods(random: Generator, items: int, test: str, method: str) -> Outcome:
    a, b = 0.1 + 0.9 * random.random(items), random.random(items)
    result = stats.paired(a, b, range=(0, 1), test=test, method=method)
    return holds(result, 0.05), normal_holds(a - b, 0.05), disagrees(result)


def _suite(
    random: Generator, items: int, accuracy: float, lifts: Floats, layout: str
) -> tuple[dict[tuple[int, int], stats.Difference | None], Floats]:
    """Three tasks of unequal sizes and weights, on which model i's true mean is higher by lifts[i].

    Model 0 gains on the first task what it loses on the second. Also gives the weighted rows.
    """
    sizes, weights = (items, 2 * items, items), (1, 1, 2)
    grouping = next((each for each in GROUPINGS if each[0] == layout), ALONE)
    tasks: list[stats.TaskScores] = []
    rows, first = [], random.random(0)
    for number, (size, weight) in enumerate(zip(sizes, weights, strict=True)):
        common, codes = grouped(random, size, grouping)
        own = random.random((len(lifts), size))
        own = np.where(
            random.random(own.shape) < 0.6, random.random((len(lifts), size))[:, codes], own
        )
        draws = np.where(random.random(own.shape) < 0.5, common, own)
        if layout == "shared" and number == 2:
            draws = first
        first = draws if number == 0 else first
        rates = accuracy + lifts
        rates[0] += (0.03, -0.03, 0)[number]
        shares = (draws < rates[:, None]).astype(np.float64)
        rows.append(shares * weight / sum(weights) * sum(sizes) / size)
        if layout == "missing":
            shares[random.random(shares.shape) < 0.1] = np.nan
        tasks.append(stats.TaskScores(shares, codes, weight))
    groups = [tasks[::2], tasks[1:2]] if layout == "shared" else [[task] for task in tasks]
    return stats.paired_means(groups), np.hstack(rows)


def mean_gap(random: Generator, items: int, accuracy: float, truth: float, layout: str) -> Outcome:
    found, rows = _suite(random, items, accuracy, np.array([0, -truth]), layout)
    result = found[0, 1]
    normal = normal_holds(rows[0] - rows[1], truth)
    return holds(result, truth), normal, result is not None and disagrees(result)


def ranks(random: Generator, items: int, spacing: float, layout: str) -> Outcome:
    """Whether all six models' true ranks lie within their limits. The baseline is the seen rank."""
    found, rows = _suite(random, items, 0.7, -spacing * np.arange(6), layout)
    tested = {pair: result for pair, result in found.items() if result}
    adjusted = stats.adjust([result.p for result in tested.values()])
    beaten = [
        (i, j) if result.difference > 0 else (j, i)
        for ((i, j), result), p in zip(tested.items(), adjusted, strict=True)
        if p <= 0.05
    ]
    limits = stats.rank_limits(6, beaten)
    held = all(low <= rank <= high for rank, (low, high) in enumerate(limits, 1))
    return held if spacing else not beaten, bool((np.diff(rows.mean(axis=1)) < 0).all())


def null(random: Generator, items: int, discordance: float, grouping: tuple[str, float]) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    a, b = _arms(draws, (discordance / 2, discordance / 2))
    result = stats.paired(a, b, codes)
    return result.p > 0.05, normal_holds(a - b, 0), disagrees(result)


def continuous_null(random: Generator, items: int, grouping: tuple[str, float]) -> Outcome:
    draws, codes = grouped(random, items, grouping)
    a, b = draws**4, (1 - draws) ** 4
    result = stats.paired(a, b, codes, range=(0, 1))
    return result.p > 0.05, normal_holds(a - b, 0), disagrees(result)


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


def of_set(
    trial: Callable[..., tuple[stats.Estimate | stats.Difference, float]],
    random: Generator,
    **design: object,
) -> Outcome:
    """A figure of a whole set is no mean over rows, so it has no baseline."""
    result, truth = trial(random, **design)
    paired = [disagrees(result)] if isinstance(result, stats.Difference) else []
    return holds(result, truth), math.nan, *paired


def cells() -> Iterator[Cell]:
    def grid(
        study: str,
        trial: Callable[..., Outcome],
        runs: int,
        *axes: Sequence[object],
        bound: float = 0.93,
    ) -> Iterator[Cell]:
        for point in product(*axes):
            names = trial.__code__.co_varnames[1 : len(point) + 1]
            yield Cell(study, partial(trial, **dict(zip(names, point, strict=True))), runs, bound)

    skills = ((0.95, 0.95), (0.9, 0.7))
    sweep = np.linspace(0.5, 0.999, 500).tolist()
    yield from grid("binary, independent", binary, 0, SIZES, ACCURACIES)
    yield from grid("binary, dense sweep", binary, 0, SIZES, sweep, bound=0.91)
    yield from grid("binary, 3 wordings", clustered, 1200, SIZES, ACCURACIES, GROUPINGS[:2], [3])
    yield from grid("bounded, large", bounded, 900, [3000], list(SHAPES), [ALONE, GROUPINGS[0]])
    yield from grid("unbounded, log-normal", log_normal, 400, (50, 400, 3000), bound=0.91)
    yield from grid("unbounded, 20 log-normal items", log_normal, 4000, [20], bound=0.91)
    discordances, leads = np.linspace(0.01, 0.99, 25).tolist(), np.linspace(0, 1, 11).tolist()
    yield from grid("difference, dense sweep", exact_gap, 0, (5, 20, 50), discordances, leads)
    yield from grid("difference, 4 repeats", repeated_gap, 600, (8, 20, 100), (0.02, 0.1, 0.2))
    yield from grid("difference, unbounded", unbounded_gap, 1000, (20, 50), (1, 1.5), bound=0.91)
    choices = ("permutation", "bootstrap"), ("auto", "bootstrap")
    yield from grid("difference, chosen methods", chosen_methods, 200, [100], *choices)
    layouts = ("independent", "pairs", "unequal", "shared", "missing")
    yield from grid("means, difference", mean_gap, 400, (20, 200), (0.5, 0.9), [0.08], layouts)
    yield from grid("means, test", mean_gap, 400, (20, 200), (0.5, 0.9), [0], layouts, bound=0.95)
    yield from grid("means, ranks", ranks, 300, [100], (0, 0.002, 0.04), layouts, bound=0.95)
    yield from grid("kappa, 4 labels", kappa_of_four, 450, (30, 200), (0.3, 0.6, 0.9))
    yield from grid("test, Holm over 15 pairs", many_nulls, 900, (50, 400), [6], bound=0.95)
    for kind in ("independent", "pairs", "unequal"):
        groupings = [grouping for grouping in (ALONE, *GROUPINGS) if grouping[0] == kind]
        one, last = partial(grid, bound=0.91 if kind == "unequal" else 0.93), groupings[-1:]
        if kind != "independent":
            yield from one(f"binary, {kind}", clustered, 1200, SIZES, ACCURACIES, groupings)
        yield from one(f"bounded, {kind}", bounded, 300, SIZES, list(SHAPES), last)
        yield from one(f"difference, {kind}", gap, 450, SIZES, GAPS + NULLS, last)
        shapes = ("uniform", "skewed", "rare zero")
        yield from one(f"scored gap, {kind}", scored_gap, 300, (8, 40), shapes, (1, 3), last)
        yield from one(f"kappa, {kind}", kappa, 300, (30, 200), (0.5, 0.7, 0.9), skills, last)
        yield from one(f"PPI++, {kind}", corrected, 450, (30, 200), (0.5, 0.7, 0.9), skills, last)
        yield from grid(f"test, {kind}", null, 900, SIZES, (0.05, 0.2), groupings, bound=0.95)
        yield from grid("test, continuous", continuous_null, 900, (20, 100), last, bound=0.95)
    for system, items, is_clustered in set_coverage.designs():
        design: dict[str, Any] = {"system": system, "items": items, "clustered": is_clustered}
        name = f"set, {system[0]}"
        yield Cell(name, partial(of_set, set_coverage.alone, **design), 400)
        yield Cell(f"{name}, difference", partial(of_set, set_coverage.gap, **design), 400)
        yield Cell(f"{name}, test", partial(of_set, set_coverage.null, **design), 400, 0.95)


def measure(cell: Cell, runs: int, repeats: int, random: Generator) -> tuple[Floats, bool]:
    """Each repeat's share of right outcomes, as in `Outcome`, and whether ours pass."""
    each = max(runs // repeats, 1)
    shares = np.mean([[cell.trial(random) for _ in range(each)] for _ in range(repeats)], axis=1)
    bound = cell.bound
    allowance = 3 * math.sqrt(bound * (1 - bound) / (each * repeats)) if cell.runs else 0
    return shares, bool(shares[:, 0].mean() >= bound - allowance and not shares[:, 2:].any())


def _known(share: float) -> float | None:
    return None if math.isnan(share) else float(share)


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
        disagreed = shares[:, :, 2:] * max(runs // options.repeats, 1)
        passed = all(result[1] for result in results)
        if runs:
            usual = 0.91 if "unbounded" in study else 0.945
            passed &= by_cell[:, 0].mean() >= usual - 3 * math.sqrt(0.052 / (runs * len(grid)))
        rows.append(
            {
                "study": study,
                "cells": len(grid),
                "runs a cell": runs or "exact",
                "worst": float(by_cell[:, 0].min()),
                "mean": harness.Spread.of(by_repeat[:, 0].tolist()),
                "baseline's worst": _known(by_cell[:, 1].min()),
                "disagreements": round(disagreed.sum()) if disagreed.size else None,
                "bound": grid[0].bound,
                "met": bool(passed),
            }
        )
        details += [
            {"study": study, **cell.trial.keywords, "ours": ours, "baseline": _known(baseline)}
            for cell, (ours, baseline, *_) in zip(grid, by_cell.tolist(), strict=True)
        ]
    note = "For a test, the figure is the share of true nulls that it did not reject."
    harness.publish(options, rows, notes=[note], details=details)
    return int(any(row["met"] is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
