"""Python scorers: what one does fails its row, and its scores never go stale."""

import asyncio

import pytest

import evaluator
from tests.lab import right_answer

OWN = {"scorers": {"own": {"type": "python", "function": "scorers.py:grade"}}}


@pytest.mark.parametrize("raised", [asyncio.CancelledError, SystemExit, GeneratorExit])
def test_whatever_a_scorer_raises_fails_only_its_row(lab, raised):
    def grade(row, reply):
        if row["n"] == 1:
            raise raised
        return 1

    task = {"name": "t", "data": [{"n": n} for n in range(3)], "prompts": {"p": "Say {{ n }}"}}
    sweep = {"models": ["lab/m"], "providers": lab.providers}
    run = evaluator.run(sweep | {"tasks": [task | {"scorers": {"own": grade}}]})
    assert [run.report().results[0]["counts"][each] for each in ("scored", "failed")] == [2, 1]


def test_an_edit_during_a_run_is_not_stored_as_the_old_codes_score(lab):
    file = lab.folder / "scorers.py"
    file.write_text("def grade(row, reply):\n    return 1\n")

    def script(request):
        file.write_text("def grade(row, reply):\n    return 0\n")
        return right_answer(request)

    lab.script = script
    lab.sweep(3, task=OWN)
    assert [lab.run().report().results[0]["estimate"] for _ in range(2)] == [1, 0]


def test_a_key_in_a_scorers_error_is_not_stored(lab, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-made-up-0123456789")
    (lab.folder / "scorers.py").write_text(
        "import os\ndef grade(row, reply):\n    raise OSError(os.environ['LAB_KEY'])\n"
    )
    lab.sweep(1, task=OWN, lab={"api_key_env": "LAB_KEY"})
    assert "OSError" in str(lab.run().report())
    stored = b"".join(file.read_bytes() for file in lab.out.rglob("*") if file.is_file())
    assert b"0123456789" not in stored
