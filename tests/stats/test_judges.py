import numpy as np
import pytest
import scipy.stats
from statsmodels.stats.inter_rater import cohens_kappa

from evaluator import stats
from evaluator.core.errors import InputError


def labels(items, classes=3, skill=0.7):
    random = np.random.default_rng(0)
    gold, guesses = random.integers(0, classes, (2, items))
    return gold, np.where(random.random(items) < skill, gold, guesses)


def width(result):
    return result.high - result.low


def test_the_table_has_gold_labels_as_sorted_rows():
    result = stats.confusion(["no", "yes", "yes", "yes"], ["no", "no", "yes", "maybe"])
    assert result.labels == ("maybe", "no", "yes")
    assert result.table == ((0, 0, 0), (0, 1, 0), (1, 1, 1))
    assert result.macro_f1.estimate == pytest.approx((0 + 2 / 3 + 1 / 2) / 3)


@pytest.mark.parametrize("function", [stats.confusion, stats.agreement])
def test_kappa_and_its_large_sample_interval_match_statsmodels(function):
    result = function(*labels(2000))
    theirs = cohens_kappa(np.array(result.table))
    assert result.kappa.estimate == pytest.approx(theirs.kappa)
    limits = (result.kappa.low, result.kappa.high)
    assert limits == pytest.approx((theirs.kappa_low, theirs.kappa_upp), abs=0.003)


def test_the_interval_of_macro_f1_matches_scipy():
    def macro_f1(gold, predicted, axis):
        hits = [((gold == label) & (predicted == label)).sum(axis) for label in range(3)]
        uses = [(gold == label).sum(axis) + (predicted == label).sum(axis) for label in range(3)]
        return np.mean(2 * np.array(hits) / uses, axis=0)

    theirs = scipy.stats.bootstrap(labels(100), macro_f1, paired=True, random_state=0)
    ours = stats.confusion(*labels(100)).macro_f1
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.006)


@pytest.mark.parametrize("function", [stats.confusion, stats.agreement])
def test_copies_within_a_cluster_do_not_narrow_kappa(function):
    gold, predicted = labels(150)
    copied = function(np.repeat(gold, 5), np.repeat(predicted, 5), np.arange(750) // 5)
    assert width(copied.kappa) == pytest.approx(width(function(gold, predicted).kappa), rel=0.06)


def test_perfect_agreement_on_a_few_labels_proves_little():
    same = [0, 1] * 10
    result = stats.agreement(same, same)
    assert result.share == stats.interval([1] * 20)
    assert 0.6 < result.kappa.low < 0.85 < result.kappa.estimate == result.kappa.high == 1
    assert stats.confusion(same, same).kappa.method == "undefined"


@pytest.mark.parametrize("function", [stats.confusion, stats.agreement])
def test_kappa_is_undefined_for_one_label_and_has_no_interval_for_one_cluster(function):
    assert function(["pass"] * 9, ["pass"] * 9).kappa is None
    assert function([0, 1, 1], [0, 1, 0], "aaa").kappa.low is None


def test_unbounded_scores_follow_the_published_ppi_formula():
    random = np.random.default_rng(1)
    human = random.normal(size=3000)
    judge = 1.3 * human + random.normal(0.7, size=3000)
    y, f, rest = human[:500], judge[:500], judge[500:]
    weight = np.cov(y, f, ddof=0)[0, 1] / ((1 + 500 / 2500) * judge.var(ddof=1))
    error = np.sqrt((weight * rest).var() / 2500 + (y - weight * f).var() / 500)
    result = stats.corrected(judge, y, np.arange(500))
    assert result.estimate == pytest.approx(weight * rest.mean() + (y - weight * f).mean())
    assert width(result) == pytest.approx(2 * 1.96 * error, rel=0.005)


def test_a_lenient_judge_is_corrected_and_still_narrows_the_interval():
    draws = np.random.default_rng(2).random(5000)
    human, judge = draws < 0.6, draws < 0.7
    result = stats.corrected(judge, human[:300], range(300))
    assert result.low < 0.6 < result.high < judge.mean()
    assert width(result) < 0.7 * width(stats.interval(human[:300]))


def test_a_contrary_judge_gets_no_weight():
    human = np.arange(1000) % 3 == 0
    assert stats.corrected(~human, human[:50], range(50)).estimate == human[:50].mean()


def test_copies_within_a_cluster_do_not_narrow_the_corrected_score():
    human, judge = labels(1000, classes=2)
    alone = stats.corrected(judge, human[:80], range(80))
    copied = stats.corrected(
        np.repeat(judge, 4), np.repeat(human[:80], 4), range(320), np.arange(4000) // 4
    )
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high))


def test_with_every_item_labelled_the_judge_is_not_needed():
    human, judge = labels(40, classes=2)
    assert stats.corrected(judge, human, range(40)) == stats.interval(human)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.agreement([], []), "0 different labels"),
        (lambda: stats.agreement([1, 0], [1]), "human has 2 and judge has 1"),
        (lambda: stats.agreement([1, 0], [1, None]), r"judge\[1\] is None"),
        (lambda: stats.confusion(range(200), range(200)), "not free text"),
        (lambda: stats.corrected([0, 1, 1], [1, 1], [2, 2]), "each once"),
        (lambda: stats.corrected([0, 1, 1], [1, 1], [0, 3]), "from 0 to 2"),
        (lambda: stats.corrected([0, 1, 1], [1], [0, 1]), "human has 1 and labelled has 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
