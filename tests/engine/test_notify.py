"""Silences are shown, and the webhook hears of them, of parked models and of the end."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Fault
from evaluator.terminal.status import read_status, status_json, status_text
from tests.lab import right_answer, wait_until
from tests.terminal.test_streams import hold_replies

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


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("evaluator.store.status._SILENT_AFTER", 0.8)
    monkeypatch.setattr("evaluator.engine.notify._LONG_SILENCE", 0.8)


def in_background(lab, released, **options):
    pool = lab.enter_context(ThreadPoolExecutor(1))
    lab.callback(released.set)
    return pool.submit(evaluator.run, "sweep.yaml", **options)


def silent_lane(lab, seconds=0.9):
    def lane():
        return status_json(*read_status(lab.out))["lanes"][0]

    wait_until(lambda: (lab.out / "status.json").exists() and lane()["silent_seconds"] > seconds)
    return lane(), " ".join(status_text(lab.out, *read_status(lab.out)).split())


def test_hung_calls_show_in_status_and_progress_and_are_posted_once(lab, hook, impatient, capsys):
    released = hold_replies(lab, after=40)
    lab.sweep(43, notify="${HOOK}")
    run = in_background(lab, released)
    wait_until(lambda: hook.texts)
    lane, text = silent_lane(lab, silent_lane(lab)[0]["silent_seconds"] + 1)
    released.set()

    assert run.result().complete
    assert (lane["in_flight"], lane["stalled"], lane["seconds_left"]) == (3, True, None)
    assert "replies from lab/m are overdue" in text
    for shown in (text, capsys.readouterr().err, hook.texts[0]):
        assert "3 calls out, no reply for" in shown
    assert len(hook.texts) == 2
    assert status_json(*read_status(lab.out))["lanes"][0]["silent_seconds"] == 0


def test_each_silence_is_posted(lab, hook, impatient):
    async def script(request):
        while lab.fake.calls > 20 + len(hook.texts):
            await asyncio.sleep(0.01)
        return right_answer(request)

    lab.script = script
    lab.sweep(22, notify="${HOOK}", lab={"concurrency": 1})
    lab.run()
    assert ["1 call out" in text for text in hook.texts] == [True, True, False]


@pytest.mark.parametrize("has_replied", [True, False])
def test_a_slow_model_is_not_called_stalled(lab, hook, impatient, has_replied):
    if has_replied:
        lab.sweep(5)
        lab.run()
        lines = [json.dumps(line | {"latency": 120}) + "\n" for line in lab.log()]
        (lab.out / "log" / "000001.jsonl").write_text("".join(lines))
        next(lab.out.glob("checkpoint/log-*.index")).unlink()
    released = hold_replies(lab)
    lab.sweep(7, notify="${HOOK}")
    run = in_background(lab, released)
    lane, text = silent_lane(lab)
    released.set()

    assert run.result().complete
    assert not lane["stalled"]
    assert "calls out, no reply for" in text
    assert ("most take up to 2 min" in text) == has_replied
    assert "overdue" not in text
    assert len(hook.texts) == 1


def test_waiting_for_a_batch_is_no_silence(lab, hook, impatient, monkeypatch):
    monkeypatch.setattr("evaluator.store.status._STALLED_AFTER_UNKNOWN", 0)
    monkeypatch.setattr("evaluator.engine.batch.poller.FIRST_PAUSE", 0.1)
    monkeypatch.setattr("evaluator.engine.batch.poller.LONGEST_PAUSE", 0.1)
    lab.fake.batches.held = True
    lab.sweep(3, notify="${HOOK}", lab={"batch": True})
    run = in_background(lab, threading.Event(), batch=True)
    try:
        wait_until(lambda: lab.fake.batches.created)
        since = read_status(lab.out)[1].seconds
        wait_until(lambda: read_status(lab.out)[1].seconds > since + 2)
        [lane] = read_status(lab.out)[1].lanes
    finally:
        lab.fake.batches.held = False
    assert run.result().complete
    assert (lane.state, lane.silent_seconds) == ("waiting", 0)
    assert ["is complete" in text for text in hook.texts] == [True]


def test_the_end_is_posted_and_the_address_goes_nowhere_else(lab, hook):
    lab.sweep(3, notify=hook.url)
    outputs = [
        lab.command("plan", "sweep.yaml", "--format", "json"),
        lab.command("run", "sweep.yaml"),
    ]
    [text] = hook.texts
    assert text.startswith("evaluator: runs/sweep is complete: 3 new replies.")
    assert not any(SECRET in each.stdout + each.stderr for each in outputs)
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
    lab.fake.latency = 0.1
    prices = {"lab/m": {"input": 1000, "output": 1000}}
    lab.sweep(900, notify="${HOOK}", prices=prices, params={"max_tokens": 5})
    lab.run(budget_usd=0.05)
    process, calls = lab.start("run", "sweep.yaml"), lab.fake.calls
    wait_until(lambda: lab.fake.calls > calls)
    process.terminate()
    assert process.wait(timeout=60) == 143
    monkeypatch.setattr("evaluator.engine.start.completion", lambda run: {}["private"])
    with pytest.raises(KeyError):
        lab.run(limit=1)
    endings = ["stopped at its budget:", "was interrupted:", "stopped on an error (KeyError):"]
    assert all(ending in text for ending, text in zip(endings, hook.texts, strict=True))


@pytest.mark.parametrize(
    ("answer", "said"),
    [(500, "answered 500"), (307, "answered 307"), (None, "not be reached"), ("hang", "in time")],
)
def test_a_broken_webhook_costs_only_a_warning(lab, hook, caplog, monkeypatch, answer, said):
    monkeypatch.setattr("evaluator.engine.notify._TIMEOUT", 1.5)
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


def test_only_a_run_needs_the_variable(lab):
    lab.sweep(3, notify="${UNSET_HOOK}")
    evaluator.plan("sweep.yaml")
    with pytest.raises(InputError, match="notify needs UNSET_HOOK"):
        lab.run()
    assert not lab.out.exists()
