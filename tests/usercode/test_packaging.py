import importlib
import pickle
import shutil
import subprocess
import sys
import threading
from functools import partial

import pytest

from evaluator.core.errors import InputError
from evaluator.usercode.packaging import pack

ELSEWHERE = """
import pickle, sys
print([each.unpack()({}, "4") for each in pickle.load(sys.stdin.buffer)])
"""


def test_every_kind_of_scorer_runs_where_its_files_are_missing(tmp_path, monkeypatch):
    folder = tmp_path / "driver"
    (folder / "packed_kit").mkdir(parents=True)
    (folder / "packed_kit" / "__init__.py").write_text("from .sums import double")
    (folder / "packed_kit" / "sums.py").write_text("def double(n): return 2 * n")
    (folder / "packed.py").write_text(
        "def grade(row, reply, plus=0):\n"
        "    from packed_kit import double\n"
        "    return double(int(reply)) + plus"
    )
    monkeypatch.syspath_prepend(folder)
    module = importlib.import_module("packed")
    scorers = [
        partial(module.grade, plus=1),
        lambda row, reply: module.grade(row, reply, 2),
        "packed:grade",
        f"{folder / 'packed.py'}:grade",
    ]
    packaged = [pack(scorer, "it") for scorer in scorers]
    assert all({"packed_kit", "packed_kit.sums"} <= set(each.modules) for each in packaged)
    shutil.rmtree(folder)
    printed = subprocess.check_output(
        [sys.executable, "-c", ELSEWHERE], input=pickle.dumps(packaged), cwd=tmp_path
    )
    assert printed.strip() == b"[9, 10, 8, 8]"


def test_a_worker_runs_the_packaged_version_and_gets_only_python_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (kit := tmp_path / "data_kit").mkdir()
    (kit / ".env").write_text("KEY=secret")
    (kit / "table.txt").write_text("7")
    (kit / "part.py").write_text(
        "from pathlib import Path\n"
        "def grade(row, reply): return sorted(f.name for f in Path(__file__).parent.glob('*.*'))"
    )
    (tmp_path / "own.py").write_text("from data_kit.part import grade")
    pickled = pickle.dumps([pack(f"{tmp_path / 'own.py'}:grade", "it")])

    def files_seen():
        command = [sys.executable, "-c", ELSEWHERE]
        return subprocess.check_output(command, input=pickled, cwd=tmp_path).decode().strip()

    assert files_seen() == "[['.env', 'part.py', 'table.txt']]"  # the folder itself
    (kit / "part.py").write_text("def grade(row, reply): return 'edited'")
    assert files_seen() == "[['.env', 'part.py', 'table.txt']]"  # the code as it was
    assert b"secret" not in pickled


def test_installed_packages_are_not_sent():
    assert pack(partial(pytest.approx, abs=1), "it").modules == {}


def test_a_callable_that_cannot_be_sent_is_named_with_the_fix():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r'scorer "own" cannot be sent.*file\.py:name'):
        pack(lambda row, reply: lock.locked(), 'scorer "own"')
