import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.scoring.reading.extract import Extractor
from evaluator.scoring.reading.json_text import json_field
from evaluator.sweep.scorers import Extract
from evaluator.trial.reasoning import without_reasoning


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("<think>Answer: A</think> Answer: C", "Answer: C"),
        ("<think>Answer: A", ""),
        ("Answer: A</think>C", "C"),
        ("<Thinking>a</Thinking>B <think>c</think>D<think>e", "B D"),
        ("[THINK]A[/THINK]C", "C"),
        ("<|channel|>analysis<|message|>A<|end|><|channel|>final<|message|>C", "C"),
        ("<seed:think>Rome?</seed:think>Oslo", "Oslo"),
        ("Rome?</mm:think>Oslo<|im_end|>", "Oslo"),
        ("<|begin_of_thought|>A<|end_of_thought|><|begin_of_solution|>C<|end_of_solution|>", "C"),
        ("<|START_THINKING|>A<|END_THINKING|><|START_RESPONSE|>C<|END_RESPONSE|>", "C"),
        ("<|channel>thought\nA<channel|>C", "C"),
        ("Steps: A\n[BEGIN FINAL RESPONSE]\nC\n[END FINAL RESPONSE]", "C"),
        ("analysisIt may be A.assistantfinalC", "C"),
        ("analysis of [A]", "analysis of [A]"),
        (" 1 < 2 ", " 1 < 2 "),
        ('{"reason": "it has a <think> tag"}', '{"reason": "it has a <think> tag"}'),
    ],
)
def test_reasoning_is_removed(reply, kept):
    assert without_reasoning(reply) == kept


@pytest.mark.parametrize(
    "reply",
    [
        '{"why": "listed [x, ] twice", "verdict": "yes"}',
        '```json\n{"why": "listed [x, ] twice", "verdict": "yes"}\n```',
        'For the set {1, 2}: {"verdict": "yes"} and that is {all}.',
        '{"why": "two\nlines, \\(x\\) and a } sign", "verdict": "yes",}',
        '{"why": "it says "no" twice", "verdict": "yes"}',
        "{'why': \"it's so\", 'verdict': 'yes'}",
        '{"Verdict": "yes"}',
        """{"why": "She is 5'7" tall.", "verdict": "yes"}""",
        '{"why": "a 3" nail", "verdict": "yes", "more": "a 2" one"}',
        "{'why': 'it's so', 'verdict': 'yes'}",
        '{"why": "it holds {"x": "1", "verdict": "no"} too", "verdict": "yes"}',
        '{"why": 1, // a "note, {\n "verdict": "yes"}',
        '{"verdict": "yes"\n"why": "no comma"}',
        '{"verdict": "yes" // sure\n}',
        '{"verdict": "no"} On reflection: {"verdict": "yes"} {"other": 1}',
        '{"verdict": "yes", "claims": [{"verdict": "no"},]}',
        '```\n{"verdict": "no"\n```\nMended:\n```\n{"verdict": "yes"}\n```',
    ],
)
def test_a_field_is_read_despite_what_surrounds_it(reply):
    assert json_field(reply, "verdict") == "yes"


@pytest.mark.parametrize(
    "reply",
    [
        '{"verdict": "ye',
        '{"verdict": "yes", "why": "it {is} cu',
        '{"claims": [{"verdict": "yes"}], "verdict": "n',
        '{"claims": [{"verdict": "yes"}]}',
        '[{"verdict": "yes"}, {"verdict": "no"}]',
        '{"verdict": "yes"} No: {"verdict": "n',
        '{"why": "it holds {\\"verdict\\": \\"yes\\"}"}',
        '{"verdict": null}',
        "verdict: yes",
    ],
)
def test_cut_off_nested_and_quoted_fields_are_not_read(reply):
    assert json_field(reply, "verdict") is None


def test_dots_reach_into_objects_and_values_come_as_text():
    assert json_field('{"a": {"b": 1.5}}', "a.b") == "1.5"
    assert json_field('{"a": {"b": [true, 2]},}', "a.b") == "[true,2]"
    assert json_field('{"a": 1,000}', "a") == "1,000"
    assert json_field('{"a": "text"}', "a.b") is None


@pytest.mark.parametrize("flaw", ["", ","])
def test_a_path_reaches_into_lists(flaw):
    reply = '{"items": [{"sku": "a", "n": [1,2]}, {"sku": "b"}]' + flaw + "}"
    paths = ["items.0.sku", "items.-1.sku", "items.0.n.1", "items.2.sku", "items.sku"]
    assert [json_field(reply, path) for path in paths] == ["a", "b", "2", None, None]
    assert json_field('[{"sku": "a"}, {"sku": "b"}' + flaw + "]", "1.sku") == "b"


@given(st.text(), st.text(), st.sampled_from(["{}", "```json\n{}\n```", "{{x}} {} {{y}}"]))
def test_a_field_comes_back_unchanged(why, verdict, frame):
    reply = frame.format(json.dumps({"why": why, "verdict": verdict}))
    assert json_field(reply, "verdict") == verdict


@given(st.text(), st.data())
def test_no_cut_of_an_object_has_its_field(why, data):
    whole = json.dumps({"claims": [{"verdict": "no"}], "verdict": "yes", "why": why})
    assert json_field(whole[: data.draw(st.integers(0, len(whole) - 1))], "verdict") is None


@pytest.mark.parametrize(
    ("regex", "part"), [(r"\d+", "22"), (r"(\w)=\d", "b"), (r"(z)|b=(\d)", "2"), (r"\d*", "22")]
)
def test_the_last_match_of_a_regex_counts(regex, part):
    assert Extractor(Extract(regex=regex)).find("a=1 b=22.").text == part
