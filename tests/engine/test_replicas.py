"""Whole runs against several replicas of one server."""

import json

import pytest

from evaluator.core.errors import InputError
from evaluator.fake import Answer, FakeProvider, Fault
from tests.engine.helpers import counts, events, until
from tests.lab import number_in, right_answer

pytestmark = pytest.mark.usefixtures("short_waits")


def replicas(lab, count, **options):
    return [lab.enter_context(FakeProvider(right_answer, **options)) for _ in range(count)]


def sweep(lab, rows, fakes, **settings):
    lab.sweep(rows, lab={"base_url": [fake.url() for fake in fakes], **settings})


def told(lab):
    found = events(lab, "replica_down", "replica_up", "pause", "retry")
    return [(event["event"], event.get("url")) for event in found]


def test_a_slow_replica_gets_fewer_calls_and_concurrency_is_for_all_together(lab):
    async def last_of_all(request):
        await until(lambda: quick.calls + slow.calls == 40)
        return right_answer(request)

    quick, slow = replicas(lab, 2)
    slow.script = last_of_all
    sweep(lab, 40, [slow, quick], concurrency=8)
    assert counts(lab.run()) == {"lab/m": {"scored": 40}}
    assert 0 < slow.calls <= 4


@pytest.mark.parametrize(
    "fault",
    [
        None,
        *map(Fault, (500, 429, 401, 400)),
        Fault.reset(),
        pytest.param(Fault.hang(), marks=pytest.mark.slow),
    ],
    ids=lambda fault: f"{fault.manner}-{fault.status}" if fault else "stopped",
)
def test_a_failing_replica_is_left_out_and_costs_no_retry(lab, caplog, fault):
    bad, good = replicas(lab, 2)
    good.latency, bad.script = 0.005, lambda _: fault
    if fault is None:
        bad.stop()
    timeout = 2 if fault == Fault.hang() else 60
    sweep(lab, 100, [bad, good], concurrency=8, max_retries=0, timeout=timeout)
    assert counts(lab.run()) == {"lab/m": {"scored": 100}}
    assert told(lab) == [("replica_down", bad.url())]
    assert good.calls == 100
    assert bad.calls < 40
    assert f"the replica {bad.url()} is left out" in caplog.text


def test_a_replica_that_dies_under_load_is_used_again_once_it_is_back(lab, caplog):
    first, second = replicas(lab, 2, latency=0.005)

    def script(request):
        if "is left out" in caplog.text:
            first.start()
        elif second.calls > 10:
            first.stop()
        return Answer(right_answer(request), delay=0 if "answers again." in caplog.text else 0.05)

    second.script = script
    sweep(lab, 200, [first, second], concurrency=8, max_retries=0)
    assert counts(lab.run()) == {"lab/m": {"scored": 200}}
    assert told(lab) == [("replica_down", first.url()), ("replica_up", first.url())]
    assert second.calls < 175


def test_a_probe_of_a_replica_that_hangs_does_not_wait_for_the_timeout(lab, caplog):
    bad, good = replicas(lab, 2)
    hung = []

    def script(request):
        if "is left out" not in caplog.text:
            return Fault(500)
        hung.append(request)
        return Fault.hang()

    bad.script = script
    good.script = lambda request: Answer(right_answer(request), delay=0 if hung else 0.02)
    # One at a time, so that every call that comes after the warning is a probe.
    sweep(lab, 20, [bad, good], concurrency=1, max_retries=0, timeout=86_400)
    assert counts(lab.run()) == {"lab/m": {"scored": 20}}
    assert hung


def test_rows_that_fail_everywhere_leave_no_replica_out(lab):
    fakes = replicas(lab, 3, latency=0.01)
    too_long = Fault(400, "the prompt is too long")
    for fake in fakes:
        fake.script = lambda request: too_long if number_in(request) % 2 else right_answer(request)
    sweep(lab, 60, fakes)
    assert counts(lab.run()) == {"lab/m": {"scored": 30, "failed": 30}}
    assert told(lab) == []


def test_all_replicas_down_is_an_outage(lab):
    dead, failing = replicas(lab, 2)
    dead.stop()
    failing.script = lambda request: right_answer(request) if events(lab, "pause") else Fault(503)
    sweep(lab, 40, [dead, failing])
    assert counts(lab.run()) == {"lab/m": {"scored": 40}}
    assert [each["event"] for each in events(lab, "pause", "resume")] == ["pause", "resume"]


def test_replicas_that_never_answer_park_the_model(lab):
    fakes = replicas(lab, 2)
    for fake in fakes:
        fake.stop()
    sweep(lab, 40, fakes, outage_wait=0.1)
    assert counts(lab.run()) == {"lab/m": {"pending": 40}}
    assert "cannot connect" in events(lab, "park")[0]["reason"]


def test_changing_the_list_pays_for_nothing_again_while_one_url_stays(lab):
    second, third = replicas(lab, 2)
    lab.sweep(10)
    lab.run()
    for rows, fakes in (12, [second, lab.fake]), (14, [second]):
        sweep(lab, rows, fakes)
        lab.run()
        assert lab.fake.calls + second.calls == rows
    sweep(lab, 16, [third, lab.fake])
    with pytest.raises(InputError, match="--same-endpoint"):
        lab.run()


def test_batches_go_to_the_first(lab):
    first, second = replicas(lab, 2)
    sweep(lab, 5, [first, second], batch=True)
    assert counts(lab.run(batch=True)) == {"lab/m": {"scored": 5}}
    assert (first.calls, second.calls) == (5, 0)


def test_each_replica_has_its_own_credentials_and_none_is_stored(lab, caplog):
    secret = "pw-0123456789abcdef"
    locked, other = replicas(lab, 2, latency=0.01)
    locked.script = lambda _: Fault(500, f"bad password {secret}")
    other.script = lambda request: request.headers.get("authorization") or right_answer(request)
    lab.sweep(30, lab={"base_url": [locked.url().replace("//", f"//me:{secret}@"), other.url()]})
    assert counts(lab.run()) == {"lab/m": {"scored": 30}}
    assert "bad password [redacted]" in caplog.text
    files = [file for file in lab.out.rglob("*") if file.is_file()]
    assert not [file for file in files if secret.encode() in file.read_bytes()]
    stored = json.loads((lab.out / "run.json").read_text())
    assert stored["endpoints"] == {"lab/m@": f"{locked.url()} {other.url()}"}


@pytest.mark.parametrize(
    ("urls", "problem"),
    [
        ([], "empty list"),
        (["http://127.0.0.1:1/v1", "gpu2:8000"], r"base_url\[1\] lacks http://"),
        (["http://127.0.0.1:1/v1", "http://127.0.0.1:1/v1/"], "lists http://127.0.0.1:1/v1 twice"),
        (["http://127.0.0.1:1/v1", "${NO_SUCH_HOST}"], "needs NO_SUCH_HOST"),
    ],
)
def test_a_wrong_list_is_refused(lab, urls, problem):
    lab.sweep(1, lab={"base_url": urls})
    with pytest.raises(InputError, match=problem):
        lab.run()
