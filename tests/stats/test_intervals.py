import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from evaluator import stats
from evaluator.core.errors import InputError


def limits(result):
    return result.low, result.high


def width(result):
    return result.high - result.low


@pytest.mark.parametrize(("right", "items"), [(10, 20), (3, 20), (200, 273), (4, 400)])
def test_binary_scores_get_wilsons_interval(right, items):
    result = stats.interval(np.arange(items) < right)
    assert (result.method, result.items, result.clusters) == ("wilson", items, items)
    assert limits(result) == pytest.approx(proportion_confint(right, items, method="wilson"))


@pytest.mark.parametrize("right", [0, 1, 17, 40])
def test_clopper_pearson_matches_statsmodels(right):
    result = stats.interval(np.arange(40) < right, method="clopper-pearson", level=0.9)
    assert limits(result) == pytest.approx(proportion_confint(right, 40, 0.1, method="beta"))


def test_none_right_and_all_right_keep_their_width():
    assert limits(stats.interval([0] * 20)) == pytest.approx((0, 0.161), abs=5e-4)
    assert limits(stats.interval([1] * 20)) == pytest.approx((0.839, 1), abs=5e-4)


def test_one_success_takes_the_poisson_limit():
    assert stats.interval([1] + [0] * 99).low == pytest.approx(-np.log(0.95) / 100)


def test_identical_rows_of_a_source_and_identical_repeats_count_once():
    sources = np.arange(20) % 2
    alone = width(stats.interval(sources))
    rows = stats.interval(np.repeat(sources, 10), np.repeat(np.arange(20), 10))
    assert (rows.items, rows.clusters) == (200, 20)
    assert alone <= width(rows) < 1.1 * alone
    assert width(stats.interval(np.tile(sources[:, None], 10))) == pytest.approx(alone)


@pytest.mark.parametrize("method", ["auto", "clopper-pearson"])
def test_clustered_width_matches_cluster_robust_regression(method):
    random = np.random.default_rng(1)
    clusters = np.repeat(np.arange(500), 6)
    scores = 1.0 * (random.random(3000) < random.beta(1, 1, 500)[clusters])
    fit = sm.OLS(scores, np.ones(3000)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    result = stats.interval(scores, clusters, method=method)
    assert width(result) == pytest.approx(2 * 1.96 * fit.bse[0], rel=0.025)


def test_a_failure_cannot_raise_the_lower_limit_of_clustered_scores():
    clusters = np.arange(400) // 20
    perfect = stats.interval(np.ones(400), clusters)
    assert stats.interval(np.arange(400) > 0, clusters).low <= perfect.low < 0.85


def test_item_means_declared_binary_are_treated_as_their_rows_are():
    rows = np.random.default_rng(2).random((60, 3)) < 0.8
    assert stats.interval(rows.mean(axis=1), binary=True) == stats.interval(rows)
    assert stats.interval(rows).method == "cluster-wilson"


@pytest.mark.parametrize(
    "relabel",
    [
        lambda codes: [f"source {code}" for code in codes],
        lambda codes: [(int(code), "twin") for code in codes],
        lambda codes: codes * 3,
        lambda codes: codes.astype(np.uint8),
        lambda codes: codes * 10**12 - 5,
    ],
)
def test_any_labels_name_the_same_clusters(relabel):
    codes, scores = np.arange(90) // 3, np.arange(90) % 7 < 4
    assert stats.interval(scores, relabel(codes)) == stats.interval(scores, codes)


def test_padded_t_is_the_t_interval_of_the_scores_and_both_ends():
    scores = np.random.default_rng(3).uniform(2, 4, 150)
    padded = np.append(scores, [1, 5])
    expected = scipy.stats.t.interval(0.95, 149, padded.mean(), scipy.stats.sem(padded))
    result = stats.interval(scores, range=(1, 5))
    assert result.method == "padded-t"
    assert limits(result) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("items", "varied", "method"),
    [(199, 199, "padded-t"), (400, 29, "padded-t"), (400, 30, "bca-bootstrap"), (3000, 30, "abc")],
)
def test_bounded_scores_are_resampled_only_when_many_of_them_vary(items, varied, method):
    scores = np.ones(items)
    scores[:varied] = np.linspace(0.1, 0.9, varied)
    assert stats.interval(scores, range=(0, 1)).method == method


