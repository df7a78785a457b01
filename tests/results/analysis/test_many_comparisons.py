"""A large report tests its pairs as arrays, and says what it would say of each pair alone."""

import json

import numpy as np
import pytest

import evaluator
from evaluator import stats
from evaluator.results.analysis import pairs
from evaluator.results.contrasts import Arm, contrasts_of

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
