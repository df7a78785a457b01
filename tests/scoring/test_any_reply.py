"""No reply makes a scorer raise. A quadratic reader would not get through the long ones."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.scoring.reading.verdicts import read_verdict
from evaluator.sweep.scorers import Judge
from evaluator.trial.score import Status

PIECES = [
    *"{}[]()\"'\\*$`_,.:/^-=%\n 019ABCIaİſ²½٣万十一点分之。\ud800",
    "<think>", "</think>", "Answer: ", "answer is ", "\\boxed{", "\\frac{", "<answer>", "#### ",
    '{"answer":', '{"verdict":', "```", " or ", "not ", "Paris", "one ", "hundred ", "e9", "\nQ:",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.text()
FIELDS = {
    "exact": {"target": "Paris"},
    "contains": {"target": "Paris"},
    "number": {"target": 18},
    "choice": {"target": "Paris", "options": ["Paris", "Rome", "1"]},
    "f1": {"target": "Paris"},
    "recall": {"target": [["Paris"]]},
    "math": {"target": "x + 1"},
    "json": {"target": {"answer": [1]}},
}
JUDGES = [
    Judge(type="judge", model="lab/judge", prompt="", **verdicts)
    for verdicts in ({"scale": (0, 1)}, {"against": ""})
]


def check_all(grade, text, finish="stop"):
    scores = [grade(kind, text, finish=finish, **fields) for kind, fields in FIELDS.items()]
    scores += [read_verdict(judge, Reply(text, finish)) for judge in JUDGES]
    for score in scores:
        assert 0 <= score.value <= 1 if score.status == Status.SCORED else score.value is None
        assert len(score.extracted or "") < 1000


@settings(max_examples=150)
@given(texts, st.sampled_from(["stop", "length", "refusal"]))
def test_any_reply_gets_a_status(grade, text, finish):
    check_all(grade, text, finish)


@given(
    st.sampled_from(sorted(set(FIELDS) - {"math"})), st.lists(texts, min_size=1, max_size=4), texts
)
def test_any_row_is_scored_or_refused_as_input(scorer, kind, values, reply):
    fields = {"target": "{{ values }}"}
    if kind == "choice":
        fields = {"options": "{{ values }}", "target": "{{ values[0] }}"}
    built = scorer(kind, **fields)
    try:
        expected = built.expect(Row(values=values), {})
    except InputError:
        return
    assert built.spell(expected)
    assert built.apply(expected, Reply(reply), str).status in (Status.SCORED, Status.UNPARSED)


@pytest.mark.parametrize(
    "piece",
    [
        "{",
        '{"answer":',
        "9",
        "1,",
        "\\",
        "\\boxed{",
        "*",
        "<think>",
        "</think>",
        " ",
        "Answer: ",
        "十",
    ],
)
@pytest.mark.parametrize("size", [25_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_reply_of_one_piece_gets_a_status(grade, piece, size):
    check_all(grade, "x" + piece * (size // len(piece.encode())) + "}")
