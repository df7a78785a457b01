"""The official SDKs and our wires hold the same conversation with tools and media."""

import base64
import json

import anthropic
import openai
import pytest
from google import genai
from google.genai import types

from evaluator.core.calls import assistant_turn
from evaluator.fake import FakeProvider
from tests.providers.helpers import ADD, APIS, IMAGE, KEY, PDF, SOUND, call, lab

TEXT, SCHEMA = "Add 2 and 3.", ADD["parameters"]
IMAGE_URL = f"data:image/png;base64,{IMAGE['data']}"
FILE = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{PDF['data']}"}


def chat(url):
    parts = [
        {"type": "image_url", "image_url": {"url": IMAGE_URL}},
        {"type": "file", "file": FILE},
        {"type": "input_audio", "input_audio": {"data": SOUND["data"], "format": "wav"}},
        {"type": "text", "text": TEXT},
    ]
    turns = [{"role": "user", "content": parts}]
    options = {"model": "m", "tools": [{"type": "function", "function": ADD}]}
    options["tool_choice"] = {"type": "function", "function": {"name": "add"}}
    with openai.OpenAI(base_url=url, api_key=KEY) as client:
        turn = client.chat.completions.create(messages=turns, **options).choices[0].message
        result = {"role": "tool", "tool_call_id": turn.tool_calls[0].id, "content": "5"}
        client.chat.completions.create(messages=[*turns, turn, result], **options)


def responses(url):
    parts = [
        {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"},
        {"type": "input_file", **FILE},
        {"type": "input_text", "text": TEXT},
    ]
    turns = [{"role": "user", "content": parts}]
    options = {"model": "m", "tools": [{"type": "function", **ADD, "strict": False}]}
    options |= {"tool_choice": {"type": "function", "name": "add"}, "store": False}
    with openai.OpenAI(base_url=url, api_key=KEY) as client:
        items = client.responses.create(input=turns, **options).output
        result = {"type": "function_call_output", "call_id": items[-1].call_id, "output": "5"}
        client.responses.create(input=[*turns, *items, result], **options)


def messages(url):
    parts = [
        {"type": kind, "source": {"type": "base64", "media_type": m["type"], "data": m["data"]}}
        for kind, m in (("image", IMAGE), ("document", PDF))
    ]
    turns = [{"role": "user", "content": [*parts, {"type": "text", "text": TEXT}]}]
    tool = {"name": "add", "description": ADD["description"], "input_schema": SCHEMA}
    options = {"model": "m", "max_tokens": 8192, "tools": [tool]}
    options["tool_choice"] = {"type": "tool", "name": "add"}
    with anthropic.Anthropic(base_url=url, api_key=KEY) as client:
        blocks = client.messages.create(messages=turns, **options).content
        result = {"type": "tool_result", "tool_use_id": blocks[-1].id, "content": "5"}
        turns += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
        client.messages.create(messages=turns, **options)


def gemini(url):
    parts = [
        types.Part.from_bytes(data=base64.b64decode(each["data"]), mime_type=each["type"])
        for each in (IMAGE, PDF, SOUND)
    ]
    turns = [types.UserContent([*parts, TEXT])]
    tool = {"name": "add", "description": ADD["description"], "parameters_json_schema": SCHEMA}
    choice = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["add"]}}
    config = {"tools": [{"function_declarations": [tool]}], "tool_config": choice}
    with genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": url}) as client:
        reply = client.models.generate_content(model="m", contents=turns, config=config)
        result = {"id": reply.function_calls[0].id, "name": "add", "response": {"output": "5"}}
        turns += [
            reply.candidates[0].content,
            types.UserContent(types.Part(function_response=result)),
        ]
        client.models.generate_content(model="m", contents=turns, config=config)


def in_camel_case(body):
    """Google's API takes either case style, and its SDK mixes them and adds an empty object."""
    text = json.dumps({field: value for field, value in body.items() if value != {}})
    text = text.replace("parameters_json_schema", "parametersJsonSchema")
    return json.loads(text.replace("mime_type", "mimeType"))


@pytest.mark.parametrize("api", APIS)
def test_the_sdk_builds_the_same_bodies_for_tools_results_and_media(api, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    media = [IMAGE, PDF, SOUND] if api in ("openai", "gemini") else [IMAGE, PDF]
    asked = {"role": "user", "content": TEXT, "media": media, "tools": [ADD]}
    with FakeProvider() as fake:
        dict(zip(APIS, (chat, responses, messages, gemini), strict=True))[api](fake.url(api))
        wire = lab(api, {"tool_choice": "add"}, fake=fake)
        assert wire.refuses([asked]) is None
        reply = call(wire, [asked])
        result = {"role": "tool", "content": "5", "tool_call_id": reply.tool_calls[0]["id"]}
        assert call(wire, [asked, assistant_turn(reply), result]).text == "5"
    theirs, ours = fake.requests[:2], fake.requests[2:]
    assert [each.body for each in ours] == [in_camel_case(each.body) for each in theirs]
    assert [each["data"] for each in ours[0].messages[0]["media"]] == [m["data"] for m in media]
