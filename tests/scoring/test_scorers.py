import pytest

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.trial.score import Status

KINDS = {
    "exact": {"target": "18"},
    "contains": {"target": "18"},
    "number": {"target": 18},
    "choice": {"target": "18", "options": ["17", "18"]},
    "f1": {"target": "18"},
    "recall": {"target": [["18"]]},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("reply", "finish", "status"),
    [
        ("", "stop", Status.UNPARSED),
        (" \n", "stop", Status.UNPARSED),
        ("", "length", Status.TRUNCATED),
        ("<think>It is 18", "length", Status.TRUNCATED),
        ("Let me work this", "length", Status.TRUNCATED),
        ("I will not help with that.", "refusal", Status.REFUSED),
        ("Answer: 18\nThe reason is", "length", Status.SCORED),
    ],
)
def test_the_status_says_why_no_answer_was_read(grade, kind, reply, finish, status):
    score = grade(kind, reply, finish=finish, **KINDS[kind])
    assert score.status == status
    assert (score.value is None) == (score.note is not None) == (status != Status.SCORED)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("extract", [{"json": "result"}, {"regex": r'"result": "(\d+)"'}])
def test_any_scorer_reads_only_the_extracted_part(grade, kind, extract):
    fields = {"extract": extract, **KINDS[kind]}
    assert grade(kind, '{"result": "18", "draft": "17"}', **fields).value == 1
    assert grade(kind, '{"result": "17", "draft": "18"}', **fields).value == 0
    assert grade(kind, '{"result": "18"} As I', finish="length", **fields).value == 1
    assert grade(kind, "18", **fields).status == Status.UNPARSED
    assert grade(kind, '{"result": "18', finish="length", **fields).status == Status.TRUNCATED


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", ["", "  ", None, float("nan")])
def test_an_empty_target_is_an_error_in_the_data(scorer, kind, target):
    built = scorer(kind, **KINDS[kind] | {"target": "{{ gold }}"})
    with pytest.raises(InputError, match=r"^has an empty target"):
        built.expect(Row(gold=target), {})


def test_bad_settings_are_refused_before_any_row(scorer):
    with pytest.raises(InputError, match="regex that is not valid"):
        scorer("exact", target="x", extract={"regex": "("})
    with pytest.raises(InputError, match="not a valid template"):
        scorer("exact", target=["{{ x"])


def test_fields_see_columns_and_names(scorer):
    built = scorer("exact", target=["{{ city }}", "{{ other }}", 7, "{{ blank }}"])
    assert (
        built.spell(built.expect(Row(City="Paris", blank=""), {"other": "Rome"}))
        == "Paris | Rome | 7"
    )
    with pytest.raises(InputError, match='needs "city"'):
        built.expect(Row(), {})


@pytest.mark.parametrize("kind", KINDS)
def test_a_plain_answer_does_not_render_the_question(scorer, kind):
    built = scorer(kind, **KINDS[kind])
    assert built.apply(built.expect(Row(), {}), Reply("18"), pytest.fail).value == 1
    assert built.binary == (kind not in ("f1", "recall"))


@pytest.mark.parametrize(
    ("reply", "target", "value"),
    [
        (" new  york\n", "New York", 1),
        ('**"Paris"**.', "Paris", 1),
        ("It lies on the Seine.\nAnswer: Paris", "Paris", 1),
        ("The answer is Paris. It lies on the Seine.", "Paris", 1),
        ("The answer is St. Louis.", "St. Louis", 1),
        (r"\boxed{\text{Paris}}", "Paris", 1),
        ("Answer: Paris\nAnswer: Rome", "Paris", 0),
        ("Paris or Rome", "Paris", 0),
        ("Not Paris", "Paris", 0),
        ("STRASSE", "Straße", 1),
        ("Cafe\u0301", "Café", 1),
        ("C", "C++", 0),
        ("5", "-5", 0),
        ("5", "5!", 0),
        ("7", "007", 0),
        ("a", "a*", 0),
        ("?", "!", 0),
        ("True", True, 1),
        ("NYC", '["New York", "NYC"]', 1),
        ("1", "[1, 2]", 0),
        ("[1, 2]", "[1, 2]", 1),
        ("箱子。", "箱子", 1),
        ("奖杯", "箱子", 0),
    ],
)
def test_exact_forgives_only_decoration(grade, reply, target, value):
    assert grade("exact", reply, target=target).value == value


@pytest.mark.parametrize("kind", ["exact", "contains"])
def test_case_can_be_made_to_count(grade, kind):
    assert grade(kind, "paris", target="Paris", ignore_case=False).value == 0
    assert grade(kind, "Paris", target="Paris", ignore_case=False).value == 1


