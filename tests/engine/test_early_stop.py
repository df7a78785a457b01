import random

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer
from tests.lab import number_in, right_answer


def with_accuracy(**accuracies):
    """Wrong answers come back slower, which fools a rule that reads them as they arrive."""

    def script(request):
        is_right = (
            random.Random(request.model + request.prompt).random() < accuracies[request.model]
        )
        return right_answer(request) if is_right else Answer("no", delay=0.01)

    return script


def test_a_decided_comparison_saves_most_calls_and_stays_decided(lab):
    lab.script = with_accuracy(a=0.9, b=0.7)
    lab.sweep(3000, models=["lab/a", "lab/b"], early_stop=True)
    run = lab.run()
    [comparison] = run.report().to_json()["comparisons"]

    assert lab.fake.calls < 0.15 * 6000
    assert run.complete
    assert 0 < comparison["low"] < 0.2 < comparison["high"]
    assert "saved" in str(run.report())
    assert evaluator.plan("sweep.yaml").calls == lab.new_calls() == 0


def test_equal_models_run_to_the_end(lab):
    lab.script = with_accuracy(a=0.7, b=0.7)
    lab.sweep(300, models=["lab/a", "lab/b"], early_stop=True)
    assert lab.new_calls() == 600


def test_a_margin_stops_models_that_are_alike(lab):
    lab.script = with_accuracy(a=0.98, b=0.98)
    lab.sweep(3000, models=["lab/a", "lab/b"], early_stop={"margin": 0.1})
    [comparison] = lab.run().report().to_json()["comparisons"]
    assert lab.fake.calls < 600
    assert -0.1 <= comparison["low"] < 0 < comparison["high"] <= 0.1


def test_only_cells_whose_comparisons_are_all_decided_stop(lab):
    lab.script = with_accuracy(a=0.9, b=0.9, c=0.1)
    lab.sweep(400, models=["lab/a", "lab/b", "lab/c"], early_stop=True)
    lab.run()
    asked = [request.model for request in lab.fake.requests]
    assert asked.count("a") == asked.count("b") == 400
    assert asked.count("c") < 100


def test_turning_it_off_buys_the_rest_and_nothing_twice(lab):
    lab.script = with_accuracy(a=1, b=0)
    lab.sweep(200, models=["lab/a", "lab/b"], early_stop=True)
    assert lab.new_calls() < 200
    lab.run(early_stop=False)
    assert lab.fake.calls == 400


def test_whole_clusters_are_raced_on_the_figure_that_is_reported(lab):
    def script(request):
        """In each repeat, b gets another one of a pair wrong."""
        is_wrong = request.model == "b" and number_in(request) % 2 == request.body["seed"]
        return "no" if is_wrong else right_answer(request)

    lab.script = script
    scorers = {"pairs": {"type": "exact", "target": "{{ n }}", "aggregate": "all"}}
    lab.sweep(
        [{"n": n, "pair": n // 2} for n in range(100)],
        task={"cluster": "pair", "scorers": scorers},
        models=["lab/a", "lab/b"],
        params={"seed": 0},
        repeats=2,
        early_stop=True,
    )
    [comparison] = lab.run().report().comparisons
    assert (comparison["test"], comparison["difference"]) == ("sequence", 1)


def test_it_needs_two_cells(lab):
    lab.sweep(5, early_stop=True)
    with pytest.raises(InputError, match="two cells to compare"):
        lab.run()
