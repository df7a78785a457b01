import random

import numpy as np
import pytest
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests

from evaluator import stats
from evaluator.fake import Answer
from evaluator.results.analysis.ranking import groups
from tests.lab import number_in
from tests.report.runs import marks, only, recorded, words

A = [1] * 60 + [1] * 12 + [0] * 2 + [0] * 26
B = [1] * 60 + [0] * 12 + [1] * 2 + [0] * 26


def test_a_paired_difference_is_the_same_in_any_row_order(lab):
    rows = marks(x=A, y=B)
    report = recorded(lab, rows, "xy").report()
    [entry] = report.comparisons
    assert (entry["difference"], entry["p"]) == pytest.approx((0.1, 0.01294), abs=5e-6)
    assert (entry["test"], entry["verdict"], entry["slice"]) == ("mcnemar", "a", None)
    assert words(report).count("x beats y by 10.0 points, 1.8 to 18.5 (p = 0.013).") == 1
    random.Random(0).shuffle(rows)
    assert recorded(lab, rows, "xy").report().comparisons == [entry]
    assert "x beats y by 10.0 points, 1.8 to 18.5" in words(recorded(lab, rows, "yx").report())


def test_no_difference_comes_with_the_gap_that_could_be_missed(lab):
    report = recorded(lab, marks(x=[1, 0, 1, 0] * 25, y=[1, 1, 0, 0] * 25), "xy").report()
    assert report.comparisons[0]["verdict"] is None
    assert "no detectable difference" in words(report)
    assert "gaps under 21.1 points would not show" in words(report)


@pytest.mark.parametrize(("correction", "method"), [("holm", "holm"), ("bh", "fdr_bh")])
def test_p_values_are_corrected_overall_and_for_each_slice_column(lab, correction, method):
    draw = np.random.default_rng(0)
    scores = {name: draw.random(120) < p for name, p in zip("xyz", (0.8, 0.6, 0.5), strict=True)}
    rows = [r | {"size": r["n"] % 12, "odd": r["n"] % 2} for r in marks(**scores)]
    report = recorded(lab, rows, "xyz", task={"slices": ["size", "odd"]}).report(
        correction=correction
    )
    compared = report.comparisons
    for own in (compared[:3], compared[3:39], compared[39:]):
        assert len({tuple(entry["slice"] or ()) for entry in own}) == 1
        expected = multipletests([entry["p"] for entry in own], method=method)[1]
        assert [entry["p_adjusted"] for entry in own] == pytest.approx(expected)
    assert [entry["slice"]["size"] for entry in compared[3:39:3]] == list(map(str, range(12)))
    odd = stats.paired(scores["x"][1::2], scores["y"][1::2])
    assert (compared[42]["slice"], compared[42]["p"]) == ({"odd": "1"}, odd.p)
    assert only(report.slices, model="z", slice={"odd": "0"})["estimate"] == scores["z"][::2].mean()


