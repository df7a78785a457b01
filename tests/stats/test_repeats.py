from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator import stats
from evaluator.core.errors import InputError


@pytest.mark.parametrize("k", [1, 3, 6])
def test_pass_at_k_is_the_share_of_subsets_with_a_right_try(k):
    expected = [
        np.mean([any(subset) for subset in combinations(np.arange(6) < right, k)])
        for right in range(7)
    ]
    assert stats.pass_at_k(range(7), 6, k) == pytest.approx(expected)


def test_items_may_have_different_numbers_of_tries():
    assert stats.pass_at_k([1, 1], [2, 10], 2) == pytest.approx([1, 0.2])


@given(st.lists(st.lists(st.integers(-2, 3), min_size=5, max_size=5), min_size=1))
def test_the_commonest_answer_wins_and_a_tie_goes_to_the_first_given(answers):
    votes = [Counter(code for code in row if code >= 0).most_common(1) for row in answers]
    assert stats.majority(answers).tolist() == [top[0][0] if top else -1 for top in votes]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.pass_at_k([1, 1], [5, 2], 3), "one has 2"),
        (lambda: stats.pass_at_k([6], 5, 1), "from 0 to tries"),
        (lambda: stats.pass_at_k([1], 5, 0), "k must be"),
        (lambda: stats.majority([[0.5]]), "whole numbers"),
        (lambda: stats.majority([1, 2]), "2-D"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
