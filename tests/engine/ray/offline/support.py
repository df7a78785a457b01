"""What the tests with a real Ray share. Every process in their namespace is their own."""

import json
import os
from contextlib import suppress
from pathlib import Path

import evaluator

KEY = "sk-test-0123456789abcdefghijklmnop"
SCORER = """
import signal
from marks.scale import share

def grade(row, reply):
    import offset
    signal.alarm(0)  # only on a main thread
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    return share(int(reply) + offset.BY)
"""


def python_scorer(lab, text=SCORER):
    """Write a scorer with a package and a module beside it, and give the task's fields."""
    (lab.folder / "marks").mkdir(exist_ok=True)
    (lab.folder / "marks" / "scale.py").write_text("def share(n): return n % 5 / 4")
    (lab.folder / "offset.py").write_text("BY = 1")
    (lab.folder / "scorer.py").write_text(text)
    return {"scorers": {"own": {"type": "python", "function": "scorer.py:grade"}}}


def findings(folder):
    report = evaluator.load(folder).report().to_json()
    report = json.loads(report) if isinstance(report, str) else report
    return {part: report[part] for part in ("complete", "results", "comparisons")}


def processes(word):
    """The ids of the living processes whose command holds `word`."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if word.encode() in file.read_bytes():
                found.append(int(file.parent.name))
    return [pid for pid in found if pid not in (1, os.getpid())]


def files_holding(text, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert any(file.name == "raylet.out" for file in files)
    return [file for file in files if text.encode() in file.read_bytes()]
