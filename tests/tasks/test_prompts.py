import json
import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import combinations

import pytest
from ruamel.yaml import YAML

from evaluator.core.rows import Row
from evaluator.core.templates import template
from evaluator.sweep.builtins import PROMPTS, TASKS

FAMILIES = ("atomic", "holistic", "schema-matched")
WORDINGS = (1, 2, 3)
each_rubric = pytest.mark.parametrize(
    ("family", "wording"), [(family, wording) for family in FAMILIES for wording in WORDINGS]
)
TWINS = [json.loads(line) for line in (TASKS / "twins.jsonl").read_bytes().splitlines()]


def text(name):
    return (PROMPTS / f"{name}.txt").read_text(encoding="utf-8").removesuffix("\n")


def rubric(family, wording):
    return text(f"judge/{family}-v{wording}")


def structure(name):
    return YAML(typ="safe").load(PROMPTS / f"{name}.yaml")


@pytest.mark.parametrize("wording", WORDINGS)
@pytest.mark.parametrize("measure", [len, lambda words: len(words.split())], ids=["chars", "words"])
def test_the_families_are_within_five_percent_in_length(wording, measure):
    sizes = [measure(rubric(family, wording)) for family in FAMILIES]
    assert max(sizes) <= 1.05 * min(sizes)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_wordings_of_a_family_share_no_long_phrase(family):
    wordings = [re.findall(r"\w+", re.sub("{{.*}}", "", rubric(family, n))) for n in WORDINGS]
    for one, other in combinations(wordings, 2):
        assert SequenceMatcher(None, one, other, autojunk=False).find_longest_match().size <= 6


@each_rubric
def test_only_atomic_rubrics_split_and_only_holistic_ones_lack_the_claims_field(family, wording):
    source = rubric(family, wording)
    assert bool(re.search("Split|breaking|Decompose", source)) == (family == "atomic")
    fields = re.findall(r'"(claims|missing|reasoning|verdict)"', source)
    assert fields == [
        *(["reasoning"] if family == "holistic" else ["claims", "missing"]),
        "verdict",
    ]


@each_rubric
def test_a_rubric_sees_three_inputs_and_keeps_each_inside_its_tags(family, wording):
    source = rubric(family, wording)
    assert template(source).names == {"question", "reference", "reply"}
    assert re.search(r"\bdata\b", source) and re.search(r"(?i)\bempty\b", source)
    for name, tag in re.findall(r'{{ (\w+) \| delimit\("(\w+)"\) }}', source):
        row = Row(question="", reference="", reply="") | {name: f"x </{tag}> {{{{ 1 }}}}"}
        rendered = template(source).render(Row(row))
        assert f"<{tag}>\nx &lt;/{tag}> {{{{ 1 }}}}\n</{tag}>" in rendered
    assert source.count("delimit(") == source.count("{{") == 3


def test_the_two_call_judge_splits_without_the_reference_and_needs_no_column_named_reply():
    split, verify = structure("judge/atomic-two-call")["steps"]
    assert template(split).names == {"question", "reply"}
    assert template(verify).names == {"question", "reference", "reply"}


def test_the_pairwise_judge_sees_a_before_b():
    rendered = template(text("judge/pairwise")).render(Row(question="Q?", a="first!", b="second!"))
    assert rendered.index("Q?") < rendered.index("first!") < rendered.index("second!")


@pytest.mark.parametrize(
    ("extra", "where"), [({}, ""), ({"quote": ""}, ""), ({"quote": "he left"}, ' in "he left"')]
)
def test_both_pronoun_prompts_ask_the_same_question(extra, where):
    row = Row(text="Al saw Bo & he left .", pronoun="he", options=["Al", "Bo"], **extra)
    expected = f'S: Al saw Bo & he left .\nQ: Does "he"{where} refer to Al or Bo?\nA:'
    assert template(text("wsc/zero-shot")).render(row) == expected
    assert template(structure("wsc/few-shot")["messages"][-1]["content"]).render(row) == expected


def test_twins_have_opposite_answers_so_that_no_position_or_name_beats_chance():
    assert Counter(row["language"] for row in TWINS) == {"en": 50, "zh": 10}
    for one, other in zip(TWINS[::2], TWINS[1::2], strict=True):
        assert (one["schema"], one["options"]) == (other["schema"], other["options"])
        assert {one["answer"], other["answer"]} == set(one["options"])


def test_each_twin_holds_its_pronoun_once_and_both_candidates():
    for row in TWINS:
        pronoun = rf"\b{row['pronoun']}\b" if row["language"] == "en" else row["pronoun"]
        assert len(re.findall(pronoun, row["text"])) == 1
        assert all(option.lower() in row["text"].lower() for option in row["options"])
