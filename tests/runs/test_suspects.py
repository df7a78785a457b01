"""Rows that are probably mistakes are named before any call."""

import shutil

import pytest

import evaluator

QUESTIONS = "q,a\nOne and one?,2\nTwo and two?,4\nThree and one?,4\nFive and none?,5\n"
TASK = {"data": "rows.csv", "scorers": {"accuracy": {"type": "exact", "target": "{{ a }}"}}}


@pytest.fixture
def warnings(lab, caplog):
    def plan(table, prompt="{{ q }}", **task):
        (lab.folder / "rows.csv").write_text(table)
        lab.sweep(task=TASK | {"prompts": {"plain": prompt}} | task)
        evaluator.plan("sweep.yaml")
        return "\n".join(each for each in caplog.messages if each.startswith("sweep.yaml:"))

    return plan


@pytest.mark.parametrize("label", ["Total", "TOTALS:", "Sum", "Gesamt", "合计"])
def test_a_row_of_totals(warnings, label):
    assert "rows.csv:6 looks like a row of totals" in warnings(f"{QUESTIONS}{label},15\n")


@pytest.mark.parametrize("prompt", ["{{ q }}", "{{ row.q }}", "{{ q }} Is it {{ a }}?"])
def test_an_empty_question(warnings, prompt):
    assert '"q" is empty in rows.csv:6' in warnings(f"{QUESTIONS} ,15\n", prompt)


def test_an_optional_column_and_a_question_about_a_total_are_no_mistakes(warnings):
    table = "q,hint,a\nOne?,,1\nTwo?,even,2\nThree?,,3\nWhat is the total?,,6\n"
    assert warnings(table, "{{ q }} {{ hint }}") == ""


@pytest.mark.parametrize(
    "prompt",
    [
        {"text": "{{ q }}", "example_reply": "{{ a }}"},
        "{% for each in examples %}{{ each.q }} {{ each.a }}\n{% endfor %}{{ q }}",
    ],
)
def test_an_example_is_never_shown_with_its_own_item(lab, warnings, prompt):
    (lab.folder / "shots.csv").write_text("id,q,a\n7,Two and two?,4\n8,Nine and none?,9\n")
    said = warnings(QUESTIONS, prompt, examples={"data": "shots.csv", "count": 2})
    assert "rows.csv:3 is also a few-shot example" in said
    lab.script = lambda request: "4"
    lab.run()
    for request in lab.fake.requests:
        text = " ".join(message["content"] for message in request.messages)
        assert (text.count("Two and two?"), text.count("Nine and none?")) == (1, 1)
    assert lab.fake.calls == 4


def test_reading_a_folder_needs_no_data_file_and_warns_of_nothing(lab, caplog):
    rows = [{"n": 1}, {"n": 2}, {"n": "Total"}]
    lab.script = lambda request: "1"
    lab.sweep(task={"data": rows})
    lab.run()
    assert "row of totals" in caplog.text
    caplog.clear()
    shutil.rmtree(lab.out / "checkpoint")
    assert len(list(evaluator.load(lab.out).rows())) == 3
    assert not caplog.text
