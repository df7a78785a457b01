"""Faults on the batch routes cost time and nothing else, and the key goes nowhere."""

import pytest
from aiohttp import web

from evaluator.core.jsonio import dumps
from evaluator.fake import FakeProvider, Fault
from tests.engine.batch.helpers import (
    BATCH_APIS,
    always,
    at,
    journal,
    replies,
    sizes,
    status,
    submit_and_leave,
    sweep,
)

KEY = "sk-test-0123456789abcdefghij"
TRANSIENT = [Fault(503), Fault.reset(), Fault.html(), Fault(429), Fault.blank(), Fault.cut()]


@pytest.fixture
def keyed(lab, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    lab.fake.key = KEY
    return {"api_key_env": "LAB_KEY"}


@pytest.fixture
def elsewhere():
    """A second origin, which notes the headers that it is sent."""
    other = FakeProvider()
    other.seen, other.content = [], b""

    async def serve(http):
        other.seen.append(f"{http.path_qs} {dict(http.headers)}")
        return web.Response(body=other.content)

    other.routes.append(web.route("*", "/storage", serve))
    with other:
        other.storage = other.url("gemini") + "/storage"
        yield other


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("api", BATCH_APIS)
def test_transient_faults_at_every_step_cost_nothing(lab, api, moment):
    hooks = [at(step, *TRANSIENT) for step in ("upload", "list", "get", "results")]
    hooks.append(at("create", Fault.reset(), Fault(500)))
    batches = sweep(lab, 10, api)
    setattr(batches, moment, lambda step: next(filter(None, [h(step) for h in hooks]), None))
    lab.run(batch=True)
    assert sizes(lab.fake) == [10]
    assert len(replies(lab)) == 10


@pytest.mark.parametrize("fault", [Fault.hang(), Fault.blank(), Fault.cut(), Fault.html(504)])
def test_a_creation_without_a_readable_answer_is_looked_for_and_not_repeated(lab, fault):
    sweep(lab, 5, settings={"timeout": 0.3 if fault == Fault.hang() else 60}).after = at(
        "create", fault
    )
    lab.run(batch=True)
    assert (sizes(lab.fake), len(replies(lab))) == ([5], 5)


def test_a_creation_that_keeps_failing_parks_the_model(lab):
    sweep(lab, 5).before = always("create", Fault(500))
    lab.run(batch=True)
    assert (status(lab)["lanes"][0]["state"], journal(lab)) == ("parked", [])


def test_a_transient_fault_does_not_stop_a_cancellation(lab):
    batches = submit_and_leave(lab, 5)
    batches.before = at("cancel", Fault(503), Fault.reset())
    lab.run(cancel_batches=True)
    assert batches.created[0].state == "cancelled"


def test_an_outage_longer_than_the_retries_is_waited_out(lab):
    sweep(lab, 5, settings={"max_retries": 1}).before = at("get", *[Fault(503)] * 7)
    lab.run(batch=True)
    assert len(replies(lab)) == 5


def test_results_that_cannot_be_read_are_never_taken_as_missing(lab):
    batches = sweep(lab, 5, settings={"outage_wait": 0, "max_retries": 1})
    batches.before = always("results", Fault.raw(200, "<html>\nSign in\n</html>\n"))
    lab.run(batch=True)
    assert (sizes(lab.fake), len(journal(lab))) == ([5], 1)
    assert "cannot be read" in status(lab)["lanes"][0]["reason"]


def test_a_batch_that_a_gateway_finds_too_large_is_halved(lab):
    sweep(lab, 8).before = at("upload", Fault.html(413))
    lab.run(batch=True)
    assert sizes(lab.fake) == [4, 4]


@pytest.mark.parametrize("api", BATCH_APIS)
def test_a_key_that_is_echoed_appears_nowhere(lab, keyed, caplog, api):
    batches = submit_and_leave(lab, 5, api, keyed)
    sweep(lab, 9, api, keyed)
    lab.fake.key = "another"
    lab.run(batch=True)
    assert "Incorrect API key provided: [redacted]" in status(lab)["lanes"][0]["reason"]
    written = [path.read_bytes() for path in lab.out.rglob("*") if path.is_file()]

    lab.fake.key, batches.held = KEY, False
    lab.script = lambda request: Fault(400, f"{KEY} may not ask {request.prompt}")
    lab.run(batch=True)
    assert len(lab.log()) == 9
    written += [path.read_bytes() for path in lab.out.rglob("*") if path.is_file()]
    assert KEY.encode() not in b"".join(written) + caplog.text.encode()


@pytest.mark.parametrize("api", BATCH_APIS)
def test_results_on_another_host_are_fetched_without_the_key(lab, keyed, elsewhere, api):
    def move(lines):
        elsewhere.content = b"\n".join(map(dumps, lines))
        return []

    batches = sweep(lab, 5, api, keyed)
    batches.edit, batches.after = move, always("results", Fault.redirect(elsewhere.storage, 302))
    lab.run(batch=True)
    assert len(replies(lab)) == 5
    assert len(elsewhere.seen) == 1
    assert KEY not in elsewhere.seen[0]


@pytest.mark.parametrize("step", ["upload", "create", "get"])
def test_no_other_redirect_is_followed(lab, keyed, elsewhere, step):
    sweep(lab, 5, settings=keyed).before = always(step, Fault.redirect(elsewhere.storage))
    lab.run(batch=True)
    assert elsewhere.seen == []
    assert "redirected" in status(lab)["lanes"][0]["reason"]


def test_an_upload_address_on_another_host_is_not_used(lab, keyed, elsewhere):
    moved = Fault.raw(200, "", {"x-goog-upload-url": f"{elsewhere.storage}?upload_id=1"})
    sweep(lab, 5, "gemini", keyed).after = at("upload", moved)
    lab.run(batch=True)
    assert (elsewhere.seen, len(replies(lab))) == ([], 5)
