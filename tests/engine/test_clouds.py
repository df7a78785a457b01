"""Whole runs with the presets for Bedrock and Vertex, against servers on loopback."""

import json
import sys

import anthropic
import pytest

from evaluator.core.errors import InputError
from evaluator.fake import Answer, Fault
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.settings import ProviderSettings
from tests.engine.helpers import counts, events, in_background
from tests.engine.vertex import TOKEN, Google
from tests.lab import number_in, right_answer, wait_until

pytestmark = pytest.mark.usefixtures("short_waits")

GEMINI, CLAUDE = "vertex/gemini-2.5-flash", "vertex/claude-sonnet-4-5@20250929"
PLACE = "projects/mine/locations"


@pytest.fixture
def google(lab, monkeypatch):
    made = Google(lab)
    for name, value in made.variables.items():
        monkeypatch.setenv(name, value)
    return made


def sweep(lab, rows, models=(GEMINI,), **settings):
    lab.sweep(rows, models=list(models), providers={"vertex": settings})


@pytest.mark.parametrize(
    ("model", "place", "url"),
    [
        (
            "bedrock/anthropic.claude-x",
            "us-east-1",
            "bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages",
        ),
        (
            "bedrock/openai.gpt-x",
            "eu-west-1",
            "bedrock-mantle.eu-west-1.api.aws/openai/v1/chat/completions",
        ),
        (
            "vertex/gemini-x",
            "",
            f"aiplatform.googleapis.com/v1beta1/{PLACE}/global"
            "/publishers/google/models/gemini-x:generateContent",
        ),
        (
            "vertex/claude-x@1",
            "us-east5",
            f"us-east5-aiplatform.googleapis.com/v1/{PLACE}/us-east5"
            "/publishers/anthropic/models/claude-x@1:rawPredict",
        ),
        (
            "vertex/meta/llama-x",
            "eu",
            f"aiplatform.eu.rep.googleapis.com/v1/{PLACE}/eu/endpoints/openapi/chat/completions",
        ),
    ],
)
def test_the_address_follows_the_model_and_the_region(model, place, url):
    provider, _, name = model.partition("/")
    environ = {"AWS_REGION": place, "GOOGLE_CLOUD_LOCATION": place, "GOOGLE_CLOUD_PROJECT": "mine"}
    endpoint = resolve_endpoint(provider, ProviderSettings(), environ, name)
    assert make_wire(endpoint, name, {}).url == f"https://{url}"


def test_a_region_that_would_change_the_host_is_refused():
    with pytest.raises(InputError, match="AWS_REGION must be an id"):
        resolve_endpoint("bedrock", ProviderSettings(), {"AWS_REGION": "example.test/"})


def test_bedrock_speaks_two_apis_with_one_key_and_one_quota(lab, monkeypatch):
    seen = set()

    def script(request):
        seen.add((request.path, request.headers["authorization"]))
        return Answer(right_answer(request), delay=0.02)

    lab.script = script
    monkeypatch.setenv("BEDROCK_BASE_URL", f"http://127.0.0.1:{lab.fake.port}")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "made-up")
    models = ["bedrock/anthropic.claude-opus-4-8", "bedrock/openai.gpt-x"]
    lab.sweep(10, models=models, providers={"bedrock": {"concurrency": 2}})
    assert counts(lab.run()) == {model: {"scored": 10} for model in models}
    paths = ("/anthropic/v1/messages", "/openai/v1/chat/completions")
    assert seen == {(path, "Bearer made-up") for path in paths}
    assert lab.fake.peak == 2


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_an_endpoint_that_is_declared_under_a_clouds_name_stays_a_declared_one(lab, name):
    fake = lab.provider(name)
    lab.sweep(3, models=[f"{name}/claude-x"])
    assert counts(lab.run()) == {f"{name}/claude-x": {"scored": 3}}
    assert fake.calls == 3


