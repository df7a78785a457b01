import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from tests.lab import Lab, number_in


def mixed(request):
    """Model a is always right. Model b is wrong on 1, declines 2, and is rejected on 3."""
    n = number_in(request)
    if request.model == "b" and n in (1, 2, 3):
        return ["wrong", Answer("No.", finish="refusal"), Fault(400, "bad row")][n - 1]
    return Answer(str(n), reasoning="Hm", input_tokens=100, output_tokens=10)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("rows")) as lab:
        lab.script = mixed
        scorers = {
            "accuracy": {"type": "exact", "target": "{{ n }}"},
            "apology": {"type": "contains", "target": "sorry"},
        }
        prompts = {"short/v1": "Say {{ n }}", "short/v2": "{{ n }}?", "long": "Do say {{ n }}"}
        lab.sweep(
            6,
            task={"id": "n", "prompts": prompts, "scorers": scorers, "vars": {"hint": ["no"]}},
            models=["lab/a", "lab/b"],
            grid={"top_p": [0.5, 1]},
            repeats=2,
            prices={"lab/a": {"input": 1, "output": 10}},
        )
        return lab.run()


def test_a_row_holds_its_cell_reply_scores_and_spending(run):
    row = next(run.rows(id=4, prompt="long", params={"top_p": 1}, scorer="accuracy"))
    assert row.pop("latency") >= 0
    score = {"value": 1, "status": "scored", "extracted": "4", "target": "4", "note": None}
    assert row == {
        "task": "say",
        "id": "4",
        "row": 4,
        "cluster": None,
        "model": "lab/a",
        "prompt": "long",
        "params": {"top_p": 1},
        "vars": {"hint": "no"},
        "repeat": 0,
        "reply": "4",
        "scores": {"accuracy": score},
        "finish": "stop",
        "error": None,
        "tokens": {"input": 100, "output": 10},
        "cost_usd": pytest.approx(0.0002),
        "version": "a",
        "reasoning": "Hm",
        "earlier_replies": [],
        "messages": [{"role": "user", "content": "Do say 4"}],
        "data": {"n": 4},
    }
    assert next(run.rows(model="lab/b"))["cost_usd"] is None


def test_rows_come_in_the_order_of_the_data(run):
    assert [row["row"] for row in run.rows()] == [n for n in range(6) for _ in range(24)]


@pytest.mark.parametrize(
    ("chosen", "ids", "count"),
    [
        ({"prompt": "short"}, "012345", 96),
        ({"prompt": ["short/v2"], "params": {"top_p": "1.0"}}, "012345", 24),
        ({"id": ["1", "5"], "vars": {"hint": "no"}}, "15", 48),
        ({"status": "failed"}, "3", 12),
        ({"status": ["failed", "refused"]}, "23", 24),
        ({"wrong": True, "scorer": "accuracy"}, "12", 24),
        ({"wrong": True}, "012345", 132),
        ({"disagree": True}, "12", 48),
        ({"disagree": True, "model": "lab/b"}, "", 0),
        ({"disagree": True, "scorer": "apology"}, "", 0),
    ],
)
def test_filters(run, chosen, ids, count):
    rows = list(run.rows(**chosen))
    assert ("".join(sorted({row["id"] for row in rows})), len(rows)) == (ids, count)


def test_a_failed_row_has_its_reason_and_no_reply(run):
    row = next(run.rows(status="failed"))
    assert row["reply"] is row["scores"]["accuracy"]["value"] is None
    assert "bad row" in row["error"]


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"model": "lab/bb"}, 'Did you mean "lab/b"'),
        ({"status": "error"}, "Choose from: scored, unparsed"),
        ({"params": {"top_p": 0.7}}, "Choose from: 0.5, 1"),
        ({"vars": {"hnt": "no"}}, 'Did you mean "hint"'),
        ({"id": "9"}, 'no item has the id "9"'),
        ({"models": "lab/a"}, 'unknown filter "models"'),
    ],
)
def test_a_filter_that_names_nothing_is_refused_at_once(run, chosen, message):
    with pytest.raises(InputError, match=message):
        run.rows(**chosen)


def test_only_the_rows_within_the_last_limit_are_read(lab):
    lab.sweep(20)
    lab.run()
    assert len(list(lab.run(limit=5).rows())) == 5


def test_rows_after_an_early_stop_are_not_wanted(lab):
    lab.script = lambda request: str(number_in(request)) if request.model == "a" else "no"
    lab.sweep(400, models=["lab/a", "lab/b"], early_stop=True)
    lab.run()
    rows = list(evaluator.load(lab.out).rows())
    assert 0 < len(rows) < 200
    assert all(row["reply"] for row in rows)


def test_identical_items_are_told_apart(lab):
    lab.sweep([{"n": 1}, {"n": 1}, {"n": 1}])
    run = lab.run()
    ids = [row["id"] for row in run.rows()]
    assert [[row["row"] for row in run.rows(id=each)] for each in ids] == [[0], [1], [2]]


def test_steps_show_each_reply_and_add_up_their_tokens(lab):
    lab.script = lambda request: Answer(request.prompt.upper(), output_tokens=7)
    lab.sweep(1, task={"prompts": {"two": {"steps": ["say {{ n }}", "check {{ reply }}"]}}})
    [row] = lab.run().rows()
    assert (row["earlier_replies"], row["reply"]) == (["SAY 0"], "CHECK SAY 0")
    assert row["tokens"]["output"] == 14


def test_without_a_scorer_the_status_is_that_of_the_call(lab):
    lab.script = mixed
    lab.sweep(5, task={"scorers": {}}, models=["lab/b"])
    assert [row["row"] for row in lab.run().rows(status="failed")] == [3]
