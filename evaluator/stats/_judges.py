"""The score that people would have given, from a judge's scores and a random few of their own.

This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023). It holds however biased the judge is: a poor
judge only gets a small weight, which leaves the interval of the human labels alone.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats import _inputs as inputs
from evaluator.stats._formulas import t_value
from evaluator.stats._inputs import Floats, Integers, Labels, Range, cluster_codes, numbers
from evaluator.stats._intervals import auto_interval
from evaluator.stats._resample import Settings
from evaluator.stats._sample import Estimate, Sample, cluster_sums


def corrected(
    judge: ArrayLike,
    human: ArrayLike,
    labelled: ArrayLike,
    clusters: Labels | None = None,
    *,
    level: float = 0.95,
    range: Range | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean score, corrected for the judge's bias.

    `judge` and `clusters` cover all items. `human[i]` is people's score for the item at position
    `labelled[i]`; those must be a random sample of the items, or of whole clusters. The result's
    `items` and `clusters` count the labelled ones.
    """
    settings = Settings(level, seed)
    judged, truth = numbers("judge", judge), numbers("human", human)
    positions = _positions(labelled, len(judged))
    inputs.same_length(human=len(truth), labelled=len(positions))
    range, binary = inputs.scale_of({"judge": judged, "human": truth}, range)
    codes = cluster_codes(clusters, len(judged))
    codes = np.arange(len(judged)) if codes is None else codes
    people = Sample.of(truth, cluster_codes(codes[positions], len(truth)), range, binary)
    others = np.delete(np.arange(len(judged)), positions)
    if people.clusters < 2 or len(others) == 0 or np.ptp(codes[others]) == 0 or not np.ptp(judged):
        return auto_interval(people, settings)  # The judge has nothing to add.

    # Half a cluster in each corner of the range stands for the errors that a few labels can miss.
    corners = np.array([(x, y) for x in range or () for y in range or ()]).reshape(-1, 2)
    usual = people.size / people.clusters
    pairs = np.vstack([np.column_stack([truth, judged[positions]]), corners])
    masses = np.concatenate([np.ones(len(truth)), np.full(len(corners), usual / 2)])
    covariance = np.cov(pairs.T, aweights=masses, ddof=0)
    # The padding must enter the judge's variance too, or it would outweigh a rare label.
    variance = covariance[1, 1] if range else judged.var(ddof=1)
    weight = float(np.clip(covariance[0, 1] / ((1 + len(truth) / len(others)) * variance), 0, 1))

    errors = pairs[:, 0] - weight * pairs[:, 1]
    seen, added = np.split(errors, [len(truth)])
    bias, mass = float(np.average(errors, weights=masses)), float(masses.sum())
    rest = float(judged[others].mean())
    # One cluster can hold items of both kinds, so its two parts are added before squaring.
    parts = _scaled_residuals(seen - bias, positions, codes) / mass
    parts += weight * _scaled_residuals(judged[others] - rest, others, codes) / len(others)
    padding = np.square(usual * (added - bias) / mass).sum() / 2
    half = t_value(level, people.freedom) * math.sqrt(np.square(parts).sum() + padding)
    value = people.clip(weight * rest + float(seen.mean()))
    centre = people.clip(weight * rest + bias)
    if range is None and people.flat:
        return people.undefined("The human scores do not vary, and have no declared range.")
    return people.estimate((centre - half, centre + half), "ppi++", value=value)


def _scaled_residuals(residuals: Floats, positions: Integers, codes: Integers) -> Floats:
    """Each cluster's sum of the residuals at `positions`, enlarged for its leverage."""
    spread = np.zeros(len(codes))
    spread[positions] = residuals
    sums = cluster_sums(spread, codes)
    return sums / np.sqrt(1 - np.bincount(codes[positions], minlength=len(sums)) / len(positions))


def _positions(labelled: ArrayLike, items: int) -> Integers:
    positions = np.asarray(labelled)
    if (
        positions.ndim != 1
        or positions.dtype.kind not in "iu"
        or ((positions < 0) | (positions >= items)).any()
        or len(np.unique(positions)) < len(positions)
    ):
        raise InputError(
            f"labelled must list the labelled items' positions, from 0 to {items - 1}, each once."
        )
    return positions.astype(np.intp)
