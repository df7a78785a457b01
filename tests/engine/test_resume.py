"""No stored reply is paid for again, and a crash repeats only the calls that were in flight."""

import gc
import json
import random
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

import evaluator
from evaluator.fake import Answer, Fault
from evaluator.store.log import Log
from evaluator.terminal.status import read_status, status_json
from tests.engine.helpers import until
from tests.lab import number_in, right_answer, wait_until
from tests.terminal.test_streams import hold_replies

pytestmark = pytest.mark.usefixtures("short_waits")

RESULTS = ("complete", "results", "comparisons", "families", "slices")


def results(folder):
    report = evaluator.load(folder).report().to_json()
    return {name: report[name] for name in RESULTS}


def answer_only(lab, count):
    """The first `count` requests are answered, and the rest hang."""
    lab.script = lambda request: right_answer(request) if lab.fake.calls <= count else Fault.hang()


def test_replies_stored_before_two_kills_are_not_asked_again(lab):
    lab.sweep(50)
    answer_only(lab, 30)
    first = lab.start("run", "sweep.yaml")
    wait_until(lambda: len(lab.log()) == 30)
    first.kill()
    first.wait()
    stored, asked = {f"Say {line['reply']}" for line in lab.log()}, lab.fake.calls
    manifest = (lab.out / "run.json").stat().st_mtime_ns
    second = lab.start("run", "sweep.yaml")
    wait_until(lambda: (lab.out / "run.json").stat().st_mtime_ns != manifest)
    second.kill()
    second.wait()

    lab.script = right_answer
    assert lab.run().complete
    [lane] = read_status(lab.out)[1].lanes
    assert (lane.new, lane.stored) == (20, 30)
    assert not stored & {request.prompt for request in lab.fake.requests[asked:]}
    assert sorted(int(row["reply"]) for row in evaluator.load(lab.out).rows()) == list(range(50))


