"""Pairs of features that the drawn sweeps of test_features_together.py do not reach."""

import io
import json
import time

import pytest
from PIL import Image

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from evaluator.fake.agent import play
from evaluator.report.history.edit import edit_line
from tests.lab import number_in
from tests.sandboxes import code_sweep, scores

EXACT = {"type": "exact", "target": "{{ text }}"}
OF_THE_SET = {
    "s": {"type": "bleu", "target": "{{ text }}"},
    "s/macro_f1": EXACT | {"metrics": ["macro_f1"]},
}


def sentence(n):
    return f"the {['cat', 'dog', 'hen'][n % 3]} sat on the mat"


def sentences(count):
    return [{"n": n, "text": sentence(n)} for n in range(count)]


@pytest.mark.parametrize("batch", [False, True])
def test_tasks_that_cannot_stop_early_run_in_full_beside_one_that_does(lab, caplog, batch):
    lab.script = lambda request: sentence(number_in(request) + (request.model == "b"))
    tasks = {
        "whole": {"scorers": {"s": OF_THE_SET["s"]}},
        "stops": {"scorers": {"s": EXACT}},
        "alone": {"scorers": {"s": EXACT}, "models": ["lab/a"]},
        "unscored": {},
    }
    lab.sweep(
        sentences(140),
        tasks=[
            {"name": name, "data": "rows.jsonl", "prompts": {"p": name + " {{ n }}"}, **fields}
            for name, fields in tasks.items()
        ],
        models=["lab/a", "lab/b"],
        lab={"batch": True},
        early_stop=True,
    )
    run = lab.run(batch=batch)
    report = run.report()
    assert run.complete
    rows = {name: len(list(run.rows(task=name))) for name in tasks}
    assert rows == {"whole": 280, "stops": 32, "alone": 140, "unscored": 280}
    assert [each["task"] for each in report.tasks if each["early_stop"]] == ["stops"]
    assert sum(each.prompt.startswith("stops") for each in lab.fake.requests) < 280
    assert '"whole" runs in full, since early stopping needs means over items' in caplog.text
    assert caplog.text.count("runs in full") == 3
    assert lab.new_calls(batch=batch) == 0


def test_reports_say_once_what_early_stopping_saved_and_that_it_can_overstate_an_edit(lab):
    lab.script = lambda request: sentence(number_in(request) + (request.model == "b"))
    task = {"data": "rows.jsonl", "prompts": {"p": "Say {{ n }}"}, "scorers": {"s": EXACT}}
    tasks = [task | {"name": name} for name in ("one", "two")]
    lab.sweep(sentences(40), tasks=tasks, models=["lab/a", "lab/b"], early_stop=True)
    assert lab.run().report().to_text().count("Early stopping saved") == 1
    lab.script = lambda request: sentence(number_in(request) + (request.model == "a"))
    lab.run(revision="2")
    assert "a version stopped early" in edit_line(lab.out)


@pytest.mark.parametrize("headline", OF_THE_SET)
def test_the_gate_and_the_history_compare_a_figure_of_the_whole_set(lab, headline):
    def run(revision, script):
        lab.script = lambda request: script(number_in(request))
        return lab.run(revision=revision)

    lab.sweep(sentences(60), task={"scorers": {"s": OF_THE_SET[headline]}, "headline": headline})
    run("1", lambda n: sentence(n + (n % 20 == 0)))
    run("2", lambda n: sentence(n + (n % 2 == 0)))
    [first], [second] = (each["results"] for each in evaluator.history(lab.out).versions)
    line = f"{headline} went from {first['estimate']:.1%} to {second['estimate']:.1%}, worse"
    assert line in edit_line(lab.out)
    gate = evaluator.gate(f"{lab.out}@1", lab.out)
    assert gate.outcome == "worse"
    assert gate.comparisons[0]["difference"] == pytest.approx(
        second["estimate"] - first["estimate"]
    )
    assert evaluator.gate(f"{lab.out}@2", f"{lab.out}@1")

    too_long = Fault(400, "The prompt is too long.", code="context_length_exceeded")
    run("3", lambda n: too_long if n % 3 == 0 else sentence(n))
    assert evaluator.gate(f"{lab.out}@1", lab.out).outcome == "worse"  # failures count as wrong


