import numpy as np
import pytest
from statsmodels.stats.power import TTestPower

from evaluator import stats
from evaluator.core.errors import InputError


@pytest.mark.parametrize(("items", "discordance"), [(100, 0.3), (273, 0.2), (2000, 0.05)])
def test_the_detectable_gap_is_found_about_four_times_in_five(items, discordance):
    gap = stats.detectable_gap(items, discordance=discordance)
    draws = np.random.default_rng(0).random((800, items))
    a, b = draws < (discordance + gap) / 2, draws > 1 - (discordance - gap) / 2
    assert 0.76 < np.mean([stats.paired(x, y).p <= 0.05 for x, y in zip(a, b, strict=True)]) < 0.87


@pytest.mark.parametrize("gap", [0.01, 0.05, 0.4])
def test_items_needed_is_the_fewest_that_detect_the_gap(gap):
    items = stats.items_needed(gap)
    assert stats.detectable_gap(items) <= gap < stats.detectable_gap(items - 1)


def test_perfectly_correlated_clusters_count_as_single_items():
    assert stats.detectable_gap(2000, 200, correlation=1) == stats.detectable_gap(200)
    twins = stats.items_needed(0.05, cluster_size=2, correlation=1)
    assert twins == pytest.approx(2 * stats.items_needed(0.05), abs=1)
    assert stats.detectable_gap(2000, 1) is None


def test_observed_continuous_differences_match_the_power_of_the_t_test():
    differences = np.random.default_rng(1).normal(size=80)
    effect = TTestPower().solve_power(nobs=80, alpha=0.05, power=0.8)
    expected = effect * differences.std(ddof=1)
    assert stats.detectable_gap(differences) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("clusters", [None, np.arange(200) // 4])
def test_a_comparison_states_the_gap_of_its_own_differences(clusters):
    a, b = 1.0 * (np.random.default_rng(2).random((2, 200)) < 0.8)
    assert stats.paired(a, b, clusters).detectable == pytest.approx(
        stats.detectable_gap(a - b, clusters), rel=0.05
    )


def test_arms_that_never_differed_do_not_promise_to_show_any_gap():
    assert stats.detectable_gap(np.zeros(100)) > 0.06  # McNemar's test needs six wins.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.detectable_gap(0), "items must be"),
        (lambda: stats.detectable_gap(10, 11), "from 1 to 10"),
        (lambda: stats.detectable_gap([0, 1], 2), "one label per item"),
        (lambda: stats.detectable_gap(10, discordance=20), "discordance must"),
        (lambda: stats.items_needed(5), "such as 0.02"),
        (lambda: stats.items_needed(0.05, power=80), "such as 0.8"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
