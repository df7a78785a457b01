"""Functions from files run in worker processes: what one does costs its own row at most."""

import asyncio
import os
import signal
import subprocess
import sys
import textwrap
import threading
from collections import Counter
from pathlib import Path

import pytest

import evaluator
from evaluator.core.errors import InputError
from tests.lab import right_answer, wait_until

IMPORTS = "import ctypes, multiprocessing, os, re, signal, subprocess, sys, threading, time\n"
NOTE = "def note(name, what):\n    with open(HERE + '/' + name, 'a') as f: print(what, file=f)\n"
HOLD_THE_LOCK = "re.match('(a+)+$', 'a' * 99 + 'b')"


def scorer(lab, body, rows=12, top="", **fields):
    """Write a sweep whose scorer runs `body`, with `n` and `note`, and then returns 1."""
    body = textwrap.indent(f"n = row['n']\n{textwrap.dedent(body)}\nreturn 1\n", "    ")
    head = f"{IMPORTS}HERE = {str(lab.folder)!r}\n{NOTE}{top}\n"
    (lab.folder / "own.py").write_text(f"{head}def grade(row, reply):\n{body}")
    own = {"type": "python", "function": "own.py:grade", **fields}
    lab.sweep(rows, task={"scorers": {"own": own}})


def notes(lab, name):
    file = lab.folder / name
    return file.read_text().split() if file.exists() else []