@pytest.mark.usefixtures("sandbox")
def test_reused_code_is_run_again_in_this_machines_sandbox(lab):
    code_sweep(lab, ["def add(a, b):\n    return a + b", "def add(a, b):\n    return a - b"])
    theirs = lab.run(out="alice")
    assert lab.new_calls(reuse=["alice"]) == 0
    assert scores(evaluator.load(lab.out)) == scores(theirs)
    assert [each["value"] for each in scores(theirs)] == [1, 0]


def test_a_tools_result_is_not_reused_after_a_reply_that_was_not(lab):
    def clock(n: int) -> int:
        return time.time_ns()

    def script(request):
        calls = [{"name": "clock", "arguments": {"n": n}} for n in range(3)]
        return Answer(tool_calls=calls) if len(request.messages) == 1 else "done"

    def run(out, task, **options):
        own = {"tools": [clock], "scorers": {"s": lambda row, reply: 1}, **task}
        sweep["tasks"][0] |= own
        return evaluator.run(sweep, out=out, progress=False, **options)

    lab.script = script
    lab.sweep(3)
    sweep = json.loads((lab.folder / "sweep.yaml").read_text())
    run("bob", {"max_turns": 1}, limit=1)  # which leaves a first turn whose tools have not run
    theirs, ours = run("alice", {"max_turns": 2}), run("bob", {}, reuse=["alice"])
    assert ours.complete
    results = [
        [{m["content"] for m in row["transcript"] if m["role"] == "tool"} for row in each.rows()]
        for each in (theirs, ours)
    ]
    assert sorted(len(a & b) for a, b in zip(*results, strict=True)) == [0, 3, 3]


def test_a_scripted_provider_is_called_live_since_its_batches_would_end_with_the_run(lab, caplog):
    (lab.folder / "model.py").write_text("def reply(request): return request.prompt.split()[-1]")
    lab.sweep(3, providers={"lab": {"script": "model.py:reply"}})
    assert lab.run(batch=True, wait=False).complete
    assert "could not keep a batch" in caplog.text


def test_a_recorded_model_is_refused_for_an_lm_eval_task_of_likelihoods(lab):
    scorer = {"type": "lm_eval", "task": "t", "metric": "acc", "filter": "none"}
    scorer |= {"aggregation": "mean", "code_hash": "0", "index": "index.json"}
    prompt = {"context": "Pick {{ n }}", "continuations": ["a", "b"]}
    models = ["lab/m", {"name": "old", "recorded": "{{ n }}"}]
    lab.sweep(2, task={"prompts": {"p": prompt}, "scorers": {"acc": scorer}}, models=models)
    with pytest.raises(InputError, match='likelihoods, and the recorded model "old" gives text'):
        lab.run()
    assert lab.fake.calls == 0


def test_cancelling_batches_calls_no_application(lab):
    asked = []
    sweep = {"providers": {"lab": lab.providers["lab"] | {"batch": True}}, "models": ["lab/m"]}
    sweep["tasks"] = [{"name": "say", "data": [{"n": 1}], "prompts": {"p": "Say {{ n }}"}}]
    options = {"out": lab.out, "progress": False}
    lab.fake.batches.held = True
    evaluator.run(sweep, batch=True, wait=False, **options)
    sweep["models"] += [
        {"name": "function", "function": lambda text: asked.append(text) or text},
        {
            "name": "service",
            "http": {"url": lab.fake.url() + "/${NOT_SET}", "body": "{{ prompt }}"},
        },
    ]
    assert not evaluator.run(sweep, cancel_batches=True, **options).complete
    assert (lab.fake.batches.created[0].state, asked) == ("cancelled", [])


def test_tools_and_applications_can_open_a_rows_image(lab):
    def width(row) -> str:
        with Image.open(row["file"]) as image:
            return str(image.width)

    Image.new("L", (7, 1)).save(file := io.BytesIO(), "PNG")
    task = {"data": [{"file": file.getvalue()}], "prompts": {"p": "How wide is it?"}}
    lab.script = play
    sweep = {
        "providers": lab.providers,
        "models": ["lab/m", {"name": "app", "function": width, "revision": "v2"}],
        "tasks": [
            task | {"name": "agent", "tools": [width], "models": ["lab/m"]},
            task | {"name": "application", "models": ["app"]},
        ],
    }
    rows = evaluator.run(sweep, out=lab.out, progress=False).rows()
    assert [(row["reply"], row.get("revision")) for row in rows] == [("7", None), ("7", "v2")]
