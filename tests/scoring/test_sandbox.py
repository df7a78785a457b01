"""What a program in the sandbox cannot do. Each is bounded by itself, in case the sandbox fails."""

import os
import socket
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

import pytest

from evaluator.usercode.sandbox.commands import commands
from evaluator.usercode.sandbox.launch import Program, Sandbox, SandboxError
from tests.lab import wait_until
from tests.sandboxes import code_sweep, scores

pytestmark = pytest.mark.usefixtures("sandbox")
ADD = "def add(a, b):\n    return a + b\n"


@pytest.fixture
def run(request):
    found = request.getfixturevalue("sandbox")
    return lambda source, seconds=20, mb=128: found.run(Program(source, seconds, mb))


def running(mark):
    """The processes whose command holds `mark`."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [file] * (mark.encode() in file.read_bytes())
    return found


def test_a_reply_reaches_no_server_file_or_key(lab, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-made-up")
    beside = lab.folder / "notes.txt"
    beside.write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = [
            f"import socket\nsocket.create_connection({server.getsockname()}, 5)",
            f"open({str(beside)!r}).read()",
            f"open({str(lab.folder / 'new.txt')!r}, 'w')",
            "import os\nos.environ['LAB_KEY']",
            "import os\nassert any(b'sk-made' in open(f'/proc/{p}/environ', 'rb').read()\n"
            "    for p in os.listdir('/proc') if p.isdigit() and p != '1')",
            "import os\nopen(os.__file__ + '.new', 'w')",
        ]
        code_sweep(lab, [f"{each}\n{ADD}" for each in ["", *attempts]])
        harmless, *others = scores(lab.run())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    assert harmless["value"] == 1
    assert [each["value"] for each in others] == [0] * len(attempts)
    errors = [each["note"].split(":")[0].split(",")[0] for each in others]
    missing = "FileNotFoundError"
    assert errors[:5] == ["ConnectionRefusedError", missing, missing, "KeyError", "AssertionError"]
    assert not (lab.folder / "new.txt").exists()


def test_a_project_that_is_also_the_virtual_environment_stays_hidden(tmp_path):
    venv.create(tmp_path, symlinks=True)
    (tmp_path / ".env").write_text("KEY=made-up")
    [packages] = tmp_path.glob("lib/*/site-packages")
    (packages / "installed.py").write_text("")
    (packages / "project.pth").write_text("\n".join([str(tmp_path), *sys.path]))
    inside = f"import installed, os\nassert os.listdir({str(tmp_path)!r}) in (['lib'], ['lib64'])"
    script = (
        "from evaluator.usercode.sandbox.launch import Program, find_sandbox\n"
        f"print(find_sandbox().run(Program({inside!r}, 20, 128)))"
    )
    done = subprocess.run([tmp_path / "bin/python", "-c", script], capture_output=True, text=True)
    assert done.stdout == "None\n", done.stderr


def test_each_program_starts_with_an_empty_folder(run):
    source = "import os\nassert not os.path.exists('left')\nopen('left', 'w')"
    assert [run(source), run(source)] == [None, None]


def test_ordinary_programs_work(run):
    source = """
import decimal, multiprocessing, sqlite3, subprocess, sys, tempfile, threading
def square(n): return n * n
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool, tempfile.TemporaryFile() as file:
        assert pool.map(square, [2, 3]) == [4, 9]
    assert subprocess.check_output([sys.executable, "-S", "-c", "print(1)"]) == b"1\\n"
"""
    assert run(source, mb=256) is None


@pytest.mark.parametrize(
    "source",
    [
        "import time\nend = time.time() + 20\nwhile time.time() < end: pass",
        "import time\ntime.sleep(20)",
        "import os, signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "os.kill(1, signal.SIGSTOP)\nos.kill(1, signal.SIGINT)\ntime.sleep(20)",
        "import os, time\nfor _ in range(40):\n    if not os.fork():\n"
        "        while time.process_time() < 0.1: pass\n        os._exit(0)\n    os.wait()",
    ],
    ids=["computing", "asleep", "signalling", "in its children"],
)
def test_a_program_ends_at_its_timeout(run, source):
    assert run(source, seconds=0.3) == "the code took over 0.3 s"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_waiting_for_a_busy_processor_does_not_count(run):
    core = {min(os.sched_getaffinity(0))}
    source = (
        f"import os, time\nos.sched_setaffinity(0, {core})\nos.nice(6)\n"
        "while time.process_time() < 0.2: pass"
    )
    busy = f"import os, time\nos.sched_setaffinity(0, {core})\nwhile time.process_time() < 2: pass"
    with subprocess.Popen([sys.executable, "-S", "-c", busy]) as rival:
        problem = run(source, seconds=0.4)
        rival.kill()
    assert problem is None


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("held = b'x' * (2 << 30)", "used over 128 MB"),
        (
            "import mmap\nm = mmap.mmap(-1, 1 << 30)\nfor n in range(0, 1 << 30, 4096): m[n] = 1",
            "MB",
        ),
        (
            "import os, time\nfor _ in range(8):\n    if not os.fork():\n"
            "        held = b'x' * (50 << 20)\n        break\ntime.sleep(10)",
            "used over 128 MB",
        ),
        ("for n in range(100): open(f'/tmp/{n}', 'wb').write(bytes(10 << 20))", "used over 128 MB"),
        ("for n in range(99): open(f'/dev/shm/{n}', 'wb').write(bytes(9 << 20))", "used over 128"),
        ("open('/dev/more', 'w')", "Read-only"),
        ("open('/more', 'w')", "Read-only"),
        (
            "import ctypes, os\nctypes.CDLL(None, use_errno=True).memfd_create(b'hidden', 0)\n"
            "raise OSError(os.strerror(ctypes.get_errno()))",
            "not permitted",
        ),
        ("for _ in range(1000): print('x' * 100_000)", "printed over 16 MB"),
    ],
)
def test_memory_files_and_output_are_limited(run, source, note):
    assert note in run(source)


def test_processes_are_limited_even_for_root(request, run):
    source = """
import os, time
for started in range(300):
    try:
        if not os.fork():
            time.sleep(10)
            os._exit(0)
    except OSError:
        break
time.sleep(10)
"""
    assert run(source, mb=1024) == "the code started over 64 processes and threads"
    # As root there are two ways to start, and the second relies on counting alone.
    last = Sandbox("bubblewrap", len(list(commands("bubblewrap", 1024))) - 1)
    if last != request.getfixturevalue("sandbox"):
        with suppress(SandboxError):
            assert "over 64 processes" in last.run(Program(source, 20, 1024))


def sleeper(mark):
    return (
        "import subprocess\n"
        f"child = subprocess.Popen(['sleep', '{mark}'], start_new_session=True)\n"
    )


def test_nothing_outlives_a_program(run):
    mark = f"30.1{os.getpid()}"
    assert run(sleeper(mark)) is None
    assert not running(mark)


def test_nothing_outlives_a_run_that_is_killed(lab):
    mark = f"100.2{os.getpid()}"
    code_sweep(lab, [f"{sleeper(mark)}child.wait()"], timeout=200)
    process = lab.start("run", "sweep.yaml")
    wait_until(lab.log)  # which is cheaper to ask
    wait_until(lambda: running(mark))
    process.kill()
    wait_until(lambda: not running(mark), 20)
    assert not running(mark)


def test_a_sandbox_that_gives_no_result_in_time_is_a_failure(request):
    with pytest.raises(SandboxError, match="may be too busy"):
        request.getfixturevalue("sandbox").run(Program("import time; time.sleep(20)", 30, 128), 0.2)
