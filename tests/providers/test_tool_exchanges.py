"""Our turn after each recorded tool call, against the one that the provider accepted."""

import gzip
import json
import re

import pytest

from evaluator.core.calls import Reply, assistant_turn
from evaluator.providers.tools import read_arguments
from tests.providers.helpers import APIS, lab, streamed, user

pytestmark = pytest.mark.slow

TURNS = {"openai": "messages", "responses": "input", "anthropic": "messages", "gemini": "contents"}
SIGNATURES = ("signature", "thoughtSignature", "thought_signature", "encrypted_content")
# Recordings whose client sent something else than the finished reply held.
CLIENT_DIFFERS = {
    "test_compatible_api_with_tool_calls_without_id",  # left out the signature
    "test_openai_responses_stream",  # the item's id in place of the call's
}


def carried(node):
    """Yield the calls and signatures anywhere in a request's turns."""
    if isinstance(node, list):
        for each in node:
            yield from carried(each)
    if not isinstance(node, dict):
        return
    match node:
        case (
            {"type": "function_call", "call_id": key, "name": name, "arguments": arguments}
            | {"type": "tool_use", "id": key, "name": name, "input": arguments}
            | {"id": key, "function": {"name": name, "arguments": arguments}}
        ):
            # The recording's client adds calls of its own, and a prefix to Bedrock's ids.
            if not key.startswith("auto_load_"):
                yield "call", name, read_arguments(arguments), re.sub(r"^resp_\w+:", "", key)
        case {"functionCall": call} | {"function_call": dict(call)}:
            if not call.get("id", "").startswith("auto_load_"):
                yield "call", call["name"], call.get("args") or {}, call.get("id", "")
        case {"type": "redacted_thinking" | "reasoning.encrypted", "data": data}:
            yield "signature", data
    for field, value in node.items():
        if field in SIGNATURES and value:  # Google's SDK writes Base64 in the alphabet for URLs
            yield "signature", value.replace("-", "+").replace("_", "/")
        else:
            yield from carried(value)


def conversations(public_data, api):
    """Yield each reply that calls tools, with the accepted request that continues it."""
    with gzip.open(public_data / "exchanges/exchanges.jsonl.gz") as file:
        exchanges = {
            (e["recording"], e["turn"]): e for e in map(json.loads, file) if e["api"] == api
        }
    wire = lab(api)
    for (recording, turn), exchange in exchanges.items():
        body, after = exchange["response"].encode(), exchanges.get((recording, turn + 1))
        streams = "event-stream" in exchange["headers"]["content-type"]
        reply = streamed(wire, body) if streams else wire.decode(exchange["status"], {}, body)
        if isinstance(reply, Reply) and reply.tool_calls and after and after["status"] == 200:
            yield reply, exchange, after


@pytest.mark.parametrize("api", APIS)
def test_our_next_turn_carries_what_the_provider_accepted(public_data, api):
    compared, signed, differences = 0, 0, []
    for reply, exchange, after in conversations(public_data, api):
        before, theirs = (list(carried(e["request"][TURNS[api]])) for e in (exchange, after))
        # The recording starts afresh, or its client made up a call from the provider's error.
        if len(theirs) <= len(before) or reply.tool_calls[0]["name"] == "malformed_call":
            continue
        ours = list(carried(lab(api).body([*user("Go."), assistant_turn(reply)])[TURNS[api]]))
        if not reply.tool_calls[0]["id"]:  # each client makes up its own
            ours, theirs = ([each[:3] for each in side] for side in (ours, theirs))
        placeholder = ("signature", "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=")
        theirs = [each for each in theirs[len(before) :] if each != placeholder]
        compared += 1
        signed += any(each[0] == "signature" for each in ours)
        if sorted(ours, key=str) != sorted(theirs, key=str):
            differences.append(exchange["recording"].rpartition("/")[2])
    assert set(differences) <= CLIENT_DIFFERS
    assert compared > 20
    assert signed
