import asyncio
import json
from collections import Counter

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Answer, Fault
from evaluator.terminal.status import read_status, status_text
from tests.engine.helpers import until
from tests.lab import right_answer

# A reply that reaches its cap of 100 tokens costs 0.10.
PRICE = {"input": 0, "output": 1000}
CAP = {"max_tokens": 100}


def spent(lab):
    return sum(line["cost_usd"] for line in lab.log())


@pytest.mark.parametrize("tokens", [100, 10])
def test_spending_stays_within_the_budget_and_uses_most_of_it(lab, tokens):
    lab.script = lambda request: Answer(right_answer(request), output_tokens=tokens, delay=0.005)
    lab.sweep(300, lab={"concurrency": 50}, params=CAP, prices={"lab/m": PRICE}, budget_usd=1)
    assert not lab.run().complete
    assert 0.9 <= spent(lab) <= 1 + 1e-9
    assert lab.fake.calls == len(lab.log())
    assert lab.new_calls() == 0
    lab.run(budget_usd=2)
    assert 1.9 <= spent(lab) <= 2 + 1e-9


def test_a_spent_budget_exits_with_3_and_says_how_to_go_on(lab):
    lab.script = lambda request: Answer(right_answer(request), output_tokens=100)
    lab.sweep(20, params=CAP, prices={"lab/m": PRICE})
    said = lab.command("run", "sweep.yaml", "--budget", 1, expect=3).stderr
    assert "$1.00 spent of $1.00" in said
    assert said.endswith("evaluator run sweep.yaml --budget USD\n")
    assert "stopped at its budget" in " ".join(status_text(lab.out, *read_status(lab.out)).split())


def test_a_partial_result_is_paired_and_judged_however_unequal_the_speeds(lab):
    lab.script = lambda request: Answer(right_answer(request), output_tokens=10)
    lab.provider("slow", lab.script, latency=0.03, settings={"concurrency": 2})
    lab.provider(
        "judge", lambda request: Answer('{"verdict": "yes"}', output_tokens=10, delay=0.01)
    )
    judge = {
        "type": "judge",
        "model": "judge/j",
        "params": {"max_tokens": 10},
        "prompt": "{{ reply }} {{ n }}",
        "labels": {"yes": 1, "no": 0},
    }
    lab.sweep(
        1000,
        models=["lab/m", "slow/m"],
        task={"scorers": {"judged": judge}},
        params={"max_tokens": 10},
        prices=dict.fromkeys(["lab/m", "slow/m", "judge/j"], PRICE),
        budget_usd=1.5,
    )
    report = lab.run().report().to_json()
    calls = Counter(line["model"] for line in lab.log())
    assert 1.35 <= spent(lab) <= 1.5 + 1e-9
    assert max(calls.values()) - min(calls.values()) <= 2
    assert report["comparisons"][0]["pairs"] >= calls["lab/m"] - 2


def test_under_an_ample_budget_a_stalled_provider_holds_no_other_back(lab):
    async def stalled(request):
        await until(lambda: lab.fake.calls == 150)
        return "x"

    lab.provider("stalled", stalled, settings={"timeout": 60, "max_retries": 0, "concurrency": 4})
    prices = dict.fromkeys(["lab/m", "stalled/m"], PRICE)
    lab.sweep(150, models=list(prices), params=CAP, prices=prices, budget_usd=1000)
    assert lab.run().complete


def test_every_task_gets_its_share_of_a_budget(lab):
    lab.script = lambda request: Answer("x", output_tokens=100)
    lab.rows(200)
    tasks = [
        {"name": name, "data": "rows.jsonl", "prompts": {"p": name + " {{ n }}"}} for name in "ab"
    ]
    lab.sweep(tasks=tasks, params=CAP, prices={"lab/m": PRICE}, budget_usd=4)
    lab.run()
    assert Counter(line["task"] for line in lab.log()) == {"a": 20, "b": 20}


def test_stated_costs_win_count_against_the_budget_and_are_added_once(lab):
    lab.script = lambda request: Answer(right_answer(request), cost_usd=0.002)
    cheap = {"lab/m": {"input": 0, "output": 1}}
    lab.sweep(10, params=CAP, prices=cheap, lab={"concurrency": 1})
    for _ in range(2):
        assert lab.run().report().to_json()["results"][0]["cost_usd"] == pytest.approx(0.02)
    assert json.loads((lab.out / "status.json").read_text())["spent_usd"] == pytest.approx(0.02)
    lab.rows(100)
    assert lab.new_calls(budget_usd=0.03) == 5


def test_a_stated_cost_above_the_price_list_cannot_overshoot_through_concurrency(lab):
    lab.script = lambda request: Answer(right_answer(request), cost_usd=0.1, delay=0.01)
    lab.sweep(100, params=CAP, prices={"lab/m": {"input": 0, "output": 1}}, budget_usd=1.05)
    assert lab.new_calls() == 10
    assert lab.new_calls() == 0


def test_a_schema_that_is_billed_as_input_is_reserved_for(lab):
    lab.script = lambda request: Answer("x", input_tokens=500, delay=0.01)
    params = {"max_tokens": 1, "json_schema": {"type": "object", "description": "word " * 400}}
    lab.sweep(100, params=params, prices={"lab/m": {"input": 100, "output": 0}}, budget_usd=0.3)
    lab.run()
    assert 0 < spent(lab) <= 0.3


