"""The table of models by tasks."""

import json

import pytest

import evaluator

RIGHT = {"best": 90, "close": 88, "weak": 40}
EXACT = {"accuracy": {"type": "exact", "target": "yes"}}


def task(name, right=RIGHT, **fields):
    """Each model gets its first so many of 100 items right."""
    data = [
        {"q": f"{name} {n}", "pair": f"{name} {n // 2}"}
        | {model: "yes" if n < count else "no" for model, count in right.items()}
        for n in range(100)
    ]
    return {"name": name, "data": data, "scorers": EXACT, **fields}


def report(folder, *tasks, **options):
    models = [{"name": name, "recorded": f"{{{{ {name} }}}}"} for name in RIGHT]
    sweep = {"models": models, "tasks": list(tasks)}
    return evaluator.run(sweep, out=folder, progress=False).report(**options)


def column(entries, field):
    return [entry[field] for entry in entries]


def broken(row, reply):
    raise ValueError("no such field")


def length(row, reply):
    return 10.0 * len(reply)


def test_the_mean_is_weighted_ranked_and_tested(tmp_path):
    other = {"best": 60, "close": 62, "weak": 30}
    reverse = {"best": 0, "close": 0, "weak": 100}
    tasks = task("one", weight=3), task("two", other), task("aside", reverse, weight=0)
    found = report(tmp_path, *tasks)
    models = found.models
    assert column(models, "estimate") == pytest.approx([0.825, 0.815, 0.375])
    ranks = [(e["rank"], e["rank_low"], e["rank_high"], e["leader"]) for e in models]
    assert ranks == [(1, 1, 2, True), (2, 1, 2, True), (3, 3, 3, False)]
    assert column(models[2]["tasks"], "leader") == [False, False, True]
    assert "weight is 0" in models[0]["tasks"][2]["left_out"]
    compared = json.loads(json.dumps(found.to_json(), allow_nan=False))["model_comparisons"]
    assert column(compared, "difference") == pytest.approx([0.01, 0.45, 0.44])
    assert column(compared, "verdict") == [None, "a", "a"]
    assert compared[1]["p_adjusted"] > compared[1]["p"]
    assert set(compared[0]) == set(found.comparisons[0])


def test_shared_items_and_clusters_count_once(tmp_path):
    one = task("one")
    apart = report(tmp_path / "a", one, task("two")).model_comparisons[1]
    shared = report(tmp_path / "b", one, one | {"name": "two"}).model_comparisons[1]
    joined = report(tmp_path / "c", one, one | {"name": "two", "cluster": "pair"})
    compared = [apart, shared, joined.model_comparisons[1]]
    assert column(compared, "clusters") == [200, 100, 50]
    assert apart["low"] > shared["low"] > compared[2]["low"]


def test_a_model_that_did_not_run_a_task_has_no_mean_and_says_why(tmp_path):
    found = report(tmp_path, task("one"), task("two", models=["best", "weak"]))
    close = found.models[1]
    assert (close["estimate"], close["rank"], close["leader"]) == (None, None, False)
    assert close["absent"] == close["tasks"][1]["absent"] == 'It was not run on "two".'
    assert (found.models[2]["rank"], len(found.model_comparisons)) == (2, 1)


def test_a_scorer_that_always_fails_is_named_as_the_reason(tmp_path):
    scorers = {"mine": {"type": "python", "function": broken}}
    found = report(tmp_path, task("one"), task("two", scorers=scorers))
    assert set(column(found.models, "absent")) == {
        'It has no score on "two": the scorer "mine" failed.'
    }
    assert found.model_comparisons == []


def test_a_score_without_a_range_keeps_its_square_but_is_not_averaged(tmp_path):
    scorers = {"length": {"type": "python", "function": length}}
    found = report(tmp_path, task("one"), task("two", scorers=scorers))
    best = found.models[0]
    square = best["tasks"][1]
    assert (best["estimate"], square["estimate"], square["score"]["estimate"]) == (0.9, None, 29)
    assert "no range" in square["left_out"]
    assert square["left_out"] in best["averaging"]


@pytest.mark.parametrize("prompts", [{"a": "{{ q }}"}, {"a": "{{ q }}", "b": "Say {{ q }}"}])
def test_one_task_has_a_table_but_no_means_in_the_json(lab, prompts):
    def script(request):
        return "yes" if int(request.prompt.split()[-1]) < RIGHT[request.model] // 4 else "no"

    lab.script = script
    rows, models = [{"q": n} for n in range(25)], [f"lab/{name}" for name in RIGHT]
    lab.sweep(rows, models=models, task={"prompts": prompts, "scorers": EXACT})
    found = lab.run().report()
    assert found.to_json()["models"] == found.to_json()["model_comparisons"] == []
    models = found.summary.models
    assert column(models, "rank") == [1, 1, 3]
    assert column(models, "leader") == [e["tasks"][0]["leader"] for e in models]
    assert column(models, "leader") == [True, True, False]
