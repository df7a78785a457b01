"""What tests of the `code` scorer share. They use bubblewrap only, and skip where it is lacking."""

from functools import cache

import pytest

from evaluator.core.errors import InputError
from evaluator.usercode.sandbox.launch import VARIABLE, find_sandbox


@cache
def _found():
    try:
        return find_sandbox()
    except InputError as error:
        return str(error)


@pytest.fixture
def sandbox(monkeypatch):
    monkeypatch.setenv(VARIABLE, "bubblewrap")
    if isinstance(found := _found(), str):
        pytest.skip(found)
    return found


def code_sweep(lab, replies, *, fields=None, **scorer):
    """Write a sweep that asks for `add`, and in which row n gets `replies[n]`."""
    lab.script = lambda request: replies[int(request.prompt.split()[-1])]
    settings = {"type": "code", "tests": "{{ code }}\nassert add(2, 3) == 5", "concurrency": 1}
    task = {"id": "n", "scorers": {"tests": settings | scorer}}
    lab.sweep(len(replies), task=task, **(fields or {}))


def scores(run):
    rows = sorted(run.rows(), key=lambda row: int(row["id"]))
    return [row["scores"]["tests"] for row in rows]
