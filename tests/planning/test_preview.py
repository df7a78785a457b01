import pytest

import evaluator
from evaluator.fake import Answer
from tests.lab import PROMPT

PRICE = {"input": 2, "output": 10}


def test_the_plan_counts_every_call_needs_no_key_and_sends_and_writes_nothing(lab):
    prompts = {name: name + " {{ n }}" for name in ("Say", "Write", "Repeat")}
    lab.sweep(
        100,
        models=["lab/a", "lab/b"],
        task={"prompts": prompts},
        repeats=2,
        lab={"api_key_env": "UNSET_KEY", "rpm": 60},
    )
    files = set(lab.folder.rglob("*"))
    planned = evaluator.plan("sweep.yaml").to_json()
    text = str(evaluator.plan("sweep.yaml"))

    assert (planned["calls"], planned["stored"], planned["cost_usd"]) == (1200, 0, [None, None])
    assert [cell["messages"][0]["content"][:3] for cell in planned["tasks"][0]["cells"]] == [
        "Say", "Wri", "Rep"
    ] * 2  # fmt: skip
    for said in ("Cost: unknown", "at least 20 min", "UNSET_KEY", "user: Repeat ", "gap of 13.5"):
        assert said in text
    assert max(map(len, text.splitlines())) <= 80
    assert lab.fake.calls == 0
    assert set(lab.folder.rglob("*")) == files


def test_after_a_trial_the_low_end_uses_measured_lengths_and_the_high_end_the_cap(lab):
    lab.script = lambda request: Answer("x", input_tokens=50, output_tokens=20)
    rows = [{"n": n} for n in range(100, 200)]
    lab.sweep(rows, params={"max_tokens": 1000}, prices={"lab/m": PRICE})
    before = evaluator.plan("sweep.yaml")
    lab.run(limit=10)
    after = evaluator.plan("sweep.yaml")

    assert before.cost_usd[1] == pytest.approx(100 * 1000 * 10 / 1e6, rel=0.01)
    assert (after.calls, after.stored) == (90, 10)
    assert after.cost_usd == pytest.approx([90 * (100 + out * 10) / 1e6 for out in (20, 1000)])


def test_judges_and_later_steps_are_counted_before_their_input_exists(lab):
    def script(request):
        return '{"verdict": 1}' if request.model in "jk" else request.prompt + "."

    lab.script = script
    judge = {"type": "judge", "model": ["lab/j", "lab/k"], "prompt": "{{ reply }}", "scale": [0, 1]}
    prompts = {"one": PROMPT, "two": {"steps": ["Think of {{ n }}", "Go on: {{ reply }}"]}}
    lab.sweep(10, task={"prompts": prompts, "scorers": {"judged": judge}})
    planned = evaluator.plan("sweep.yaml").to_json()
    assert (planned["calls"], planned["judge_calls"]) == (70, 40)
    assert lab.new_calls() == 70
    assert (evaluator.plan("sweep.yaml").calls, evaluator.plan("sweep.yaml").stored) == (0, 70)


def test_a_listed_model_is_priced_offline_and_has_no_high_end_without_a_cap(lab):
    lab.sweep(10, models=["openai/gpt-4o-mini"])
    planned = evaluator.plan("sweep.yaml")
    assert planned.cost_usd[0] > 0
    assert planned.cost_usd[1] is None
    assert "Set max_tokens" in str(planned)


def test_data_in_a_prompt_cannot_drive_the_terminal(lab):
    lab.sweep([{"n": "\x1b[2J[bold]x"}])
    assert r"\x1b[2J[bold]x" in str(evaluator.plan("sweep.yaml"))
