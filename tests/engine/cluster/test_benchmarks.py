import json
import subprocess
import sys

import pytest

from bench.offline import obstacle

pytestmark = pytest.mark.real


@pytest.fixture
def tiny(pytestconfig, tmp_path):
    if reason := obstacle():
        pytest.skip(reason)

    def tiny(name):
        command = [sys.executable, "-m", f"bench.{name}", "--tiny", "--json", tmp_path / "r.json"]
        subprocess.run(command, cwd=pytestconfig.rootpath, check=True, timeout=300)
        return json.loads((tmp_path / "r.json").read_text())["results"]

    return tiny


def test_the_cluster_benchmark_measures_both_ways(tiny):
    pytest.importorskip("ray")
    whole = tiny("cluster")[0]
    assert whole["one process"]["median"] > 0 < whole["--ray local"]["median"]


def test_the_peers_benchmark_needs_no_peer_and_draws_its_plot(tiny, tmp_path):
    ours, bare = tiny("peers")
    assert (ours["client"], bare["client"]) == ("evaluator", "bare loop")
    assert 0 <= ours["repeated after a kill"]["median"] <= 32
    assert "<svg" in (tmp_path / "r.svg").read_text()
