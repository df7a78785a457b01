"""The metrics that are ratios of totals: macro_mean, not_attempted and f_score."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evaluator
from evaluator.core.errors import InputError
from evaluator.stats.ratio_counts import RatioCounts
from evaluator.stats.sets import set_interval
from tests.tasks.builtin import estimates

EXACT = {"type": "exact", "target": "{{ n }}"}
JUDGE = {
    "type": "judge",
    "model": "lab/judge",
    "prompt": "{{ reply }}",
    "extract": {"regex": ".+"},
    "labels": {"right": 1, "wrong": 0, "pass": 0},
    "metrics": ["not_attempted", "f_score"],
}


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(0, 1)), min_size=2, max_size=9
    )
)
def test_leaving_out_a_cluster_equals_working_the_figure_out_again(items):
    clusters, groups, scores = map(np.array, zip(*items, strict=True))
    clusters = np.unique(clusters, return_inverse=True)[1]
    counts = RatioCounts(scores, groups, scores, 1 + scores)
    for cluster, figure in enumerate(counts.without_each(clusters)):
        rest = counts[clusters != cluster]
        assert figure == pytest.approx(rest.figure() if len(rest) else 0, abs=1e-9)


def test_the_interval_of_a_mean_over_unequal_groups_holds_its_level():
    random, chances = np.random.default_rng(0), np.array([0.3, 0.6, 0.95])
    groups, covered = np.repeat([0, 1, 2], [10, 30, 80]), 0
    for _ in range(400):
        scores = (random.random(len(groups)) < chances[groups]).astype(float)
        found = set_interval(RatioCounts(scores, groups, scores, np.ones(len(groups))))
        covered += found.low <= chances.mean() <= found.high
    assert covered / 400 >= 0.93


def test_each_value_of_the_first_slice_weighs_the_same(lab):
    rows = [{"n": n, "kind": "rare" if n == 0 else "common", "all": 1} for n in range(4)]
    lab.script = lambda request: "0"
    scorers = {"acc": EXACT | {"metrics": ["macro_mean"]}}
    lab.sweep(rows, task={"slices": ["kind", "all"], "scorers": scorers})
    assert estimates(lab.run()) == {"acc": 0.25, "acc/macro_mean": 0.5}


def test_an_empty_reply_is_not_attempted_and_a_row_without_a_verdict_is_left_out(lab):
    replies = ["right", "right", "wrong", "pass", "", "no verdict"]
    lab.script = lambda r: r.prompt if r.model == "judge" else replies[int(r.prompt[-1])]
    lab.sweep(len(replies), task={"scorers": {"j": JUDGE | {"not_attempted": "pass"}}}, repeats=2)
    expected = {"j": 2 / 5, "j/not_attempted": 2 / 5, "j/f_score": 2 / (5 / 2 + 3 / 2)}
    assert estimates(lab.run()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scorer", "problem"),
    [
        (EXACT | {"metrics": ["macro_mean"]}, "Give the task `slices`"),
        (JUDGE, "whose `not_attempted` names one"),
        (JUDGE | {"not_attempted": "right"}, "one of the labels, whose score is 0"),
    ],
)
def test_a_ratio_that_cannot_be_had_is_refused_before_any_call(lab, scorer, problem):
    lab.sweep(2, task={"scorers": {"s": scorer}})
    with pytest.raises(InputError, match=problem):
        lab.run()
    assert lab.fake.calls == 0


def test_declining_more_often_is_neither_a_win_nor_a_loss(lab):
    lab.script = lambda r: {"judge": r.prompt, "shy": "pass", "sure": "right"}[r.model]
    task = {"scorers": {"j": JUDGE | {"not_attempted": "pass"}}}
    lab.sweep(12, task=task, models=["lab/shy", "lab/sure"])
    report = " ".join(str(lab.run().report(detail=True)).split())
    assert "lab/shy is higher than lab/sure" in report
    assert "lab/shy beats" not in report
    shy, sure = (f"{lab.out}:model=lab/{name}" for name in ("shy", "sure"))
    assert evaluator.gate(shy, sure).outcome == "pass"
    with pytest.raises(InputError, match="cannot gate a release"):
        evaluator.gate(*(f"{side},scorer=j/not_attempted" for side in (shy, sure)))
    lab.sweep(task=task | {"headline": "j/not_attempted"})
    with pytest.raises(InputError, match="cannot be the headline"):
        lab.run()
