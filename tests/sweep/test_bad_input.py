"""A mistake is reported before any call, with its place and its fix, and nothing is written."""

import json

import pytest

import evaluator
from evaluator import InputError

SWEEP = """\
models:
  - lab/m
providers:
  lab:
    base_url: URL
params:
  temperature: 0
tasks:
  - name: say
    data: rows.jsonl
    id: code
    prompts:
      plain: "Say {{ n }}"
    scorers:
      accuracy: {type: exact, target: "{{ n }}"}
"""
ROWS = [{"code": f"c{n}", "n": n} for n in range(3)]


def refusal(lab, sweep=SWEEP, rows=ROWS, **options):
    lab.rows(rows)
    (lab.folder / "sweep.yaml").write_text(sweep.replace("URL", lab.fake.url()))
    with pytest.raises(InputError) as raised:
        evaluator.run("sweep.yaml", **options)
    assert lab.fake.calls == 0
    assert not (lab.folder / "runs").exists()
    return str(raised.value)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ("models:", "modles:", 1, 'Did you mean "models"?'),
        ("lab/m", "m", 2, "provider/model"),
        ("lab/m", "lba/m", 2, 'Did you mean "lab"?'),
        ("lab/m", "opnai/m", 2, 'Did you mean "openai"?'),
        ("- lab/m", "- lab/m\n  - lab/m", 3, "a `name` of its own"),
        ("base_url: URL", "base_url: URL\n    rpm: fast", 6, "number"),
        ("base_url: URL", "base_url: URL\n    api_key_env: UNSET_KEY", 2, "UNSET_KEY"),
        ("temperature", "temprature", 7, 'Did you mean "temperature"?'),
        ("rows.jsonl", "row.jsonl", 9, 'Did you mean "rows.jsonl"?'),
        ("id: code", "id: cod", 9, 'Did you mean "code"?'),
        ("id: code", "cluster: topic", 9, "Columns: code, n."),
        ("id: code", "prepare: absent.py:build", 9, "absent.py"),
        ("Say {{ n }}", "Say {{ number }}", 13, "Columns: code, n."),
        ("Say {{ n }}", "Say {{ n }", 13, "not a valid template"),
        ("Say {{ n }}", "{{ n.__class__.__mro__ }}", 13, "unsafe"),
        ('"Say {{ n }}"', "{{ n }}", 13, "quotes"),
        ('"Say {{ n }}"', "{file: absent.txt}", 13, "absent.txt"),
        ("type: exact", "type: exakt", 15, 'Did you mean "exact"?'),
        ('target: "{{ n }}"', 'target: "{{ gold }}"', 15, 'needs "gold"'),
        (', target: "{{ n }}"', "", 15, '"target" is missing'),
        ("id: code", "models: [lab/n]", 11, 'Did you mean "lab/m"?'),
        ("params:", "report: {pass_at: 2}\nparams:", 6, "raise repeats"),
        ("tasks:", "tasks:\n  - wsc237", 9, 'Did you mean "wsc273"?'),
    ],
)
def test_a_mistake_in_the_sweep_names_its_line(lab, right, wrong, line, said):
    message = refusal(lab, SWEEP.replace(right, wrong))
    assert message.startswith(f"sweep.yaml:{line}:")
    assert said in message


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"code": "c1", "n": 7}, 'has the id "c1", as rows.jsonl:2 does'),
        ({"code": "", "n": 7}, "is empty"),
        ({"code": "c9", "n": " "}, "empty"),
        ({"code": "c9"}, 'needs "n"'),
    ],
)
def test_a_mistake_in_the_last_row_is_named_before_the_first_call(lab, row, said):
    message = refusal(lab, rows=[*ROWS, row])
    assert "rows.jsonl:4" in message
    assert said in message


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"limit": 0}, "greater than 0"),
        ({"repeats": -1}, "greater than 0"),
        ({"budget_usd": float("nan")}, "finite"),
        ({"params": {"max_token": 5}}, 'Did you mean "max_tokens"?'),
        ({"models": ["gpt"]}, "provider/model"),
        ({"modles": ["lab/m"]}, 'Did you mean "models"?'),
    ],
)
def test_a_bad_option_is_named(lab, options, said):
    assert said in refusal(lab, **options)


def test_the_command_exits_with_2_and_no_traceback(lab):
    failed = lab.command("run", "wsc237", expect=2)
    assert failed.stderr.startswith('error: "wsc237" is neither a sweep file nor a built-in task.')
    assert not failed.stdout


@pytest.mark.parametrize("name", ["notes.txt", "run.json"])
def test_a_folder_that_holds_something_else_is_left_alone(lab, name):
    lab.sweep(2)
    lab.out.mkdir(parents=True)
    (lab.out / name).write_text("{}")
    with pytest.raises(InputError, match="not a run folder"):
        lab.run()
    assert [(each.name, each.read_text()) for each in lab.out.iterdir()] == [(name, "{}")]


def test_a_mistake_leaves_an_earlier_run_as_it_was(lab):
    lab.sweep(2)
    before = lab.run().report().to_json()
    lab.sweep(task={"prompts": {"plain": "{{ absent }}"}})
    with pytest.raises(InputError):
        lab.run()
    assert evaluator.load(lab.out).report().to_json() == before


def test_a_folder_of_a_newer_format_is_refused_untouched(lab):
    lab.sweep(2)
    lab.run()
    manifest = lab.out / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))

    def contents():
        return {file: file.read_bytes() for file in lab.out.rglob("*") if file.is_file()}

    before = contents()
    for attempt in (lab.run, lambda: evaluator.load(lab.out)):
        with pytest.raises(InputError, match=r"format 99.*Upgrade"):
            attempt()
    assert contents() == before


def test_forgotten_braces_are_warned_of(lab, caplog):
    scorers = {"accuracy": {"type": "exact", "target": "n"}}
    lab.sweep(3, task={"prompts": {"plain": "Say {n}"}, "scorers": scorers})
    evaluator.plan("sweep.yaml")
    assert "is the same for every row" in caplog.text
    assert 'write "{{ n }}"' in caplog.text


def test_a_field_that_was_left_empty_is_named(lab):
    message = refusal(lab, SWEEP.replace(' "Say {{ n }}"', ""))
    assert "sweep.yaml:13: tasks[0].prompts.plain: has no value" in message


def test_a_mistake_in_a_model_is_placed_where_the_model_was_written(lab):
    lab.sweep(2, models=["lab/m", "opneai/second"])
    with pytest.raises(InputError, match=r"^--model: .*antropic"):
        lab.run(models=["antropic/claude"])
    with pytest.raises(InputError, match=r"sweep\.yaml:4: .*opneai"):
        lab.run(models=["opneai/second"])
