import os

import pytest

from evaluator.core.errors import InputError
from evaluator.data.dotenv import environment


def test_the_process_wins_then_the_earlier_folder(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("QUIZ_A", "process")
    (tmp_path / "other").mkdir()
    saved(".env", "QUIZ_A=first\nQUIZ_B=first\n")
    saved("other/.env", "QUIZ_B=second\nQUIZ_C=${QUIZ_A}/v1\n")
    found = environment(tmp_path, tmp_path / "other", tmp_path / "absent")
    assert [found[f"QUIZ_{letter}"] for letter in "ABC"] == ["process", "first", "process/v1"]
    assert "QUIZ_B" not in os.environ


def test_a_reference_prefers_the_variable_of_the_process(saved, monkeypatch):
    monkeypatch.setenv("QUIZ_A", "process")
    path = saved(".env", "QUIZ_A=file\nQUIZ_B=file\nQUIZ_C=${QUIZ_A}/${QUIZ_B}\n")
    assert environment(path.parent)["QUIZ_C"] == "process/file"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_loads(saved, encoding):
    path = saved(".env", 'QUIZ_A = a\r\n# clé\r\nexport QUIZ_B="b c" # why\r\n'.encode(encoding))
    found = environment(path.parent)
    assert (found["QUIZ_A"], found["QUIZ_B"]) == ("a", "b c")


def test_a_bare_name_sets_nothing(saved):
    found = environment(saved(".env", "QUIZ_A\nQUIZ_B=b\n").parent)
    assert ("QUIZ_A" in found, found["QUIZ_B"]) == (False, "b")


@pytest.mark.parametrize("line", ["KEY: hunter2", 'KEY="hunter2'])
def test_a_line_that_cannot_be_read_is_named_skipped_and_never_quoted(saved, caplog, line):
    found = environment(saved(".env", f"QUIZ_A=a\n{line}\nQUIZ_B=b\n").parent)
    assert (found["QUIZ_A"], found["QUIZ_B"]) == ("a", "b")
    assert "line 2" in caplog.text and "hunter" not in caplog.text


def test_curly_quotes_are_refused_and_never_quoted(saved):
    with pytest.raises(InputError, match=r"^\.env:3: curly quotes") as caught:
        environment(saved(".env", "A=1\n\nexport KEY = “hunter2”").parent)
    assert "hunter" not in str(caught.value)
