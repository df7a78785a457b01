import base64
import pickle
import subprocess
import sys
from urllib.parse import quote

import pytest

from evaluator.core.errors import InputError
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.presets import PRESETS
from evaluator.providers.settings import ProviderSettings
from tests.providers.helpers import KEY, wire_for

URL = "https://lab.test/v1"


def resolve(name="lab", environ=None, **settings):
    return resolve_endpoint(name, ProviderSettings(**settings), environ or {})


@pytest.mark.parametrize(
    ("provider", "url", "header"),
    [
        ("openai", "https://api.openai.com/v1/chat/completions", "authorization"),
        ("anthropic", "https://api.anthropic.com/v1/messages", "x-api-key"),
        (
            "google",
            "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent",
            "x-goog-api-key",
        ),
        ("deepseek", "https://api.deepseek.com/chat/completions", "authorization"),
        ("groq", "https://api.groq.com/openai/v1/chat/completions", "authorization"),
    ],
)
def test_a_preset_needs_only_its_key(provider, url, header):
    wire = wire_for(provider)
    assert wire.url == url
    assert [name for name, value in wire.headers.items() if KEY in value] == [header]


@pytest.mark.parametrize("name", PRESETS)
def test_resolving_needs_no_key_and_says_what_is_missing(name):
    missing = resolve(name).missing
    if PRESETS[name].self_hosted:
        assert missing is None
    else:
        assert {"bedrock": "AWS_", "vertex": "GOOGLE_"}.get(name, name.upper()) in missing
        assert "evaluator demo" in missing


def test_a_key_with_a_newline_is_reported_without_being_shown():
    endpoint = resolve("openai", {"OPENAI_API_KEY": KEY + "\n"})
    assert "OPENAI_API_KEY holds a newline" in endpoint.missing
    assert KEY not in endpoint.missing
    assert not endpoint.headers


def test_settings_beat_the_environment_which_beats_the_preset():
    environ = {"OPENAI_BASE_URL": "http://env.test/v1/", "OPENAI_ORG_ID": "org-1"}
    assert resolve("openai", environ).base_url == "http://env.test/v1"
    assert resolve("openai", environ, base_url=URL).base_url == URL
    assert resolve("openai", environ).headers == {"openai-organization": "org-1"}
    both = {"GEMINI_API_KEY": "second", "GOOGLE_API_KEY": "first"}
    assert resolve("google", both).headers == {"x-goog-api-key": "first"}


def test_azure_takes_a_resource_or_a_whole_deployment_url():
    wire = wire_for("azure", base_url="https://mine.test/")
    assert wire.url == "https://mine.test/openai/v1/chat/completions"
    assert wire.headers["api-key"] == KEY
    whole = "https://mine.test/openai/deployments/d/chat/completions?api-version=2025-01-01"
    assert wire_for("azure", base_url=whole).url == whole
    assert resolve("azure", base_url=whole).public_url.endswith("/d?api-version=2025-01-01")


@pytest.mark.parametrize(
    ("provider", "base", "rest"),
    [
        ("anthropic", "/v1", "/messages"),
        ("anthropic", "/v1/gateway", "/v1/messages"),
        ("google", "/v1", "/models/m:generateContent"),
        ("google", "/v1beta1/publishers/google", "/models/m:generateContent"),
    ],
)
def test_a_version_at_the_end_of_the_base_url_is_not_added_again(provider, base, rest):
    base_url = f"https://lab.test{base}"
    assert wire_for(provider, base_url=base_url).url == base_url + rest


def test_a_declared_endpoint_is_sent_no_one_elses_key():
    endpoint = resolve(environ={"OPENAI_API_KEY": KEY}, base_url=URL)
    assert (endpoint.headers, endpoint.missing) == ({}, None)


def test_a_key_in_the_url_is_sent_but_not_recorded():
    endpoint = resolve("openai", base_url="https://me:p%40ss-word@lab.test/v1?key=query-secret")
    assert endpoint.missing is None
    assert endpoint.public_url == URL
    assert endpoint.url("/x?alt=sse") == f"{URL}/x?alt=sse&key=query-secret"
    assert base64.b64decode(endpoint.headers["authorization"][6:]) == b"me:p@ss-word"


def test_variables_in_a_url_are_escaped():
    endpoint = resolve(environ={"K": "a/b+c@d"}, base_url="https://me:${K}@lab.test/v1?key=${K}")
    assert endpoint.base_url == f"{URL}?key=a%2Fb%2Bc%40d"
    assert base64.b64decode(endpoint.headers["authorization"][6:]) == b"me:a/b+c@d"