@pytest.mark.slow
def test_random_kills_torn_lines_and_lost_checkpoints_leave_the_report_as_it_would_be(lab):
    def script(request):
        is_right = random.Random(request.model + request.prompt).random() < 0.7
        return Answer(right_answer(request) if is_right else "no", delay=0.005)

    lab.script, chance, in_flight = script, random.Random(7), 2 * 4
    task = {
        "prompts": {"a/v1": "Say {{ n }}", "a/v2": "Repeat {{ n }}", "b": "Write {{ n }}"},
        "cluster": "pair",
        "slices": ["odd"],
    }
    rows = [{"n": n, "pair": n // 2, "odd": n % 2} for n in range(200)]
    lab.sweep(rows, task=task, models=["lab/m", "lab/n"], lab={"concurrency": 4})

    for kill in range(5):
        target = lab.fake.calls + chance.randrange(20, 200)
        stored, asked = len(lab.log()), lab.fake.calls
        process = lab.start("run", "sweep.yaml")
        wait_until(lambda target=target: lab.fake.calls >= target)
        process.kill()
        process.wait()
        wait_until(lambda: not lab.fake.active)
        assert (lab.fake.calls - asked) - (len(lab.log()) - stored) <= in_flight
        if kill % 2:
            segment = max(lab.out.glob("log/*.jsonl"))
            segment.write_bytes(segment.read_bytes()[: -chance.randrange(5, 100)])
        if kill % 3 == 0:
            shutil.rmtree(lab.out / "checkpoint")

    missing = 1200 - len(lab.log())
    assert lab.new_calls() == missing
    assert set(Counter(line["key"] for line in lab.log()).values()) == {1}
    assert lab.new_calls(out="unbroken") == 1200
    assert results(lab.out) == results("unbroken")


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "garbage"])
def test_a_damaged_checkpoint_costs_no_call(lab, damage):
    lab.sweep(30)
    lab.run()
    before = results(lab.out)
    for file in (lab.out / "checkpoint").iterdir():
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 0xFF
        damaged = {"flip": data, "cut": data[: len(data) // 2], "empty": b"", "garbage": b"x" * 999}
        file.write_bytes(damaged[damage])
    assert results(lab.out) == before
    assert lab.new_calls() == 0


def test_deleting_the_checkpoint_during_a_run_costs_no_call(lab):
    async def script(request):
        if lab.fake.calls == 6:
            await until(lambda: any(lab.out.glob("checkpoint/log-*.index")))
            next(lab.out.glob("checkpoint/log-*.index")).unlink()
        return right_answer(request)

    lab.script = script
    lab.sweep(10, lab={"concurrency": 1})
    lab.run()
    assert lab.new_calls() == 0


def test_a_run_beside_the_sweep_is_not_paid_for_again_from_another_folder(lab, monkeypatch):
    lab.sweep(3)
    lab.run()
    (lab.folder / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(evaluator.InputError, match=r"pass --out \.\./runs/sweep"):
        evaluator.run("../sweep.yaml")
    with pytest.raises(evaluator.InputError, match=r"\.\./runs/sweep"):
        evaluator.load("../runs")


def test_the_exit_code_is_the_runs_although_nobody_reads_the_report(lab):
    lab.script = lambda request: Fault(401)
    lab.sweep(3)
    process = lab.start("run", "sweep.yaml")
    process.stdout.close()
    assert process.wait(timeout=60) == 3


def test_a_damaged_line_is_the_only_one_asked_again(lab):
    lab.sweep(10)
    lab.run()
    [segment] = lab.out.glob("log/*.jsonl")
    lines = segment.read_bytes().split(b"\n")
    lines[4] = b"\0" * len(lines[4])
    segment.write_bytes(b"\n".join(lines))
    shutil.rmtree(lab.out / "checkpoint")
    assert lab.new_calls() == 1


def test_totals_cover_both_parts_of_a_stopped_run(lab):
    def script(request):
        if lab.fake.calls > limit:
            return Fault(401)
        return Answer(right_answer(request), input_tokens=90, output_tokens=10, delay=0.02)

    lab.script, limit = script, 6
    lab.sweep(10, lab={"concurrency": 1}, prices={"lab/m": {"input": 1000, "output": 1000}})
    assert not lab.run().complete
    first = json.loads((lab.out / "status.json").read_text())
    limit = 99
    [cell] = lab.run().report().to_json()["results"]
    both = status_json(*read_status(lab.out))

    assert cell["tokens"] == {"input": 900, "output": 100}
    assert [cell["cost_usd"], both["spent_usd"]] == pytest.approx([1, 1])
    assert first["spent_usd"] == pytest.approx(0.6)
    assert both["seconds"] > first["seconds"] > 0


def test_an_answer_that_comes_after_its_timeout_leaves_one_result(lab):
    async def script(request):
        await until(lambda: lab.fake.calls > 1)
        return "0" if request.attempt else "late"

    lab.script = script
    lab.sweep(1, lab={"timeout": 0.2})
    run = lab.run()
    wait_until(lambda: not lab.fake.active)
    assert [row["reply"] for row in run.rows()] == ["0"]
    assert len(lab.log()) == 1


def test_a_row_whose_retries_ran_out_is_failed_and_alone_is_asked_again(lab):
    lab.script = lambda request: Fault(500) if number_in(request) == 3 else right_answer(request)
    lab.sweep(10, lab={"max_retries": 1})
    assert not lab.run().complete
    [cell] = results(lab.out)["results"]
    assert (cell["estimate"], cell["items"], cell["counts"]["failed"]) == (1, 9, 1)

    lab.script = right_answer
    assert lab.new_calls() == 1
    assert results(lab.out)["complete"]


def test_a_row_that_failed_permanently_is_asked_again_only_on_request(lab):
    too_long = Fault(400, "maximum context length exceeded", code="context_length_exceeded")
    lab.script = lambda request: too_long if number_in(request) == 3 else right_answer(request)
    lab.sweep(10)
    assert "--retry-failed" in lab.command("run", "sweep.yaml", expect=4).stderr
    lab.script = right_answer
    assert lab.new_calls() == 0
    assert lab.new_calls(retry_failed=True) == 1
    assert results(lab.out)["complete"]


def test_a_fixed_scorer_needs_no_provider_and_no_key(lab, monkeypatch):
    scorer = lab.folder / "scorers.py"
    scorer.write_text("def grade(row, reply):\n    return 1 / 0\n")
    task = {"scorers": {"own": {"type": "python", "function": "scorers.py:grade"}}}
    lab.sweep(5, task=task, lab={"api_key_env": "LAB_KEY"})
    monkeypatch.setenv("LAB_KEY", "made-up")
    assert "ZeroDivisionError" in str(lab.run().report())
    monkeypatch.delenv("LAB_KEY")

    scorer.write_text("def grade(row, reply):\n    return row['n'] < 4\n")
    lab.fake.stop()
    assert lab.run().complete
    assert results(lab.out)["results"][0]["estimate"] == 0.8


def test_a_moved_folder_is_read_without_the_users_files_or_code(lab, tmp_path_factory):
    (lab.folder / "own.py").write_text(
        "def build(rows):\n    return [{'n': row['n'] * 2} for row in rows]\n"
        "def grade(row, reply):\n    return int(reply) < 6\n"
    )
    scorers = {"own": {"type": "python", "function": "own.py:grade"}}
    lab.sweep(5, task={"prepare": "own.py:build", "scorers": scorers})
    lab.run()
    moved = shutil.move(lab.out, tmp_path_factory.mktemp("elsewhere") / "run")
    shutil.rmtree(moved / "checkpoint")
    (lab.folder / "rows.jsonl").unlink()
    (lab.folder / "own.py").write_text("raise SystemExit")
    assert results(moved)["results"][0]["estimate"] == 0.6


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_the_calls_in_flight_and_prints_the_way_on(lab, sent, code):
    released = hold_replies(lab)
    lab.sweep(400, lab={"concurrency": 4})
    process = lab.start("run", "sweep.yaml", "--param", "stop=a b")
    wait_until(lambda: lab.fake.calls >= 4)
    process.send_signal(sent)
    assert any("Stopping" in line for line in process.stderr)
    released.set()
    said = process.stderr.read()

    assert process.wait(timeout=60) == code
    assert said.endswith("To go on:\n  evaluator run sweep.yaml --param 'stop=a b'\n")
    assert len(lab.log()) == lab.fake.calls == 4


def test_a_second_interrupt_does_not_wait_for_calls_in_flight(lab):
    lab.script = lambda request: Fault.hang()
    lab.sweep(4)
    program = (
        "from evaluator.engine import engine; engine.DRAIN_SECONDS = 3600\n"
        "from evaluator.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "run", "sweep.yaml"]
    process = lab.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    lab.callback(process.kill)
    wait_until(lambda: lab.fake.calls == 4)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert lab.log() == []


def test_a_finished_start_leaves_no_second_index_in_memory(lab):
    def open_logs():
        return sum(type(each) is Log for each in gc.get_objects())

    lab.sweep(5)
    gc.collect()
    gc.disable()
    lab.callback(gc.enable)
    before, run = open_logs(), lab.run()
    assert run.complete
    assert open_logs() - before == 2  # of calls and of scores
