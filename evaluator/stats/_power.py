"""What a paired comparison can show: the gap that a sample detects, the items that a gap needs."""

import math

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats import _inputs as inputs
from evaluator.stats._formulas import NORMAL, needs_padding, padded, t_value, z_value
from evaluator.stats._inputs import Labels, Range, cluster_codes, numbers
from evaluator.stats._sample import Sample

POWER = 0.8


def detectable_gap(
    items: int | ArrayLike,
    clusters: int | Labels | None = None,
    *,
    discordance: float = 0.2,
    correlation: float = 0.5,
    range: Range | None = None,
    level: float = 0.95,
    power: float = POWER,
) -> float | None:
    """The smallest true gap that a paired test finds with the chance `power`; None if unknown.

    Before a run, pass counts of items and clusters. The gap then rests on two assumptions: the
    share of items that only one arm gets right (`discordance`), and the `correlation` of the
    differences within a cluster. After a run, pass each item's difference and cluster label.
    `range` is that of the scores. To allow for k comparisons, pass the level 1 - 0.05 / k.
    """
    _check_assumptions(discordance, correlation, level, power)
    low, high = (0.0, 1.0) if range is None else inputs.checked_range(range)
    if isinstance(items, int | np.integer):
        count = int(items)
        inputs.check_count("items", count, 1)
        groups = count if clusters is None else clusters
        if not isinstance(groups, int | np.integer) or not 1 <= groups <= count:
            raise InputError(f"with a count of items, clusters must be a count from 1 to {count}.")
        if groups < 2:
            return None
        inflation = 1 + (count / int(groups) - 1) * correlation
        return (high - low) * _binary_gap(count / inflation, discordance, level, power)
    if isinstance(clusters, int | np.integer):
        raise InputError("with observed differences, clusters must hold one label per item.")
    differences = numbers("differences", items)
    binary = (low, high) == (0, 1) and bool(np.isin(differences, (-1, 0, 1)).all())
    span = None
    if binary or range is not None:
        span, _ = inputs.scale_of({"differences": differences}, (low - high, high - low))
    codes = cluster_codes(clusters, len(differences))
    return _observed_gap(Sample.of(differences, codes, span, binary), level, power)


def items_needed(
    gap: float,
    *,
    discordance: float = 0.2,
    cluster_size: float = 1,
    correlation: float = 0.5,
    level: float = 0.95,
    power: float = POWER,
) -> int:
    """How many items it takes to detect a gap in accuracy: the inverse of `detectable_gap`."""
    _check_assumptions(discordance, correlation, level, power)
    inputs.check_share("gap", gap, 0.02)
    if not 1 <= cluster_size < math.inf:
        raise InputError(f"cluster_size must be at least 1, not {cluster_size}.")
    z = z_value(level) + NORMAL.inv_cdf(power)
    spread = z * math.sqrt(discordance)
    independent = max(((spread + math.sqrt(spread**2 + 4 * gap)) / (2 * gap)) ** 2, z**2 / gap)
    return math.ceil(independent * (1 + (cluster_size - 1) * correlation))


def _observed_gap(differences: Sample, level: float, power: float) -> float | None:
    if differences.clusters < 2 or (differences.range is None and differences.flat):
        return None
    if differences.plain:
        discordance = int(np.count_nonzero(differences.sums)) / differences.items
        return _binary_gap(differences.items, discordance, level, power)
    if differences.range is not None and needs_padding(differences, differences.range):
        _, error = padded(differences, differences.range)
    else:
        error = differences.standard_error
    freedom = differences.freedom
    return differences.clip((t_value(level, freedom) + t_value(2 * power - 1, freedom)) * error)


def gap_from_interval(limits: Range, level: float, freedom: float | None = None) -> float:
    """The gap that a test detects, given the width of its interval: about 0.7 of that width."""
    if freedom is None:
        ratio = NORMAL.inv_cdf(POWER) / z_value(level)
    else:
        ratio = t_value(2 * POWER - 1, freedom) / t_value(level, freedom)
    return (1 + ratio) * (limits[1] - limits[0]) / 2


def _binary_gap(items: float, discordance: float, level: float, power: float) -> float:
    z = z_value(level) + NORMAL.inv_cdf(power)
    # An exact test costs about one item's worth of gap. A gap is itself discordance, which sets
    # a floor however alike the arms have looked.
    return min(max(z * math.sqrt(discordance / items) + 1 / items, z**2 / items), 1.0)


def _check_assumptions(discordance: float, correlation: float, level: float, power: float) -> None:
    inputs.check_share("level", level)
    if not 0.5 <= power < 1:
        raise InputError(f"power must be at least 0.5 and below 1, such as 0.8, not {power}.")
    for name, value in (("discordance", discordance), ("correlation", correlation)):
        if not 0 <= value <= 1:
            raise InputError(f"{name} must lie from 0 to 1, not {value}.")
