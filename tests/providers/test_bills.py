"""A bill that cannot be true is not believed, and a call is priced by the tier that served it."""

import json
import shutil

import pytest

import evaluator
from evaluator.core import jsonio
from evaluator.core.calls import Usage
from evaluator.fake import Answer, Fault
from tests.providers.helpers import APIS, streamed
from tests.providers.helpers import lab as wire_to
from tests.providers.test_replies import chat, document, stream


def counts(prompt, output, **more):
    return {"prompt_tokens": prompt, "completion_tokens": output, **more}


def byok(upstream):
    return {"is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}


@pytest.mark.parametrize("api", APIS)
def test_counts_of_all_zeros_are_unknown(api):
    wire, answer = wire_to(api), Answer("Some words", input_tokens=0, output_tokens=0)
    assert wire.read(document(api, answer)).usage == Usage()
    assert streamed(wire, stream(api, answer)).usage == Usage()


@pytest.mark.parametrize(
    ("stated", "usage"),
    [
        (counts(20, 5, total_tokens=25), Usage(20, 5)),
        (counts(20, 5, total_tokens=220), Usage(20, 200, reasoning=195)),
        (counts(20, None, total_tokens=25), Usage(20, 5)),
        (counts(20, 5, total_tokens=0), Usage(20, 5)),
        (counts(20, 0), Usage(20, None)),
        (counts(0, 5), Usage(None, 5)),
        (counts(0, 0, cost=0), Usage()),
        (counts(0, 0, cost=0.5), Usage(cost_usd=0.5)),
        (counts(2, 5, prompt_tokens_details={"cached_tokens": 90}), Usage(92, 5, 90)),
        (counts(2, 5, completion_tokens_details={"reasoning_tokens": 9}), Usage(2, 14, 0, 0, 9)),
    ],
)
def test_counts_that_cannot_be_true_are_raised_or_unknown(stated, usage):
    assert wire_to("openai").read(chat({"content": "x"}, usage=stated)).usage == usage


@pytest.mark.parametrize("api", ["openai", "responses"])
@pytest.mark.parametrize(
    ("stated", "usd"),
    [
        ({"cost": 0}, 0),
        ({"cost": 0.25, **byok(2), "is_byok": False}, 0.25),
        ({"cost": 0.25, **byok(2)}, 2.25),
        ({"cost": 0, **byok(2)}, 2),
        ({"cost": 0, **byok(None)}, None),
        ({"cost_in_usd_ticks": 25_000_000_000}, 2.5),
        ({"cost": True}, None),
    ],
)
def test_a_stated_cost_is_the_whole_cost(api, stated, usd):
    reply = document(api, Answer("x"))
    reply["usage"] |= stated
    assert wire_to(api).read(reply).usage.cost_usd == usd


@pytest.mark.parametrize(
    ("api", "before", "stated", "tier"),
    [
        ("openai", b'"model"', b'"service_tier":"flex"', "flex"),
        ("openai", b'"model"', b'"service_tier":"on_demand"', None),
        ("responses", b'"model"', b'"service_tier":"priority"', "priority"),
        ("anthropic", b'"input_tokens"', b'"speed":"fast"', "fast"),
        ("anthropic", b'"input_tokens"', b'"service_tier":"priority"', None),
        ("gemini", b'"promptTokenCount"', b'"serviceTier":"priority"', "priority"),
        ("gemini", b'"promptTokenCount"', b'"trafficType":"ON_DEMAND_FLEX"', "flex"),
    ],
)
def test_the_tier_is_read_from_the_reply(api, before, stated, tier):
    wire, answer, change = wire_to(api), Answer("x"), (before, stated + b"," + before)
    plain = wire.decode(200, {}, jsonio.dumps(document(api, answer)).replace(*change))
    assert plain == streamed(wire, stream(api, answer).replace(*change))
    assert plain.usage.tier == tier


def answer_with(lab, **fields):
    lab.script = lambda request: Fault.raw(200, json.dumps(chat({"content": "0"}, **fields)))


def cost(run):
    return run.report().run["known_cost_usd"]


PRICES = {"lab/m": {"input": 0, "output": 1000}}  # ten cents for 100 tokens


@pytest.mark.parametrize(
    ("asked", "fields", "calls"),
    [
        (None, {"usage": counts(0, 0)}, 10),
        (None, {"usage": counts(20, 5, total_tokens=120)}, 10),
        ("priority", {"usage": counts(20, 100), "service_tier": "priority"}, 5),
        ("priority", {"usage": counts(20, 100)}, 5),
        ("priority", {"usage": counts(0, 0)}, 5),
        ("priority", {"usage": counts(20, 100), "service_tier": "default"}, 9),
        ("flex", {"usage": counts(20, 100), "service_tier": "flex"}, 19),
    ],
)
def test_a_budget_holds_whatever_the_reply_says_it_used(lab, asked, fields, calls):
    answer_with(lab, **fields)
    params = {"max_tokens": 100, "extra_body": asked and {"service_tier": asked}}
    lab.sweep(40, lab={"concurrency": 40}, params=params, prices=PRICES, budget_usd=1.01)
    assert (lab.new_calls(), lab.new_calls()) == (calls, 0)


def test_a_tier_that_the_account_imposes_raises_the_bound_once_it_is_seen(lab):
    answer_with(lab, usage=counts(20, 100), service_tier="priority")
    params = {"max_tokens": 100}
    lab.sweep(40, lab={"concurrency": 1}, params=params, prices=PRICES, budget_usd=0.95)
    assert (lab.new_calls(), lab.new_calls()) == (4, 0)


def test_prices_that_are_added_later_follow_the_stored_tier(lab):
    answer_with(lab, usage=counts(20, 100), service_tier="flex")
    lab.sweep(4)
    lab.run()
    # Release 0.1 refuses an unknown cost basis or an unknown count.
    [line, *_] = lab.log()
    assert (line["tier"], line["usage"]) == ("flex", {"input": 20, "output": 100})
    assert "cost_basis" not in line
    lab.sweep(prices=PRICES)
    assert cost(lab.run()) == pytest.approx(0.2)
    shutil.rmtree(lab.out / "checkpoint")
    assert cost(evaluator.load(lab.out)) == pytest.approx(0.2)
