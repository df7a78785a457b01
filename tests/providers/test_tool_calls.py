"""A reply that holds only tool calls fails its row. It is never stored as an empty answer."""

import gzip
import json
from collections import Counter

import pytest

from evaluator.core.calls import Cause, Reply
from evaluator.fake import Fault
from evaluator.providers.batches.base import Result
from tests.lab import right_answer
from tests.providers.helpers import APIS, lab, streamed

CALL = {"name": "search"}
CHAT = {"tool_calls": [{"function": CALL}]}
BLOCK = {"type": "tool_use", **CALL}
SIGNS = (b'"tool_use"', b'"function_call",', b'"functionCall"', b'"tool_calls": [{')
DOCUMENTS = {
    "openai": {"choices": [{"message": {"content": "\n", **CHAT}, "finish_reason": "stop"}]},
    "responses": {"output": [{"type": "function_call", **CALL}]},
    "anthropic": {"content": [BLOCK], "stop_reason": "tool_use"},
    "gemini": {
        "candidates": [{"content": {"parts": [{"functionCall": CALL}]}, "finishReason": "STOP"}]
    },
}
EVENTS = {
    "openai": [
        {"choices": [{"delta": CHAT}]},
        {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1}},
    ],
    "responses": [{"type": "response.completed", "response": DOCUMENTS["responses"]}],
    "anthropic": [
        {"type": "content_block_start", "content_block": BLOCK},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    ],
    "gemini": [DOCUMENTS["gemini"]],
}


@pytest.mark.parametrize("api", APIS)
def test_only_tool_calls_are_a_failure_whether_plain_streamed_or_batched(api):
    wire = lab(api)
    outcomes = [
        wire.decode(200, {}, json.dumps(DOCUMENTS[api]).encode()),
        streamed(wire, *(f"data: {json.dumps(event)}\n\n".encode() for event in EVENTS[api])),
        Result("id", 200, DOCUMENTS[api]).outcome(wire),
    ]
    assert [outcome.cause for outcome in outcomes] == [Cause.TOOL_CALL] * 3
    assert "tools are not supported" in outcomes[0].message


def test_text_beside_a_tool_call_is_the_reply_and_a_failure_keeps_its_tokens():
    document = DOCUMENTS["anthropic"] | {"usage": {"input_tokens": 9, "output_tokens": 4}}
    assert lab("anthropic").read(document).usage[:2] == (9, 4)
    document["content"] = [{"type": "text", "text": "42"}, BLOCK]
    assert lab("anthropic").read(document).text == "42"


def test_the_rows_fail_once_and_the_model_goes_on(lab):
    def script(request):
        if lab.fake.calls <= 20:
            return Fault.raw(200, json.dumps(DOCUMENTS["openai"]))
        return right_answer(request)

    lab.script = script
    lab.sweep(30, lab={"concurrency": 1})
    assert (lab.new_calls(), lab.new_calls()) == (30, 0)
    assert sum("tool_call" in json.dumps(line) for line in lab.log()) == 20


@pytest.mark.parametrize("batch", [False, True])
def test_the_budget_counts_what_such_replies_cost(lab, batch):
    body = DOCUMENTS["openai"] | {"usage": {"prompt_tokens": 5, "completion_tokens": 100}}
    if batch:
        response = {"response": {"status_code": 200, "body": body}}
        lab.fake.batches.edit = lambda lines: [line | response for line in lines]
    else:
        lab.script = lambda request: Fault.raw(200, json.dumps(body))
    prices = {"lab/m": {"input": 0, "output": 2000 if batch else 1000}}
    lab.sweep(30, lab={"batch": True}, params={"max_tokens": 100}, prices=prices, budget_usd=1)
    run = lab.run(batch=batch)
    assert run.report().run["cost_usd"] == pytest.approx(1)
    assert (len(lab.log()), lab.new_calls(batch=batch)) == (10, 0)


def test_no_recorded_tool_call_becomes_an_empty_answer(public_data):
    failed, empty = Counter(), []
    with gzip.open(public_data / "exchanges/exchanges.jsonl.gz") as file:
        for exchange in map(json.loads, file):
            wire, body = lab(exchange["api"]), exchange["response"].encode()
            streams = "event-stream" in exchange["headers"].get("content-type", "")
            outcome = streamed(wire, body) if streams else wire.decode(exchange["status"], {}, body)
            if not isinstance(outcome, Reply):
                failed[exchange["api"]] += outcome.cause is Cause.TOOL_CALL
            elif not outcome.text and any(sign in body for sign in SIGNS):
                empty.append(exchange["recording"])
    assert empty == []
    assert all(failed[api] > 40 for api in APIS)
