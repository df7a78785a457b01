import os

import pytest

from evaluator.data.dotenv import environment
from evaluator.errors import InputError


def test_the_process_wins_then_the_earlier_folder(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("QUIZ_A", "process")
    (tmp_path / "other").mkdir()
    saved(".env", "QUIZ_A=first\nQUIZ_B=first\n")
    saved("other/.env", "QUIZ_B=second\nQUIZ_C=${QUIZ_A}/v1\n")
    found = environment(tmp_path, tmp_path / "other", tmp_path / "absent")
    assert [found[f"QUIZ_{letter}"] for letter in "ABC"] == ["process", "first", "process/v1"]
    assert "QUIZ_B" not in os.environ


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_loads(saved, encoding):
    path = saved(".env", 'QUIZ_A = a\r\n# clé\r\nexport QUIZ_B="b c" # why\r\n'.encode(encoding))
    found = environment(path.parent)
    assert (found["QUIZ_A"], found["QUIZ_B"]) == ("a", "b c")


@pytest.mark.parametrize(
    "line",
    ["KEY: hunter2", 'KEY="hunter2', "hunter2", "KEY=“hunter2”", b"KEY=hunter2\xe4\xe0\xe4\xe0"],
)
def test_a_bad_line_is_named_and_never_quoted(saved, line):
    path = saved(".env", b"A=1\n\n" + (line if isinstance(line, bytes) else line.encode()))
    with pytest.raises(InputError, match=r"^\.env:3: ") as caught:
        environment(path.parent)
    assert "hunter" not in str(caught.value)
