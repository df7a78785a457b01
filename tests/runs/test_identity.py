"""What makes a call new, and what does not."""

import json
import shutil
from unittest import mock

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer
from evaluator.sweep import builtins
from evaluator.trial.reasoning import as_formerly_quoted
from tests.lab import PROMPT


def reversed_keys(value):
    if isinstance(value, dict):
        return {name: reversed_keys(value[name]) for name in reversed(value)}
    return [reversed_keys(each) for each in value] if isinstance(value, list) else value


def test_limits_keys_names_and_the_order_of_fields_make_no_new_call(lab, monkeypatch):
    monkeypatch.setenv("OLD", "first")
    monkeypatch.setenv("NEW", "second")
    body = {"a": 1, "b": {"c": 2, "d": 3}}
    lab.sweep(5, lab={"api_key_env": "OLD"}, params={"temperature": 0, "extra_body": body})
    assert lab.new_calls() == 5
    lab.sweep(
        lab={"api_key_env": "NEW", "concurrency": 2, "rpm": 9000, "stream": True},
        params={"temperature": 0.0, "extra_body": body},
        models=[{"model": "lab/m", "name": "renamed"}],
        task={"name": "other", "prompts": {"renamed": PROMPT}},
        seed=5,
    )
    file = lab.folder / "sweep.yaml"
    file.write_text(json.dumps(reversed_keys(json.loads(file.read_text()))))
    assert lab.new_calls() == 0


def test_a_wider_sweep_pays_only_for_what_is_new(lab):
    lab.sweep(10)
    assert lab.new_calls() == 10
    lab.sweep([{"n": n, "note": "edited"} for n in [11, *reversed(range(10)), 10]])
    assert lab.new_calls() == 2
    lab.sweep(models=["lab/m", "lab/n"])
    assert lab.new_calls() == 12
    wider = {"models": ["lab/m", "lab/n"], "task": {"prompts": {"a": PROMPT, "b": "Go {{ n }}"}}}
    lab.sweep(**wider)
    assert lab.new_calls() == 24
    lab.sweep(**wider, repeats=2)
    assert lab.new_calls() == 48
    lab.sweep(task={"scorers": {"other": {"type": "number", "target": "{{ n + 1 }}"}}})
    assert lab.new_calls() == 0


def test_a_task_can_keep_to_some_of_the_models(lab):
    lab.sweep(3, models=["lab/m", "lab/n"], task={"models": "lab/n"})
    assert lab.run().complete
    assert [request.model for request in lab.fake.requests] == ["n"] * 3


def test_a_narrower_sweep_deletes_nothing_and_says_what_else_is_there(lab):
    lab.sweep(5, models=["lab/m", "lab/n"])
    lab.run()
    narrowed = lab.command("run", "sweep.yaml", "--model", "lab/n")
    assert "also holds 5 other replies" in narrowed.stderr
    assert {row["model"] for row in evaluator.load(lab.out).rows()} == {"lab/n"}
    assert lab.new_calls() == 0


def test_models_providers_and_revisions_never_share_a_reply(lab):
    lab.script = lambda request: f"{request.model} {lab.fake.calls}"
    other = lab.provider("other", lambda request: "elsewhere")
    revised = {"model": "lab/m", "name": "revised", "revision": "step-2"}
    lab.sweep(1, models=["lab/m", "lab/n", "other/m", revised])
    assert len({row["reply"] for row in lab.run().rows()}) == 4
    assert (lab.fake.calls, other.calls) == (3, 1)


def test_a_changed_parameter_makes_a_new_call_that_carries_it(lab):
    lab.sweep(1, params={"temperature": 0, "max_tokens": 5})
    lab.run()
    changed = {"temperature": 0.5, "max_tokens": 7, "top_p": 0.5, "stop": ["\n"], "seed": 3}
    for name, value in (changed | {"extra_body": {"top_k": 4}}).items():
        assert lab.new_calls(params={name: value}) == 1, name
        sent = value if name == "extra_body" else {name: value}
        assert sent.items() <= lab.fake.requests[-1].body.items()


def test_a_changed_system_prompt_makes_new_calls_that_carry_it(lab):
    for system in ("Be brief.", "Be kind."):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": PROMPT}]
        lab.sweep(2, task={"prompts": {"chat": {"messages": messages}}})
        assert lab.new_calls() == 2
        assert lab.fake.requests[-1].body["messages"][0] == messages[0]


