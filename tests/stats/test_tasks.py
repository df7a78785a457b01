"""Paired tests between means over tasks."""

from dataclasses import asdict

import numpy as np
import pytest
import scipy.stats

from evaluator import stats


def task(seed, items=400, models=3, weight=1):
    shares = np.random.default_rng(seed).random((models, items))
    return stats.TaskScores(shares, np.arange(items), weight)


def test_one_task_is_close_to_the_paired_t_test():
    scores = task(0, 2000)
    found, expected = (
        stats.paired_means([[scores]])[0, 2],
        scipy.stats.ttest_rel(*scores.shares[::2]),
    )
    assert found.p == pytest.approx(expected.pvalue, abs=0.003)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=1e-4)


def test_tasks_count_by_weight_and_not_by_size():
    small, large = task(1, 500, weight=3), task(2, 3000)
    found = stats.paired_means([[small], [large]])[0, 1]
    gaps = [each.shares[0] - each.shares[1] for each in (small, large)]
    assert found.difference == pytest.approx(0.75 * gaps[0].mean() + 0.25 * gaps[1].mean())
    error = np.hypot(0.75 * scipy.stats.sem(gaps[0]), 0.25 * scipy.stats.sem(gaps[1]))
    assert found.high - found.difference == pytest.approx(1.96 * error, rel=0.02)


def test_copies_of_a_task_or_of_an_item_add_no_evidence():
    one = task(3)
    doubled = stats.TaskScores(np.tile(one.shares, 2), np.tile(one.clusters, 2))
    alone = stats.paired_means([[one]])[0, 1]
    for group in ([one, one], [doubled]):
        found = stats.paired_means([group])[0, 1]
        assert asdict(found) == pytest.approx(asdict(alone) | {"pairs": 800})


def test_each_pair_is_compared_on_the_items_that_both_have():
    whole, holed = task(4), task(4)
    holed.shares[0, :100] = np.nan
    rest = stats.TaskScores(whole.shares[:, 100:], np.arange(300))
    found = stats.paired_means([[holed]])
    assert asdict(found[0, 1]) == pytest.approx(asdict(stats.paired_means([[rest]])[0, 1]))
    assert asdict(found[1, 2]) == pytest.approx(asdict(stats.paired_means([[whole]])[1, 2]))


def test_too_few_common_items_give_no_interval():
    shares = np.array([[1, 1, np.nan], [np.nan, 0, 0], [np.nan, np.nan, 1]])
    found = stats.paired_means([[stats.TaskScores(shares, np.arange(3))], [task(5)]])
    assert found[0, 2] is None
    assert (found[0, 1].low, found[0, 1].p, found[0, 1].method) == (None, 1, "undefined")


def test_equal_models_get_an_interval_with_width():
    found = stats.paired_means([[stats.TaskScores(np.ones((2, 50)), np.arange(50))]])[0, 1]
    assert (found.p, found.ties) == (1, 50)
    assert found.low < 0 < found.high < found.detectable


def test_a_rank_is_bounded_by_the_models_above_and_below():
    assert stats.rank_limits(4, [(0, 2), (0, 3), (1, 3)]) == [(1, 2), (1, 3), (2, 4), (3, 4)]
