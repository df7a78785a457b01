"""What reaches the model, for each way of writing a prompt."""

import pytest

import evaluator
from evaluator import InputError


def sent(lab, rows, prompt, **task):
    lab.sweep(rows, task={"prompts": {"p": prompt}, "scorers": {}} | task)
    cells = evaluator.plan("sweep.yaml").to_json()["tasks"][0]["cells"]
    return [[(each["role"], each["content"]) for each in cell["messages"]] for cell in cells]


@pytest.mark.parametrize("prompt", ["<{{ q }}>", "{% if q %}<{{ q }}>{% endif %}"])
def test_data_is_never_rendered_or_escaped(lab, prompt):
    text = "{{ 7 * 7 }} {% raw %} 100%s <b>&\\n"
    assert sent(lab, [{"q": text}], prompt) == [[("user", f"<{text}>")]]


def test_a_column_is_found_whatever_its_case_and_spaces(lab):
    rows = [{" Best Answer ": "a", "Question": "q", "items": "i", "range": None}]
    prompt = '{{ question }} {{ row["best answer"] }} {{ row.items }}{{ range }}'
    assert sent(lab, rows, prompt) == [[("user", "q a i")]]


def test_a_prompt_file_is_found_beside_the_sweep_and_read_as_windows_saves_it(lab, monkeypatch):
    (lab.folder / "p.txt").write_bytes("é {{ n }}\r\nAnswer:\r\n".encode("utf-16"))
    lab.sweep(1, task={"prompts": {"p": {"file": "p.txt"}}})
    monkeypatch.chdir(lab.folder.parent)
    lab.run()
    assert lab.fake.requests[0].prompt == "é 0\nAnswer:"


def test_a_row_can_hold_the_chat(lab):
    chat = [{"role": role, "content": "{{ x }}"} for role in ("user", "assistant", "user")]
    prompt = {"messages": [{"role": "system", "content": "Be brief."}, "{{ chat }}"]}
    [messages] = sent(lab, [{"chat": chat}], prompt)
    assert messages == [("system", "Be brief."), *((each["role"], "{{ x }}") for each in chat)]
    with pytest.raises(InputError, match=r"rows.jsonl:1.*needs a list of messages"):
        sent(lab, [{"chat": "hello"}], prompt)


def test_vars_are_an_axis_and_let_builds_on_them(lab):
    task = {"vars": {"tone": ["low", "high"]}, "let": {"shown": "{{ tone | upper }}{{ n }}"}}
    assert sent(lab, 1, "{{ shown }}", **task) == [[("user", "LOW0")], [("user", "HIGH0")]]


def test_examples_are_drawn_by_the_seed_whatever_their_order_in_the_file(lab):
    prompt = {"text": "Double {{ n }}", "example_reply": "{{ n * 2 }}"}
    drawn = []
    for numbers in (range(10, 40), reversed(range(10, 40))):
        lab.rows([{"n": n} for n in numbers], "train.jsonl")
        drawn += sent(lab, 1, prompt, examples={"data": "train.jsonl", "count": 2})
    first, answer, *_, last = drawn[0]

    assert drawn[0] == drawn[1]
    assert [role for role, _ in drawn[0]] == ["user", "assistant"] * 2 + ["user"]
    assert int(answer[1]) == 2 * int(first[1].split()[1])
    assert last == ("user", "Double 0")


def test_examples_may_not_come_from_the_data_under_test(lab):
    with pytest.raises(InputError, match="another file or split"):
        sent(lab, 5, "{{ examples }} {{ n }}", examples={"data": "rows.jsonl", "count": 1})