@pytest.mark.parametrize(
    "url", ["https://lab.test/${TOKEN}/v1", URL + "?key=${TOKEN}", "https://${TOKEN}@lab.test/v1"]
)
def test_the_recorded_url_is_the_same_with_any_key_or_none(url):
    with_key, without = resolve(environ={"TOKEN": KEY}, base_url=url), resolve(base_url=url)
    assert with_key.public_url == without.public_url
    assert KEY not in with_key.public_url
    assert with_key.missing is None
    assert "TOKEN" in without.missing


def test_an_address_in_an_unset_variable_is_missing_not_wrong():
    endpoint = resolve(base_url="http://${HOST}:8000/v1")
    assert endpoint.public_url == ""
    assert "HOST" in endpoint.missing
    assert resolve(environ={"U": URL}, base_url="${U}").base_url == URL


@pytest.mark.parametrize(
    ("name", "settings", "said"),
    [
        ("opnai", {}, 'Did you mean "openai"'),
        ("lab", {"base_url": "localhost:8000/v1"}, "lacks http://"),
        ("lab", {"base_url": f"http://me:{KEY}/x@lab.test"}, "not a valid URL"),
        ("lab", {"base_url": f"http://{KEY}/x@lab.test"}, "not a valid URL"),
        ("lab", {"base_url": "http://[oops/v1"}, "not a valid URL"),
        ("openai", {"api_key_env": KEY}, "name of an environment variable"),
        ("openai", {"headers": {"X-Key": f"a\n{KEY}"}}, "one line"),
        ("openai", {"proxy": f"socks5://{KEY}@proxy.test"}, "proxy lacks http"),
    ],
)
def test_bad_settings_are_explained_without_quoting_a_key(name, settings, said):
    with pytest.raises(InputError, match=said) as caught:
        resolve(name, **settings)
    assert KEY not in str(caught.value)


def test_the_environment_names_a_proxy_except_for_exempt_hosts_and_loopback():
    environ = {"HTTPS_PROXY": "proxy.test:3128", "HTTP_PROXY": "http://plain.test"}
    assert resolve(environ=environ, base_url=URL).proxy == "http://proxy.test:3128"
    assert resolve(environ=environ, base_url=URL, proxy="").proxy is None
    here = ["localhost:1", "127.0.0.2", "[::1]:8", "0.0.0.0:8000", "gpu.localhost"]
    hosts = [*here, "10.0.0.1", "localhost.example"]
    assert [h for h in hosts if not resolve(environ=environ, base_url=f"http://{h}").proxy] == here
    lists = {"a.b, .test": True, "*.test": True, "*": True, "ab.test": False, "": False}
    for no_proxy, exempt in lists.items():
        endpoint = resolve(environ={**environ, "NO_PROXY": no_proxy}, base_url=URL)
        assert (endpoint.proxy is None) == exempt


SECRETS = ("header/secret+1", "url-pass*!word", "query secret", "proxy-secret")


@pytest.fixture
def guarded():
    return resolve(
        environ={"LAB_KEY": KEY, "TEAM": SECRETS[0]},
        api_key_env="LAB_KEY",
        headers={"X-Team": "Team ${TEAM}", "X-Mode": "fast"},
        base_url=f"https://me:{SECRETS[1]}@lab.test/v1?sig=query+secret",
        proxy=f"http://me:{SECRETS[3]}@proxy.test",
    )


def test_no_repr_shows_a_secret_and_an_endpoint_survives_pickling(guarded):
    shown = repr(guarded) + repr(guarded.settings)
    assert not [secret for secret in (KEY, "secret", "url-pass") if secret in shown]
    assert pickle.loads(pickle.dumps(guarded)) == guarded


@pytest.mark.parametrize(
    "echo",
    [
        KEY,
        *SECRETS,
        *(quote(secret, safe="") for secret in SECRETS),
        base64.b64encode(b"me:proxy-secret").decode(),
        KEY[:8] + "*" * 12 + KEY[-4:],
        "****" + KEY[-4:],
        KEY[:10] + "...",
        KEY[:-3],
    ],
)
def test_every_form_of_an_echoed_secret_is_redacted(guarded, echo):
    assert guarded.redact(f"Wrong key: {echo}, sorry") == "Wrong key: [redacted], sorry"


def test_innocent_text_is_left_alone(guarded):
    text = "Wait... **breakfast** for me is 2*3 on lab.test"
    assert guarded.redact(text) == text


def test_the_wires_load_neither_an_http_client_nor_the_price_list():
    code = (
        "import sys, evaluator.providers.formats, evaluator.providers.prices as prices;"
        "prices.find_price('vllm', 'm');"
        "print({'aiohttp', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("provider", ["ollama", "vllm"])
def test_a_local_servers_address_needs_no_version(provider):
    url = "http://gpu1:8000"
    assert wire_for(provider, base_url=url).url == f"{url}/v1/chat/completions"
    assert wire_for(provider, base_url=url, api="anthropic").url == f"{url}/v1/messages"
