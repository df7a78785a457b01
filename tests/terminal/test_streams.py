"""Whatever happens to the terminal, stdout or stderr, the run goes on or drains."""

import asyncio
import fcntl
import logging
import os
import pty
import select
import signal
import termios
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import evaluator
from evaluator.fake import Answer, Fault
from evaluator.terminal.status import read_status
from tests.lab import right_answer, wait_until

CTRL_S, CTRL_Q = b"\x13", b"\x11"


def hold_replies(lab, after=0):
    """Hold all but the first replies until the event is set. Later ones cause a warning."""
    released = threading.Event()

    async def script(request):
        is_held = lab.fake.calls > after
        while is_held and not released.is_set():
            await asyncio.sleep(0.01)
        return Answer(right_answer(request), version="new" if is_held else "old")

    lab.script = script
    return released


def start_in_terminal(lab, hang_up=signal.SIG_DFL):
    """Return the process, and the other end of its controlling terminal."""

    def take_terminal():
        signal.signal(signal.SIGHUP, hang_up)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    options = {"env": {"TERM": "xterm"}, "start_new_session": True, "preexec_fn": take_terminal}
    process = lab.start("run", "sweep.yaml", **streams, **options)
    os.close(terminal)
    return process, lab.enter_context(os.fdopen(screen, "r+b", buffering=0))


def read_to_end(screen):
    shown = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error
        while select.select([screen], [], [], 60)[0] and (more := screen.read(65536)):
            shown += more
    return shown.decode()


def full_pipe(lab):
    reading, writing = os.pipe()
    lab.callback(os.close, reading)
    lab.callback(os.close, writing)
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, b"x" * 4096)
    os.set_blocking(writing, True)
    return writing


def test_closing_the_terminal_keeps_the_calls_in_flight(lab):
    released = hold_replies(lab)
    lab.sweep(40, lab={"concurrency": 4})
    process, screen = start_in_terminal(lab)
    wait_until(lambda: lab.fake.calls == 4)
    screen.close()
    for _ in range(2):  # a shell passes the hang-up on, beside the kernel's own
        before = read_status(lab.out)[1].updated
        wait_until(lambda before=before: read_status(lab.out)[1].updated > before)
        process.send_signal(signal.SIGHUP)
    released.set()
    assert process.wait(timeout=60) == 129
    assert len(lab.log()) == lab.fake.calls == 4
    assert read_status(lab.out)[0] == "interrupted"


def test_under_nohup_the_run_outlives_its_terminal(lab):
    released = hold_replies(lab, after=4)
    lab.sweep(40, lab={"concurrency": 4})
    process, screen = start_in_terminal(lab, signal.SIG_IGN)
    wait_until(lambda: lab.fake.calls == 8)
    screen.close()
    released.set()
    assert process.wait(timeout=60) == 0
    assert len(lab.log()) == 40


def test_a_frozen_terminal_stops_no_call_and_shows_everything_later(lab):
    released = hold_replies(lab, after=4)
    lab.sweep(40, lab={"concurrency": 4})
    process, screen = start_in_terminal(lab)
    wait_until(lambda: lab.fake.calls == 8)
    screen.write(CTRL_S)
    released.set()
    wait_until(lambda: read_status(lab.out)[0] == "complete")
    assert process.poll() is None
    screen.write(CTRL_Q)
    shown = read_to_end(screen)
    assert process.wait(timeout=60) == 0
    for part in ('now answers as "new"', "40 new replies", "accuracy"):
        assert part in shown
    assert "Traceback" not in shown


def test_sigterm_ends_a_run_whose_terminal_is_frozen(lab):
    released = hold_replies(lab)
    lab.sweep(2000, lab={"concurrency": 4})
    process, screen = start_in_terminal(lab)
    wait_until(lambda: lab.fake.calls)
    screen.write(CTRL_S)
    process.terminate()
    released.set()
    assert process.wait(timeout=60) == 143
    assert len(lab.log()) == lab.fake.calls


@pytest.mark.parametrize("stderr", ["unread", "full", "broken", "closed"])
def test_a_useless_stderr_changes_neither_the_run_nor_its_exit_code(lab, stderr):
    lab.provider("broke", lambda request: Fault(401))  # for a warning
    lab.sweep(6, models=["lab/m", "broke/m"])
    options = {
        "unread": {"stderr": full_pipe(lab)},
        "full": {"preexec_fn": lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 2)},
        "broken": {},
        "closed": {"preexec_fn": lambda: os.closerange(1, 3)},  # and stdout too
    }
    process = lab.start("run", "sweep.yaml", **options[stderr])
    if stderr == "broken":
        process.stderr.close()
    assert process.wait(timeout=60) == 3
    assert ("accuracy" in process.stdout.read()) == (stderr != "closed")
    assert len(lab.log()) == 6


def test_a_full_stdout_gives_no_traceback(lab):
    lab.sweep(3)
    with Path("/dev/full").open("w") as full:
        said = lab.command("run", "sweep.yaml", stdout=full).stderr
        assert "evaluator report runs/sweep" in said
        assert "No space left" in lab.command("status", lab.out, stdout=full, expect=3).stderr


def test_an_unread_stdout_holds_only_the_report(lab):
    lab.sweep(20)
    process = lab.start("run", "sweep.yaml", stdout=full_pipe(lab))
    assert "20 new replies" in process.stderr.readline()
    assert read_status(lab.out)[0] == "complete"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_programs_own_log_handler_may_block(lab, is_async):
    seen = []

    class Blocking(logging.Handler):
        def emit(self, record):
            wait_until(lambda: len(lab.log()) == 50)
            seen.append(record.getMessage())

    hold_replies(lab, after=4).set()
    lab.sweep(50, lab={"concurrency": 2})
    logging.getLogger().addHandler(handler := Blocking())
    lab.callback(logging.getLogger().removeHandler, handler)
    asyncio.run(evaluator.arun("sweep.yaml")) if is_async else evaluator.run("sweep.yaml")
    assert ["now answers as" in each for each in seen] == [True]
