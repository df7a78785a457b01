"""Other programs delete and replace a live run's files."""

import os
import shutil
import signal
import subprocess

import pytest
from filelock import FileLock, Timeout

from evaluator import InputError
from evaluator.core.errors import StorageError
from evaluator.terminal.status import read_status
from tests.engine.helpers import in_background
from tests.lab import wait_until
from tests.terminal.test_streams import hold_replies

pytestmark = pytest.mark.usefixtures("short_waits")


def second_start(lab, start):
    """Leave a run waiting, with 10 replies of an earlier start and 10 of its own."""
    lab.sweep(40, lab={"concurrency": 2})
    lab.run(limit=10)
    released = hold_replies(lab, after=20)
    run = start(lab)
    wait_until(lambda: len(lab.log()) == 20 and read_status(lab.out)[0] == "running")
    return run, released


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("sed -i 's/lab/laboratory/' log/*.jsonl", 2),
        ("head -n 3 log/000002.jsonl > older && mv older log/000002.jsonl", 0),
        ("rm log/000002.jsonl", 0),
        ("rm -r log", 0),
    ],
)
def test_a_replaced_or_deleted_log_is_put_back(lab, caplog, command, kept):
    run, released = second_start(lab, in_background)
    subprocess.run(command, shell=True, cwd=lab.out, check=True)
    released.set()
    assert run.result(60).complete
    assert "It was put back" in caplog.text
    assert sorted(int(line["reply"]) for line in lab.log()) == list(range(40))
    assert {line["model"] for line in lab.log()} == {"lab/m"}
    assert len(list(lab.out.glob("log/*.replaced-*"))) == kept
    assert lab.run().complete
    assert lab.fake.calls == 40


def test_the_log_is_back_before_the_run_ends_and_can_be_put_back_again(lab):
    run, released = second_start(lab, in_background)
    for _ in range(2):
        (lab.out / "log" / "000002.jsonl").unlink()
        wait_until(lambda: len(lab.log()) == 20)
    released.set()
    assert run.result(60).complete
    assert lab.fake.calls == 40


def test_a_log_that_is_cut_in_place_stops_the_run_and_only_its_lines_are_asked_again(lab):
    run, released = second_start(lab, in_background)
    os.truncate(lab.out / "log" / "000002.jsonl", 0)
    with pytest.raises(StorageError, match="Another program has written into"):
        run.result(60)
    released.set()
    assert lab.new_calls() == 30


def test_the_replies_outlive_their_whole_folder(lab):
    run, released = second_start(lab, in_background)
    shutil.rmtree(lab.out.rename(lab.folder / "gone"))
    with pytest.raises(StorageError, match="deleted or moved"):
        run.result(60)
    released.set()
    assert lab.new_calls() == 20


def test_without_its_lock_file_a_run_still_keeps_others_out(lab):
    def is_locked_for_release_0_1():
        try:
            with FileLock(lab.out / "run.lock", timeout=0):
                return False
        except Timeout:
            return True

    process, released = second_start(lab, lambda lab: lab.start("run", "sweep.yaml"))
    assert is_locked_for_release_0_1()
    process.send_signal(signal.SIGSTOP)  # stopped, it cannot put the file back
    (lab.out / "run.lock").unlink()
    assert read_status(lab.out)[0] == "running"
    with pytest.raises(InputError, match="Another process is running"):
        lab.run()
    process.send_signal(signal.SIGCONT)
    wait_until(is_locked_for_release_0_1)
    released.set()
    assert process.wait(60) == 0


def test_a_writer_of_release_0_1_keeps_a_new_one_out(lab):
    lab.sweep(3)
    lab.run()
    with FileLock(lab.out / "run.lock"):
        assert read_status(lab.out)[0] == "busy"
        with pytest.raises(InputError, match="Another process is running"):
            lab.run()
    assert lab.run().complete


def test_a_run_gives_way_to_a_writer_of_release_0_1_that_took_the_deleted_lock(lab):
    run, _ = second_start(lab, in_background)
    with FileLock(lab.out / "other.lock"):
        (lab.out / "other.lock").replace(lab.out / "run.lock")
        with pytest.raises(StorageError, match="another process has begun"):
            run.result(60)
    assert len(lab.log()) == 20
