"""The wires and the fake provider, each against the providers' own clients, on loopback."""

import json

import anthropic
import openai
import pytest
from google import genai

from evaluator.fake import Answer, FakeProvider, Fault
from tests.providers.helpers import APIS, KEY, call, wire_for

SYSTEM = {"role": "system", "content": "Be brief."}
TURNS = [
    {"role": "user", "content": "Capital of Peru?"},
    {"role": "assistant", "content": "Lima"},
    {"role": "user", "content": "And of 中国?"},
]
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
NAMED = {"name": "reply", "schema": SCHEMA, "strict": True}
SAMPLING = {"temperature": 0.5, "top_p": 0.9}
COMMON = {"max_tokens": 99, "reasoning_effort": "low", "json_schema": SCHEMA, **SAMPLING}
OURS = {
    "openai": ("openai", {**COMMON, "stop": "END", "seed": 7}),
    "responses": ("openai", COMMON),
    "anthropic": ("anthropic", {**COMMON, "stop": "END"}),
    "gemini": ("google", {**COMMON, "stop": "END", "seed": 7}),
}
ANSWER = Answer("It is 北京.", reasoning="Think of it.", input_tokens=40, output_tokens=9, cached=8)


# Each makes the call in OURS, and returns the text and the input and output tokens.
def chat(client, stream):
    options = {
        "model": "m",
        "messages": [SYSTEM, *TURNS],
        "max_completion_tokens": 99,
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": NAMED},
        "stop": ["END"],
        "seed": 7,
        **SAMPLING,
    }
    if stream:
        usage = {"include_usage": True}
        with client.chat.completions.stream(**options, stream_options=usage) as events:
            reply = events.get_final_completion()
    else:
        reply = client.chat.completions.create(**options)
    assert reply.usage.prompt_tokens_details.cached_tokens == 8
    usage = reply.usage
    return reply.choices[0].message.content, usage.prompt_tokens, usage.completion_tokens


def responses(client, stream):
    options = {
        "model": "m",
        "input": [SYSTEM, *TURNS],
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", **NAMED}},
        "store": False,
        **SAMPLING,
    }
    if stream:
        with client.responses.stream(**options) as events:
            reply = events.get_final_response()
    else:
        reply = client.responses.create(**options)
    return reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens


def messages(client, stream):
    options = {
        "model": "m",
        "system": SYSTEM["content"],
        "messages": TURNS,
        "max_tokens": 99,
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}},
        "stop_sequences": ["END"],
        "extra_body": SAMPLING,  # the SDK speaks a later version, which has dropped these
    }
    if stream:
        with client.messages.stream(**options) as events:
            reply = events.get_final_message()
    else:
        reply = client.messages.create(**options)
    (thought, text), usage = reply.content, reply.usage
    assert thought.thinking == ANSWER.reasoning
    return text.text, usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens


def gemini(client, stream):
    options = {
        "model": "m",
        "contents": [
            {
                "role": turn["role"].replace("assistant", "model"),
                "parts": [{"text": turn["content"]}],
            }
            for turn in TURNS
        ],
        "config": genai.types.GenerateContentConfig(
            system_instruction=genai.types.Content(parts=[{"text": SYSTEM["content"]}]),
            max_output_tokens=99,
            thinking_config={"thinking_level": "LOW"},
            response_mime_type="application/json",
            response_json_schema=SCHEMA,
            stop_sequences=["END"],
            seed=7,
            **SAMPLING,
        ),
    }
    if stream:
        replies = list(client.models.generate_content_stream(**options))
    else:
        replies = [client.models.generate_content(**options)]
    usage = replies[-1].usage_metadata
    output = usage.candidates_token_count + usage.thoughts_token_count
    return "".join(reply.text or "" for reply in replies), usage.prompt_token_count, output


@pytest.fixture(scope="module")
def served():
    with FakeProvider(key=KEY) as fake, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        strict = {"api_key": KEY, "max_retries": 0, "_strict_response_validation": True}
        with (
            openai.OpenAI(base_url=fake.url(), **strict) as of_openai,
            anthropic.Anthropic(base_url=fake.url("anthropic"), **strict) as of_anthropic,
            genai.Client(
                api_key=KEY,
                vertexai=False,
                http_options={"base_url": fake.url("gemini"), "api_version": "v1beta"},
            ) as of_google,
        ):
            yield (
                fake,
                {
                    "openai": lambda stream: chat(of_openai, stream),
                    "responses": lambda stream: responses(of_openai, stream),
                    "anthropic": lambda stream: messages(of_anthropic, stream),
                    "gemini": lambda stream: gemini(of_google, stream),
                },
            )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_we_send_what_the_sdk_sends_and_read_what_it_reads(served, api, stream):
    fake, sdk = served
    fake.script = lambda request: ANSWER
    provider, params = OURS[api]

    read_by_sdk = sdk[api](stream)
    wire = wire_for(provider, params, api=api, base_url=fake.url(api), stream=stream)
    reply = call(wire, [SYSTEM, *TURNS])

    theirs, ours = fake.requests[-2:]
    assert ours.path == theirs.path
    # Google's API takes either case style, and its SDK mixes them.
    assert ours.body == json.loads(
        json.dumps(theirs.body).replace("thinking_level", "thinkingLevel")
    )
    assert ours.messages == [SYSTEM, *TURNS]
    assert read_by_sdk == (reply.text, *reply.usage[:2]) == (ANSWER.text, 40, 9)


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500])
@pytest.mark.parametrize("api", APIS)
def test_the_sdk_understands_the_fakes_errors(served, api, status):
    fake, sdk = served
    fake.script = lambda request: Fault(status, "Not today.")
    with pytest.raises(
        (openai.APIStatusError, anthropic.APIStatusError, genai.errors.APIError)
    ) as caught:
        sdk[api](False)
    error = caught.value
    if api == "gemini":
        assert (error.code, error.message) == (status, "Not today.")
    else:
        assert error.status_code == status
        assert error.body.get("error", error.body)["message"] == "Not today."


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_the_sdk_sees_an_error_inside_the_fakes_stream(served, api):
    fake, sdk = served
    fake.script = lambda request: Fault.inside_200(503, "Not today.")
    with pytest.raises((openai.APIError, anthropic.APIError, genai.errors.APIError), match="today"):
        sdk[api](True)
