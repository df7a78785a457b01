"""The providers' own clients drive the fake's batch routes, and send what we send."""

import io
import json

import anthropic
import openai
import pytest
from aiohttp import web
from google import genai

from evaluator.fake import Fault
from evaluator.fake.batches.base import BatchRoutes
from tests.engine.batch.helpers import APIS, at, replies, submit_and_leave
from tests.lab import number_in, right_answer

STRICT = {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}
HEADERS = ("x-goog-upload-command", "x-goog-upload-offset")


def lines(entries):
    return "\n".join(json.dumps(entry) for entry in entries).encode()


def turns(prompt):
    return [{"role": "user", "content": prompt}]


class OpenAI:
    def __init__(self, fake, api):
        self.client, self.is_chat = openai.OpenAI(base_url=fake.url(), **STRICT), api == "openai"

    def submit(self, prompts, name):
        url = "/v1/chat/completions" if self.is_chat else "/v1/responses"
        fields = {"max_tokens": 9} if self.is_chat else {"max_output_tokens": 9, "store": False}
        turns_field = "messages" if self.is_chat else "input"
        entries = [
            {
                "custom_id": key,
                "method": "POST",
                "url": url,
                "body": {"model": "m", turns_field: turns(prompt), **fields},
            }
            for key, prompt in prompts.items()
        ]
        file = self.client.files.create(file=("a.jsonl", lines(entries)), purpose="batch")
        return self.client.batches.create(
            input_file_id=file.id, endpoint=url, completion_window="24h", metadata={"name": name}
        ).id

    def listed(self):
        return [batch.id for batch in self.client.batches.list(limit=100)]

    def cancel(self, batch_id):
        self.client.batches.cancel(batch_id)

    def succeeded(self, batch_id):
        batch = self.client.batches.retrieve(batch_id)
        assert batch.status == "cancelled"
        files = (batch.output_file_id, batch.error_file_id)
        texts = "".join(self.client.files.content(file).text for file in files)
        results = map(json.loads, texts.splitlines())
        return {r["custom_id"]: (r["response"] or {}).get("status_code") == 200 for r in results}


class Anthropic:
    def __init__(self, fake, api):
        self.client = anthropic.Anthropic(base_url=fake.url(api), **STRICT)
        self.batches = self.client.messages.batches

    def submit(self, prompts, name):
        requests = [
            {"custom_id": key, "params": {"model": "m", "max_tokens": 9, "messages": turns(prompt)}}
            for key, prompt in prompts.items()
        ]
        return self.batches.create(requests=requests).id

    def listed(self):
        return [batch.id for batch in self.batches.list(limit=100)]

    def cancel(self, batch_id):
        assert self.batches.cancel(batch_id).processing_status == "canceling"

    def succeeded(self, batch_id):
        results = list(self.batches.results(batch_id))
        assert {each.result.type for each in results} == {"succeeded", "errored", "canceled"}
        return {each.custom_id: each.result.type == "succeeded" for each in results}


class Gemini:
    def __init__(self, fake, api):
        options = {"base_url": fake.url(api), "api_version": "v1beta"}
        self.client = genai.Client(api_key="k", vertexai=False, http_options=options)

    def submit(self, prompts, name):
        entries = [
            {
                "key": key,
                "request": {
                    "contents": [{"role": "user", "parts": [{"text": prompt}]}],
                    "generationConfig": {"maxOutputTokens": 9},
                },
            }
            for key, prompt in prompts.items()
        ]
        config = {"mime_type": "application/jsonl", "display_name": name}
        file = self.client.files.upload(file=io.BytesIO(lines(entries)), config=config)
        return self.client.batches.create(
            model="m", src=file.name, config={"display_name": name}
        ).name

    def listed(self):
        return [batch.name for batch in self.client.batches.list(config={"page_size": 100})]

    def cancel(self, batch_id):
        self.client.batches.cancel(name=batch_id)

    def succeeded(self, batch_id):
        batch = self.client.batches.get(name=batch_id)
        assert batch.state.name == "JOB_STATE_CANCELLED"
        results = self.client.files.download(file=batch.dest.file_name).splitlines()
        return {each["key"]: "response" in each for each in map(json.loads, results)}


SDKS = {"openai": OpenAI, "responses": OpenAI, "anthropic": Anthropic, "gemini": Gemini}


@pytest.fixture
def traffic(lab, monkeypatch):
    """The shape of each request to a batch route: all but its ids and the calls."""
    seen, route = set(), BatchRoutes.route

    def noting(self, method, path, step, handler):
        async def noted(http: web.Request):
            fields = ()
            if http.content_type == "multipart/form-data":
                fields = await http.post()
            elif http.content_type == "application/json" and await http.read():
                fields = {} if "upload_id" in http.query else await http.json()
            headers = tuple(http.headers.get(name) for name in HEADERS)
            # Google's guide downloads by the first route, and its SDK by the second.
            where = path.removeprefix("/download")
            seen.add((method, where, frozenset(http.query), headers, frozenset(fields)))
            return await handler(http)

        return route(self, method, path, step, noted)

    monkeypatch.setattr(BatchRoutes, "route", noting)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    lab.fake.stop()
    lab.fake.start()
    return seen


@pytest.mark.parametrize("api", APIS)
def test_the_sdk_drives_the_fake_and_we_send_what_it_sends(lab, traffic, api):
    lab.fake.batches.page_size = 1
    batches = submit_and_leave(lab, 4, api, params={"max_tokens": 9})
    (ours,) = batches.created
    made = [number_in(request) for request in ours.requests.values()]
    lab.script = lambda r: Fault(500) if number_in(r) == made[2] else right_answer(r)
    ours.answered = 3
    lab.run(cancel_batches=True)
    our_traffic = set(traffic)
    traffic.clear()

    sdk = SDKS[api](lab.fake, api)
    lab.callback(sdk.client.close)
    name = ours.fields.get("displayName") or ours.fields.get("metadata", {}).get("name")
    batch_id = sdk.submit({key: request.prompt for key, request in ours.requests.items()}, name)
    theirs = batches.created[1]
    theirs.answered = 3
    assert sdk.listed() == [batch_id, batch_id.replace(theirs.id, ours.id)]
    sdk.cancel(batch_id)
    succeeded = sdk.succeeded(batch_id)

    assert list(map(succeeded.get, theirs.requests)) == [True, True, False, False]
    assert {line["key"] for line in replies(lab)} == set(filter(succeeded.get, succeeded))
    assert [r.body for r in ours.requests.values()] == [r.body for r in theirs.requests.values()]
    for batch in (ours, theirs):
        batch.fields.pop("input_file_id", None)
        batch.fields.get("inputConfig", {}).pop("fileName", None)
    assert ours.fields == theirs.fields

    their_traffic = set(traffic)
    traffic.clear()
    batches.held, batches.before = False, at("create", Fault.reset())  # has us read every page
    lab.script = right_answer
    lab.run(batch=True)
    assert our_traffic | traffic <= their_traffic
    assert len(their_traffic - our_traffic - traffic) <= (api == "anthropic")  # its second page