def test_scores_in_a_narrow_band_leave_room_for_a_rare_zero():
    result = stats.interval(np.linspace(0.9, 1, 300), range=(0, 1))
    assert result.method == "padded-t"
    assert result.low < 0.95 * (1 - 2 / 300)


def test_the_closed_form_for_large_samples_agrees_with_bca():
    random = np.random.default_rng(4)
    scores, clusters = random.lognormal(sigma=1.5, size=4000), random.integers(0, 2000, 4000)
    quick, drawn = stats.interval(scores, clusters), stats.bootstrap(scores, clusters)
    assert quick.method == "abc"
    assert limits(quick) == pytest.approx(limits(drawn), abs=0.025 * width(drawn))


def test_scores_that_merely_lie_between_0_and_1_are_not_assumed_bounded():
    result = stats.interval(np.linspace(0.001, 0.002, 50))
    assert width(result) < 0.001
    assert "declare the range" in result.warning


@pytest.mark.parametrize(
    ("scores", "clusters", "reason"),
    [([1], None, "two"), ([0, 1, 1], "aaa", "two"), ([0.1] * 30, None, "no range")],
)
@pytest.mark.parametrize("function", [stats.interval, stats.bootstrap])
def test_an_interval_that_cannot_be_had_is_undefined(function, scores, clusters, reason):
    result = function(scores, clusters)
    assert (result.low, result.high, result.method) == (None, None, "undefined")
    assert result.estimate == pytest.approx(np.mean(scores))
    assert reason in result.warning


def test_few_effective_clusters_are_warned_of():
    clusters = [0] * 70 + list(range(1, 31))
    assert "effective clusters" in stats.interval(np.arange(100) % 2, clusters).warning
    assert stats.interval(np.arange(20) % 2).warning is None


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 1, 0.1, 0.5]), st.integers(0, 9)), max_size=40),
    st.sampled_from(["auto", "bootstrap"]),
)
def test_an_interval_holds_its_estimate_within_the_range_and_has_width(rows, method):
    scores, clusters = zip(*rows, (1, "one"), (1, "other"), strict=True)
    result = stats.interval(scores, clusters, range=(0, 1), method=method)
    assert 0 <= result.low <= result.estimate <= result.high <= 1
    assert width(result) > 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": []}, "scores is empty"),
        ({"scores": [1, float("nan")]}, r"scores\[1\] is missing"),
        ({"scores": [[1, 0], [None, 1]]}, r"scores\[1, 0\] is missing"),
        ({"scores": ["yes", "no"]}, "must hold numbers"),
        ({"scores": [[1, 0], [1]]}, "rows of one length"),
        ({"scores": 1}, "1-D or 2-D"),
        ({"clusters": ["a"]}, "scores has 2 and clusters has 1"),
        ({"clusters": np.array([], dtype=int)}, "clusters has 0"),
        ({"clusters": ["a", None]}, r"clusters\[1\] is None"),
        ({"clusters": [[1], [2]]}, "one label per item"),
        ({"level": 95}, "such as 0.95"),
        ({"seed": -1}, "seed must be"),
        ({"range": (1, 0)}, "the lower first"),
        ({"range": (1, 5)}, "outside the range 1 to 5"),
        ({"range": (0, 5), "binary": True}, "Leave one out"),
        ({"method": "boostrap"}, 'Did you mean "bootstrap"'),
        ({"scores": [0.2, 0.4], "method": "clopper-pearson"}, "for scores of 0 or 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        stats.interval(**{"scores": [0, 1], **arguments})


def test_the_usual_binary_report_does_not_import_scipy():
    program = (
        "import sys; from evaluator import stats; a, b = [0, 1, 1] * 20, [0, 1] * 30;"
        "stats.interval(a); stats.adjust([stats.paired(a, b).p]); print('scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
