import sys

import pytest

from evaluator.usercode.functions import function_fingerprint, load_function, read_script
from tests.lab import wait_until


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_local_imports_are_what_a_file_imports_from_its_folder_however_indirectly(write):
    script = write("own.py", "import json, numpy, absent, kit.a\ndef f():\n from late import x")
    write("late.py", "import further, late")
    write("kit/a.py")
    write("kit/deep/__init__.py", "from . import nothing")
    for name in ("further", "unused", "json", "numpy"):  # installed modules win
        write(f"{name}.py")
    assert list(read_script(script)[1]) == ["further", "kit", "kit.a", "kit.deep", "late"]


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("def f(): return 1", "d7979ad5d7a30bcd961195fa04a7a47e"),
        ("def f():\n import pinned_part, pinned_kit.deep.b", "84b8328db618f958bcffe74000b9d9cd"),
    ],
)
def test_an_unchanged_file_keeps_the_fingerprint_that_stored_scores_have(write, text, stored):
    for name in ("pinned_part", "pinned_kit/a", "pinned_kit/deep/__init__", "pinned_kit/deep/b"):
        write(f"{name}.py", f"# {name}")
    assert function_fingerprint(f"{write('own.py', text)}:f") == stored


def test_editing_a_local_import_changes_the_function_and_its_fingerprint(write):
    reference = f"{write('own.py', 'from edited_part import f')}:f"
    write("edited_part.py", "def f(): return 1")
    before = function_fingerprint(reference)
    write("unrelated.py", "x = 1")
    assert function_fingerprint(reference) == before
    write("edited_part.py", "def f(): return 2")
    assert function_fingerprint(reference) != before
    assert load_function(reference)() == 2


def test_two_folders_each_get_their_own_module_of_one_name(write):
    for folder in ("a", "b"):
        write(f"{folder}/twin_part.py", f"def f(): return {folder!r}")
        script = write(f"{folder}/own.py", "from twin_part import f")
        assert load_function(f"{script}:f")() == folder


def test_editing_a_scorer_during_a_run_does_not_reach_that_run(lab):
    scorer = lab.folder / "own.py"
    scorer.write_text("def grade(row, reply): return 1")

    def script(request):
        if lab.fake.calls > 2:
            wait_until(lambda: any(file.stat().st_size for file in lab.out.glob("scores/*.jsonl")))
            scorer.write_text("def grade(row, reply): return 0")
        return "x"

    lab.script = script
    scorers = {"own": {"type": "python", "function": "own.py:grade"}}
    lab.sweep(5, task={"scorers": scorers}, lab={"concurrency": 1})
    (result,) = lab.run().report().to_json()["results"]
    assert scorer.read_text().endswith("0")
    assert (result["estimate"], result["items"]) == (1, 5)
