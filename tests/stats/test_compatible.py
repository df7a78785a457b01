"""An interval excludes 0 exactly when its test rejects."""

import numpy as np
import pytest
import scipy.stats

from evaluator import stats


def pairs(wins, losses, items):
    at = np.arange(items)
    return at < wins, at >= items - losses


def assert_agree(result, level=0.95):
    assert (result.low > 0 or result.high < 0) == (result.p <= 1 - level), result
    assert result.low <= result.difference <= result.high
    assert result.low < result.high


@pytest.mark.parametrize(("items", "level"), [(2, 0.5), (6, 0.95), (25, 0.95), (14, 0.999)])
def test_every_count_of_wins_and_losses_agrees_with_mcnemars_test(items, level):
    for wins in range(items + 1):
        for losses in range(items + 1 - wins):
            assert_agree(stats.paired(*pairs(wins, losses, items), level=level), level)


@pytest.mark.parametrize(
    ("wins", "losses", "items"), [(12, 2, 100), (3, 4, 9), (5, 1, 12), (900, 1, 14_000)]
)
def test_the_melded_limits_are_quantiles_of_a_product_of_betas(wins, losses, items):
    result, random = stats.paired(*pairs(wins, losses, items)), np.random.default_rng(0)

    def lower(won, lost, positive):
        discordant = won + lost + (not positive)
        share = random.beta(discordant, items + 1 - discordant, 400_000)
        return np.quantile(share * (2 * random.beta(won, lost + 1, 400_000) - 1), 0.025)

    expected = lower(wins, losses, result.p <= 0.05), -lower(losses, wins, False)
    assert (result.low, result.high) == pytest.approx(expected, abs=0.004 * np.ptp(expected))


def test_without_discordant_pairs_the_limits_are_clopper_and_pearsons():
    result = stats.paired(*pairs(0, 0, 40))
    limit = scipy.stats.binomtest(0, 40).proportion_ci().high
    assert (result.low, result.high) == pytest.approx((-limit, limit), rel=0.01)


def test_lists_and_arrays_give_one_result():
    a, b = pairs(9, 2, 30)
    assert stats.paired(a, b) == stats.paired(a.tolist(), 1.0 * b) == stats.paired(a, b, range(30))


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize("test", ["auto", "permutation", "bootstrap"])
@pytest.mark.parametrize("kind", ["0/1", "repeats", "clusters", "bounded", "unbounded"])
def test_every_choice_agrees_near_the_threshold(kind, test, method):
    random, verdicts = np.random.default_rng(0), set()
    for items in [5, 8, 12, 30] * 5:
        a, b = random.random((2, items, 3 if kind == "repeats" else 1))
        a = a ** (1 / (1 + 6 / np.sqrt(items)))
        if kind in ("0/1", "repeats", "clusters"):
            a, b = a > 0.5, b > 0.5
        clusters = np.arange(items) // 2 if kind == "clusters" else None
        span = None if kind == "unbounded" else (0, 1)
        result = stats.paired(a, b, clusters, range=span, test=test, method=method)
        assert_agree(result)
        verdicts.add(result.p <= 0.05)
    assert verdicts == {True, False}


def test_a_limit_far_from_0_is_the_usual_one():
    a, b = np.random.default_rng(1).uniform([[0.7], [0]], [[1], [0.3]], (2, 60))
    result, alone = stats.paired(a, b, range=(0, 1)), stats.interval(a - b, range=(-1, 1))
    assert (result.low, result.high) == (alone.low, alone.high)


def test_a_small_steady_gain_is_shown_with_room_on_both_sides():
    b = np.linspace(0.2, 0.8, 30)
    result = stats.paired(b + 0.001, b, range=(0, 1))
    assert 0 < result.low < 0.0005 < result.difference < result.high


@pytest.mark.parametrize(("wins", "losses", "items"), [(0, 0, 19), (1, 0, 20), (30, 28, 400)])
@pytest.mark.parametrize("size", [1, 2])
def test_the_detectable_gap_fits_the_interval(wins, losses, items, size):
    result = stats.paired(*pairs(wins, losses, items), np.arange(items) // size)
    assert 1.35 < result.detectable / ((result.high - result.low) / 2) < 1.45


def test_skewed_scores_get_a_longer_upper_side_and_no_negative_limit():
    costs = np.append(np.linspace(1, 2, 19), 200)
    result = stats.interval(costs)
    assert result.method == "bootstrap-t"
    assert result.low > 0
    assert 2 * result.estimate < result.high - result.estimate < 200


def test_the_studentised_bootstrap_is_near_students_interval_on_normal_clusters():
    random = np.random.default_rng(2)
    clusters = random.integers(0, 150, 600)
    scores = random.normal(size=150)[clusters] + random.normal(size=600)
    result, drawn = stats.interval(scores, clusters), stats.bootstrap(scores, clusters)
    assert (result.low, result.high) == pytest.approx((drawn.low, drawn.high), abs=0.02)
