"""A large report tests its pairs as arrays, and says what it would say of each pair alone."""

import json
from dataclasses import asdict

import numpy as np
import pytest

import evaluator
from evaluator import stats
from evaluator.fake import Fault
from evaluator.results.analysis import pairs
from evaluator.results.contrasts import Arm, contrasts_of
from tests.lab import number_in

MODELS = [f"m{n}" for n in range(5)]


def recorded(folder, models, **task):
    """Model n is right less often than the one before it. The last one never answers."""
    draws = np.random.default_rng(0).random((40, len(models)))
    data = [
        {"q": n, "pair": n // 2, "half": n // 20}
        | {m: str(draw < 1 - at / 4) for at, (m, draw) in enumerate(zip(models, own, strict=True))}
        | {models[-1]: "", **({models[1]: ""} if n % 7 == 0 else {})}
        for n, own in enumerate(draws)
    ]
    task |= {"data": data, "scorers": {"accuracy": {"type": "exact", "target": "True"}}}
    sweep = {"models": [{"name": m, "recorded": f"{{{{ {m} }}}}"} for m in models], "tasks": [task]}
    return evaluator.run(sweep, out=folder, progress=False)


def rounded(report):
    return json.loads(report.render("json"), parse_float=lambda text: float(f"{float(text):.7g}"))


@pytest.mark.parametrize("task", [{"slices": "half"}, {"cluster": "pair"}])
def test_the_report_is_the_same_as_one_by_one(tmp_path, monkeypatch, task):
    run = recorded(tmp_path, MODELS, name="t", **task)
    choices = [
        {},
        {"unanswered": "skip"},
        {"test": "sign", "correction": "bh"},
        {"test": "mcnemar"},
    ]
    alone = [run.report(**options) for options in choices]
    expected = [(rounded(each), each.summary.models) for each in alone]
    assert {"a", None} <= {entry["verdict"] for entry in alone[0].comparisons}
    monkeypatch.setattr(pairs, "_MAX_ONE_BY_ONE", 0)
    together = [run.report(**options) for options in choices]
    assert [(rounded(each), each.summary.models) for each in together] == expected


@pytest.mark.parametrize("items", [3, 30])
@pytest.mark.parametrize("test", ["permutation", "sign"])
def test_averaged_repeats_get_the_same_figures_from_their_totals(items, test):
    random = np.random.default_rng(items)
    scores = (random.random((12, items, 3)) < np.linspace(0, 1, 12)[:, None, None]).mean(axis=2)
    scores[random.random(scores.shape) < 0.1] = np.nan
    first, second = np.triu_indices(12, 1)
    tests = stats.paired_tests(scores, first, second, test=test)
    quick = {n: found for n in range(66) if (found := tests.of_averages(n, test, 0.9))}
    assert 30 < len(quick) < 66
    for n, found in quick.items():
        a, b = scores[[first[n], second[n]]]
        kept = ~np.isnan(a + b)
        alone = stats.paired(a[kept], b[kept], binary=True, test=test, level=0.9)
        assert asdict(found) == pytest.approx(asdict(alone), abs=1e-9)


def test_a_report_with_repeats_is_the_same_as_one_by_one(lab, monkeypatch):
    def script(request):
        n, skill = number_in(request), "abc".index(request.model)
        if (skill, n) == (1, 0):
            return Fault(400, "no")
        return str(n) if (n + request.body["seed"]) % 4 <= skill else "no"

    lab.script = script
    lab.sweep(8, models=["lab/a", "lab/b", "lab/c"], repeats=2, params={"seed": 0})
    run, tests = lab.run(), ("auto", "sign", "mcnemar")
    alone = [rounded(run.report(test=test)) for test in tests]
    monkeypatch.setattr(pairs, "_MAX_ONE_BY_ONE", 0)
    assert [rounded(run.report(test=test)) for test in tests] == alone


def test_only_the_comparisons_that_are_read_get_an_interval(tmp_path, monkeypatch):
    run, made, paired = recorded(tmp_path, [f"m{n}" for n in range(15)], name="t"), [], stats.paired
    monkeypatch.setattr(stats, "paired", lambda *a, **k: made.append(a) or paired(*a, **k))
    [section] = (report := run.report()).sections
    assert section.ranking[0]["model"] == "m0"
    assert report.summary.models[0]["leader"]
    assert (len(section.by_ranks), made) == (105, [])
    assert section.by_ranks[0, 14]["verdict"] == "a"
    assert len(made) == 1


def test_contrasts_differ_on_one_axis_and_come_in_order():
    arms = [
        Arm(
            {"model": model, "prompt": prompt, "params": {"stop": stop}, "vars": {}},
            [],
            is_recorded,
        )
        for model, is_recorded in (("a", False), ("b", True))
        for prompt in "pq"
        for stop in (["x"], ["y"])
    ]
    found = [(axis, arms.index(a), arms.index(b)) for axis, a, b in contrasts_of(arms)]
    assert found == [
        *(("model", n, n + 4) for n in range(4)),
        *(("prompt", n, n + 2) for n in (0, 1)),
        *(("params.stop", n, n + 1) for n in (0, 2)),
    ]