def test_the_test_and_the_interval_can_be_chosen(lab):
    rows = [row | {"source": row["n"] // 2} for row in marks(x=A, y=B)]
    run = recorded(lab, rows, "xy", task={"cluster": "source"})
    assert run.report().comparisons[0]["test"] == "permutation"
    report = run.report(test="sign", interval="bootstrap")
    [entry] = report.comparisons
    assert (entry["wins"], entry["losses"], entry["ties"]) == (6, 1, 43)
    assert entry["p"] == pytest.approx(binomtest(6, 7).pvalue)
    assert {each["method"] for each in [entry, *report.results]} == {"bca-bootstrap"}
    unfit = run.report(test="mcnemar")
    assert unfit.comparisons[0]["test"] == "permutation"
    assert "McNemar's test needs independent" in words(unfit)


def test_winning_more_often_is_not_called_a_higher_mean(lab):
    rows = [
        r | {"source": min(r["n"], 20)} for r in marks(x=[1] * 20 + [0] * 30, y=[0] * 20 + [1] * 30)
    ]
    report = recorded(lab, rows, "xy", task={"cluster": "source"}).report(test="sign")
    assert "x wins more often than y (p < 0.001), but its mean differs by -20.0" in words(report)


def test_the_ranking_groups_those_that_cannot_be_told_apart(lab):
    right = {"w": 20, "x": 90, "y": 85, "z": 80}
    rows = marks(**{name: [n < count for n in range(100)] for name, count in right.items()})
    ranking = recorded(lab, rows, right).report().rankings
    assert [(entry["model"], entry["groups"]) for entry in ranking] == [
        ("x", [0]),
        ("y", [0, 1]),
        ("z", [1]),
        ("w", [2]),
    ]


def test_no_group_holds_a_pair_that_was_told_apart():
    assert groups(4, {(1, 2)}, lambda i, j: False) == [range(2), range(2, 4)]
    assert groups(3, set(), lambda i, j: j - i > 1) == [range(2), range(1, 3)]


def test_cells_that_differ_on_two_axes_are_told_apart_too(lab):
    def script(request):
        good = (request.model, request.prompt[:3]) in {("a", "One"), ("b", "Two")}
        limit = {"a": 100, "b": 60}[request.model] if good else 10
        return str(number_in(request)) if number_in(request) < limit else "no"

    lab.script = script
    prompts = {"one": "One {{ n }}", "two": "Two {{ n }}"}
    lab.sweep(100, task={"prompts": prompts}, models=["lab/a", "lab/b"])
    assert [entry["groups"] for entry in lab.run().report().rankings] == [[0], [1], [2], [2]]


def test_detail_adds_token_ratios_and_confusion_tables(lab):
    def script(request):
        n = number_in(request)
        said = "maybe" if n == 0 else "yes" if n < 30 else "no"
        return Answer(said, input_tokens=10, output_tokens=(n + 30) if request.model == "a" else 10)

    lab.script = script
    choice = {"type": "choice", "options": ["yes", "no"], "target": "{{ gold }}"}
    rows = [{"n": n, "gold": "yes" if n < 20 else "no"} for n in range(41)]
    lab.sweep(rows, task={"scorers": {"accuracy": choice}}, models=["lab/a", "lab/b"])
    run = lab.run()
    assert (run.report().confusions, run.report().comparisons[0]["token_ratio"]) == ([], None)
    report = run.report(detail=True)
    ratio = report.comparisons[0]["token_ratio"]
    assert 2.7 < ratio["low"] < ratio["estimate"] == 3 < ratio["high"] < 3.3
    table = report.confusions[0]
    assert (table["gold"], table["table"]) == (["no", "yes"], [[11, 10, 0], [0, 19, 1]])
    assert table["macro_f1"]["estimate"] == pytest.approx((22 / 32 + 38 / 49) / 2)
    assert table["kappa"]["estimate"] == pytest.approx((0.75 - 0.48875) / (1 - 0.48875))


def test_an_early_stop_reports_the_sequence_and_the_calls_saved(lab):
    lab.script = lambda r: str(number_in(r)) if r.model == "b" or number_in(r) % 2 else "no"
    lab.sweep(3000, models=["lab/a", "lab/b"], early_stop=True, lab={"concurrency": 4})
    run = lab.run()
    report = run.report()
    [entry] = report.comparisons
    assert (entry["method"], entry["verdict"], entry["p"]) == ("confidence-sequence", "b", None)
    assert entry["low"] < -0.5 < entry["high"] <= 0
    assert report.complete
    assert report.results[0]["items"] == entry["pairs"] < 100
    assert report.tasks[0]["early_stop"]["calls_saved"] == 6000 - len(lab.log()) > 0
    assert "lab/b beats lab/a" in words(report)
    assert "Early stopping saved" in words(report)
    # The sequence was run under the usual rules, and says nothing about others.
    [other] = run.report(unanswered="skip").comparisons
    assert (other["test"], other["pairs_lost"]) == ("mcnemar", 0)
    assert "stopped early" in other["warning"]
