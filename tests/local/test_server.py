import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from evaluator.core.errors import InputError
from evaluator.local.server import serve
from evaluator.local.weights import fetch, identify

pytestmark = pytest.mark.real

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PARENT = """
import signal, sys
from pathlib import Path
from evaluator.local.server import serve

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
with serve(Path(sys.argv[1]), Path(sys.argv[2])) as server:
    print(server.url, server.key, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def weights():
    return fetch(MODEL, identify(MODEL))


@pytest.fixture(scope="module")
def server(weights, tmp_path_factory):
    with serve(weights, tmp_path_factory.mktemp("server") / "log") as running:
        yield running


def ask(url, key, text, **params):
    address = urlsplit(url)
    body = {"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 12}
    connection = HTTPConnection(address.netloc, timeout=300)
    try:
        connection.request(
            "POST",
            f"{address.path}/chat/completions",
            json.dumps(body | params),
            {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
        )
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def listens(url):
    address = urlsplit(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.hostname, address.port)) == 0


@contextmanager
def parent_of_a_server(weights, log):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT, weights, log],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as parent:
        yield parent, *parent.stdout.readline().split()


def test_the_converted_model_talks_sense_on_loopback(server):
    _, reply = ask(server.url, server.key, "What is the capital of France?")
    assert "Paris" in reply["choices"][0]["message"]["content"]
    assert urlsplit(server.url).hostname == "127.0.0.1"


def test_a_call_needs_the_key(server):
    assert ask(server.url, "another", "Hello")[0] == 401


def test_a_prompt_beyond_the_context_is_refused_not_cut(server):
    status, reply = ask(server.url, server.key, "word " * 9000)
    assert (status, reply["error"]["n_ctx"]) == (400, 8192)


def test_a_shared_beginning_is_cached_across_other_prompts_and_changes_no_reply(server):
    opening = "Answer briefly and in plain words. " * 20
    question = f"{opening}Why is the sea salty?"
    _, cold = ask(server.url, server.key, question, logprobs=True, cache_prompt=False)
    ask(server.url, server.key, f"{opening}Name three birds that cannot fly.")
    ask(server.url, server.key, "Something else entirely.")
    _, warm = ask(server.url, server.key, question, logprobs=True)
    assert cold["timings"]["cache_n"] == 0
    assert warm["timings"]["cache_n"] > 140
    assert warm["choices"][0]["message"] == cold["choices"][0]["message"]


def test_it_stops_with_the_block_and_writes_only_to_its_log(weights, tmp_path, capfd):
    with pytest.raises(KeyboardInterrupt), serve(weights, tmp_path / "log") as server:
        assert listens(server.url)
        raise KeyboardInterrupt
    assert not listens(server.url)
    assert capfd.readouterr() == ("", "")
    log = (tmp_path / "log").read_text(errors="replace")
    assert weights.name in log
    assert server.key not in log + repr(server)


def test_it_dies_with_a_parent_that_is_killed(weights, tmp_path):
    with parent_of_a_server(weights, tmp_path / "log") as (parent, url, _):
        assert listens(url)
        parent.kill()
        deadline = time.monotonic() + 30
        while listens(url) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not listens(url)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_the_terminals_ctrl_c_leaves_it_answering(weights, tmp_path):
    with parent_of_a_server(weights, tmp_path / "log") as (parent, url, key):
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "interrupted\n"
        assert ask(url, key, "Hello")[0] == 200


def test_a_model_that_cannot_be_loaded_points_to_the_log(weights, tmp_path):
    with weights.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(4096))
    with (
        pytest.raises(InputError, match=r"could not load .*server\.log"),
        serve(tmp_path / "cut.gguf", tmp_path / "server.log"),
    ):
        pass
