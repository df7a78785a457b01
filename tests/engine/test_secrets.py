"""Keys go to their provider and nowhere else, also through proxies and private authorities."""

import base64
import ssl

import pytest
import trustme

from evaluator.fake import Fault
from tests.engine.helpers import lane
from tests.lab import right_answer

pytestmark = pytest.mark.usefixtures("short_waits")

KEY = "sk-Zq8vTn4LmW2xRb7KcJ5dHy3P"


def files_with_the_key(lab):
    files = [file for file in lab.folder.rglob("*") if file.is_file()]
    return [file.name for file in files if KEY[3:].encode() in file.read_bytes()]


def test_a_key_that_a_401_echoes_reaches_no_file_and_no_output(lab):
    ways = {
        "variable": lambda url: {"api_key_env": "LAB_KEY"},
        "header": lambda url: {"headers": {"X-Api-Key": "${LAB_KEY}"}},
        "query": lambda url: {"base_url": url + "?key=${LAB_KEY}"},
        "user": lambda url: {"base_url": url.replace("//", "//me:${LAB_KEY}@")},
        "literal": lambda url: {"headers": {"Authorization": f"Bearer {KEY}"}},
        "literal-query": lambda url: {"base_url": f"{url}?key={KEY}"},
    }
    lab.fake.key = "another"
    for name, way in ways.items():
        lab.providers[name] = {"base_url": lab.fake.url()} | way(lab.fake.url())
    lab.sweep(3, models=[f"{name}/m" for name in ways])
    done = lab.command("run", "sweep.yaml", expect=3, env={"LAB_KEY": KEY})
    assert all("[redacted]" in lane(lab, f"{name}/m").reason for name in ways)
    assert KEY[3:] not in done.stdout + done.stderr
    assert files_with_the_key(lab) == ["sweep.yaml"]


def test_a_key_that_a_reply_or_a_retried_error_echoes_is_not_stored(lab, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    lab.script = lambda r: f"Your key is {KEY}" if r.attempt else Fault(500, f"no {KEY}")
    lab.sweep(2, lab={"api_key_env": "LAB_KEY"})
    assert lab.run().complete
    assert not files_with_the_key(lab)


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(lab, monkeypatch, status):
    monkeypatch.setenv("LAB_KEY", KEY)
    elsewhere = lab.provider("elsewhere")
    lab.script = lambda _: Fault.redirect(f"{elsewhere.url()}/chat/completions?key={KEY}", status)
    lab.sweep(3, lab={"api_key_env": "LAB_KEY"})
    assert not lab.run().complete
    assert elsewhere.calls == 0
    assert "base_url" in lane(lab).reason
    assert not files_with_the_key(lab)


def test_calls_go_through_a_proxy_with_extra_headers_and_body(lab, monkeypatch):
    monkeypatch.setenv("PROXY_PASSWORD", KEY)
    proxy = lab.provider("proxy")  # it answers in the provider's place
    settings = {"proxy": f"http://me:${{PROXY_PASSWORD}}@127.0.0.1:{proxy.port}"}
    lab.sweep(2, lab=settings | {"headers": {"X-Team": "evals"}}, params={"extra_body": {"k": 1}})
    assert lab.run().complete
    assert (lab.fake.calls, proxy.calls) == (0, 2)
    request = proxy.requests[0]
    assert request.headers["host"] == f"127.0.0.1:{lab.fake.port}"
    assert (request.headers["x-team"], request.body["k"]) == ("evals", 1)
    assert base64.b64decode(request.headers["proxy-authorization"][6:]).decode() == f"me:{KEY}"
    assert not files_with_the_key(lab)


def test_a_private_authority_is_trusted_only_when_named(lab):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(lab.folder / "ca.pem")
    secure = lab.provider("lab", right_answer, ssl=context)
    lab.sweep(2)
    assert not lab.run().complete
    assert secure.calls == 0
    assert "providers.lab.ca_file" in lane(lab).reason
    lab.sweep(lab={"ca_file": "ca.pem"})
    assert lab.run().complete