def test_later_parameters_win_and_null_unsets(lab):
    own = {"model": "lab/m", "params": {"temperature": None, "stop": ["model"]}}
    lab.sweep(
        1,
        models=[own],
        params={"temperature": 1, "max_tokens": 1, "top_p": 0.1, "seed": 10, "stop": ["sweep"]},
        task={"params": {"max_tokens": 2, "top_p": 0.2}},
        grid={"top_p": [0.3, 0.4], "max_tokens": [3, 4]},
        repeats=2,
    )
    lab.run(params={"max_tokens": 5, "stop": ["option"]})
    bodies = [request.body for request in lab.fake.requests]
    assert sorted((body["top_p"], body["seed"]) for body in bodies) == [
        (0.3, 10), (0.3, 11), (0.4, 10), (0.4, 11)
    ]  # fmt: skip
    assert all(body["max_tokens"] == 5 and body["stop"] == ["model"] for body in bodies)
    assert not any("temperature" in body for body in bodies)


def test_identical_requests_share_one_call(lab):
    rows = [{"n": n % 3, "copy": n} for n in range(30)]
    lab.sweep(rows, task={"prompts": {"a": PROMPT, "b": PROMPT}})
    assert evaluator.plan("sweep.yaml").calls == 3
    assert lab.new_calls() == 3
    assert sum(row["scores"]["accuracy"]["value"] for row in lab.run().rows()) == 60


def test_a_new_url_must_be_explained(lab):
    lab.sweep(3)
    lab.run()
    moved = lab.provider("lab")
    lab.sweep(4)
    with pytest.raises(InputError, match=r"--same-endpoint.*new `revision`"):
        lab.run()
    assert moved.calls == 0
    lab.run(revision="b")
    assert moved.calls == 4
    lab.run(same_endpoint=True)
    lab.run()
    assert moved.calls == 5


def test_a_model_that_names_another_version_is_warned_of(lab, caplog):
    for rows, version in ((2, "2026-01"), (4, "2026-06")):
        lab.script = lambda request, version=version: Answer("x", version=version)
        lab.sweep(rows)
        lab.run()
    assert 'now answers as "2026-06", and earlier as "2026-01"' in caplog.text


def test_an_upgraded_built_in_task_changes_nothing_until_refreshed(lab, monkeypatch):
    lab.sweep(tasks=[{"use": "twins", "limit": 4}])
    lab.script = lambda request: "it"
    assert lab.new_calls() == 8

    upgraded = lab.folder / "upgraded"
    (upgraded / "wsc").mkdir(parents=True)
    for name in ("zero-shot", "few-shot"):
        (upgraded / "wsc" / f"{name}.txt").write_text(name + " {{ id }}")
    monkeypatch.setattr(builtins, "PROMPTS", upgraded)
    assert lab.new_calls() == 0
    assert lab.new_calls(refresh=True) == 8


@pytest.mark.parametrize(
    ("before", "after", "calls"),
    [
        ({"scale": [1, 5]}, {"scale": [1, 10]}, 3),
        ({"labels": {"1": 1, "2": 0}}, {"labels": {"2": 1, "1": 0.5}}, 0),
    ],
)
def test_a_judge_under_a_schema_is_asked_again_only_if_other_verdicts_are_allowed(
    lab, before, after, calls
):
    lab.script = lambda request: '{"verdict": 1}' if request.model == "j" else request.prompt
    judge = {"type": "judge", "model": "lab/j", "prompt": "{{ reply }}", "structured": True}
    lab.sweep(3, task={"scorers": {"judged": judge | before}})
    lab.run()
    lab.sweep(task={"scorers": {"judged": judge | after}})
    assert lab.new_calls() == calls


def test_a_later_step_is_asked_again_only_if_its_input_changed(lab):
    lab.script = lambda request: request.prompt.split()[-1]
    lab.sweep(4, task={"prompts": {"two": {"steps": [PROMPT, "Check {{ reply }}"]}}})
    assert lab.new_calls() == 8
    lab.sweep(task={"prompts": {"two": {"steps": [PROMPT, "Verify {{ reply }}"]}}})
    assert lab.new_calls() == 4
    assert lab.run().report().to_json()["results"][0]["estimate"] == 1


def length(row, reply):
    return len(reply)


def test_a_step_that_release_0_1_sent_with_reasoning_is_not_paid_for_again(lab):
    lab.script = lambda request: "<seed:think>hm</seed:think>0"
    scorers = {"length": {"type": "python", "function": f"{__name__}:length"}}
    steps = {"two": {"steps": [PROMPT, "Check {{ reply }}"]}}
    lab.sweep(1, task={"prompts": steps, "scorers": scorers})
    with mock.patch("evaluator.solvers.steps.without_reasoning", as_formerly_quoted):
        lab.run()
    assert "hm" in lab.fake.requests[1].prompt
    shutil.rmtree(lab.out / "checkpoint")
    assert evaluator.load(lab.out).complete
    assert lab.new_calls() == 0
