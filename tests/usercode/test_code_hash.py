"""A callable's fingerprint follows what it can reach, and is the same in the next process."""

import os
import re
import string
import subprocess
import sys
import threading
from functools import cache, partial

import numpy as np
import pytest

import evaluator
from evaluator.usercode.functions import function_fingerprint

NOTEBOOK = """
import abc, collections, dataclasses, enum, functools, logging, re

class Level(enum.Enum):
    LOW = {0}

class Base(abc.ABC):
    @abc.abstractmethod
    def holds(self, n): ...

@dataclasses.dataclass
class Rule(Base):
    words: set
    level: Level = Level.LOW

    @staticmethod
    def holds(n):
        return n < {1} or Rule.holds(n - 1)

    @functools.cached_property
    def size(self):
        return {2}

@functools.cache
def weight(reply):
    return {3} * (reply in {{"yes", "no", "maybe", "never"}})

Pair = collections.namedtuple("Pair", "a b")
rule, log = Rule({{"a", "b", "c", "d"}}), logging.getLogger("own")

def grade(row, reply):
    log.info(Pair(re.escape(reply), {4}))
    return rule.holds(row["n"]) * weight(reply)
"""


def from_notebook(*numbers):
    scope = {"__name__": "notebook"}
    exec(NOTEBOOK.format(*numbers), scope)
    return scope["grade"]


def closing_over(value):
    return lambda row, reply: value


@pytest.mark.parametrize(
    "make",
    [
        lambda n: closing_over(string.Template(f"$answer {n}")),
        lambda n: closing_over(re.compile("word|" * 200 + str(n))),
        lambda n: closing_over(np.r_[np.zeros(2500), n, np.zeros(2500)]),
        lambda n: closing_over(dict.fromkeys([n, 3 - n])),
        lambda n: partial(closing_over(0), n),
        lambda n: cache(closing_over(n)),
        lambda n: string.Template(f"$a {n}").substitute,
    ],
    ids=["template", "regex", "array", "dict order", "partial", "cache", "method"],
)
def test_a_fingerprint_follows_the_values_that_a_callable_holds(make):
    first, same, other = (function_fingerprint(make(n)) for n in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize("edited", range(5))
def test_a_fingerprint_follows_the_classes_and_functions_that_a_callable_uses(edited):
    numbers = [1 + (each == edited) for each in range(5)]
    first, same = (function_fingerprint(from_notebook(1, 1, 1, 1, 1)) for _ in range(2))
    assert first == same != function_fingerprint(from_notebook(*numbers))


def test_a_fingerprint_is_the_same_in_the_next_process(tmp_path):
    program = (
        "import own; from evaluator.usercode.functions import function_fingerprint\n"
        "print(function_fingerprint(own.grade), function_fingerprint(lambda *_: own.grade))"
    )

    def fingerprints(seed):
        variables = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=variables).split()

    (tmp_path / "own.py").write_text(NOTEBOOK.format(1, 1, 1, 1, 1))
    first = fingerprints("1")
    assert fingerprints("2") == first
    (tmp_path / "own.py").write_text(NOTEBOOK.format(1, 1, 1, 1, 22))
    assert not set(fingerprints("1")) & set(first)


def test_a_callable_that_cannot_be_pickled_is_scored_on_every_run(lab):
    lock, scored = threading.Lock(), []

    def grade(row, reply):
        with lock:
            scored.append(reply)
        return 1

    task = {"name": "t", "data": [{"n": 1}], "prompts": {"p": "{{ n }}"}, "scorers": {"own": grade}}
    for _ in range(2):
        scored.clear()
        assert evaluator.run({"models": ["lab/m"], "providers": lab.providers, "tasks": [task]})
        assert scored == ["1"]
    assert lab.fake.calls == 1
