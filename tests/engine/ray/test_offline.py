"""Runs the tests that start Ray, each file in a network namespace with no way out."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench.offline import is_offline, obstacle, offline

FILES = sorted(Path(__file__).with_name("offline").glob("test_*.py"))


def run_offline(*arguments, **options):
    if reason := "already in a namespace" if is_offline() else obstacle():
        pytest.skip(reason)
    command = offline([sys.executable, *map(str, arguments)])
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **options)


def test_the_namespace_has_loopback_and_nothing_else(pytestconfig):
    script = (
        "import os; from bench.offline import is_offline; print(is_offline(), flush=True); "
        "os.system('ip -brief link show up; ip route')"
    )
    lines = run_offline("-c", script, cwd=pytestconfig.rootpath).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["True", "lo"]


@pytest.mark.real
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_with_real_ray(file, pytestconfig, tmp_path):
    pytest.importorskip("ray")
    arguments = ["-m", "pytest", "-m", "real", "--basetemp", tmp_path, file]
    done = run_offline(*arguments, cwd=pytestconfig.rootpath)
    assert done.returncode == 0, done.stdout + done.stderr
