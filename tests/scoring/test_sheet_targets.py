"""Targets as people type them into a spreadsheet."""

import re

import pytest

from evaluator.core.errors import InputError
from tests.report.runs import recorded


def run_numbers(lab, pairs, **fields):
    rows = [{"n": n, "answer": target, "m": reply} for n, (target, reply) in enumerate(pairs)]
    scorer = {"type": "number", "target": "{{ answer }}", **fields}
    run = recorded(lab, rows, ["m"], task={"scorers": {"right": scorer}})
    return run.report().results[0]["estimate"]


@pytest.mark.parametrize("sure", ["1,5", "0,125", "1.234,567"])
@pytest.mark.parametrize("ambiguous", ["2,375", "1.200"])
def test_targets_with_both_readings_of_a_separator_are_refused(lab, sure, ambiguous):
    with pytest.raises(InputError, match=f'"{sure}".*"{ambiguous}".*decimal: comma'):
        run_numbers(lab, [(sure, "1"), (ambiguous, "1")])


def test_the_decimal_setting_decides_a_column_and_thousands_need_none(lab):
    pairs = [("0,125", "0.125"), ("2,375", "2,375"), ("12,250", "12.25"), ("1.200", "1200")]
    assert run_numbers(lab, pairs, decimal="comma") == 1
    assert run_numbers(lab, pairs, decimal="point") == 0.5
    assert run_numbers(lab, [("1,080", "1080"), ("1,450,000", "1450000"), ("2.5", "2.5")]) == 1


def test_a_decimal_comma_decides_for_replies_but_not_for_json(grade):
    assert grade("number", "Es sind 1.200.", target="1200", decimal="comma").value == 1
    assert grade("number", "2,375", target=2.375, decimal="comma").value == 1
    as_json = {"extract": {"json": "a"}, "decimal": "comma"}
    assert grade("number", '{"a": 2.375}', target="2,375", **as_json).value == 1


@pytest.mark.parametrize(
    ("target", "reply", "value"),
    [("7%", "0.07", 1), ("7%", "7", 1), ("7%", "7%", 1), ("7%", "0.07%", 0), ("0.5%", "50%", 0)],
)
def test_a_percentage_as_the_target_accepts_its_share(grade, target, reply, value):
    assert grade("number", reply, target=target).value == value


def test_a_letter_names_the_right_option_unless_it_is_an_options_text(grade):
    assert grade("choice", "Rome", options=["Oslo", "Rome"], target="B").value == 1
    assert grade("choice", "Oslo", options=["Oslo", "Rome"], target="b").value == 0
    assert grade("choice", "Rome", options=["B", "Rome"], target="B").value == 0


@pytest.mark.parametrize("options", ["{{ cell }}", "{{ both }}"])
def test_the_hint_for_a_position_works_when_filled_in(grade, options):
    row = {"cell": '["Oslo", "Rome"]', "both": ["Oslo", "Rome"], "Key": "1"}
    with pytest.raises(InputError) as caught:
        grade("choice", "Rome", options=options, target="{{ Key }}", row=row)
    (hint,) = re.findall(r"\{\{.*?\}\}", str(caught.value))
    from_zero = hint.replace("OPTIONS", "both").replace("COLUMN", "Key")
    from_one = from_zero.replace("| int", "| int - 1")
    assert grade("choice", "Rome", options=options, target=from_zero, row=row).value == 1
    assert grade("choice", "Oslo", options=options, target=from_one, row=row).value == 1
