import pytest
from pydantic import ValidationError

from evaluator.core.calls import Reply
from evaluator.scoring.reading.verdicts import (
    read_verdict,
    verdict_schema,
)
from evaluator.sweep.scorers import Judge, Python
from evaluator.trial.score import Score, Status

LABELS = {"supported": 1, "partially_supported": 0.5, "unsupported": 0}


def judge(**fields):
    return Judge(**{"type": "judge", "model": "lab/judge", "prompt": "{{ reply }}", **fields})


def verdict(source, **fields):
    return read_verdict(judge(**fields), Reply(f'{{"verdict": {source}}}'))


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"why": "listed [x, ] twice", "verdict": "supported"}', "supported"),
        ('```json\n{"why": "listed [x, ] twice", "verdict": "supported"}\n```', "supported"),
        ('{"verdict": "Partially Supported."}', "partially_supported"),
        ('<think>{"verdict": "supported"}</think>{"verdict": "unsupported"}', "unsupported"),
    ],
)
def test_a_label_gives_its_score(reply, label):
    assert read_verdict(judge(labels=LABELS), Reply(reply)) == Score(
        Status.SCORED, LABELS[label], label
    )


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "supported",
        '{"reason": "fine"}',
        '{"verdict": "great"}',
        '{"verdict": "A"}',
        '{"verdict": ""}',
        '{"verdict": "not supported"}',
        '{"verdict": "supported or unsupported"}',
        '{"verdict": ["supported"]}',
        '{"verdict": "supported',
        '{"verdict": "supported", "reason": "it is cu',
    ],
)
def test_a_non_verdict_is_a_failure_with_a_reason(reply):
    score = read_verdict(judge(labels=LABELS), Reply(reply))
    assert (score.status, score.value) == (Status.FAILED, None)
    assert score.note


def test_a_verdict_that_the_cap_may_have_cut_is_none():
    settings = judge(scale=(1, 10), extract={"regex": r"Score: (\d+)"})
    assert "max_tokens" in read_verdict(settings, Reply("Score: 1", "length")).note
    assert read_verdict(settings, Reply("Score: 1 since", "length")).value == 1


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("4", 4), ('"4.5"', 4.5), ('"4/5"', 4), ('"4 out of 5"', 4), ("1", 1), ("5", 5),
        ("0", None), ("6", None), ('"4/10"', None), ('"3 or 4"', None), ("true", None),
        ("NaN", None), ('"1e399"', None), ('"4%"', None),
    ],
)  # fmt: skip
def test_a_scale_takes_only_numbers_on_it(source, value):
    score = verdict(source, scale=(1, 5))
    assert (score.status, score.value) == (Status.SCORED if value else Status.FAILED, value)


def test_labels_may_be_booleans_or_numbers():
    assert verdict("true", labels={True: 1, False: 0}).value == 1
    assert verdict('"False"', labels={True: 1, False: 0}).value == 0
    assert verdict("2.0", labels={1: 0, 2: 1}).extracted == "2"
    assert verdict("-1", labels={1: 1, -1: 0}).value == 0


def test_a_rival_answer_brings_its_own_labels():
    assert [verdict(f'"{v}"', against="x").value for v in ("a", "Tie", "B", "C")] == [
        1,
        0.5,
        0,
        None,
    ]


def test_the_schema_is_strict_and_asks_for_the_reason_first():
    assert verdict_schema(judge(labels=LABELS)) == {
        "type": "object",
        "properties": {
            "reason": {"type": "string"},
            "verdict": {"type": "string", "enum": list(LABELS)},
        },
        "required": ["reason", "verdict"],
        "additionalProperties": False,
    }
    nested = verdict_schema(judge(scale=(1, 5), extract={"json": "grade.value"}))
    assert nested["properties"]["grade"]["properties"]["value"]["type"] == "number"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "give labels"),
        ({"labels": LABELS, "scale": (0, 1)}, "not both"),
        ({"scale": (5, 1)}, "first below the second"),
        ({"labels": {"good": 1, "fine": 1}}, "two different scores"),
        ({"labels": {"good": 1, "Good": 0}}, "must differ"),
        ({"labels": LABELS, "model": []}, "at least one judge"),
    ],
)
def test_a_judge_that_could_give_no_verdict_is_refused(fields, complaint):
    with pytest.raises(ValidationError, match=complaint):
        judge(**fields)


def test_a_python_scorer_names_a_function_and_an_ordered_range():
    assert Python(type="python", function=len).function is len
    assert Python(type="python", function=r"C:\rules.py:grade", range=(0, 5)).range == (0, 5)
    with pytest.raises(ValidationError, match=r"file\.py:name"):
        Python(type="python", function="rules.py")
    with pytest.raises(ValidationError, match="first below the second"):
        Python(type="python", function=len, range=(1, 1))
