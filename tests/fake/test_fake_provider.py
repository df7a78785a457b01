import asyncio
import gzip
import http.client
import json
import ssl
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import aiohttp
import pytest
import trustme
from aiohttp import web

from evaluator.core.calls import Cause, Reply, Usage
from evaluator.fake import Answer, FakeProvider, Fault
from evaluator.providers.limits import read_limits
from evaluator.providers.presets import DECLARED
from tests.providers.helpers import APIS, KEY, call, lab, post, user, wire_for

every_wire = pytest.mark.parametrize(
    ("api", "stream"), [(api, stream) for api in APIS for stream in (False, True)]
)


@every_wire
def test_by_default_the_prompt_is_echoed_and_the_request_recorded(api, stream):
    with FakeProvider() as fake:
        wire = lab(api, fake=fake, stream=stream)
        replies = [call(wire, user(text)) for text in ("12345678", "b", "12345678")]
    assert replies[0] == Reply("12345678", usage=Usage(2, 2), version="m")
    assert [request.attempt for request in fake.requests] == [0, 0, 1]
    assert {(r.api, r.model, r.stream) for r in fake.requests} == {(api, "m", stream)}
    assert (fake.calls, fake.answered, fake.tokens, fake.peak) == (3, 3, 10, 1)


@pytest.mark.parametrize("api", APIS)
def test_the_counts_honour_the_cap(api):
    with FakeProvider(lambda request: Answer("long " * 50, reasoning="why " * 50)) as fake:
        usage = call(lab(api, {"max_tokens": 7}, fake)).usage
    assert (usage.output, usage.reasoning) == (7, 7)


def test_an_async_script_can_state_a_cost_and_a_version():
    async def script(request):
        return Answer("x", cost_usd=0.002, version="m-2027", delay=0.001)

    with FakeProvider(script) as fake:
        reply = call(lab("openai", fake=fake))
    assert (reply.usage.cost_usd, reply.version) == (0.002, "m-2027")


@every_wire
def test_each_fault_decodes_to_its_cause(api, stream):
    faults = [
        (Fault(429), Cause.RATE_LIMIT),
        (Fault(429, code="insufficient_quota"), Cause.BILLING),
        (Fault(404), Cause.NO_MODEL),
        (Fault(529), Cause.SERVER),
        (Fault(400, "temperature is not supported"), Cause.PARAMETER),
        (Fault.html(), Cause.SERVER),
        (Fault.html(200), Cause.MALFORMED),
        (Fault.blank(), Cause.MALFORMED),
        (Fault.inside_200(), Cause.SERVER),
        (Fault.inside_200(429), Cause.RATE_LIMIT),
        (Fault.redirect("/elsewhere"), Cause.ADDRESS),
    ]
    with FakeProvider(lambda request: faults[request.attempt][0]) as fake:
        wire = lab(api, {"temperature": 0}, fake, stream=stream)
        assert [call(wire).cause for _ in faults] == [cause for _, cause in faults]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Fault.reset(), ConnectionResetError),
        (Fault.cut(), http.client.IncompleteRead),
        (Fault.hang(), TimeoutError),
    ],
)
def test_a_broken_connection_reaches_the_client(fault, error, stream):
    with FakeProvider(lambda request: fault) as fake:
        wire = lab("openai", fake=fake, stream=stream)
        timeout = 0.1 if error is TimeoutError else 10
        with pytest.raises(error), post(wire, timeout=timeout) as response:
            response.read()


def test_a_drip_goes_on_and_a_bomb_unpacks():
    faults = [Fault.drip(0.001), Fault.gzip_bomb(3_000_000)]
    with FakeProvider(lambda request: faults[request.attempt]) as fake:
        with post(lab("openai", fake=fake)) as response:
            assert response.read(20) == b"\n" * 20
        with post(lab("openai", fake=fake)) as response:
            packed = response.read()
    assert len(packed) < 10_000
    assert len(gzip.decompress(packed)) == 3_000_000


@pytest.mark.parametrize("api", APIS)
def test_a_wrong_key_is_echoed_and_then_redacted(api):
    with FakeProvider(key="another") as fake:
        with post(lab(api, fake=fake)) as response:
            assert KEY.encode() in response.read()
        failure = call(lab(api, fake=fake))
    assert failure.cause == Cause.AUTH
    assert KEY not in failure.message


@pytest.mark.parametrize("form", ["http://me:{key}@{host}/v1", "http://{host}/a/b?key={key}"])
def test_a_key_in_the_url_lets_a_call_in(form):
    with FakeProvider(key=KEY) as fake:
        url = form.format(key=KEY, host=f"127.0.0.1:{fake.port}")
        assert call(wire_for("lab", base_url=url)).text == "hello"


