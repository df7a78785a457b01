"""Several calls of a user's function at once: in one process, on threads, or in several."""

import asyncio
import os
import threading

import evaluator

MEETING = """
import asyncio, os
met = asyncio.Barrier(6)
async def score(row, reply):
    await met.wait()
    return os.getpid()
"""
FAULTY = """
import asyncio, os, time
async def score(row, reply):
    await asyncio.sleep(0.05)
    if row["n"] == 1:
        os._exit(3)
    if row["n"] == 2:
        time.sleep(600)
    await asyncio.sleep(600 if row["n"] == 3 else 0.05)
    return 1
"""


def scores(lab, rows, function, **settings):
    if isinstance(function, str):
        (lab.folder / "own.py").write_text(function)
        function = f"{lab.folder}/own.py:score"
    task = {
        "name": "t",
        "data": [{"n": n} for n in range(rows)],
        "scorers": {"s": {"type": "python", "function": function, **settings}},
    }
    sweep = {"models": [{"name": "r", "recorded": "{{ n }}"}], "tasks": [task]}
    run = evaluator.run(sweep, out=lab.out, progress=False)
    return {int(row["reply"]): row["scores"]["s"] for row in run.rows()}


def test_calls_of_an_async_function_in_a_file_run_together_in_one_process(lab):
    [process] = {each["value"] for each in scores(lab, 12, MEETING, timeout=30).values()}
    assert process not in (None, os.getpid())


def test_a_crash_a_blocked_loop_and_a_hang_each_fail_only_their_own_call(lab):
    found = scores(lab, 12, FAULTY, timeout=1, concurrency=6)
    assert {n for n, each in found.items() if each["value"] != 1} == {1, 2, 3}
    assert "exit code 3" in str(found[1])
    assert all("took over 1 s" in str(found[n]) for n in (2, 3))


def test_a_plain_callable_with_a_concurrency_runs_on_that_many_threads(lab):
    met = threading.Barrier(3)

    def score(row, reply):
        met.wait(30)
        return threading.get_native_id()

    threads = {each["value"] for each in scores(lab, 9, score, concurrency=3).values()}
    assert len(threads - {None, threading.get_native_id()}) == 3


def test_a_plain_callable_that_times_out_fails_only_its_row(lab):
    released = threading.Event()
    lab.callback(released.set)
    found = scores(lab, 4, lambda row, reply: row["n"] != 2 or released.wait(), timeout=0.5)
    assert [n for n, each in found.items() if each["value"] != 1] == [2]


def test_no_further_process_starts_while_no_call_waits(lab):
    (lab.folder / "own.py").write_text("import os\ndef score(row, reply): return os.getpid()")
    scorer = {"type": "python", "function": "own.py:score", "concurrency": 4}

    async def after_the_last_score(request):
        def scored():
            return sum(each.read_bytes().count(b"\n") for each in lab.out.glob("scores/*.jsonl"))

        for _ in range(3000):
            if scored() >= len(asked):
                break
            await asyncio.sleep(0.01)
        asked.append(request)
        return "1"

    asked, lab.script = [], after_the_last_score
    lab.sweep(3, task={"scorers": {"s": scorer}}, lab={"concurrency": 1})
    [process] = {row["scores"]["s"]["value"] for row in lab.run().rows()}
    assert process is not None
