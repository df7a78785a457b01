"""Silences are shown, and the webhook hears of them, of parked models and of the end."""

import asyncio
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Fault
from evaluator.terminal.status import read_status, status_json, status_text
from tests.engine.helpers import in_background, until
from tests.lab import right_answer, wait_until
from tests.terminal.test_streams import hold_replies

pytestmark = pytest.mark.usefixtures("short_waits")

SECRET = "T0-hush-hush"


@pytest.fixture
def hook(lab):
    """A webhook whose address is in .env. `answer` gives its status, and `texts` what it got."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            assert (self.path, list(body)) == (f"/{SECRET}", ["text"])
            server.texts.append(body["text"])
            if status := server.answer():
                self.send_response(status)
                self.send_header("location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    server = lab.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.texts, server.answer = [], lambda: 200
    server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
    (lab.folder / ".env").write_text(f"HOOK={server.url}\n")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    lab.callback(server.shutdown)
    return server


class Clock:
    """The clock by which a run measures silences. It moves only when a test says so."""

    time = staticmethod(time.time)
    now = reads = 0

    def monotonic(self):
        self.reads += 1
        return self.now

    def skip(self, seconds):
        """Let time pass, once the run has saved what has happened so far."""
        reads = self.reads
        wait_until(lambda: self.reads > reads + 1)
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("evaluator.engine.recorder.time", made := Clock())
    return made


def shown(lab, clock):
    """The lane's status as JSON, and the run's as text."""
    clock.skip(0)
    status = read_status(lab.out)
    return status_json(*status)["lanes"][0], " ".join(status_text(lab.out, *status).split())


def test_hung_calls_show_in_status_and_progress_and_are_posted_once(lab, hook, clock, capsys):
    released = hold_replies(lab, after=40)
    lab.sweep(43, notify="${HOOK}")
    run = in_background(lab, progress=True)
    wait_until(lambda: len(lab.log()) == 40 and lab.fake.active == 3)
    for _ in range(2):
        clock.skip(400)
    lane, text = shown(lab, clock)
    released.set()

    assert run.result(60).complete
    assert (lane["in_flight"], lane["stalled"], lane["seconds_left"]) == (3, True, None)
    assert "replies from lab/m are overdue" in text
    for said in (text, capsys.readouterr().err, hook.texts[0]):
        assert "3 calls out, no reply for" in said
    assert len(hook.texts) == 2
    assert status_json(*read_status(lab.out))["lanes"][0]["silent_seconds"] == 0


def test_each_silence_is_posted(lab, hook, clock):
    async def script(request):
        await until(lambda: lab.fake.calls <= 20 + len(hook.texts))
        return right_answer(request)

    lab.script = script
    lab.sweep(22, notify="${HOOK}", lab={"concurrency": 1})
    run = in_background(lab)
    for calls in (21, 22):
        wait_until(lambda calls=calls: lab.fake.calls == calls)
        clock.skip(400)
    run.result(60)
    assert ["1 call out" in text for text in hook.texts] == [True, True, False]


@pytest.mark.parametrize("has_replied", [True, False])
def test_a_slow_model_is_not_called_stalled(lab, hook, clock, has_replied):
    if has_replied:
        lab.sweep(5)
        lab.run()
        lines = [json.dumps(line | {"latency": 120}) + "\n" for line in lab.log()]
        (lab.out / "log" / "000001.jsonl").write_text("".join(lines))
        next(lab.out.glob("checkpoint/log-*.index")).unlink()
    released = hold_replies(lab)
    lab.sweep(7, notify="${HOOK}")
    run = in_background(lab)
    wait_until(lambda: lab.fake.active >= 2)
    clock.skip(310 if has_replied else 100)
    lane, text = shown(lab, clock)
    released.set()

    assert run.result().complete
    assert not lane["stalled"]
    assert "calls out, no reply for" in text
    assert ("most take up to 2 min" in text) == has_replied
    assert "overdue" not in text
    assert len(hook.texts) == 1


def test_waiting_for_a_batch_is_no_silence(lab, hook, clock, monkeypatch):
    monkeypatch.setattr("evaluator.engine.batch.poller.FIRST_PAUSE", 0.02)
    monkeypatch.setattr("evaluator.engine.batch.poller.LONGEST_PAUSE", 0.02)
    lab.fake.batches.held = True
    lab.sweep(3, notify="${HOOK}", lab={"batch": True})
    run = in_background(lab, batch=True)
    wait_until(lambda: lab.fake.batches.created and shown(lab, clock)[0]["state"] == "waiting")
    clock.skip(3600)
    assert shown(lab, clock)[0]["silent_seconds"] == 0
    lab.fake.batches.held = False
    assert run.result(60).complete
    assert ["is complete" in text for text in hook.texts] == [True]


def test_the_end_is_posted_and_the_address_goes_nowhere_else(lab, hook, capsys, caplog):
    lab.sweep(3, notify=hook.url)
    outputs = [evaluator.plan("sweep.yaml").to_json(), evaluator.run("sweep.yaml").report()]
    [text] = hook.texts
    assert text.startswith("evaluator: runs/sweep is complete: 3 new replies.")
    assert SECRET not in "".join([*map(str, outputs), *capsys.readouterr(), caplog.text])
    assert not any(SECRET.encode() in f.read_bytes() for f in lab.out.rglob("*") if f.is_file())
    assert "notify" not in (lab.out / "run.json").read_text()  # release 0.1 would refuse it


def test_a_parked_model_is_posted_with_its_name_escaped_and_without_the_providers_words(lab, hook):
    lab.script = lambda request: Fault(401, "private words")
    lab.sweep(3, models=["lab/<!channel>&"], notify="${HOOK}")
    asyncio.run(evaluator.arun("sweep.yaml", progress=False))
    parked, end = hook.texts
    assert "lab/&lt;!channel&gt;&amp; is parked (errors: auth)" in parked
    assert "private" not in parked
    assert "ended incomplete" in end
    assert "3 pending" in end


def test_an_interruption_a_spent_budget_and_a_crash_are_posted(lab, hook, monkeypatch):
    prices = {"lab/m": {"input": 1000, "output": 1000}}
    lab.sweep(900, notify="${HOOK}", prices=prices, params={"max_tokens": 5})
    lab.run(budget_usd=0.05)
    released = hold_replies(lab)
    process = lab.start("run", "sweep.yaml")
    wait_until(lambda: lab.fake.active)
    process.terminate()
    assert any("Stopping" in line for line in process.stderr)
    released.set()
    assert process.wait(timeout=60) == 143
    monkeypatch.setattr("evaluator.engine.start.Start.finish", lambda _: {}["private"])
    with pytest.raises(KeyError):
        lab.run(limit=1)
    endings = ["stopped at its budget:", "was interrupted:", "stopped on an error (KeyError):"]
    assert all(ending in text for ending, text in zip(endings, hook.texts, strict=True))


@pytest.mark.parametrize(
    ("answer", "said"),
    [(500, "answered 500"), (307, "answered 307"), (None, "not be reached"), ("hang", "in time")],
)
def test_a_broken_webhook_costs_only_a_warning(lab, hook, caplog, monkeypatch, answer, said):
    if answer == "hang":
        monkeypatch.setattr("evaluator.engine.notify._TIMEOUT", 0.2)
    lab.callback((ended := threading.Event()).set)
    hook.answer = lambda: (ended.wait() and None) if answer == "hang" else answer
    lab.sweep(5, notify="${HOOK}")
    assert lab.run().complete
    assert said in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    "address",
    [SECRET, f"ftp://127.0.0.1/{SECRET}", f"http://127.0.0.1:x/{SECRET}", f"http:///{SECRET}", ""],
)
def test_a_bad_address_is_refused_before_any_call_and_not_quoted(lab, address):
    lab.sweep(3, notify=address)
    for call in (evaluator.plan, evaluator.run):
        with pytest.raises(InputError, match=r"sweep.yaml:\d+: notify is not a valid URL") as error:
            call("sweep.yaml")
        assert SECRET not in str(error.value)
    assert not lab.fake.calls


def test_an_address_may_have_an_at_sign_in_its_path(lab):
    lab.sweep(3, notify="http://127.0.0.1:1/webhookb2/team@tenant/IncomingWebhook")
    assert evaluator.plan("sweep.yaml").calls == 3


def test_only_a_run_needs_the_variable(lab):
    lab.sweep(3, notify="${UNSET_HOOK}")
    evaluator.plan("sweep.yaml")
    with pytest.raises(InputError, match="notify needs UNSET_HOOK"):
        lab.run()
    assert not lab.out.exists()
