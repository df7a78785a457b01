"""Early stopping: how often it stops between equal models, and how many calls it saves otherwise.

The baseline sees the same results. It takes them as they arrive and runs a z-test every 50 items.
Calls that are in flight, or done but beyond the finished prefix, count as spent.
"""

import heapq
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bench import harness
from evaluator.results.early_stopping import least_step, likely_size
from evaluator.stats import ConfidenceSequence

DISCORDANCE = 0.2
CONCURRENCY = 256
LOOK_EVERY = 50


@dataclass(frozen=True, slots=True)
class Scenario:
    items: int
    gap: float = 0.0
    clusters: str = "none"
    slow_losses: bool = False
    """Whether an item that A gets wrong and B right takes three times as long."""
    margin: float | None = None
    least_saved: float = 0.0


SCENARIOS = (
    Scenario(14_000),
    Scenario(14_000, 0.05, least_saved=0.85),
    Scenario(14_000, slow_losses=True),
    Scenario(14_000, clusters="pairs"),
    Scenario(14_000, clusters="1 to 10"),
    Scenario(14_000, clusters="size decides"),
    Scenario(14_000, clusters="pairs", slow_losses=True),
    Scenario(2_000),
    Scenario(2_000, slow_losses=True),
    Scenario(14_000, 0.02),
    Scenario(14_000, 0.10),
    Scenario(14_000, 0.05, clusters="pairs"),
    Scenario(14_000, 0.05, clusters="1 to 10"),
    Scenario(2_000, 0.05),
    Scenario(2_000, 0.10),
    Scenario(14_000, margin=0.03),
    Scenario(14_000, 0.03, margin=0.03),
)


def draw(scenario: Scenario, random: Generator) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Each item's difference, and the sizes of the clusters that they form in that order."""
    choices = {"none": [1], "pairs": [2], "1 to 10": range(1, 11), "size decides": [1, 4]}
    sizes = random.choice(choices[scenario.clusters], scenario.items)
    sizes = sizes[np.cumsum(sizes) <= scenario.items]
    own = np.repeat(sizes, sizes)
    shared = np.repeat(random.random(len(sizes)), sizes)
    # Seven items in ten copy their cluster's draw: a correlation of about a half.
    draws = np.where(random.random(len(own)) < 0.7, shared, random.random(len(own)))
    gaps = np.full(len(own), scenario.gap, dtype=np.float64)
    if scenario.clusters == "size decides":
        # A wins in small clusters and loses in large ones, and the items come out even.
        gaps += np.where(own == 1, 0.16, -0.04)
    return np.where(draws < (DISCORDANCE + gaps) / 2, 1.0, -1.0 * (draws < DISCORDANCE)), sizes


def finish_times(durations: NDArray[np.float64]) -> NDArray[np.float64]:
    """When each call ends, if each starts in order as soon as a slot is free."""
    slots, ends = [0.0] * CONCURRENCY, []
    for duration in durations.tolist():
        ends.append(slots[0] + duration)
        heapq.heapreplace(slots, ends[-1])
    return np.array(ends)


def items_asked(
    differences: NDArray[np.float64],
    durations: NDArray[np.float64],
    needed: int,
    margin: float | None,
) -> int:
    """How many items have started once the first `needed` are read, by the engine's rule."""
    size, step = len(differences), least_step(len(differences))
    is_done, running = np.zeros(size + 1, bool), list[tuple[float, int]]()
    started, read, limit, now, next_look = 0, 0, step, 0.0, 0.0
    while read < needed:
        while started < min(limit, size) and len(running) < CONCURRENCY:
            heapq.heappush(running, (now + durations[started], started))
            started += 1
        now, item = heapq.heappop(running)
        is_done[item], finished = True, started - len(running)
        if finished >= next_look or not running:
            read, next_look = int(is_done.argmin()), finished + max(16, finished / 64)
            limit = max(read + step, int(likely_size(differences[is_done[:-1]], margin)))
    return started


def trial(scenario: Scenario, random: Generator) -> tuple[bool, bool, float, bool]:
    """Whether we stopped falsely, the baseline did, our share saved, and if our limits missed."""
    differences, sizes = draw(scenario, random)
    durations = random.uniform(0.5, 1.5, len(differences))
    if scenario.slow_losses:
        durations[differences < 0] *= 3
    ends = finish_times(durations)

    boundaries = np.cumsum(sizes)
    sums = np.add.reduceat(differences, boundaries - sizes)
    sequence = ConfidenceSequence(largest=int(sizes.max()), margin=scenario.margin)
    for start in range(0, len(sizes), 1000):
        sequence.update(sums[start : start + 1000], sizes[start : start + 1000])
        if sequence.decided_at is not None:
            break
    saved = 0.0
    if sequence.decided_at is not None:
        needed = int(boundaries[sequence.decided_at - 1])
        saved = 1 - items_asked(differences, durations, needed, scenario.margin) / len(differences)
    true: set[str | None] = {None, "a"} if scenario.gap else {None}
    if scenario.gap < (scenario.margin or 0):
        true.add("within")
    low, high = sequence.limits()

    arrived = differences[np.argsort(ends)]
    looks = slice(LOOK_EVERY - 1, None, LOOK_EVERY)
    z = np.cumsum(arrived)[looks] / np.sqrt(np.maximum(np.cumsum(arrived**2)[looks], 1))
    verdicts = z[abs(z) > 1.96]
    baseline = len(verdicts) > 0 and (not scenario.gap or verdicts[0] < 0)
    return sequence.decision not in true, bool(baseline), saved, not low <= scenario.gap <= high


def main(arguments: Sequence[str] | None = None) -> int:
    parser = harness.parser("stopping", __doc__)
    parser.add_argument("--runs", type=harness.positive, default=500, help="in each repeat")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    runs = 8 if options.tiny else options.runs
    allowance = 3 * math.sqrt(0.05 * 0.95 / (runs * options.repeats))
    rows = []
    for index, scenario in enumerate(SCENARIOS[:4] if options.tiny else SCENARIOS):
        random = np.random.default_rng([options.seed, index])
        outcomes = [[trial(scenario, random) for _ in range(runs)] for _ in range(options.repeats)]
        false, baseline, saved, missed = np.mean(outcomes, axis=1).T
        met = false.mean() <= 0.05 + allowance and saved.mean() >= scenario.least_saved
        rows.append(
            {
                "items": scenario.items,
                "gap": scenario.gap,
                "clusters": scenario.clusters,
                "slow losses": scenario.slow_losses,
                "margin": scenario.margin,
                "false stops %": harness.Spread.of(100 * false),
                "baseline's %": harness.Spread.of(100 * baseline),
                "calls saved %": harness.Spread.of(100 * saved),
                "limits missed %": float(100 * missed.mean()),
                "met": bool(met),
            }
        )
    note = f"{options.repeats} x {runs} runs a row, {CONCURRENCY} items in flight."
    harness.publish(options, rows, notes=[note])
    return int(not all(row["met"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
