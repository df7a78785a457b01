import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from evaluator.fake import Answer
from tests.engine.ray.offline.support import KEY, files_holding, findings, python_scorer
from tests.engine.ray.offline.support import processes as running
from tests.engine.vertex import TOKEN, Google
from tests.lab import right_answer, wait_until

pytestmark = pytest.mark.real


def ray_is_gone():
    return not running("ray::") and not running("site-packages/ray/")


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_ends_the_run_and_all_of_ray(lab, ray_folder, sent, code):
    lab.fake.latency = 0.2
    lab.sweep(5000, task=python_scorer(lab), lab={"concurrency": 8, "api_key_env": "LAB_KEY"})
    driver = lab.start(
        "run", "sweep.yaml", "--ray", "local", env={"LAB_KEY": KEY}, start_new_session=True
    )
    wait_until(lambda: lab.fake.answered > 20, 120)
    assert running("ray::HttpWorker")
    # Ctrl-C reaches a terminal's whole process group.
    (os.killpg if sent == signal.SIGINT else os.kill)(driver.pid, sent)
    said = driver.communicate(timeout=60)[1]
    assert driver.returncode == code
    assert "ray" not in said.lower().replace("--ray", ""), said
    if sent != signal.SIGKILL:
        assert len(lab.log()) == lab.fake.calls
    else:  # Ray's two agents first try for a minute to report the death of their node
        wait_until(lambda: not running("ray::HttpWorker") and not running("raylet/raylet"), 15)
    wait_until(ray_is_gone, 90 if sent == signal.SIGKILL else 60)
    assert not files_holding(KEY, ray_folder)


@pytest.mark.parametrize("listens", [False, True])
def test_a_wrong_address_fails_in_about_half_a_minute(lab, listens):
    lab.sweep(3)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        address, started = f"127.0.0.1:{server.getsockname()[1]}", time.monotonic()
        done = lab.command("run", "sweep.yaml", "--ray", address, expect=2)
    assert time.monotonic() - started < 45
    assert done.stderr.startswith(f"error: --ray {address}: cannot join")
    assert lab.fake.calls == 0


USERS_PROGRAM = """
import json, os, ray, evaluator
import offset

ray.init(num_cpus=2, include_dashboard=False)
sweep = json.load(open("sweep.yaml"))

def grade(row, reply):
    if row["n"] == 7:
        os._exit(1)
    return offset.BY * (os.getpid() != driver)

driver = os.getpid()
sweep["tasks"][0]["scorers"] = {"own": {"type": "python", "function": grade}}
evaluator.run(sweep, out="runs/sweep", ray="local", progress=False)
assert ray.get(ray.remote(lambda: 5).remote()) == 5
"""


def test_a_users_own_ray_stays_up_and_a_scorer_that_crashes_fails_one_row(lab):
    python_scorer(lab)
    lab.sweep(12)
    subprocess.run([sys.executable, "-c", USERS_PROGRAM], check=True, timeout=300)
    (result,) = findings(lab.out)["results"]
    assert result["estimate"] == 1
    assert (result["counts"]["scored"], result["counts"]["failed"]) == (11, 1)


def test_a_scorer_that_holds_the_interpreter_lock_times_out_on_ray(lab):
    text = (
        "import re\ndef grade(row, _): return row['n'] != 7 or re.match('(a+)+$', 'a' * 99 + 'b')"
    )
    task = python_scorer(lab, text)
    task["scorers"]["own"]["timeout"] = 3
    lab.sweep(40, task=task)
    assert "took over 3 s" in "".join(
        lab.start("run", "sweep.yaml", "--ray", "local").communicate()
    )
    (result,) = findings(lab.out)["results"]
    assert (result["counts"]["scored"], result["counts"]["failed"]) == (39, 1)
    wait_until(lambda: not running("loky"))


def test_one_program_can_start_ray_twice_and_from_an_event_loop(lab):
    program = (
        "import asyncio, evaluator\n"
        "evaluator.run('sweep.yaml', ray='local', limit=5, progress=False)\n"
        "asyncio.run(evaluator.arun('sweep.yaml', ray='local', progress=False))"
    )
    lab.sweep(10, task=python_scorer(lab))
    said = subprocess.check_output(
        [sys.executable, "-c", program], stderr=subprocess.STDOUT, timeout=400
    )
    assert (said, lab.fake.calls) == (b"", 10)
    assert findings(lab.out)["results"][0]["estimate"] == 0.5
    wait_until(ray_is_gone)


def test_a_node_without_this_evaluator_is_named_before_any_call(lab):
    (lab.folder / "site" / "evaluator").mkdir(parents=True)
    (lab.folder / "site" / "evaluator" / "__init__.py").write_text("__version__ = '0.0'")
    program = (
        "import os, ray, evaluator\n"
        "variables = {'PYTHONPATH': os.path.abspath('site')}\n"
        "ray.init(num_cpus=1, include_dashboard=False, runtime_env={'env_vars': variables})\n"
        "evaluator.run('sweep.yaml', ray='local', progress=False)"
    )
    lab.sweep(3)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert b"Install it on every node" in done.stderr
    assert lab.fake.calls == 0


def test_replicas_and_renewed_tokens_reach_the_workers(lab, ray_folder):
    google = Google(lab, lifetime=3)
    google.script = lambda request: Answer(
        right_answer(request), delay=0.3 * (len(google.tokens) < 3)
    )
    dead, second = lab.provider("dead"), lab.provider("second")
    dead.stop()
    urls = [fake.url() for fake in (dead, lab.fake, second)]
    providers = {"lab": {"base_url": urls, "max_retries": 0}, "vertex": {"concurrency": 2}}
    lab.sweep(60, models=["lab/m", "vertex/gemini-x"], providers=providers)
    said = lab.command("run", "sweep.yaml", "--ray", "local", env=google.variables).stderr
    assert f"the replica {dead.url()} is left out" in said
    assert lab.fake.calls + second.calls == len(google.calls) == 60
    assert min(lab.fake.calls, second.calls) > 0
    assert len({token for token, _ in google.calls}) >= 3
    assert google.unauthorized == 0
    assert not files_holding(TOKEN, ray_folder)


def test_workers_mark_a_shared_prefix(lab):
    fake = lab.provider("gateway", api="anthropic", settings={"prompt_cache": True})
    task = {"prompts": {"long": "Follow this rule.\n" * 400 + "Say {{ n }}"}}
    lab.sweep(20, task=task, models=["gateway/m"])
    lab.command("run", "sweep.yaml", "--ray", "local")
    marks = [request.body["messages"][0]["content"][0] for request in fake.requests]
    assert ["cache_control" in each for each in marks] == [True] * 20
    assert any(line["usage"]["cached"] for line in lab.log())


def test_a_function_that_stands_in_for_a_model_runs_on_the_workers(lab):
    (lab.folder / "app.py").write_text(
        "import os\nasync def answer(prompt):\n"
        "    return {'text': prompt.split()[-1], 'parent': os.getppid()}"
    )
    lab.sweep(6, models=[{"name": "app", "function": "app.py:answer"}])
    assert lab.run(ray="local").report().results[0]["estimate"] == 1
    assert os.getpid() not in {line["value"]["parent"] for line in lab.log()}
