"""Two sets of labels for the same items: their table, and what it says, with intervals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from evaluator.core.errors import InputError
from evaluator.stats._formulas import t_value, z_value
from evaluator.stats._inputs import Floats, Integers, Labels, cluster_codes, encode, same_length
from evaluator.stats._intervals import auto_interval
from evaluator.stats._resample import RESAMPLES, ClusterTable, Settings, limits
from evaluator.stats._sample import ONE_CLUSTER, Estimate, Sample

_MAX_LABELS = 100
_POSTERIOR_BATCHES = 20  # of 500 tables each, so that many labels take little memory


@dataclass(frozen=True, slots=True)
class Confusion:
    """How predicted labels compare with their targets."""

    labels: tuple[Hashable, ...]
    table: tuple[tuple[int, ...], ...]
    """`table[i][j]` counts the items whose target is `labels[i]` and prediction `labels[j]`."""
    macro_f1: Estimate
    kappa: Estimate | None
    """None, for undefined, when both sides always give one and the same label."""


@dataclass(frozen=True, slots=True)
class Agreement:
    """How a judge's labels compare with people's."""

    labels: tuple[Hashable, ...]
    table: tuple[tuple[int, ...], ...]
    """`table[i][j]` counts the items that people gave `labels[i]` and the judge `labels[j]`."""
    share: Estimate
    """Of the items on which the two agree."""
    kappa: Estimate | None
    """None, for undefined, when both sides always give one and the same label."""


def confusion(
    gold: Labels,
    predicted: Labels,
    clusters: Labels | None = None,
    resamples: int = RESAMPLES,
    method: str = "bca",
    seed: int = 0,
    *,
    level: float = 0.95,
) -> Confusion:
    """The confusion table, with macro-F1 and Cohen's kappa bootstrapped by cluster."""
    settings = Settings(level, seed, resamples, method)
    labels, rows, columns, counts = _tabulate(gold=gold, predicted=predicted)
    codes = cluster_codes(clusters, len(rows))
    sample = Sample.of((rows == columns).astype(np.float64), codes)
    if codes is None:
        cells = np.nonzero(counts)
        margins = _margins(cells[0], cells[1], np.arange(len(cells[0])), len(labels))
        table = ClusterTable(margins, counts[cells].astype(np.float64))
    else:
        table = ClusterTable.of(_margins(rows, columns, codes, len(labels)))
    total, drawn = table.total(), table.resample(settings)

    def estimate(statistic: Callable[[Floats], Floats]) -> Estimate:
        value = float(statistic(total))
        if sample.clusters < 2:
            return sample.undefined(ONE_CLUSTER, value)
        replicates = statistic(drawn)
        # A resample that holds a single label has no kappa.
        replicates = replicates[np.isfinite(replicates)]
        skew = table.acceleration(statistic(total - table.rows))
        found = limits(replicates, value, skew, settings) if len(replicates) else None
        if found is None:
            return sample.undefined("Resampling these labels shows no spread.", value)
        return sample.estimate(found, settings.name, seed, value)

    kappa = estimate(_kappa) if len(labels) > 1 else None
    return Confusion(labels, tuple(map(tuple, counts.tolist())), estimate(_macro_f1), kappa)


