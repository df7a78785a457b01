"""Marked bodies, against the types and the clients of the official SDKs."""

import anthropic
import openai
import pytest
from anthropic.types import TextBlockParam
from openai.types.chat import ChatCompletionContentPartTextParam
from openai.types.responses import ResponseInputTextParam
from pydantic import TypeAdapter

from evaluator.core.prefix import Prefix
from evaluator.fake import FakeProvider
from evaluator.providers.caching import BREAKPOINT, CACHE_CONTROL
from tests.providers.helpers import KEY, call, lab, user

RULES = "Follow this rule.\n" * 300
PARTS = {
    "anthropic": TextBlockParam,
    "openai": ChatCompletionContentPartTextParam,
    "responses": ResponseInputTextParam,
}


def wire_with_prefix(api, role, fake=None):
    wire, mark = lab(api, fake=fake), CACHE_CONTROL if api == "anthropic" else BREAKPOINT
    wire.prefixes = [Prefix([], {"role": role, "content": RULES}, 1350, 2, mark, True)]
    return wire


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize("api", PARTS)
def test_the_sdk_takes_a_marked_body_and_sends_the_same(api, role, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    messages = [{"role": role, "content": RULES + "And this."}, *user("Go.")]
    with FakeProvider() as fake:
        wire = wire_with_prefix(api, role, fake)
        body = wire.body(messages)
        kind = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
        with kind(base_url=fake.url(api), api_key=KEY, _strict_response_validation=True) as sdk:
            if api == "openai":
                sdk.chat.completions.create(**body)
            else:
                (sdk.messages if api == "anthropic" else sdk.responses).create(**body)
        assert call(wire, messages).usage.cached == 1350
    theirs, ours = fake.requests
    assert theirs.body == ours.body
    assert ours.messages == messages
    parts = body.get("system") or body.get("messages", body.get("input"))[0]["content"]
    # Validation drops any field that the SDK's type lacks.
    assert TypeAdapter(list[PARTS[api]]).validate_python(parts) == parts


@pytest.mark.parametrize(
    "messages",
    [
        user(RULES + " \n"),
        user("Other rules.\n" + RULES),
        [*user(RULES + "Go."), {"role": "system", "content": "This is read first."}],
    ],
)
def test_a_call_that_could_not_use_the_mark_is_sent_without_it(messages):
    assert wire_with_prefix("anthropic", "user").body(messages) == lab("anthropic").body(messages)
