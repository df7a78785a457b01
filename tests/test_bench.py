"""Each benchmark runs at its tiny size, so that none rots. No timing is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench.offline import obstacle

ROOT = Path(__file__).parents[1]
NAMES = [file.stem for file in sorted(ROOT.glob("bench/*.py")) if "publish(" in file.read_text()]


@pytest.mark.real
@pytest.mark.parametrize("name", sorted(set(NAMES) - {"harness"}))
def test_a_benchmark_prints_a_table_and_writes_its_results(name, tmp_path):
    if name in ("cluster", "latency", "peers") and (reason := obstacle()):
        pytest.skip(reason)
    file = tmp_path / "results.json"
    command = [sys.executable, "-m", f"bench.{name}", "--tiny", "--json", file]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads(file.read_text())["results"]
    assert all(column in done.stdout for column in results[0])
