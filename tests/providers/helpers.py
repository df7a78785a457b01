"""Wires and plain HTTP calls for the tests of the wires and of the fake provider."""

import http.client
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from evaluator.core import jsonio
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import ProviderSettings

APIS = ("openai", "responses", "anthropic", "gemini")
KEY = "sk-test-4fJq9ZxW2mLp7RtY8bNc"
ADD = {
    "name": "add",
    "description": "Add two numbers.",
    "parameters": {
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
        "required": ["a", "b"],
    },
}
_MEDIUM = {"digest": "d", "at": 0, "bytes": 6, "tokens": 100}
IMAGE = {**_MEDIUM, "kind": "image", "type": "image/png", "data": "aW1hZ2Uh"}
PDF = {**_MEDIUM, "kind": "file", "type": "application/pdf", "data": "JVBERi0x"}
SOUND = {**_MEDIUM, "kind": "audio", "type": "audio/wav", "data": "UklGRiEh"}


def wire_for(provider, params=None, **settings):
    environ = dict.fromkeys(PRESETS[provider].key_envs if provider in PRESETS else ["LAB_KEY"], KEY)
    endpoint = resolve_endpoint(provider, ProviderSettings(**settings), environ)
    return make_wire(endpoint, "m", params or {})


def lab(api, params=None, fake=None, **settings):
    """The wire to a declared endpoint."""
    url = fake.url(api) if fake else "http://lab.test"
    return wire_for("lab", params, api=api, base_url=url, api_key_env="LAB_KEY", **settings)


def user(text):
    return [{"role": "user", "content": text}]


@contextmanager
def post(wire, messages=None, timeout=10):
    url = urlsplit(wire.url)
    with closing(http.client.HTTPConnection(url.netloc, timeout=timeout)) as connection:
        body = jsonio.dumps(wire.body(messages or user("hello")))
        connection.request("POST", wire.url.split(url.netloc)[1], body, wire.headers)
        yield connection.getresponse()


def call(wire, messages=None):
    with post(wire, messages) as response:
        if wire.streams and response.status == 200:
            return streamed(wire, response.read())
        return wire.decode(response.status, response.headers, response.read())


def streamed(wire, *chunks):
    decoder = wire.stream()
    for chunk in chunks:
        decoder.feed(chunk)
    return decoder.finish()