def test_equal_answers_are_extracted_alike(grade):
    replies = ["Rome", "rome.", "**ROME**", "Answer: Rome", "The answer is Rome."]
    assert {grade("exact", reply, target="Paris").extracted for reply in replies} == {"rome"}


@pytest.mark.parametrize(
    ("reply", "target", "value"),
    [
        ("JOE's uncle", "Joe", 1),
        ("Not Joe", "Joe", 1),
        ("The ball", "The large ball", 0),
        ("the **large** ball", "the large ball", 0),
        ("<think>Joe</think>Ann", "Joe", 0),
        ("奖杯", "箱子", 0),
        ("是箱子", ["盒子", "箱子"], 1),
    ],
)
def test_contains_is_the_bare_substring_rule(grade, reply, target, value):
    assert grade("contains", reply, target=target).value == value


@pytest.mark.parametrize(
    ("reply", "target", "value"),
    [
        ("The Eiffel Tower!", "eiffel tower", 1),
        ("tower in Paris", "Eiffel Tower", 0.4),
        ("tower tower", "tower", 2 / 3),
        ("Answer: the U.S.", ["America", "US"], 1),
        ("棕色的箱子", "箱子", 4 / 7),
        ("奖杯", "箱子", 0),
        ("नई दिल्ली", "दिल्ली", 2 / 3),
        ("A", "a", 1),
        ("1.5", "15", 0),
    ],
)
def test_f1_is_the_overlap_with_the_closest_reference(grade, reply, target, value):
    assert grade("f1", reply, target=target).value == pytest.approx(value)


@pytest.mark.parametrize(
    "target", [[["Rome", "Roma"], ["Oslo", ""], [""], []], '[["Rome", "Roma"], "Oslo"]']
)
def test_recall_is_the_share_of_things_named(grade, target):
    assert grade("recall", "ROMA and Lima", target=target)[1:3] == (0.5, "Rome")


def test_recall_needs_a_list(grade):
    with pytest.raises(InputError, match="needs a list as its target"):
        grade("recall", "Rome", target="Rome; Oslo")


@pytest.mark.parametrize(
    ("reply", "target", "value"),
    [
        ("1/2", "12", 0),
        ("3-4", "34", 0),
        ("1:30", "130", 0),
        ("1,200", "1200", 1),
        ("1/2.", "1/2", 1),
        (r"It lies north, so \boxed{Oslo}.", "Oslo", 1),
    ],
)
def test_f1_keeps_the_signs_inside_a_number(grade, reply, target, value):
    assert grade("f1", reply, target=target).value == value


@pytest.mark.parametrize("reply", ["paris", "Paris.", " Paris", "Paris\n", "Answer: Paris"])
def test_strict_forgives_nothing(grade, reply):
    assert grade("exact", reply, target="Paris", strict=True).value == 0
    assert grade("exact", reply, target=reply, strict=True).value == 1


@pytest.mark.parametrize("target", [[1, 2], "[1, 2]"])
def test_a_field_that_is_a_list_is_compared_by_value(grade, target):
    fields = {"target": target, "extract": {"json": "answer"}}
    assert grade("exact", '{"answer": [1, 2]}', **fields).value == 1
    assert grade("exact", '{"answer": [2, 1]}', **fields).value == 0
    assert grade("number", '{"answer": [1, 2]}', **fields | {"target": 1.2}).value is None


@pytest.mark.parametrize("kind", ["exact", "number", "choice", "f1"])
@pytest.mark.parametrize(
    ("reply", "value"),
    [
        (r"\boxed{17} or \boxed{18}", None),
        (r"$x = \boxed{17}$, or maybe $x = \boxed{18}$.", None),
        (r"\[ \boxed{18} \quad \text{or} \quad \boxed{17} \]", None),
        (r"\boxed{18} or \boxed{18}", 1),
        (r"\boxed{17} no wait \boxed{18}", 1),
        (r"Not 17. \[ \text{Answer: } 18 \]", 1),
        ("Not 17. <|begin_of_box|>18<|end_of_box|>", 1),
        ("<seed:think>17?</seed:think>18", 1),
    ],
)
def test_the_last_mark_counts_unless_it_is_one_of_several(grade, kind, reply, value):
    assert grade(kind, reply, **KINDS[kind]).value == value


@pytest.mark.parametrize("kind", ["number", "choice"])
@pytest.mark.parametrize(
    "ending",
    ["I cannot provide an answer.", "There is not enough information.", "I'm unable to decide."],
)
def test_a_reply_that_declines_earns_nothing_for_a_mention(grade, kind, ending):
    assert grade(kind, f"Some name 18. {ending}", **KINDS[kind]).status == Status.UNPARSED
    assert grade(kind, f"{ending} Answer: 18", **KINDS[kind]).value == 1
