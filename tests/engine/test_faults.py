"""Whole runs against providers that misbehave."""

import resource
import signal
import time

import anyio
import pytest

import evaluator
from bench import faults
from evaluator.engine.context import RunContext
from evaluator.fake import Answer, Fault
from evaluator.planning.checked_run import CheckedRun
from tests.engine.helpers import counts, events, in_background, lane
from tests.lab import number_in, right_answer, wait_until

pytestmark = pytest.mark.usefixtures("short_waits")


def limited(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


@pytest.mark.slow
def test_mixed_faults_an_outage_and_kills_lose_nothing(tmp_path):
    found = faults.survive(faults.TINY, tmp_path)
    assert faults.broken_promises(found) == {}
    assert found["kills"] == faults.TINY.kills
    assert found["faults"] > 20
    assert found["replicas that died"] == 1
    assert found["budget used %"] >= 90


def test_a_provider_out_of_credit_is_parked_and_the_others_finish(lab, caplog):
    broke = lab.provider("broke", lambda _: Fault(429, type="insufficient_quota", code="new_code"))
    lab.sweep(100, models=["lab/m", "broke/a", "broke/b"])
    assert not lab.run().complete
    assert "billing" in caplog.text
    assert broke.calls <= 16  # refusals that overtake each other let a few more out
    assert counts(evaluator.load(lab.out)) == {
        "lab/m": {"scored": 100},
        "broke/a": {"pending": 100},
        "broke/b": {"pending": 100},
    }


def test_a_dead_provider_and_a_slow_one_hold_up_no_other(lab):
    dead = lab.provider("dead")
    dead.stop()
    slow = lab.provider("slow", lambda _: Fault.hang())
    lab.sweep(100, models=["dead/m", "slow/m", "lab/m"])
    in_background(lab)
    wait_until(lambda: len(lab.log()) == 100 and slow.active)
    assert {line["model"] for line in lab.log()} == {"lab/m"}


def test_a_hang_and_a_drip_both_time_out(lab):
    lab.script = lambda request: Fault.drip(0.01) if number_in(request) else Fault.hang()
    lab.sweep(2, lab={"timeout": 0.2, "max_retries": 0})
    assert counts(lab.run()) == {"lab/m": {"failed": 2}}
    assert lane(lab).errors["timeout"].rows == 2


def test_a_reply_that_was_all_reasoning_is_paid_for_once_and_truncated(lab):
    lab.script = lambda _: Answer(reasoning="hmm " * 50, finish="length")
    lab.sweep(1, params={"max_tokens": 50})
    run = lab.run()
    assert (counts(run), lab.fake.calls) == ({"lab/m": {"truncated": 1}}, 1)
    assert run.report().to_json()["results"][0]["tokens"]["output"] == 50
    assert "max_tokens" in str(run.report())


def test_an_outage_pauses_and_resumes_and_the_event_log_tells_of_it(lab):
    def script(request):
        is_up = lab.fake.calls <= 20 or events(lab, "pause")
        return right_answer(request) if is_up else Fault(503, "down")

    lab.fake.set_quota(rpm=60_000)
    lab.script = script
    lab.sweep(80, lab={"concurrency": 4})
    assert counts(lab.run()) == {"lab/m": {"scored": 80}}
    told = events(lab, "start", "limit", "pause", "resume", "stop")
    assert [event["event"] for event in told] == ["start", "limit", "pause", "resume", "stop"]
    assert (told[1]["rpm"], told[2]["cause"], told[2]["message"]) == (60_000, "server", "down")
    assert {(e["lane"], e["status"]) for e in events(lab, "retry")} == {("lab/m", 503)}


async def test_a_save_that_the_runs_end_cancels_loses_no_event(lab):
    lab.sweep(1)
    lab.run()
    checked = CheckedRun("sweep.yaml", {})
    lab.callback(checked.run.close)
    recorder = RunContext(checked).recorder
    recorder.event("park")
    with anyio.CancelScope() as scope:
        scope.cancel()
        await recorder.save()
    await recorder.save()
    assert len(events(lab, "park")) == 1


@pytest.mark.slow
def test_replies_that_arrive_while_the_process_sleeps_are_kept(lab):
    lab.fake.latency = 0.5
    lab.sweep(4, lab={"timeout": 2, "max_retries": 0})
    run = lab.start("run", "sweep.yaml")
    wait_until(lambda: lab.fake.calls == 4)
    run.send_signal(signal.SIGSTOP)
    time.sleep(2.3)
    run.send_signal(signal.SIGCONT)
    assert run.wait(60) == 0
    assert lab.fake.calls == 4


@pytest.mark.parametrize(
    ("name", "fields", "fix"),
    [
        (
            "temperature",
            {"params": {"temperature": 0}},
            "model: lab/m, params: {temperature: null}",
        ),
        ("stream", {"lab": {"stream": True}}, "`stream: false`"),
    ],
)
def test_a_refused_parameter_stops_that_model_with_the_line_that_fixes_it(lab, name, fields, fix):
    refusal = Fault(400, f"Unsupported parameter: '{name}'.", param=name)
    lab.script = lambda request: refusal if request.model == "m" else right_answer(request)
    lab.sweep(50, models=["lab/m", "lab/n"], **fields)
    assert counts(lab.run()) == {"lab/m": {"pending": 50}, "lab/n": {"scored": 50}}
    assert fix in lane(lab).reason
    assert lab.fake.calls <= 50 + 8


def test_rejections_that_are_all_alike_park_the_model_and_fail_no_row_permanently(lab):
    lab.script = lambda _: Fault(400, "the gateway wants a team header")
    lab.sweep(100)
    assert lab.new_calls() < 20
    assert "Different rows were refused" in lane(lab).reason
    lab.script = right_answer
    assert counts(lab.run()) == {"lab/m": {"scored": 100}}


def test_rows_that_are_at_fault_do_not_park_a_model_for_ever(lab):
    bad = set()

    def script(request):
        if len(bad) < 12:
            bad.add(request.prompt)
        return Fault(400, "no") if request.prompt in bad else right_answer(request)

    lab.script = script
    lab.sweep(40, lab={"concurrency": 1})
    assert "pending" in counts(lab.run())["lab/m"]
    assert counts(lab.run()) == {"lab/m": {"scored": 28, "failed": 12}}
    assert lab.new_calls() == 0


def test_a_few_rejections_and_no_reply_end_the_run_and_are_asked_again(lab):
    lab.script = lambda _: Fault(400, "no")
    lab.sweep(3)
    assert counts(lab.run()) == {"lab/m": {"failed": 3}}
    lab.script = right_answer
    assert counts(lab.run()) == {"lab/m": {"scored": 3}}


def test_a_reply_that_unpacks_beyond_the_limit_fails_alone(lab, monkeypatch):
    monkeypatch.setattr("evaluator.engine.backends.http.MAX_REPLY_BYTES", 2**20)
    bomb = Fault.gzip_bomb(2 * 2**20)
    lab.script = lambda request: right_answer(request) if number_in(request) else bomb
    lab.sweep(3)
    assert counts(lab.run()) == {"lab/m": {"scored": 2, "failed": 1}}
    assert "64 MiB" in lane(lab).errors["oversized"].message


def test_a_full_disk_stops_the_sending_and_loses_nothing_stored(lab):
    lab.script = lambda request: Answer(right_answer(request), reasoning="hmm " * 500)
    lab.sweep(300, lab={"concurrency": 4})
    full = limited(resource.RLIMIT_FSIZE, 100_000)
    assert "Free some space" in lab.command("run", "sweep.yaml", expect=3, **full).stderr
    stored = len(lab.log())
    assert 0 < stored <= lab.fake.calls <= stored + 4
    assert lab.new_calls() == 300 - stored


def test_too_low_a_limit_on_open_files_is_raised(lab, caplog):
    _, hard = before = resource.getrlimit(resource.RLIMIT_NOFILE)
    lab.callback(resource.setrlimit, resource.RLIMIT_NOFILE, before)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    lab.sweep(1, lab={"concurrency": 500})
    lab.run()
    assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 500
    assert "ulimit" not in caplog.text


def test_a_limit_on_open_files_that_cannot_rise_is_kept_and_explained(lab):
    lab.fake.latency = 0.2
    lab.sweep(150, lab={"concurrency": 150})
    said = lab.command("run", "sweep.yaml", **limited(resource.RLIMIT_NOFILE, 128)).stderr
    assert "ulimit -n" in said
    assert lab.fake.peak <= 32
    assert not lane(lab).errors
