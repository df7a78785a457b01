"""Any limit, and any interruption, leaves a fair sample that is already paired."""

from collections import Counter

from evaluator.fake import Fault
from tests.lab import PROMPT, number_in, right_answer


def numbers(run, model="lab/m"):
    return {int(row["reply"]) for row in run.rows() if row["model"] == model}


def test_a_limit_is_a_nested_sample_of_all_the_data_and_the_same_for_every_model(lab):
    lab.sweep(300, models=["lab/m", "lab/n"])
    run = lab.run(limit=30)
    sample = numbers(run)
    assert len(sample) == 30
    assert 8 < sum(n < 150 for n in sample) < 22
    assert numbers(run, "lab/n") == sample
    assert "sample" in str(run.report())
    assert lab.new_calls(limit=60) == 60
    assert sample < numbers(lab.run(limit=60))


def test_a_limit_is_rounded_up_to_whole_clusters(lab):
    lab.sweep([{"n": n, "group": n % 20} for n in range(60)], task={"cluster": "group"})
    assert list(Counter(n % 20 for n in numbers(lab.run(limit=10))).values()) == [3] * 4


def test_inserting_rows_does_not_disturb_the_order_and_the_seed_does(lab):
    def order(rows, out, **fields):
        lab.sweep([{"n": n} for n in rows], lab={"concurrency": 1}, **fields)
        asked = lab.fake.calls
        lab.run(out=out)
        return [number_in(request) for request in lab.fake.requests[asked:]]

    first = order(range(0, 40, 2), "a")
    assert [n for n in order(range(40), "b") if n % 2 == 0] == first
    assert order(range(0, 40, 2), "c", seed=1) != first


def test_a_blank_column_keeps_the_sample_and_a_filled_one_is_warned_of(lab, caplog):
    lab.sweep(100)
    lab.run(limit=5)
    lab.rows([{"n": n, "notes": ""} for n in range(100)])
    assert lab.new_calls(limit=5) == 0
    assert "new id" not in caplog.text
    lab.rows([{"n": n, "notes": "seen"} for n in range(100)])
    lab.run(limit=5)
    assert "new id" in caplog.text


def test_a_lane_covers_all_of_an_items_cells_before_it_moves_on(lab):
    lab.script = lambda request: right_answer(request) if lab.fake.calls <= 20 else Fault(401)
    prompts = {"a": PROMPT, "b": "Write {{ n }}"}
    lab.sweep(50, task={"prompts": prompts}, repeats=2, lab={"concurrency": 1})
    lab.run()
    assert list(Counter(line["reply"] for line in lab.log()).values()) == [4] * 5
