"""A head without CPUs, and a node with its own network stack that cannot see the tests' files."""

import os
import signal
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import trustme

from evaluator.core import listener
from evaluator.fake import Answer
from tests.engine.ray.offline.support import (
    KEY,
    files_holding,
    findings,
    processes,
    python_scorer,
)
from tests.lab import number_in, right_answer, wait_until

pytestmark = pytest.mark.real
HEAD, NODE = "10.77.0.1", "10.77.0.2"
ADDRESS = f"{HEAD}:6379"
RAY = str(Path(sys.executable).with_name("ray"))
START = f"exec {RAY} start --block --disable-usage-stats --object-store-memory 100000000"


def started(script, *, before=()):
    process = subprocess.Popen(
        [*before, "sh", "-ec", script], stdout=subprocess.PIPE, text=True, cwd="/",
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    )  # fmt: skip
    assert any("Ray runtime started" in line for line in process.stdout)
    return process


@pytest.fixture(scope="module")
def node(ray_folder, tmp_path_factory):
    head = started(f"""
        ip link add name head type veth peer name node
        ip address add {HEAD}/24 dev head; ip link set dev head up
        ip address add {HEAD}/32 dev lo  # the pair of devices dies with the second node
        {START} --head --node-ip-address {HEAD} --num-cpus 0 --include-dashboard false""")
    second = started(
        f"""
        mount -t tmpfs hidden {tmp_path_factory.getbasetemp()}
        nsenter --net=/proc/{os.getpid()}/ns/net ip link set dev node netns $$
        ip address add {NODE}/24 dev node; ip link set dev node up; ip link set dev lo up
        {START} --address {ADDRESS} --node-ip-address {NODE} --num-cpus 2""",
        before=["unshare", "--net", "--mount"],
    )
    with head, second:
        yield second
        second.terminate()
        head.terminate()


@pytest.fixture
def serve(lab, node, monkeypatch):
    """Replaces the lab's provider with one that both nodes can reach."""
    monkeypatch.setenv("LAB_KEY", KEY)

    def serve(script=right_answer, **options):
        with monkeypatch.context() as patch:
            patch.setattr(listener, "HOST", HEAD)
            lab.fake = lab.provider("lab", script, key=KEY, **options)
        url = lab.fake.url().replace("127.0.0.1", HEAD)
        lab.providers["lab"] |= {"base_url": url, "api_key_env": "LAB_KEY"}
        return lab.fake

    return serve


def callers(fake):
    """The addresses that hold a connection to the provider."""
    port = fake.url().split(":")[2].partition("/")[0]
    sockets = subprocess.check_output(["ss", "-Htn", f"sport = :{port}"], text=True)
    return {line.split()[4].rpartition(":")[0] for line in sockets.splitlines()}


def network_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


def kill(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def stored(lab):
    return len(lab.log())


def test_the_report_equals_a_single_process_one_with_no_shared_disk(lab, serve, ray_folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HEAD).configure_cert(context)
    authority.cert_pem.write_to_path(lab.folder / "ca.pem")
    seen = set()

    def script(request):
        if number_in(request) % 25 == 0:
            seen.update(callers(fake))
        return str(number_in(request) * len(request.model))

    fake = serve(script, ssl=context, latency=0.05)
    lab.provider("near")  # on the driver's loopback, which the other node lacks
    models = ["lab/m", "lab/mm", "near/m"]
    lab.sweep(200, task=python_scorer(lab), lab={"ca_file": "ca.pem"}, models=models)
    done = lab.command("run", "sweep.yaml", "--ray", ADDRESS)
    assert (fake.calls, seen) == (400, {HEAD, NODE}), done.stderr
    assert "ray" not in done.stderr.lower()
    lab.run(out="alone")
    assert findings(lab.out) == findings("alone")
    assert findings(lab.out)["results"][0]["estimate"] == 0.5
    assert not files_holding(KEY, ray_folder)


def test_killing_workers_and_then_the_driver_repeats_only_open_calls(lab, serve):
    fake = serve(latency=1)  # so that it is not over too soon, however busy the machine is
    lab.sweep(2000, task=python_scorer(lab), lab={"concurrency": 16, "max_retries": 0})
    driver = lab.start("run", "sweep.yaml", "--ray", ADDRESS)
    wait_until(lambda: fake.active == 16 and NODE in callers(fake), 120)
    kill(processes("ray::HttpWorker") + processes("ray::IDLE") + processes("ray::_run_chunk"))
    assert any("A Ray worker was lost" in line for line in driver.stderr)
    answered = fake.answered
    wait_until(lambda: fake.answered > answered + 32 and NODE in callers(fake), 120)
    driver.kill()
    assert [line for line in lab.log() if "reply" not in line] == []
    wait_until(lambda: not processes("ray::HttpWorker"))
    fake.latency = 0
    lab.command("run", "sweep.yaml", "--ray", ADDRESS)
    assert 2000 < fake.calls <= 2000 + 2 * 16
    lab.run(out="alone")
    assert findings(lab.out) == findings("alone")


def test_the_quota_and_the_budget_hold_across_workers(lab, serve):
    fake = serve(lambda _: Answer("1", input_tokens=0, output_tokens=10), latency=0.3)
    prices = {"lab/m": {"input": 0, "output": 1000}}  # a cent a call
    lab.sweep(1000, lab={"rpm": 1800}, params={"max_tokens": 10}, prices=prices, budget_usd=1.505)
    lab.command("run", "sweep.yaml", "--ray", ADDRESS, expect=3)
    assert fake.calls == stored(lab) == 150
    times = [request.time for request in fake.requests]
    assert max(times) - min(times) > 0.75 * 150 / 30  # two workers at the whole rate take half


def test_a_slow_call_holds_back_no_other_and_a_refused_key_is_written_nowhere(
    lab, serve, ray_folder
):
    fake = serve(lambda request: Answer("1", delay=600 * (request is fake.requests[0])))
    lab.sweep(100)
    driver = lab.start("run", "sweep.yaml", "--ray", ADDRESS)
    wait_until(lambda: stored(lab) == 99)
    driver.kill()
    fake.key = "another"  # its refusal quotes the key that came
    done = lab.command("run", "sweep.yaml", "--ray", ADDRESS, expect=3)
    assert "LAB_KEY" in done.stderr
    assert KEY not in done.stdout + done.stderr
    assert not files_holding(KEY, ray_folder)


def test_a_scorer_that_a_node_cannot_load_is_found_before_any_call(lab, serve):
    fake = serve()
    (lab.folder / "table.txt").write_text("1")
    text = "TABLE = open(__file__.replace('scorer.py', 'table.txt')).read()\ngrade = max"
    lab.sweep(5, task=python_scorer(lab, text))
    done = lab.command("run", "sweep.yaml", "--ray", ADDRESS, expect=2)
    assert f'{NODE} cannot load scorer "own"' in done.stderr
    assert "table.txt" in done.stderr
    assert fake.calls == 0


def test_the_run_goes_on_when_a_whole_node_dies(lab, serve, node):
    """It stays dead, so this test is the last."""
    fake = serve(latency=1)
    lab.sweep(1000, lab={"concurrency": 16, "max_retries": 0})
    driver = lab.start("run", "sweep.yaml", "--ray", ADDRESS)
    wait_until(lambda: fake.active == 16 and NODE in callers(fake), 120)
    kill([pid for pid in processes("ray") if network_of(pid) == network_of(node.pid)])
    fake.latency = 0
    assert driver.wait(180) == 0
    assert stored(lab) == 1000
    assert fake.calls <= 1000 + 16
