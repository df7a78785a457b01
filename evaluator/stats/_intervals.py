"""The interval of one mean or ratio: never of zero width, and never made up."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from evaluator.core.errors import InputError
from evaluator.stats import _formulas as formulas
from evaluator.stats._compatible import melded
from evaluator.stats._inputs import Floats, Labels, Range, check_choice
from evaluator.stats._resample import METHODS, RESAMPLES, ClusterTable, Settings, limits
from evaluator.stats._sample import ONE_CLUSTER, Arms, Estimate, Sample, cluster_sums
from evaluator.stats._significance import sign_test

# Beyond this many clusters, ABC is nearer to the ideal BCa than 10,000 resamples are.
_MAX_RESAMPLED = 1000
# The studentised bootstrap sums more columns than BCa, and reads less far into the tails.
_STUDENTISED_RESAMPLES = 4000

_NO_SPREAD = "Nothing varies, and the scores have no range that would bound an interval."
_NO_RANGE = (
    "The scores have no declared range, so the interval is too narrow if rare, extreme scores "
    "were missed. If they are bounded, declare the range."
)


def interval(
    scores: ArrayLike,
    clusters: Labels | None = None,
    *,
    level: float = 0.95,
    range: Range | None = None,
    binary: bool = False,
    method: str = "auto",
    seed: int = 0,
) -> Estimate:
    """The mean score and its interval.

    `scores` has one number per item, or one row of repeats per item. `clusters` labels the items
    that belong together. `range` is what a score can be: by default 0 to 1 if every score is 0
    or 1, and otherwise unbounded. `binary` says that the scores are means of 0/1 rows.
    `method` is "auto", "bootstrap" or, for binary scores, "wilson" or "clopper-pearson".

    "auto" picks one of these, and the result's `method` names it:

    - "wilson", for independent 0/1 scores: Wilson's interval, widened by a Poisson limit within 2
      items of either end (3 above 50 items).
    - "cluster-wilson", for clustered or averaged 0/1 scores: the same with a t quantile, on the
      number of independent items that would give the observed variance.
    - "padded-t", for other bounded scores: a cluster-robust t interval, after adding one cluster at
      each end of the range. The padding costs width, most of all on small or uniform samples.
    - "bca-bootstrap", in its place from 200 effective clusters on, if 30 clusters lie off the
      median and padding would add under 10% to the width.
    - "bootstrap-t", for unbounded scores: the studentised bootstrap, on neither side shorter than
      Student's interval. It covers less the more skewed the scores are, so it has a warning.
    - "abc", in place of either bootstrap above 1,000 effective clusters: BCa's closed form.

    With n items in clusters of sizes m, there are n^2 / sum(m^2) effective clusters.
    """
    check_choice("interval method", method, ("auto", "wilson", "clopper-pearson", "bootstrap"))
    settings = Settings(level, seed)
    sample = Arms({"scores": scores}, clusters, range, binary).sample()
    if method == "bootstrap":
        return resampled(sample, settings)
    if method != "auto" and not sample.binary:
        raise InputError(f'the "{method}" interval is for scores of 0 or 1. Use "auto" for these.')
    if method == "clopper-pearson" and sample.clusters > 1:
        return sample.estimate(formulas.clopper_pearson(sample, level), method)
    return auto_interval(sample, settings)


def bootstrap(
    scores: ArrayLike,
    clusters: Labels | None = None,
    resamples: int = RESAMPLES,
    method: str = "bca",
    seed: int = 0,
    *,
    level: float = 0.95,
    range: Range | None = None,
) -> Estimate:
    """The mean score and its "bca" or "percentile" interval, from resampling whole clusters.

    Where the bootstrap would give zero width, the result is the closed form for the range.
    """
    settings = Settings(level, seed, resamples, method)
    return resampled(Arms({"scores": scores}, clusters, range).sample(), settings)


def ratio(
    a: ArrayLike,
    b: ArrayLike,
    clusters: Labels | None = None,
    resamples: int = RESAMPLES,
    method: str = "auto",
    seed: int = 0,
    *,
    level: float = 0.95,
) -> Estimate:
    """The total of `a` over the total of `b` on the same items, such as two models' tokens.

    `method` is "bca", "percentile", or "auto": BCa, in its closed form on a large sample.
    """
    check_choice("bootstrap method", method, ("auto", *METHODS))
    settings = Settings(level, seed, resamples, "bca" if method == "auto" else method)
    arms = Arms({"a": a, "b": b}, clusters)
    above, below = arms.scores
    if below.min() < 0 or not below.any():
        raise InputError("b is what the ratio divides by, so it must be positive or 0, not all 0.")
    sample = Sample(cluster_sums(above, arms.codes), cluster_sums(below, arms.codes), len(above))
    return _bca(sample, settings) if method == "auto" else resampled(sample, settings)


def auto_interval(sample: Sample, settings: Settings) -> Estimate:
    """Pick the interval that keeps its level best for this kind and amount of data."""
    if sample.range is None:
        result = _studentised(sample, settings)
        warning = f"{result.warning} {_NO_RANGE}" if result.warning else _NO_RANGE
        return result if result.low is None else replace(result, warning=warning)
    if formulas.needs_padding(sample, sample.range):
        return _closed_form(sample, settings.level)
    return _bca(sample, settings)


def _closed_form(sample: Sample, level: float) -> Estimate:
    if sample.clusters < 2:
        return sample.undefined(ONE_CLUSTER)
    if sample.range is None:
        return sample.undefined(_NO_SPREAD)
    if sample.binary and sample.range == (0, 1):
        name = "wilson" if sample.plain else "cluster-wilson"
        return sample.estimate(formulas.wilson(sample, level), name)
    if sample.plain:  # Binary, with a range of -1 to 1: paired differences.
        found = melded(
            *sample.wins_and_losses, sample.items, level, sign_test(*sample.wins_and_losses)
        )
        return sample.estimate(found, "melded")
    return sample.estimate(formulas.padded_t(sample, sample.range, level), "padded-t")


def _bca(sample: Sample, settings: Settings) -> Estimate:
    if sample.effective_clusters > _MAX_RESAMPLED and not sample.flat:
        return sample.estimate(formulas.abc(sample, settings.level), "abc")
    return resampled(sample, settings)


def _studentised(sample: Sample, settings: Settings) -> Estimate:
    """The bootstrap of the t statistic, which allows for skew sooner than BCa does."""
    if sample.clusters < 2 or sample.flat or sample.effective_clusters > _MAX_RESAMPLED:
        return _bca(sample, settings)
    residuals, sizes = sample.residuals(sample.mean), sample.sizes
    length = float(np.linalg.norm(residuals))
    residuals = residuals / length
    columns = [residuals, residuals**2]
    if unequal := sizes.min() < sizes.max():
        columns += [sizes, residuals * sizes, sizes**2]
    drawn = replace(settings, resamples=_STUDENTISED_RESAMPLES)
    totals, squares, *rest = ClusterTable.of(np.column_stack(columns)).resample(drawn).T
    if unequal:
        shift = totals / rest[0]
        squares = squares - 2 * shift * rest[1] + shift**2 * rest[2]
    else:
        squares = squares - totals**2 / sample.clusters
    # A resample of equal scores has no spread, and would put a limit at infinity.
    statistics = totals / np.sqrt(np.maximum(squares, 1 / sample.clusters))
    tail = (1 - settings.level) / 2
    low, high = sample.mean - np.quantile(statistics, [1 - tail, tail]) * length / sample.size
    # The skew of a small sample is itself uncertain, so neither side is shorter than Student's.
    half = formulas.t_value(settings.level, sample.freedom) * sample.standard_error
    low, high = min(low, sample.mean - half), max(high, sample.mean + half)
    if sample.clusters >= 10:  # Or one huge cost would take the lower limit below 0.
        means = sample.sums / sizes
        low, high = max(low, means.min()), min(high, means.max())
    return sample.estimate((float(low), float(high)), "bootstrap-t", settings.seed)


def _rows(sample: Sample) -> Floats:
    """One row per cluster. Equal sizes are left out, which halves the work of resampling."""
    if sample.sizes.min() == sample.sizes.max():
        return sample.sums[:, None]
    return np.column_stack([sample.sums, sample.sizes])


def _means(totals: Floats, usual_size: float) -> Floats:
    """The mean behind each total of `_rows`; not finite where a ratio's denominator came to 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        means: Floats = totals[:, 0] / (totals[:, 1] if totals.shape[1] == 2 else usual_size)
    return means


def resampled_means(sample: Sample, settings: Settings) -> Floats:
    return _means(ClusterTable.of(_rows(sample)).resample(settings), sample.size)


def resampled(sample: Sample, settings: Settings, means: Floats | None = None) -> Estimate:
    """The bootstrap interval, from the resampled `means` if the caller has them."""
    if sample.clusters < 2 or sample.flat:
        return _closed_form(sample, settings.level)
    table = ClusterTable(_rows(sample))
    if means is None:
        table = ClusterTable.of(table.rows)
        means = _means(table.resample(settings), sample.size)
    left_out = _means(table.total() - table.rows, sample.size - sample.sizes[0])
    if not (np.isfinite(means).all() and np.isfinite(left_out).all()):
        return sample.undefined("The denominator is 0 in some resamples: too few items have one.")
    found = limits(means, sample.mean, table.acceleration(left_out), settings)
    if found is None:
        return _closed_form(sample, settings.level)
    return sample.estimate(found, settings.name, settings.seed)
