"""Figures of a whole set: their formulas, and intervals that agree with their tests."""

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.stats import set_counts
from evaluator.stats.set_counts import ClassCounts
from evaluator.stats.sets import pseudo_values, set_difference, set_interval

TEXTS = st.lists(st.text("ab ", max_size=12), min_size=3, max_size=3)


def answers(random, targets, accuracy):
    right = random.random((len(targets), 2)) < accuracy
    wanted = np.repeat(targets[:, None], 2, axis=1)
    given = np.where(right, wanted, random.integers(0, 9, right.shape))
    return ClassCounts(right.mean(axis=1), wanted, given, np.full(right.shape, 0.5))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_the_formulas_are_sacrebleus_even_on_tiny_sets(replies, first, second):
    for metric, formula in (sacrebleu.BLEU(), set_counts.bleu), (sacrebleu.CHRF(), set_counts.chrf):
        totals = np.sum(metric._extract_corpus_statistics(replies, [first, second]), axis=0)
        wanted = metric.corpus_score(replies, [first, second]).score / 100
        assert formula(totals[None] * 1.0)[0] == pytest.approx(wanted, abs=1e-9)


def test_leaving_out_a_cluster_equals_starting_without_it():
    random = np.random.default_rng(0)
    counts, clusters = answers(random, random.integers(1, 12, 30), 0.6), np.arange(30) // 4
    wanted = [counts[clusters != each].figure() for each in range(8)]
    assert counts.without_each(clusters) == pytest.approx(wanted)
    assert pseudo_values(counts).mean() == pytest.approx(counts.figure())


def test_an_interval_excludes_zero_exactly_when_its_test_finds_a_difference():
    random, verdicts = np.random.default_rng(0), set()
    for items in range(20, 400, 10):
        targets, clusters = random.integers(1, 9, items), np.arange(items) // 2
        a, b = answers(random, targets, 0.85), answers(random, targets, 0.77)
        for level in (0.8, 0.95, 0.99):
            found = set_difference(a, b, clusters, level=level)
            verdicts.add((found.p <= 1 - level, not found.low <= 0 <= found.high))
    assert verdicts == {(True, True), (False, False)}


def test_a_perfect_score_has_a_width_and_one_cluster_has_no_interval():
    perfect = answers(np.random.default_rng(0), np.arange(40) % 2 + 1, 1)
    found, same = set_interval(perfect), set_difference(perfect, perfect)
    assert 0.9 < found.low < 0.95 < found.high == found.estimate == 1
    assert (same.p, same.low < 0 < same.high) == (1, True)
    assert set_interval(perfect, [0] * 40).method == "undefined"
    assert set_difference(perfect, perfect, [0] * 40).p == 1
