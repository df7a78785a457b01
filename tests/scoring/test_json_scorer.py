import pytest

from evaluator.core.errors import InputError
from evaluator.trial.score import Status

TARGET = {"name": "Ann", "total": 1200, "note": None, "tags": ["a", "b"], "to": {"city": "Oslo"}}
FIELDS = ["name", "total", "note", "tags", "to.city"]


def test_the_score_is_the_share_of_right_fields(grade):
    reply = """Here: ```json
    {"Name": "ann", "total": "1,200", "tags": ["b", "a"], "to": {"city": "Oslo", "zip": 1},}
    ``` Use {"this": "form"}."""
    score = grade("json", reply, target=TARGET)
    assert score.value == 0.6
    assert score.parts == dict(zip(FIELDS, [1, 1, 0, 0, 1], strict=True))


@pytest.mark.parametrize(
    ("given", "wanted", "value"),
    [
        ("null", None, 1),
        ("None", None, 1),
        ('""', None, 0),
        ("null", "null", 0),
        ("true", 1, 0),
        ("1.0", 1, 1),
        ("7", "007", 0),
        ("12.5", "12.50", 1),
        ('"1.1"', "1.10", 0),
        ("[]", [], 1),
        ('"a"', ["a"], 0),
        ('[{"n": 1}]', [{"n": 1}], 1),
        ('"5\'7" tall"', "5'7\" tall", 1),
    ],
)
def test_values_are_compared_by_kind(grade, given, wanted, value):
    row = {"expected": {"x": wanted}}
    assert grade("json", f'{{"x": {given}}}', target="{{ expected }}", row=row).value == value


@pytest.mark.parametrize("target", ["{{ json }}", "{{ python }}", {"n": "{{ n }}"}])
def test_a_target_is_a_cell_or_a_mapping_of_templates(grade, target):
    row = {"json": '{"n": 1}', "python": "{'n': 1}", "n": 1}
    assert grade("json", '{"n": 1}', target=target, row=row).parts == {"n": 1}


@pytest.mark.parametrize(
    ("reply", "finish", "status"),
    [("Ann", "stop", Status.UNPARSED), ('{"to": {"city": "Oslo"}, "n', "length", Status.TRUNCATED)],
)
def test_a_reply_without_an_object_still_names_the_fields(grade, reply, finish, status):
    score = grade("json", reply, finish=finish, target=TARGET)
    assert (score.status, score.parts) == (status, dict.fromkeys(FIELDS))


def test_equal_objects_vote_together(grade):
    replies = ['{"a": 1, "b": "X"}', '{"b": "x", "a": 1.0}', '{"a": 1, "b": "y"}']
    first, same, other = (grade("json", each, target={"a": 1, "b": "z"}).vote for each in replies)
    assert first == same != other


@pytest.mark.parametrize("target", [[1], "Ann", {}, None])
def test_a_target_must_be_an_object_with_fields(grade, target):
    with pytest.raises(InputError, match=r"needs an object|empty target"):
        grade("json", "{}", target=target)
