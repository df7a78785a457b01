import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.stats import ConfidenceSequence


def differences(gap, items, seed=0):
    chances = [0.1 - gap / 2, 0.8, 0.1 + gap / 2]
    return np.random.default_rng(seed).choice([-1, 0, 1], items, p=chances)


def fed(sums, sizes=1, **options):
    sequence = ConfidenceSequence(**options)
    sequence.update(sums, sizes)
    return sequence


def state(sequence):
    return sequence.decision, sequence.decided_at, sequence.difference, sequence.limits()


def test_before_any_result_every_gap_is_possible():
    assert state(fed([])) == (None, None, None, (-1, 1))


@pytest.mark.parametrize(("gap", "winner"), [(0.1, "a"), (-0.1, "b")])
def test_it_stops_when_the_average_wealth_first_reaches_two_over_alpha(gap, winner):
    sums = differences(gap, 2000)
    stakes = np.sign(gap) * np.array([0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
    wealth = np.cumprod(1 + np.outer(sums, stakes), axis=0).mean(axis=1)
    sequence = fed(sums)
    assert (sequence.decision, sequence.decided_at) == (winner, np.argmax(wealth >= 40) + 1)
    low, high = sequence.limits()
    assert low < gap < high < low + 0.08


def test_the_limits_leave_zero_at_the_decision_and_do_not_return():
    assert fed([1] * 10).decided_at == 10
    assert fed([1] * 9).limits()[0] < 0 < fed([1] * 10).limits()[0]
    later = fed([1] * 10 + [-1] * 10)
    assert (later.decision, later.limits()[0]) == ("a", 0)


def test_equal_arms_are_shown_to_lie_within_a_margin():
    sums = differences(0, 10_000)
    stop = fed(sums, margin=0.03).decided_at
    sequence = fed(sums[:stop], margin=0.03)
    low, high = sequence.limits()
    assert sequence.decision == "within"
    assert -0.03 <= low < high <= 0.03
    assert fed(sums[: stop - 1], margin=0.03).decision is None


@given(st.lists(st.integers(0, 900), max_size=12), st.sampled_from([0, 0.15]))
def test_the_result_does_not_depend_on_the_chunks(cuts, gap):
    sizes = np.arange(900) % 3 + 1
    sums = differences(gap, 900) * sizes
    sequence = ConfidenceSequence(largest=3, margin=0.1)
    for part in np.split(np.arange(900), sorted(cuts)):
        sequence.update(sums[part], sizes[part])
    assert sequence.decision is not None
    assert state(sequence) == state(fed(sums, sizes, largest=3, margin=0.1))


def test_winning_most_clusters_is_not_winning_most_items():
    large = np.random.default_rng(1).random(20_000) < 0.2
    sequence = fed(np.where(large, -4, 1), np.where(large, 4, 1), largest=4)
    low, high = sequence.limits()
    assert sequence.decision is None
    assert low < 0 < high


def test_the_range_only_changes_the_unit():
    sums = differences(0.1, 1000)
    plain, scaled = fed(sums, margin=0.02), fed(4 * sums, margin=0.08, range=(1, 5))
    assert scaled.decided_at == plain.decided_at
    assert scaled.limits() == pytest.approx(4 * np.array(plain.limits()))
    assert scaled.difference == pytest.approx(4 * sums.mean())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fed([1], [2]), "Set largest"),
        (lambda: fed([2]), "Pass the range"),
        (lambda: fed([np.nan]), "NaN"),
        (lambda: fed([1, 0], [1]), "sums has 2 and sizes has 1"),
        (lambda: fed([1], margin=3), "margin must lie between 0 and 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