def agreement(
    human: Labels,
    judge: Labels,
    clusters: Labels | None = None,
    *,
    level: float = 0.95,
    seed: int = 0,
) -> Agreement:
    """How far a judge agrees with people, with intervals that hold on a few dozen labels.

    Kappa's interval comes from a Dirichlet distribution over the table, with one agreement and one
    disagreement added, since the bootstrap covers badly on so few labels. Clusters shrink the
    counts by their design effect.
    """
    settings = Settings(level, seed)
    labels, rows, columns, counts = _tabulate(human=human, judge=judge)
    codes = cluster_codes(clusters, len(rows))
    agreed = (rows == columns).astype(np.float64)
    share = auto_interval(Sample.of(agreed, codes, (0.0, 1.0), binary=True), settings)
    table = tuple(map(tuple, counts.tolist()))
    if len(labels) == 1:
        return Agreement(labels, table, share, None)

    value = float(_kappa(_table_margins(counts.astype(np.float64))))
    chance = (counts.sum(axis=0)[rows] + counts.sum(axis=1)[columns]) / len(rows)
    influences = agreed - (1 - value) * chance
    sample = Sample.of(influences, codes)
    if sample.clusters < 2:
        return Agreement(labels, table, share, sample.undefined(ONE_CLUSTER, value))
    weight = 1.0 if codes is None else _item_weight(sample, influences, level)
    # One imagined agreement and one disagreement, spread over the cells: a half each for 2 labels.
    size = len(labels)
    shape = weight * counts + np.where(np.eye(size), 1 / size, 1 / (size * (size - 1)))
    random = np.random.default_rng(seed)
    kappas = [
        _kappa(_table_margins(random.standard_gamma(shape, (500, size, size))))
        for _ in range(_POSTERIOR_BATCHES)
    ]
    low, high = np.nanquantile(kappas, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Agreement(labels, table, share, sample.estimate((low, high), "dirichlet", seed, value))


def _item_weight(sample: Sample, influences: Floats, level: float) -> float:
    """Weigh a clustered item's evidence about kappa against that of an independent one."""
    # A few clusters can hide their correlation, so one is added that disagrees throughout.
    size = sample.items / sample.effective_clusters
    together = sample.squares(sample.mean) + size**2
    inflation = together / (Sample.of(influences, None).squares(sample.mean) + size)
    return (z_value(level) / t_value(level, sample.freedom)) ** 2 / max(inflation, 1)


def _tabulate(**sides: Labels) -> tuple[tuple[Hashable, ...], Integers, Integers, Integers]:
    """The labels in sorted order, each side's codes, and the table of counts."""
    known: dict[Hashable, int] = {}
    codes = {name: encode(name, side, known) for name, side in sides.items()}
    same_length(**{name: len(side) for name, side in codes.items()})
    if not 1 <= len(known) <= _MAX_LABELS:
        raise InputError(
            f"{' and '.join(sides)} hold {len(known)} different labels, and a table takes from 1 "
            f"to {_MAX_LABELS}. Pass one class per item, not free text or a continuous score."
        )
    labels = sorted(
        known, key=lambda label: (0, label) if isinstance(label, int | float) else (1, str(label))
    )
    ranks = np.argsort([known[label] for label in labels])
    rows, columns = (ranks[side] for side in codes.values())
    counts = np.bincount(rows * len(labels) + columns, minlength=len(labels) ** 2)
    return tuple(labels), rows, columns, counts.reshape(len(labels), -1)


def _margins(rows: Integers, columns: Integers, groups: Integers, size: int) -> Floats:
    """For each group, its table's diagonal, row totals and column totals, side by side."""
    margins = np.zeros((int(groups.max()) + 1, 3 * size))
    np.add.at(margins, (groups, rows), rows == columns)
    np.add.at(margins, (groups, size + rows), 1)
    np.add.at(margins, (groups, 2 * size + columns), 1)
    return margins


def _table_margins(tables: Floats) -> Floats:
    parts = [np.einsum(f"...{axes}", tables) for axes in ("ii->...i", "ij->...i", "ij->...j")]
    return np.concatenate(parts, axis=-1)


def _kappa(margins: Floats) -> Floats:
    agreed, rows, columns = np.split(margins, 3, axis=-1)
    total, chance = rows.sum(axis=-1), (rows * columns).sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        kappa: Floats = (total * agreed.sum(axis=-1) - chance) / (total**2 - chance)
    return kappa


def _macro_f1(margins: Floats) -> Floats:
    """The mean F1 of the labels that occur on either side."""
    agreed, rows, columns = np.split(margins, 3, axis=-1)
    uses = rows + columns
    mean: Floats = (2 * agreed / np.maximum(uses, 1)).sum(axis=-1) / (uses > 0).sum(axis=-1)
    return mean