def test_the_rest_of_a_mostly_stored_run_is_paired_too(lab):
    lab.script = lambda request: Answer("x", output_tokens=100)
    slow = lab.provider("slow", lab.script, settings={"concurrency": 2})
    prices = dict.fromkeys(["lab/m", "slow/m"], PRICE)
    lab.sweep(300, models=list(prices), params=CAP, prices=prices)
    lab.run(limit=270)
    slow.latency = 0.02
    lab.run(budget_usd=57)
    assert lab.fake.calls == slow.calls == 285


def test_a_model_that_rejects_everything_is_parked_under_a_tight_budget_too(lab):
    lab.script = lambda request: Fault(400, "no")
    lab.sweep(40, params=CAP, prices={"lab/m": PRICE}, budget_usd=1)
    assert lab.new_calls() < 16
    lab.script = lambda request: Answer("x", output_tokens=1)
    assert lab.run().complete


@pytest.mark.parametrize(
    ("fields", "fix"),
    [({"params": CAP}, "no price. Add `prices"), ({"prices": {"lab/m": PRICE}}, "Set max_tokens")],
)
def test_a_budget_that_cannot_be_enforced_is_refused(lab, fields, fix):
    lab.sweep(3, budget_usd=1, **fields)
    for start in (evaluator.run, evaluator.plan):
        with pytest.raises(InputError, match=fix):
            start("sweep.yaml")
    assert lab.fake.calls == 0


def test_a_price_given_later_applies_to_stored_replies(lab):
    lab.script = lambda request: Answer("x", output_tokens=100)
    lab.sweep(3)
    assert lab.run().report().to_json()["results"][0]["cost_usd"] is None
    lab.sweep(prices={"lab/m": PRICE})
    assert lab.run().report().to_json()["results"][0]["cost_usd"] == pytest.approx(0.3)


def test_reasoning_that_is_billed_beside_the_cap_cannot_overshoot_through_concurrency(lab, caplog):
    usage = {"prompt_tokens": 20, "completion_tokens": 4200}
    choice = {"message": {"content": "x"}, "finish_reason": "stop"}
    reply = Fault.raw(200, json.dumps({"choices": [choice], "usage": usage}))

    async def script(request):
        await asyncio.sleep(0.02)
        return reply

    lab.script, prices = script, {"lab/m": {"input": 0, "output": 10}}
    lab.sweep(1000, lab={"concurrency": 300}, params={"max_tokens": 200}, prices=prices)
    lab.run(budget_usd=1)
    assert 0.85 <= spent(lab) <= 1
    assert "may bill reasoning beyond max_tokens" in caplog.text
    assert lab.new_calls(budget_usd=1) == 0


def test_a_cap_that_is_stated_to_hold_lets_all_that_fits_go_at_once(lab, caplog):
    async def script(request):
        await until(lambda: lab.fake.calls >= 40)
        return "x"

    lab.script = script
    settings = {"concurrency": 40, "cap_includes_reasoning": True, "timeout": 30, "max_retries": 0}
    lab.sweep(40, lab=settings, params=CAP, prices={"lab/m": PRICE}, budget_usd=4)
    assert lab.run().complete
    assert "may bill" not in caplog.text


@pytest.mark.parametrize("parked", ["other", "judge"])
def test_a_parked_models_share_is_kept_for_a_later_run(lab, parked):
    is_broken = True

    def script(name):
        def answer(request):
            if is_broken and name == parked and fakes[name].calls > 21:
                return Fault(401)
            return Answer('{"verdict": "yes"}', output_tokens=10)

        return answer

    lab.script = script("lab")
    fakes = {name: lab.provider(name, script(name)) for name in ("other", "judge")}
    judge = {"type": "judge", "model": "judge/j", "params": {"max_tokens": 10}}
    judge |= {"prompt": "{{ reply }} {{ n }}", "labels": {"yes": 1, "no": 0}}
    lab.sweep(
        1000,
        models=["lab/m", "other/m"],
        task={"scorers": {"judged": judge}},
        params={"max_tokens": 10},
        prices=dict.fromkeys(["lab/m", "other/m", "judge/j"], PRICE),
        budget_usd=4.5,
    )
    lab.run()
    is_broken = False
    pairs = lab.run().report().to_json()["comparisons"][0]["pairs"]
    assert spent(lab) <= 4.5 + 1e-9
    assert pairs >= 140  # of the 150 that the budget pays for, at three calls an item


@pytest.mark.parametrize("limit", [{"budget_usd": 100}, {"early_stop": True}])
def test_one_call_that_hangs_holds_up_no_other(lab, limit):
    async def script(request):
        if lab.fake.calls == 5:
            await until(lambda: lab.fake.calls >= 250)
        return Answer(right_answer(request), output_tokens=10)

    lab.script, prices = script, dict.fromkeys(["lab/a", "lab/b"], PRICE)
    settings = {"timeout": 60, "max_retries": 0, "concurrency": 8}
    lab.sweep(200, models=list(prices), lab=settings, params=CAP, prices=prices, **limit)
    assert lab.run().complete
