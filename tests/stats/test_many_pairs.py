"""Many pairs tested at once get what each would get alone."""

from fractions import Fraction

import numpy as np
import pytest

from evaluator import stats

SCORES = {
    "0 or 1": lambda u: np.rint(u),
    "three repeats": lambda u: np.rint(3 * u) / 3,
    "one to ten": lambda u: 1 + np.rint(9 * u),
    "mostly even steps": lambda u: 2 * np.rint(u) + (u > 0.97),
    "sixtieths": lambda u: np.rint(60 * u) / 60,
    "continuous": lambda u: u,
    "all equal": lambda u: 0 * u + 0.5,
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("items", [3, 40])
@pytest.mark.parametrize("layout", ["plain", "missing", "clustered and missing"])
def test_each_pair_gets_the_test_that_it_would_get_alone(kind, items, layout):
    random = np.random.default_rng(items)
    scores = SCORES[kind](random.random((5, items)) ** np.array([[1], [1], [1.5], [6], [0.05]]))
    clusters = random.integers(items // 2 + 1, size=items) if "clustered" in layout else None
    if "missing" in layout:
        scores[random.random(scores.shape) < 0.25] = np.nan
    first, second = np.triu_indices(5, 1)
    for test in ("permutation", "sign"):
        found = stats.paired_tests(scores, first, second, clusters, test=test)
        for n, (a, b) in enumerate(zip(scores[first], scores[second], strict=True)):
            kept = ~np.isnan(a + b)
            if not kept.any():
                assert np.isnan([found.p[n], found.difference[n]]).all()
                continue
            own = None if clusters is None else clusters[kept]
            alone = stats.paired(a[kept], b[kept], own, range=(0, 10), test=test)
            assert found.p[n] == pytest.approx(alone.p, rel=1e-9, abs=0)
            assert found.difference[n] == pytest.approx(alone.difference)
            counts = found.pairs[n], found.wins[n], found.losses[n]
            assert counts == (alone.pairs, alone.wins, alone.losses)


@pytest.mark.parametrize("share_won", [0.5, 0.52, 0.6, 0.9, 0.998, 1])
@pytest.mark.parametrize("sizes", [[1, 2, 3], [1] * 300 + [40], [2] * 300 + [1]])
def test_hundreds_of_sums_on_a_grid_get_their_exact_p_however_small(share_won, sizes):
    random = np.random.default_rng(0)
    sums = np.resize(sizes, 602) * np.where(random.random(602) < share_won, 1, -1)
    ways = np.ones(1, object)
    for size in np.abs(sums).tolist():
        ways = np.concatenate([ways, [0] * size]) + np.concatenate([[0] * size, ways])
    totals = 2 * np.arange(len(ways)) - (len(ways) - 1)
    exact = float(Fraction(ways[np.abs(totals) >= abs(sums.sum())].sum(), 2**602))
    found = stats.paired(sums / 3, np.zeros(602), range=(-20, 20))
    assert found.p == pytest.approx(exact, rel=1e-9, abs=0)
