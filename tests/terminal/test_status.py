import io
import json
import sys

import pytest

import evaluator
from evaluator import InputError
from evaluator.fake import Fault
from evaluator.store.status import LaneStatus, RunStatus
from evaluator.terminal.progress import progress
from evaluator.terminal.status import read_status, status_json, status_text
from evaluator.terminal.stderr import writer
from tests.lab import number_in, right_answer, wait_until
from tests.report.runs import invoke


def status(lab):
    return status_json(*read_status(lab.out))


def test_a_live_run_is_followed_keeps_others_out_and_is_counted_exactly_once_killed(lab):
    lab.script = lambda request: right_answer(request) if lab.fake.calls <= 30 else Fault.hang()
    lab.sweep(50)
    process = lab.start("run", "sweep.yaml")
    wait_until(lambda: len(lab.log()) == 30 and (lab.out / "status.json").exists())
    live = status(lab)
    assert (live["state"], live["replies"], live["pending"]) == ("running", 30, 20)
    with pytest.raises(InputError, match="Another process is running"):
        lab.run()

    process.kill()
    process.wait()
    killed = status(lab)
    assert (killed["state"], killed["replies"], killed["spent_usd"]) == ("killed", 30, None)


def test_errors_are_grouped_by_cause_with_the_reason_for_a_parked_provider(lab):
    lab.script = lambda request: Fault(500, "oops") if number_in(request) < 2 else "x"
    lab.provider("broke", lambda request: Fault(429, "no credit", type="insufficient_quota"))
    lab.sweep(10, models=["lab/m", "broke/m"], lab={"max_retries": 1})
    lab.run()
    working, broke = status(lab)["lanes"]
    text = " ".join(status_text(lab.out, *read_status(lab.out)).split())

    assert [(each["attempts"], each["rows"]) for each in working["errors"]] == [(4, 2)]
    assert (broke["state"], broke["pending"]) == ("parked", 10)
    assert "is incomplete" in text
    assert "(4 attempts, 2 rows failed): oops" in text
    assert "billing" in text


def test_the_log_that_the_status_covers_is_not_read(lab):
    lab.sweep(10)
    lab.run()
    [segment] = lab.out.glob("log/*.jsonl")
    segment.write_bytes(b"x" * segment.stat().st_size)
    assert (status(lab)["state"], status(lab)["replies"]) == ("complete", 10)


def test_without_its_file_the_status_comes_from_the_log(lab):
    lab.sweep(10)
    lab.run()
    (lab.out / "status.json").unlink()
    assert (status(lab)["state"], status(lab)["replies"]) == ("complete", 10)


def test_rows_that_failed_permanently_are_still_shown_after_another_start(lab, capsys):
    too_long = Fault(400, "too long", code="context_length_exceeded")
    lab.script = lambda request: too_long if number_in(request) == 0 else "x"
    lab.sweep(10)
    lab.run()
    lab.run()
    shown = json.loads(invoke(capsys, "status", lab.out, "--format", "json")[1])
    assert (shown["state"], shown["lanes"][0]["failed"]) == ("failed", 1)


def test_a_terminal_gets_a_bar_for_each_model_with_its_rate_and_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    lanes = [LaneStatus(name, wanted=30, new=10, per_minute=60) for name in ("lab/m", "[red]n")]
    with progress() as update:
        wait_until(lambda: writer.is_idle)
        update(RunStatus(lanes))
    wait_until(lambda: writer.is_idle)
    for part in ("lab/m", "[red]n", "━", "10/30", "60/min", "20 s left"):
        assert part in terminal.getvalue()


def test_a_pipe_gets_plain_lines(lab, capsys, monkeypatch):
    monkeypatch.setattr("evaluator.terminal.progress._FIRST_LINE_AFTER", 0)
    lab.sweep(3)
    evaluator.run("sweep.yaml")
    said = capsys.readouterr()
    assert " lab/m: 0/3" in said.err
    assert "\x1b" not in said.err
    assert not said.out
