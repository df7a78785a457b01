"""Three wires, and sweeps, against a server that we did not write: llama.cpp's own llama-server."""

import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection

import pytest

from evaluator.core.calls import Cause, Reply
from evaluator.local.weights import fetch, identify
from tests.providers.helpers import KEY, call, user, wire_for

pytestmark = pytest.mark.real

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = [{"role": "system", "content": "Be brief."}, *user("What is the capital of France?")]

APIS = ["openai", "responses", "anthropic"]
every_api = pytest.mark.parametrize("api", APIS)


def wire_to(url, api, params, *, stream=False, key=KEY):
    headers = {"authorization": f"Bearer {key}"}
    return wire_for("llamacpp", params, api=api, base_url=url, stream=stream, headers=headers)


@contextmanager
def serving(gguf):
    """Starts the server, and gives its base URL."""
    program = shutil.which("llama-server")
    if program is None:
        pytest.skip("llama-server is not on the PATH. conda-forge has it, as llama.cpp")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1"
    options = {"-m": gguf, "-c": 512, "-t": 1, "--api-key": KEY}
    options |= {"--host": "127.0.0.1", "--port": port}
    command = [program, *(str(word) for pair in options.items() for word in pair)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, "llama-server exited"
                with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
                    connection.request("GET", "/health")
                    if connection.getresponse().status == 200:
                        break
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server():
    with serving(fetch(MODEL, identify(MODEL))) as url:
        yield url


@pytest.fixture
def wire(server):
    return partial(wire_to, server)


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_every_wire_gets_the_same_reply_and_counts(wire, api, stream):
    params = {"temperature": 0, "max_tokens": 30}
    expected = call(wire("openai", params), QUESTION)
    reply = call(wire(api, params, stream=stream), QUESTION)
    assert "Paris" in reply.text
    assert (reply.text, reply.finish) == (expected.text, "stop")
    assert reply.usage[:2] == expected.usage[:2]


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_the_cap_truncates(wire, api, stream):
    reply = call(wire(api, {"temperature": 0, "max_tokens": 2}, stream=stream), QUESTION)
    assert (reply.finish, reply.usage.output) == ("length", 2)


@every_api
def test_a_stop_ends_the_reply(wire, api):
    reply = call(wire(api, {"temperature": 0, "max_tokens": 30, "stop": "Paris"}), QUESTION)
    assert "Paris" not in reply.text
    assert reply.finish == "stop"


@every_api
def test_a_schema_is_enforced_or_draws_a_warning(wire, api):
    schema = {"type": "object", "properties": {"a": {"enum": ["x"]}}, "required": ["a"]}
    schema["additionalProperties"] = False
    # When it samples, the model often spends the whole cap on white space.
    params = {"temperature": 0, "max_tokens": 30, "json_schema": schema}
    made = wire(api, params)
    is_enforced = "".join(call(made, QUESTION).text.split()) == '{"a":"x"}'
    assert is_enforced or (made.warnings and api != "openai")


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow_and_a_bad_key_are_told_apart(wire, api, stream):
    overflow = call(wire(api, {"max_tokens": 5}, stream=stream), user("word " * 2000))
    assert overflow.cause == Cause.TOO_LONG
    assert call(wire(api, {}, stream=stream, key="wrong")).cause == Cause.AUTH


@every_api
@pytest.mark.parametrize("stream", [False, True])
def test_tools_are_accepted_and_so_is_a_second_turn_with_a_result(wire, api, stream):
    made = wire(api, {"temperature": 0, "max_tokens": 4}, stream=stream)
    parameters = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
    tool = {"name": "double", "description": "Double a number.", "parameters": parameters}
    asked = {"role": "user", "content": "Double 21.", "tools": [tool]}
    calls = [{"id": "call_1", "name": "double", "arguments": {"a": 21}}]
    turn = {"role": "assistant", "content": "", "tool_calls": calls}
    result = {"role": "tool", "content": "42", "tool_call_id": "call_1", "name": "double"}
    first, second = call(made, [asked]), call(made, [asked, turn, result])
    assert isinstance(first, Reply), first
    assert isinstance(second, Reply), second
    assert second.usage.input > first.usage.input


@pytest.mark.parametrize("stream", [False, True])
def test_a_completion_has_no_template_and_keeps_its_logprobs(wire, stream):
    params = {"form": "completion", "temperature": 0, "max_tokens": 8, "stop": ".", "logprobs": 2}
    reply = call(wire("openai", params, stream=stream), user("The capital of France is"))
    assert (reply.text, reply.finish, reply.usage.input) == (" Paris", "stop", 5)
    assert (reply.logprobs[0]["token"], len(reply.logprobs[0]["top"])) == (" Paris", 2)


def test_whole_sweeps_agree_over_every_api_plain_and_streamed(server, lab, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    for api in APIS:
        for stream in (False, True):
            headers = {"Authorization": "Bearer ${LLAMA_KEY}"}
            settings = {"api": api, "base_url": server, "stream": stream, "headers": headers}
            lab.providers[f"{api}-{stream}".lower()] = settings | {"concurrency": 1}
    rows = [{"country": "France", "capital": "Paris"}, {"country": "Italy", "capital": "Rome"}]
    task = {
        "prompts": {"plain": "What is the capital of {{ country }}?"},
        "scorers": {"accuracy": {"type": "contains", "target": "{{ capital }}"}},
    }
    lab.sweep(
        [*rows, {"country": "word " * 2000, "capital": "none"}],
        task=task,
        models=[f"{name}/smol" for name in lab.providers if name != "lab"],
        params={"temperature": 0, "max_tokens": 6},  # further on, its cache sways the reply
    )
    report = lab.run().report().to_json()
    results = report["results"]
    assert len(results) == 6
    assert {(r["estimate"], r["counts"]["scored"], r["counts"]["failed"]) for r in results} == {
        (1, 2, 1)
    }
    assert len({(r["tokens"]["input"], r["tokens"]["output"]) for r in results}) == 1
    assert len({line["reply"] for line in lab.log() if "reply" in line}) == 2
    assert "0 new replies, 12 stored" in lab.command("run", "sweep.yaml", expect=4).stderr