@pytest.mark.parametrize("stream", [False, True])
def test_vertex_serves_gemini_and_claude_at_their_list_prices(lab, google, stream):
    sweep(lab, 5, [GEMINI, CLAUDE], stream=stream)
    run = lab.run()
    assert counts(run) == {GEMINI: {"scored": 5}, CLAUDE: {"scored": 5}}
    assert all(line["cost_usd"] > 0 for line in lab.log())
    assert len(google.tokens) == 2  # one a model


def test_claude_is_asked_as_its_sdk_asks_but_for_the_version(lab, google):
    sweep(lab, 1, [CLAUDE])
    lab.run()
    [(token, ours)] = google.calls
    with anthropic.AnthropicVertex(
        region="global", project_id="mine", access_token=token, base_url=f"{google.url}/v1"
    ) as client:
        client.messages.create(model=ours.model, max_tokens=8192, messages=ours.messages)
    theirs = google.calls[1][1]
    assert ours.path == theirs.path
    assert ours.body == theirs.body | {"anthropic_version": "vertex-2023-10-16"}


def test_tokens_are_renewed_before_they_expire_and_reach_no_file(lab, google, monkeypatch):
    def script(request):
        google.skipped += google.lifetime // 10
        token = request.headers["authorization"]
        if number_in(request) % 10 == 0:
            return Fault(400, f"the prompt is too long for {token}")
        return Answer(right_answer(request), reasoning=token)

    monkeypatch.setattr("evaluator.engine.backends.tokens.time", google)
    google.script = script
    sweep(lab, 20, concurrency=1)
    assert counts(lab.run()) == {GEMINI: {"scored": 18, "failed": 2}}
    assert len({token for token, _ in google.calls}) >= 3
    assert google.unauthorized == 0
    files = [file for file in lab.out.rglob("*") if file.is_file()]
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]


def test_a_revoked_token_is_replaced_once_and_costs_no_retry(lab, google):
    def script(request):
        if len(google.calls) == 10:
            google.tokens = dict.fromkeys(google.tokens, 0)
        return right_answer(request)

    google.script = script
    sweep(lab, 60, max_retries=0)
    assert counts(lab.run()) == {GEMINI: {"scored": 60}}
    assert len(google.tokens) == 2


def test_a_token_endpoint_that_is_down_is_an_outage(lab, google):
    google.refusal = 404, "not_found"
    sweep(lab, 20)
    run = in_background(lab)
    wait_until(lambda: events(lab, "pause"))
    google.refusal = None
    assert run.result(60).complete
    assert "access token" in events(lab, "pause")[0]["message"]
    assert len(google.calls) == 20


def test_refused_credentials_park_the_provider(lab, google):
    google.refusal = 400, "invalid_grant"
    sweep(lab, 20)
    assert counts(lab.run()) == {GEMINI: {"pending": 20}}
    assert "(invalid_grant). Check the Google credentials" in events(lab, "park")[0]["reason"]


def test_a_token_of_ones_own_needs_no_credentials(lab, google, monkeypatch):
    google.tokens["own-token"] = float("inf")
    monkeypatch.setenv("OWN_TOKEN", "own-token")
    (lab.folder / "account.json").unlink()
    sweep(lab, 2, api_key_env="OWN_TOKEN")
    assert counts(lab.run()) == {GEMINI: {"scored": 2}}


def test_unusable_credentials_are_refused_unquoted_before_the_run(lab, google, monkeypatch):
    sweep(lab, 2)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", json.dumps(google.account))
    with pytest.raises(InputError, match="cannot read the file in GOOGLE_APP") as error:
        lab.run()
    assert "PRIVATE" not in str(error.value)
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS")
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(lab.folder))
    monkeypatch.setattr("google.auth._default._get_gce_credentials", lambda *_, **__: (None, None))
    with pytest.raises(InputError, match=r"found no credentials.*gcloud auth"):
        lab.run()
    monkeypatch.setitem(sys.modules, "google.auth.transport.requests", None)
    with pytest.raises(InputError, match='needs the "vertex" extra'):
        lab.run()
    assert not lab.out.exists()
