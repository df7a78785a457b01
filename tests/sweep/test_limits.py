"""A small file that asks for endless work is read or refused at once, under a stated limit."""

import os
import resource
from contextlib import ExitStack
from io import FileIO

import pytest

import evaluator
from evaluator import InputError

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
OVER_TEXT = "{% set s = 'x' * 9999 %}{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}"
MACRO = "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(40) }}"


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (LOOP, "over 1,000 steps"),
        (OVER_TEXT, "over 1,000 steps"),
        (MACRO, "over 1,000 steps"),
        ("{{ 'x' * 10 ** 11 }}", "over 1,000 steps"),
        ("{{ 9 ** (9 ** 9) }}", "over 1,000 steps"),
        ("{{ " + "(" * 3000 + "n" + ")" * 3000 + " }}", "nested too deeply"),
        ("{{ " + "[" * 3000 + "n" + "]" * 3000 + " }}", "nested too deeply"),
        ("{% for a in [1] %}" * 30 + "{% endfor %}" * 30, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_template_that_would_not_end_is_refused(lab, monkeypatch, prompt, message):
    monkeypatch.setattr("evaluator.core.templates._MAX_STEPS", 1000)
    lab.sweep(2, task={"prompts": {"plain": prompt}})
    with pytest.raises(InputError, match=rf'sweep.yaml:\d+: .*prompt "plain" .*{message}'):
        evaluator.plan("sweep.yaml")


def test_what_the_message_allows_is_rendered(lab):
    loops = "{% for a in [1] %}" * 15 + "{{ loop.length }}" + "{% endfor %}" * 15
    lab.sweep(1, task={"prompts": {"plain": loops + "{{ " + "(" * 50 + "n" + ")" * 50 + " }}"}})
    [cell] = evaluator.plan("sweep.yaml").to_json()["tasks"][0]["cells"]
    assert cell["messages"][0]["content"] == "10"


@pytest.mark.parametrize(
    ("rows", "fields", "message"),
    [
        (2, {"repeats": 10**9}, "1,000,000,000 repeats. The limits are"),
        (
            2,
            {"grid": {name: list(range(1, 101)) for name in ("seed", "max_tokens", "temperature")}},
            "1,000,000 cells .* The limits are 10,000 cells",
        ),
        (30_000, {"repeats": 10_000}, "300,000,000 trials, and the limit is 200,000,000"),
    ],
)
def test_too_many_trials_are_refused(lab, rows, fields, message):
    lab.sweep(rows, **fields)
    with pytest.raises(InputError, match=message):
        evaluator.plan("sweep.yaml")


@pytest.mark.parametrize(
    ("pattern", "reply", "status"),
    [
        (r"^(\w+\s?)+$", "some words " * 9 + "!", "unparsed"),
        (r"^(a|aa)+$", "a" * 60 + "!", "failed"),
    ],
)
def test_an_extract_pattern_that_backtracks_costs_its_row_at_most(
    lab, monkeypatch, pattern, reply, status
):
    if status == "failed":
        monkeypatch.setattr("evaluator.scoring.reading.extract._REGEX_SECONDS", 0.01)
    lab.script = lambda request: reply
    scorer = {"type": "exact", "target": "x", "extract": {"regex": pattern}}
    lab.sweep(1, task={"scorers": {"accuracy": scorer}})
    [row] = lab.run().rows()
    assert row["scores"]["accuracy"]["status"] == status


def test_more_tasks_than_open_files_run_and_are_read(lab, monkeypatch):
    monkeypatch.setattr("evaluator.store.files._MAX_OPEN_FILES", 4)
    task, spare = {"prompts": {"plain": "Say {{ n }}"}}, 30
    tasks = [task | {"name": f"t{n}", "data": [{"n": n}]} for n in range(spare + 5)]
    lab.sweep(tasks=tasks, lab={"concurrency": 1})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    lab.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    with ExitStack() as opened:  # a new file gets the lowest number that is free
        highest = max(opened.enter_context(FileIO(os.devnull)).fileno() for _ in range(spare))
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 1, limits[1]))
    assert [lab.new_calls(), lab.new_calls()] == [len(tasks), 0]
    replies = [row["reply"] for row in evaluator.load(lab.out).rows()]
    assert replies == [str(n) for n in range(len(tasks))]
