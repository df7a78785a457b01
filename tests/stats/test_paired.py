import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from evaluator import stats
from evaluator.core.errors import InputError


def arms(both, only_a, only_b, neither):
    return np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [both, only_a, only_b, neither], axis=1)


def scipy_flips(sums, resamples):
    return scipy.stats.permutation_test(
        (sums,), np.sum, permutation_type="samples", n_resamples=resamples, random_state=0
    ).pvalue


def test_binary_pairs_get_exact_mcnemar_in_any_order():
    a, b = arms(60, 12, 2, 26)
    result = stats.paired(a, b)
    assert (result.difference, result.p) == pytest.approx((0.1, 0.01294), abs=5e-6)
    assert (result.test, result.method) == ("mcnemar", "melded")
    assert (result.pairs, result.wins, result.losses, result.ties) == (100, 12, 2, 86)
    assert (result.low, result.high) == pytest.approx((0.018, 0.185), abs=5e-4)
    order = np.random.default_rng(0).permutation(100)
    assert stats.paired(a[order], b[order]) == result


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (6, 0), (4, 5), (9, 30), (50_400, 49_600)])
def test_mcnemar_matches_statsmodels(wins, losses):
    expected = mcnemar([[5, wins], [losses, 5]]).pvalue
    assert stats.paired(*arms(5, wins, losses, 5)).p == pytest.approx(expected)


def test_few_clusters_are_flipped_exhaustively():
    a, b = np.random.default_rng(1).random((2, 36))
    result = stats.paired(a, b, np.arange(36) // 3)
    assert result.test == "permutation"
    assert result.p == pytest.approx(scipy_flips((a - b).reshape(12, 3).sum(axis=1), np.inf))


def test_sums_on_a_lattice_give_the_exact_p():
    sums = np.repeat([2 / 3, -2 / 3, 1, -1], [30, 20, 25, 15])
    twos, threes = np.ogrid[:51, :41]
    chances = scipy.stats.binom.pmf(twos, 50, 0.5) * scipy.stats.binom.pmf(threes, 40, 0.5)
    expected = chances[abs(2 * (2 * twos - 50) + 3 * (2 * threes - 40)) >= 50].sum()
    assert stats.paired(sums, np.zeros(90)).p == pytest.approx(expected)


@pytest.mark.parametrize(("items", "giants"), [(17, 0), (200, 0), (700, 0), (700, 4)])
def test_continuous_sums_match_sampled_flips(items, giants):
    sums = np.random.default_rng(2).normal(1.5 / np.sqrt(items), size=items)
    sums[:giants] = 300
    flips = np.random.default_rng(3).choice([-1.0, 1.0], (10_000, items))
    expected = np.mean(abs(flips @ sums) >= abs(sums.sum()))
    assert stats.paired(sums, np.zeros(items)).p == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize(("wins", "losses"), [(300, 201), (5200, 4900), (100, 0)])
def test_flipping_equal_sums_is_the_binomial_test_far_into_the_tail(wins, losses):
    result = stats.paired(*arms(0, wins, losses, 0), test="permutation")
    expected = scipy.stats.binomtest(wins, wins + losses).pvalue
    assert result.p == pytest.approx(expected, rel=0.01, abs=0)


def test_copies_within_a_cluster_add_no_evidence():
    a, b = arms(10, 7, 2, 10)
    copied = stats.paired(np.repeat(a, 10), np.repeat(b, 10), np.repeat(np.arange(29), 10))
    assert copied.p == pytest.approx(stats.paired(a, b).p)
    assert (copied.method, copied.pairs, copied.clusters) == ("padded-t", 290, 29)


def test_the_sign_test_counts_clusters_and_rounding_breaks_no_tie():
    a = [0.1, 0.2] + [0.9, 0.4] * 8 + [0.0, 0.1]
    b = [0.3, 0.0] + [0.5, 0.5] * 9
    result = stats.paired(a, b, np.arange(20) // 2, range=(0, 1), test="sign")
    assert (result.wins, result.losses, result.ties) == (8, 1, 1)
    assert result.p == pytest.approx(scipy.stats.binomtest(8, 9).pvalue)


def test_the_paired_bootstrap_is_near_the_t_test_on_normal_scores():
    a, b = np.random.default_rng(4).normal([[0.2], [0]], size=(2, 300))
    result = stats.paired(a, b, test="bootstrap", method="bootstrap")
    expected = scipy.stats.ttest_rel(a, b)
    assert (result.test, result.method) == ("bootstrap", "bca-bootstrap")
    assert result.p == pytest.approx(expected.pvalue, abs=0.015)
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval(), abs=0.01)


def test_the_bootstrap_does_not_prove_a_gap_from_two_equal_differences():
    assert stats.paired([1, 1], [0, 0], test="bootstrap").p == 0.5


@pytest.mark.parametrize("test", ["auto", "permutation", "sign", "bootstrap"])
def test_identical_arms_give_p_1_and_an_interval_with_width(test):
    scores = np.linspace(0, 1, 300)
    result = stats.paired(scores, scores, range=(0, 1), test=test)
    assert result.p == 1
    assert result.low < 0 == result.difference < result.high < result.detectable


def test_one_cluster_shows_nothing():
    result = stats.paired([1] * 50, [0] * 50, ["only"] * 50)
    assert (result.p, result.low, result.detectable, result.method) == (1, None, None, "undefined")


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(0, 30)), min_size=1, max_size=60))
def test_swapping_the_arms_mirrors_the_result(rows):
    a, b, clusters = zip(*rows, (0, 0, "another"), strict=True)
    one, other = (stats.paired(x, y, clusters, range=(0, 3)) for x, y in ((a, b), (b, a)))
    assert (one.p, one.low, one.wins) == pytest.approx((other.p, -other.high, other.losses))
    assert 0 < one.p <= 1


def test_holm_is_the_default_correction():
    assert stats.adjust([0.01, 0.02, 0.04]) == pytest.approx([0.03, 0.04, 0.04])
    assert stats.adjust([]) == []


@pytest.mark.parametrize(("ours", "theirs"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_corrections_match_statsmodels(ours, theirs):
    p_values = np.random.default_rng(5).random(40).round(1) ** 4
    assert stats.adjust(p_values, ours) == pytest.approx(multipletests(p_values, method=theirs)[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.paired([1, 0], [1]), "a has 2 and b has 1"),
        (lambda: stats.paired([1, 0], [1, np.nan]), r"b\[1\] is missing"),
        (lambda: stats.paired([1, 0, 1], [1, 1, 0], "aab", test="mcnemar"), "are clustered"),
        (lambda: stats.paired([1, 0.5], [1, 0], test="mcnemar"), "not binary"),
        (lambda: stats.paired([1, 0.5], [0, 0.5], binary=True, test="mcnemar"), "averaged"),
        (lambda: stats.paired([1, 0], [1, 0], test="t"), "unknown test"),
        (lambda: stats.adjust([0.5, 2]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
