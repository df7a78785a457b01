"""Processor time and memory of our BCa bootstrap, beside SciPy's cheaper percentile bootstrap.

SciPy runs at the best of several batch sizes. It draws fewer resamples, and its time is scaled up.
"""

import os

# Idle BLAS threads spin, which would count as processor time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.stats
from numpy.typing import NDArray

from bench import harness
from evaluator import stats

MAX_MEGABYTES = 100


def scipy_seconds(scores: NDArray[np.float64], resamples: int, batch: int) -> float:
    """SciPy's time for one resample. All arms go into one call, and no pair is formed."""
    call = partial(
        scipy.stats.bootstrap,
        (np.ascontiguousarray(scores.T),),
        np.mean,
        axis=-1,
        batch=batch,
        method="percentile",
    )
    # Taking off the cost of the shortest call keeps SciPy's set-up from being scaled too.
    short = harness.cpu_seconds(partial(call, n_resamples=2))
    return (harness.cpu_seconds(partial(call, n_resamples=resamples + 2)) - short) / resamples


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def compare(
    scores: NDArray[np.float64], resamples: int, sampled: int, repeats: int
) -> tuple[harness.Spread, harness.Spread, float]:
    """Our seconds, SciPy's seconds, and our memory beyond the input."""
    ours = partial(stats.bootstrap if scores.ndim == 1 else stats.bootstrap_pairs, scores)
    work = partial(ours, resamples=resamples)
    megabytes = peak_megabytes(work)
    batch = min((1, 4, 16), key=partial(scipy_seconds, scores, max(sampled // 4, 16)))
    times = harness.interleave(
        {
            "ours": lambda: harness.cpu_seconds(work),
            "scipy": lambda: resamples * scipy_seconds(scores, sampled, batch),
        },
        repeats,
    )
    return harness.Spread.of(times["ours"]), harness.Spread.of(times["scipy"]), megabytes


def main(arguments: Sequence[str] | None = None) -> int:
    parser = harness.parser("bootstrap", __doc__)
    parser.add_argument("--items", type=harness.positive, default=100_000)
    parser.add_argument("--resamples", type=harness.positive, default=10_000)
    parser.add_argument("--arms", type=harness.positive, default=48)
    parser.add_argument(
        "--scipy-resamples",
        type=harness.positive,
        default=1000,
        help="how many SciPy draws for one arm; for many arms, a twentieth (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    if options.tiny:
        options.items, options.resamples, options.arms, options.scipy_resamples = 5000, 500, 4, 200
    targeted = (options.items, options.resamples, options.arms) == (100_000, 10_000, 48)
    random = np.random.default_rng(0)
    cases = (
        ("binary", 1.0 * (random.random(options.items) < 0.8), 1000),
        ("five values", random.integers(0, 5, options.items) / 4, 500),
        ("continuous", random.random(options.items), 2),
        (f"all pairs of {options.arms}", random.random((options.items, options.arms)), 20),
    )
    rows = []
    for name, scores, target in cases:
        sampled = max(options.scipy_resamples // (1 if scores.ndim == 1 else 20), 16)
        ours, theirs, megabytes = compare(scores, options.resamples, sampled, options.repeats)
        speedup = theirs.median / ours.median
        rows.append(
            {
                "scores": name,
                "our seconds": ours,
                "SciPy's seconds": theirs,
                "scaled from": sampled,
                "times faster": speedup,
                "target": target if targeted else None,
                "our MB": megabytes,
                "met": speedup >= target and megabytes < MAX_MEGABYTES if targeted else None,
            }
        )
    note = (
        f"{options.items:,} items, {options.resamples:,} resamples, processor time on one thread. "
        f"SciPy {scipy.__version__} is scaled up from the number of resamples shown."
    )
    harness.publish(options, rows, notes=[note])
    return int(any(row["met"] is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
