"""The keys, ids and order that whole runs use. If one changes, stored replies are bought again."""

import json

import pytest

LABELS = {"labels": {"right": 1, "wrong": 0}}
PAIRWISE = {"prompt": "Is {{ a }} better than {{ b }}?", "against": "no idea"}


def judge_keys(lab, verdict, **judge):
    replies = iter(verdict)
    lab.provider("court", lambda request: json.dumps({"verdict": next(replies)}))
    scorer = {"type": "judge", "model": "court/j", "prompt": "Grade {{ reply }}"} | judge
    lab.sweep(1, task={"scorers": {"quality": scorer}})
    assert lab.run().complete
    return [line["key"] for line in lab.log() if line["model"] == "court/j"]


def test_a_judges_second_attempt(lab):
    assert judge_keys(lab, ["unsure", "right"], structured=False, **LABELS) == [
        "959b160364254b4491d2826067f9533c",
        "ae05db93ca262bfe4cf90b447ead176c",
    ]


@pytest.mark.parametrize(
    ("allowed", "verdict", "key"),
    [
        (LABELS, "right", "6a3999521e41a5aa81d500810c5172e5"),
        ({"scale": [1, 5]}, 3, "cc9cc04e659e64848a9d688027b056a9"),
    ],
)
def test_a_judge_with_a_schema(lab, allowed, verdict, key):
    assert judge_keys(lab, [verdict], structured=True, **allowed) == [key]


def test_a_pairwise_judge(lab):
    assert sorted(judge_keys(lab, ["tie", "tie"], **PAIRWISE)) == [
        "4add8645d6fe7a70a21cea2ce09f1299",
        "a0b9bc591db93fae58713f73e28df107",
    ]


def test_ids_come_from_a_rows_filled_cells_and_equal_rows_are_numbered(lab):
    lab.sweep([{"n": 1}, {"N": 1, "blank": ""}, {"n": 2, "more": ["箱", 0.5, None, {"b": True}]}])
    assert [row["id"] for row in lab.run().rows()] == [
        "1239cbe2dd247e9e",
        "1239cbe2dd247e9e-2",
        "b7020d43b1332cd9",
    ]


@pytest.mark.parametrize(
    ("seed", "task", "order"),
    [
        (0, {}, [1, 9, 0, 5, 4, 2, 3, 6, 7, 8]),
        (7, {"id": "n"}, [9, 6, 4, 7, 0, 5, 8, 2, 1, 3]),
        (0, {"cluster": "group"}, [3, 8, 2, 7, 0, 5, 1, 6, 4, 9]),
    ],
)
def test_the_seeded_order(lab, seed, task, order):
    rows = [{"n": n, "group": n % 5} for n in range(10)]
    lab.sweep(rows, task=task, seed=seed, lab={"concurrency": 1})
    lab.run()
    assert [int(line["reply"]) for line in lab.log()] == order