def failures(run):
    scores = [row["scores"]["own"] for row in run.rows()]
    assert {each["status"] for each in scores} <= {"scored", "failed"}
    return [each["note"] for each in scores if each["status"] == "failed"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def run_callable(lab, function, rows=12, models=("lab/m",), **fields):
    own = {"type": "python", "function": function, **fields}
    task = {"name": "t", "data": [{"n": n} for n in range(rows)], "prompts": {"p": "Say {{ n }}"}}
    sweep = {"models": list(models), "providers": lab.providers}
    sweep["tasks"] = [task | {"scorers": {"own": own}}]
    return evaluator.run(sweep, out=lab.out, progress=False)


# By row: what the scorer does, what is said of it, and how often it is called.
BAD_ROWS = {
    10: ("os._exit(0)", "exit code 0", 2),
    20: ("ctypes.string_at(0)", "signal 11", 2),
    30: ("os.fork() and os._exit(3); time.sleep(999)", "exit code 3", 2),
    40: (HOLD_THE_LOCK, "took over 2 s", 1),
    50: ("raise KeyboardInterrupt", "raised KeyboardInterrupt", 1),
    60: ("raise ValueError('\\ud800')", "raised ValueError: ?", 1),
    70: ("return 1e308", "returned 1e+308", 1),
}


def test_each_bad_row_fails_alone_and_no_other_is_scored_twice(lab):
    deeds = "".join(f"if n == {n}:\n    {deed}\n" for n, (deed, _, _) in BAD_ROWS.items())
    scorer(lab, f"note('calls', n)\n{deeds}", rows=100, timeout=2)
    run = lab.run()
    for message, (_, said, _) in zip(failures(run), BAD_ROWS.values(), strict=True):
        assert said in message
    tries = dict.fromkeys(range(100), 1) | {n: each[2] for n, each in BAD_ROWS.items()}
    assert Counter(map(int, notes(lab, "calls"))) == tries
    assert (lab.fake.calls, run.report().results[0]["estimate"]) == (100, 1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_largest_scores_allowed_can_be_reported(lab):
    def grade(row, reply):
        return [1e50, -1e50, 0.5, 1e308][row["n"] % 4]

    run = run_callable(lab, grade, rows=40, models=["lab/m", "lab/n"])
    assert len(failures(run)) == 20
    for form in ("html", "json", "md"):
        run.report().save(lab.folder / f"report.{form}")


def test_a_row_is_not_blamed_for_what_an_earlier_one_left_behind(lab):
    body = """
        if not os.path.exists(HERE + '/set'):
            note('set', n)
            globals()['doomed'] = True
        elif 'doomed' in globals():
            os._exit(1)"""
    scorer(lab, body)
    assert failures(lab.run()) == []


def test_printing_and_changing_folder_reach_no_other_row_nor_the_results(lab, capfd):
    body = "print('scoring', n)\nopen('rows.jsonl').close()\nos.chdir('/')"
    scorer(lab, body, top="print('loading')")
    assert failures(lab.run()) == []
    said = capfd.readouterr()
    assert (said.err.count("scoring "), said.out) == (12, "")


@pytest.mark.parametrize(
    "closed",
    [
        ">&- 2>&- <&-",
        *(pytest.param(each, marks=pytest.mark.slow) for each in (">&-", "2>&-", "<&-")),
    ],
)
def test_workers_start_when_a_standard_stream_is_closed(lab, closed):
    scorer(lab, "print(n)")
    program = "import evaluator; evaluator.run('sweep.yaml', progress=False)"
    command = ["sh", "-c", f'exec "$0" -c "$1" {closed}', sys.executable, program]
    subprocess.run(command, cwd=lab.folder, check=True, timeout=120)
    assert failures(evaluator.load(lab.out)) == []


def test_a_scorer_may_use_signals_and_start_processes(lab):
    body = """
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            time.sleep(999)
        except ZeroDivisionError:
            pass
        fork = multiprocessing.get_context('fork')
        child = fork.Process(target=lambda: note('children', n))
        child.start(), child.join()
        with fork.Pool(1) as pool:
            assert pool.map(double, [n]) == [2 * n]
        assert subprocess.run(['sh', '-c', 'kill -INT $$']).returncode == -signal.SIGINT"""
    scorer(lab, body, rows=3, top="def double(n): return 2 * n")
    assert (failures(lab.run()), len(notes(lab, "children"))) == ([], 3)


def test_a_file_is_loaded_by_one_worker_at_a_time_and_never_by_the_run_itself(lab):
    top = "note('loads', os.getpid())\nkept = open(HERE + '/kept', 'a')\ndef other(*_): return 0"
    scorer(lab, "print(n, file=kept)", top=top)
    named = {name: {"type": "python", "function": f"own.py:{name}"} for name in ("grade", "other")}
    lab.sweep(task={"scorers": named})
    lab.run()
    _checked, worker = loads = notes(lab, "loads")
    assert str(os.getpid()) not in loads
    assert (is_running(worker), len(notes(lab, "kept"))) == (False, 12)  # it flushed its file


def test_concurrency_is_the_number_of_processes_and_changes_no_key(lab):
    body = """
        note('pids', os.getpid())
        while len(set(open(HERE + '/pids'))) < 3:
            time.sleep(0.01)"""
    scorer(lab, body, concurrency=3, timeout=60)
    assert (failures(lab.run()), len(set(notes(lab, "pids")))) == ([], 3)
    scorer(lab, body, timeout=7)
    assert (lab.new_calls(), len(notes(lab, "pids"))) == (0, 12)


def test_a_new_worker_runs_the_code_that_was_hashed(lab):
    (helper := lab.folder / "late_part.py").write_text("VALUE = 1")
    scorer(lab, "import late_part\nreturn late_part.VALUE if n else os._exit(0)")

    def script(request):
        helper.write_text("VALUE = 0")
        return right_answer(request)

    lab.script = script
    assert [lab.run().report().results[0]["estimate"] for _ in range(2)] == [1, 0]


def test_a_function_of_a_module_runs_in_a_worker_too(lab, monkeypatch):
    scorer(lab, "n or os._exit(0)", function="own_module:grade")
    (lab.folder / "own.py").rename(lab.folder / "own_module.py")
    monkeypatch.syspath_prepend(lab.folder)
    assert len(failures(lab.run())) == 1


def test_a_module_that_the_program_has_set_up_keeps_its_values(lab, monkeypatch):
    scorer(lab, "return VALUE", function="set_up_module:grade")
    (lab.folder / "own.py").rename(lab.folder / "set_up_module.py")
    monkeypatch.syspath_prepend(lab.folder)
    __import__("set_up_module").VALUE = 0.25
    assert lab.run().report().results[0]["estimate"] == 0.25


@pytest.mark.parametrize(
    ("top", "said"), [("os._exit(0)", "ended the process .exit code 0"), ("1 / 0", "own.py:5")]
)
def test_a_file_that_does_not_load_is_found_before_any_call(lab, top, said):
    scorer(lab, "", top=top)
    with pytest.raises(InputError, match=said):
        lab.run()
    assert lab.fake.calls == 0


def test_a_file_that_stops_loading_fails_its_rows_after_a_few_tries(lab):
    scorer(
        lab, "", top="again = os.path.exists(HERE + '/loads'); note('loads', 1); 1 / (not again)"
    )
    messages = failures(lab.run())
    assert (len(messages), len(notes(lab, "loads")), lab.fake.calls) == (12, 4, 12)
    assert "did not load" in messages[0]


@pytest.mark.parametrize(
    "sent", [signal.SIGKILL, signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_workers_and_their_children_end_with_the_run(lab, sent):
    start = "note('pids', f'{os.getpid()} {subprocess.Popen([\"sleep\", \"999\"]).pid}')"
    scorer(lab, f"{start}\n{HOLD_THE_LOCK}")
    process = lab.start("run", "sweep.yaml", start_new_session=True)
    wait_until(lambda: notes(lab, "pids") and len(lab.log()) == 12)
    assert all(os.getpgid(int(pid)) != process.pid for pid in notes(lab, "pids"))
    os.killpg(process.pid, sent)  # as a terminal does
    assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(is_running, notes(lab, "pids"))))
    assert len(notes(lab, "pids")) == 2


SCRIPT = """
import asyncio, multiprocessing, evaluator
print('begun', flush=True)
def run(out): evaluator.run('sweep.yaml', out=out, progress=False)
async def cell(): run('notebook')  # whose loop is running
run('plain')
asyncio.run(cell())
asyncio.run(evaluator.arun('sweep.yaml', out='async', progress=False))
with multiprocessing.get_context('fork').Pool(1) as pool: pool.apply(run, ['pool'])
"""


def test_a_script_needs_no_main_guard(lab):
    scorer(lab, "", rows=2)
    (lab.folder / "script.py").write_text(SCRIPT)
    said = subprocess.check_output(
        [sys.executable, "script.py"], cwd=lab.folder, stderr=subprocess.STDOUT, timeout=120
    )
    assert said == b"begun\n"
    for out in ("plain", "notebook", "async", "pool"):
        assert failures(evaluator.load(out)) == []


def test_an_async_function_in_a_file_keeps_one_event_loop(lab):
    scorer(lab, "")
    (lab.folder / "own.py").write_text(
        "import asyncio\nloops = set()\nasync def grade(row, reply):\n"
        "    loops.add(asyncio.get_running_loop())\n    return len(loops)"
    )
    assert lab.run().report().results[0]["estimate"] == 1


def test_a_plain_callable_without_limits_runs_on_the_main_thread(lab):
    def grade(row, reply):
        return threading.current_thread() is threading.main_thread()

    assert run_callable(lab, grade).report().results[0]["estimate"] == 1


def test_a_callable_that_changes_folder_does_not_move_the_run(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    (lab.folder / "elsewhere").mkdir()
    lab.out, elsewhere = Path("runs/sweep"), lab.folder / "elsewhere"
    assert failures(run_callable(lab, lambda row, reply: os.chdir(elsewhere) or 1)) == []
    assert list(elsewhere.iterdir()) == []


def test_async_callables_run_together_up_to_their_concurrency(lab):
    running, most, together = set(), [], asyncio.Barrier(4)

    async def grade(row, reply):
        running.add(row["n"])
        most.append(len(running))
        await together.wait()
        running.remove(row["n"])
        return 1

    assert (failures(run_callable(lab, grade, concurrency=4, timeout=30)), max(most)) == ([], 4)


def test_an_async_callable_that_hangs_or_exits_fails_its_row(lab):
    async def grade(row, reply):
        await asyncio.sleep(999 * (row["n"] == 3))
        return row["n"] != 4 or sys.exit()

    raised, late = sorted(failures(run_callable(lab, grade, timeout=0.5)))
    assert "SystemExit" in raised
    assert "took over 0.5 s" in late
