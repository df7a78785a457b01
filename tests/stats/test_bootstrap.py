import tracemalloc

import numpy as np
import pytest
import scipy.stats

from evaluator import stats
from evaluator.core.errors import InputError


def assert_close(ours, theirs):
    low, high = theirs.confidence_interval
    assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.035 * (high - low))


def scipy_ratio(above, below):
    def statistic(a, b, axis):
        return a.sum(axis) / b.sum(axis)

    return scipy.stats.bootstrap((above, below), statistic, paired=True, random_state=0)


@pytest.mark.parametrize("method", ["bca", "percentile"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.lognormal(size=77),
        lambda random: 1.0 * (random.random(600) < 0.3),
        lambda random: random.integers(0, 5, 300) ** 2 / 16,
    ],
    ids=["skewed", "binary", "five values"],
)
def test_limits_match_scipy(draw, method):
    scores = draw(np.random.default_rng(0))
    theirs = scipy.stats.bootstrap((scores,), np.mean, method=method, random_state=0)
    assert_close(stats.bootstrap(scores, method=method), theirs)


def test_sorted_scores_over_several_blocks_have_the_spread_of_the_plain_bootstrap():
    scores = np.linspace(0, 1, 9001)
    result = stats.bootstrap(scores, resamples=3000)
    half = 1.96 * scipy.stats.sem(scores)
    assert (result.low, result.high) == pytest.approx((0.5 - half, 0.5 + half), abs=0.08 * half)


@pytest.mark.parametrize("values", [2, 1000])
def test_whole_clusters_are_resampled(values):
    random = np.random.default_rng(1)
    sizes = random.choice([1, 8], 200)
    means = random.integers(0, values, 200)
    result = stats.bootstrap(np.repeat(means, sizes), np.repeat(np.arange(200), sizes))
    assert_close(result, scipy_ratio(means * sizes, sizes))


def test_the_seed_fixes_the_result():
    scores = np.random.default_rng(2).random(50)
    assert stats.bootstrap(scores, seed=7) == stats.bootstrap(scores, seed=7)
    assert stats.bootstrap(scores, seed=7).low != stats.bootstrap(scores, seed=8).low
    assert stats.bootstrap(scores, seed=7).seed == 7


def test_equal_scores_take_the_closed_form():
    assert stats.bootstrap([0] * 20) == stats.interval([0] * 20)
    assert stats.bootstrap([3] * 20, range=(1, 5)).method == "padded-t"


def test_memory_does_not_grow_with_items_times_resamples():
    scores = np.random.default_rng(3).random(20_000)
    tracemalloc.start()
    stats.bootstrap(scores, resamples=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


@pytest.mark.parametrize("clusters", [None, np.arange(150) ** 2 // 400])
def test_all_pairs_agree_with_each_pair_alone(clusters):
    scores = np.random.default_rng(4).random((150, 3)) ** [1, 2, 6]
    results = stats.bootstrap_pairs(scores, clusters)
    assert list(results) == [(0, 1), (0, 2), (1, 2)]
    for (i, j), result in results.items():
        alone = stats.bootstrap(scores[:, i] - scores[:, j], clusters)
        assert result.estimate == pytest.approx(alone.estimate)
        assert (result.low, result.high) == pytest.approx((alone.low, alone.high), abs=0.004)


def test_identical_arms_among_many_keep_an_interval():
    arm = np.arange(100) % 2
    same = stats.bootstrap_pairs(np.column_stack([arm, arm, 1 - arm]))[0, 1]
    assert same.low < 0 == same.estimate < same.high


def test_a_ratio_of_totals_matches_scipy():
    random = np.random.default_rng(5)
    b = random.integers(20, 400, 120)
    a = b * random.lognormal(0.5, 0.5, 120)
    result = stats.ratio(a, b)
    assert result.estimate == pytest.approx(a.sum() / b.sum())
    assert_close(result, scipy_ratio(a, b))
    twice = stats.ratio(np.repeat(a, 2), np.repeat(b, 2), np.arange(240) // 2)
    assert_close(twice, scipy_ratio(a, b))


@pytest.mark.parametrize(("a", "b"), [([2, 4, 6], [1, 2, 3]), ([1, 2, 3], [0, 0, 3])])
def test_a_ratio_without_spread_or_denominator_is_undefined(a, b):
    result = stats.ratio(a, b)
    assert (result.estimate, result.low, result.method) == (2, None, "undefined")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.bootstrap([0, 1], resamples=0), "resamples must be"),
        (lambda: stats.bootstrap([0, 1], method="basic"), "bca, percentile"),
        (lambda: stats.bootstrap_pairs([[0], [1]]), "no pair"),
        (lambda: stats.ratio([1, 2], [0, 0]), "divides by"),
        (lambda: stats.ratio([1, 2], [1]), "a has 2 and b has 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