@pytest.mark.parametrize("api", APIS)
def test_the_quota_refuses_with_a_wait_and_can_be_lifted(api):
    with FakeProvider(rpm=1) as fake:
        wire = lab(api, fake=fake)
        first, second = call(wire), call(wire)
        fake.set_quota(retry_after=False)
        third, fourth = call(wire), call(wire)
        fake.set_quota(rpm=None)
        assert call(wire).text == first.text == third.text == "hello"
    assert second.cause == fourth.cause == Cause.RATE_LIMIT
    assert 0 < second.retry_after <= 60
    assert fourth.retry_after is None
    assert (fake.calls, fake.refused) == (5, 2)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("told", [True, False])
def test_the_headers_are_those_of_the_api(api, told):
    with (
        FakeProvider(rpm=300, tpm=9000, limit_headers=told) as fake,
        post(lab(api, fake=fake)) as response,
    ):
        limits = read_limits(response.headers, DECLARED)
    if told and api != "gemini":
        assert (limits.rpm, limits.tpm) == (300, 9000)
        assert "299" in [value for name, value in response.headers.items() if "remaining" in name]
    else:
        assert limits is None


def test_a_request_beyond_the_whole_token_quota_is_too_long():
    with FakeProvider(tpm=100, tokens_counted="reserved") as fake:
        assert call(lab("openai", {"max_tokens": 200}, fake)).cause == Cause.TOO_LONG


def test_a_self_hosted_server_queues():
    running = []

    async def script(request):
        running.append(request)
        while fake.calls < 6:
            await asyncio.sleep(0.001)
        at_once = len(running)
        await asyncio.sleep(0)
        running.remove(request)
        return str(at_once)

    with FakeProvider(script, parallel=2) as fake, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(call, [lab("openai", fake=fake)] * 6))
    assert max(reply.text for reply in replies) == "2"
    assert fake.peak == 6


def test_an_outage_drops_calls_and_ends_on_the_same_port():
    with FakeProvider(lambda request: "back" if request.attempt else Fault.drip(0.01)) as fake:
        wire = lab("openai", fake=fake)
        with post(wire) as response:
            fake.stop()
            with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
                response.read()
        with pytest.raises(ConnectionRefusedError):
            call(wire)
        fake.start()
        assert call(wire).text == "back"


@pytest.mark.parametrize(
    ("script", "error"), [(lambda request: 1 / 0, ZeroDivisionError), (print, TypeError)]
)
def test_a_broken_script_fails_the_test_that_used_it(script, error):
    with pytest.raises(error), FakeProvider(script) as fake:
        assert call(lab("openai", fake=fake)).status == 500


def test_a_port_in_use_is_an_error_at_once():
    with FakeProvider() as fake, pytest.raises(OSError, match="in use"):
        FakeProvider(port=fake.port).start()


async def test_bad_bodies_get_a_400_and_routes_can_be_added():
    async def models(request):
        return web.json_response(["m"])

    fake = FakeProvider()
    fake.routes.append(web.get("/v1/models", models))
    with fake:
        async with aiohttp.ClientSession(fake.url() + "/") as session:
            assert await (await session.get("models")).json() == ["m"]
            for body in (b"{", b"[]", b'{"model": "m"}', b'{"model": "m", "messages": [1]}'):
                assert (await session.post("chat/completions", data=body)).status == 400
    assert fake.calls == 0


async def test_hundreds_of_calls_can_be_in_flight():
    everyone = asyncio.Event()

    async def script(request):
        if fake.active == 300:
            everyone.set()
        await everyone.wait()
        return "x"

    with FakeProvider(script) as fake:
        wire = lab("openai", fake=fake)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            calls = [session.post(wire.url, json=wire.body(user("x"))) for _ in range(300)]
            assert {response.status for response in await asyncio.gather(*calls)} == {200}


@contextmanager
def process(*options):
    command = [sys.executable, "-m", "evaluator.fake", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


def test_the_process_serves_padded_replies_faults_and_counters_over_tls(tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    trust = ssl.create_default_context()
    authority.configure_trust(trust)
    client = urllib.request.OpenerDirector()
    client.add_handler(urllib.request.HTTPSHandler(context=trust))

    options = ["--reply", "A", "--reply-bytes", "100", "--faults", "0.5", "--fault-kinds", "503"]
    with process(*options, "--cert", pem, "--key", pem) as url:
        wire = wire_for("lab", base_url=url)
        body, outcomes = json.dumps(wire.body(user("x"))).encode(), set()
        for _ in range(12):
            with client.open(wire.url, body) as response:
                outcomes.add(wire.decode(response.status, {}, response.read()))
        with client.open(url.removesuffix("/v1") + "/stats") as response:
            assert json.load(response)["calls"] == 12

    reply, failure = sorted(outcomes, key=lambda outcome: not isinstance(outcome, Reply))
    assert (len(reply.text), reply.text[-2:], failure.status) == (100, " A", 503)
