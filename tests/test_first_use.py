"""What a new user reads after the usual first steps and mistakes."""

import json
import re
import sys

import pytest
from typer.testing import CliRunner

import evaluator
from evaluator.cli import build_app, starting
from evaluator.core.errors import InputError
from evaluator.core.layout import wrapped
from evaluator.fake import Fault
from tests.tasks.hub_copies import write_repository

EXACT = {"type": "exact", "target": "{{ n }}"}


def run_with(lab, *, model="lab/m", on_start=lambda folder, status: None, **task):
    """Run a sweep of three rows that may hold callables."""
    rows = [{"n": n} for n in range(3)]
    own = {"name": "say", "data": rows, "prompts": {"plain": "Say {{ n }}"}} | task
    sweep = {"models": [model], "providers": lab.providers, "tasks": [own]}
    return evaluator.api.run_watched(sweep, {"out": lab.out}, on_start, progress=False)


def python(function):
    return {"type": "python", "function": function}


def unwrapped(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize(
    ("fields", "home"),
    [
        ({"temperature": 0}, "`params`"),
        ({"task": {"max_tokens": 5}}, "`params`"),
        ({"base_url": "http://127.0.0.1:1"}, "`providers`"),
        ({"prompts": {}}, "`tasks`"),
    ],
)
def test_a_field_at_the_wrong_level_is_told_where_it_belongs(lab, fields, home):
    lab.sweep(2, **fields)
    with pytest.raises(InputError, match=f"belongs under {home}"):
        lab.run()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("lab/a,lab/b", "Write --model lab/a --model lab/b"),
        ("mine, lab/b", "Write --model mine --model lab/b"),
        ("app.py:answer", "a function goes in the sweep's `models`"),
        ("mien", 'Did you mean "mine"'),
    ],
)
def test_a_model_option_that_names_no_one_model_gets_its_fix(lab, name, advice):
    lab.sweep(2, models=[{"name": "mine", "model": "lab/m"}])
    with pytest.raises(InputError, match=advice):
        lab.run(models=[name])


def test_data_or_a_run_folder_in_place_of_the_sweep_is_named_as_such(lab):
    lab.sweep(2)
    lab.run()
    with pytest.raises(InputError, match="is data, and not a sweep"):
        evaluator.plan(lab.folder / "rows.jsonl")
    with pytest.raises(InputError, match="is a run folder"):
        evaluator.plan(lab.out)
    with pytest.raises(InputError, match=r"Did you mean .*sweep\.yaml"):
        evaluator.plan(lab.folder)


def test_another_sweep_of_the_same_name_is_warned_of_the_shared_folder(lab, monkeypatch, caplog):
    monkeypatch.chdir(lab.folder)
    lab.sweep(2)
    lab.run()
    evaluator.plan("sweep.yaml")
    lab.sweep(task={"name": "other"})
    evaluator.plan("sweep.yaml", out=lab.out)
    assert "other tasks" not in caplog.text
    evaluator.plan("sweep.yaml")
    assert "holds a run of other tasks (say)" in caplog.text


def test_a_starter_in_its_own_folder_is_given_its_own_run_folder(tmp_path, capsys):
    starting.init("app", str(tmp_path / "desk"))
    assert capsys.readouterr().err.endswith("sweep.yaml --out runs/desk\n")


def test_a_terminal_gets_the_tasks_without_their_facts(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    starting.list_()
    printed = capsys.readouterr().out
    assert set(evaluator.catalogue()["tasks"]) <= set(printed.split())
    assert printed.count("\n") < 100


@pytest.mark.parametrize("command", ["init", "list", "view", "import"])
def test_a_usage_line_has_no_doubled_marks(command):
    printed = CliRunner().invoke(build_app(), [command, "--help"]).stdout
    assert not re.search(r"\[\[|\.\.\.\W?\.\.\.", re.search("Usage:.*", printed)[0])


def test_scorers_that_share_a_call_are_counted_once(lab):
    def right(row, reply):
        return 1

    counts = []

    def note(folder, status):
        counts.append({lane.lane: lane.wanted for lane in status.lanes})

    scorers = {"a": python(right), "b": python(right), "c": python(lambda row, reply: 0)}
    run_with(lab, scorers=scorers, on_start=note)
    scorers = dict.fromkeys("ab", python(lambda row, reply: 0.5))
    run_with(lab, scorers=scorers, on_start=note)
    assert counts == [{"lab/m": 3, "python": 6}, {"lab/m": 0, "python": 3}]


@pytest.mark.parametrize("scorer", [lambda row, reply: 1 / 0, lambda row, reply: 1e99])
def test_retry_failed_is_advised_only_after_a_failed_call(lab, scorer):
    run_with(lab, scorers={"s": python(scorer)})
    assert "a scorer failed on some rows" in unwrapped(evaluator.status(lab.out))
    assert "--retry-failed" not in unwrapped(evaluator.status(lab.out))
    lab.script = lambda r: Fault(400, "too long") if r.prompt == "New 1" else "1"
    run_with(lab, scorers={"s": python(scorer)}, prompts={"plain": "New {{ n }}"})
    assert "--retry-failed" in unwrapped(evaluator.status(lab.out))


def test_a_scorer_that_reads_nothing_is_suspected(lab):
    report = run_with(lab, scorers={"s": python(lambda row, reply: None)}).report()
    assert "Most rows are unparsed" in unwrapped(report)


def test_an_applications_report_has_no_column_of_unknown_tokens(lab):
    model = {"name": "mine", "function": lambda prompt: prompt[-1]}
    report = str(run_with(lab, model=model, scorers={"s": EXACT}).report())
    assert "Latency" in report
    assert "Tokens" not in report


def test_the_headlines_slices_stand_under_its_own_heading(lab):
    rows = [{"n": n, "kind": n % 2} for n in range(4)]
    lab.sweep(rows, task={"slices": ["kind"], "scorers": {"first": EXACT, "second": EXACT}})
    report = str(lab.run().report())
    assert report.index("say: first") < report.index("Scores by kind") < report.index("say: second")


def test_a_p_value_is_never_split_between_lines():
    for width in range(12, 30):
        lines = wrapped("A beats B (p = 0.004), C (p < 0.001).", width=width).split("\n")
        assert " ".join(lines) == "A beats B (p = 0.004), C (p < 0.001)."
        assert not any(re.search(r"\bp( [=<])?$", line) for line in lines)


def test_loading_a_dataset_draws_no_bars_in_a_log(lab, capfd):
    import datasets

    folder = write_repository(lab.folder / "copy", "math-500")
    (lab.folder / "sweep.yaml").write_text(
        json.dumps({"models": ["vllm/m"], "tasks": ["math-500"]})
    )
    assert evaluator.plan(lab.folder / "sweep.yaml", data=str(folder), out=lab.out).calls == 2
    assert "examples" not in capfd.readouterr().err
    assert not datasets.are_progress_bars_disabled()


def test_a_column_that_an_example_lacks_is_not_blamed_on_the_item(lab):
    lab.rows([{"number": 7}], "solved.jsonl")
    prompt = "{% for each in examples %}{{ each.n }}{% endfor %} {{ n }}"
    lab.sweep(2, task={"examples": {"data": "solved.jsonl", "count": 1}, "prompts": {"p": prompt}})
    with pytest.raises(InputError, match=r"an example lacks.*examples' columns: number"):
        lab.run()
