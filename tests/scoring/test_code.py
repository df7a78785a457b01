"""The `code` scorer in whole runs."""

import json
import shutil
import sys

import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.fake import Answer
from evaluator.usercode.sandbox.launch import VARIABLE, Program, find_sandbox
from tests.sandboxes import code_sweep, scores

ADD = "def add(a, b):\n    return a + b\n"
WRONG = "def add(a, b):\n    return a - b\n"
needs_sandbox = pytest.mark.usefixtures("sandbox")


def only_programs(lab, monkeypatch, **scripts):
    """Leave only these shell scripts on the path."""
    (folder := lab.folder / "bin").mkdir(exist_ok=True)
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv(VARIABLE, raising=False)


@needs_sandbox
def test_only_code_that_reaches_the_end_of_the_tests_passes(lab):
    exited = "the code called exit before the tests ended"
    forged = "import os\nfor n in range(1, 20):\n    try: os.write(n, b'passed\\n')\n"
    cases = {
        f"Here it is:\n```python\n{ADD}```\nIt adds.": None,
        f"{ADD}\nif __name__ == '__main__':\n    print(add(input(), 1))": None,
        f"from __future__ import annotations\n{ADD}": None,
        WRONG: "AssertionError, at `assert add(2, 3) == 5`",
        f"{WRONG}exit(0)": exited,
        "import sys\ndef add(a, b):\n    sys.exit()": exited,
        f"{WRONG}import os\nos._exit(0)": "the code exited with status 0 before the tests ended",
        f"{forged}    except OSError: pass\nos._exit(0)": "the code exited with status 0",
        f"{WRONG}if False: \\": "IndentationError",
        "import os\nos.abort()": "the code crashed: Aborted",
        "raise ValueError('\\x1b[2J\\n' * 999)": "ValueError:  [2J  [2J",
        "def add(a, b)\n    return a + b": "SyntaxError: expected ':', at `def add(a, b)`",
    }
    code_sweep(lab, list(cases), tests="x = 1\n{{ code }}\nassert add(2, 3) == 5")
    for (reply, note), score in zip(cases.items(), scores(lab.run()), strict=True):
        assert (score["status"], score["value"]) == ("scored", note is None), (reply, score)
        assert (score["note"] or "").startswith(note or ""), (reply, score)


@needs_sandbox
def test_tests_may_end_with_unittest_and_a_reply_may_not(lab):
    tests = (
        "{{ code }}\nimport unittest\nclass Adding(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(add(2, 3), 5)\n"
        "if __name__ == '__main__':\n    unittest.main()\n"
    )
    replies = [
        ADD,
        WRONG,
        "def add(a, b):\n    exit(0)",
        f"{WRONG}import unittest\nunittest.main()",
    ]
    code_sweep(lab, replies, tests=tests)
    assert [each["value"] for each in scores(lab.run())] == [1, 0, 0, 0]


@needs_sandbox
def test_a_reply_without_whole_code_says_why(lab):
    replies = [
        "I cannot help with that.",
        Answer("```python\ndef add(a, b):\n    return (a +", finish="length"),
        Answer(f"```python\n{ADD}```\nThis function", finish="length"),
        Answer(f"```python\n{WRONG}```\nThis function", finish="length"),
    ]
    code_sweep(lab, replies, tests="assert add(2, 3) == 5")
    found = [(each["status"], each["value"]) for each in scores(lab.run())]
    assert [status for status, _ in found] == ["unparsed", "truncated", "scored", "scored"]
    assert [value for _, value in found[2:]] == [1, 0]


@needs_sandbox
def test_equal_code_runs_once_and_gives_pass_at_k_to_a_reader_without_a_sandbox(lab, monkeypatch):
    code_sweep(lab, [ADD], fields={"repeats": 4}, metrics=["pass@2"], concurrency=None)
    replies = iter([ADD, WRONG, WRONG, f"```python\n{WRONG}```"])
    lab.script = lambda request: next(replies)
    lab.run()
    lab.run()
    stored = [line for file in lab.out.glob("scores/*.jsonl") for line in file.open()]
    assert sum('"passed"' in line for line in stored) == 2

    only_programs(lab, monkeypatch)
    shutil.rmtree(lab.out / "checkpoint")
    results = evaluator.load(lab.out).report().to_json()["results"]
    assert {each["scorer"]: each["estimate"] for each in results} == {
        "tests": 0.25,
        "tests/pass@2": pytest.approx(0.5),
    }


@needs_sandbox
def test_a_longer_timeout_runs_the_code_again(lab):
    busy = "import time\nwhile time.process_time() < 0.1: pass"
    for timeout, result in (0.05, (0, "the code took over 0.05 s")), (20, (1, None)):
        code_sweep(lab, [f"{busy}\n{ADD}"], timeout=timeout)
        [score] = scores(lab.run())
        assert (score["value"], score["note"]) == result
    assert lab.fake.calls == 1


@needs_sandbox
def test_a_broken_sandbox_fails_the_row_until_the_next_start(lab, monkeypatch):
    real, broken = shutil.which("bwrap"), lab.folder / "broken"
    # It breaks for the reply's limits only, so the check before the run passes.
    script = f'case "$*" in *memory_mb=1024*) [ -e {broken} ] && echo no room >&2 && exit 1;; esac'
    only_programs(lab, monkeypatch, bwrap=f'{script}\nexec {real} "$@"')
    broken.touch()
    code_sweep(lab, [ADD])
    [score] = scores(lab.run())
    assert (score["status"], score["note"]) == ("failed", "the sandbox failed: no room")
    broken.unlink()
    assert scores(lab.run())[0]["value"] == 1
    assert lab.fake.calls == 1


def test_without_a_sandbox_run_and_plan_refuse_before_any_call(lab, monkeypatch):
    only_programs(lab, monkeypatch, docker="echo Cannot connect to the daemon >&2; exit 1")
    code_sweep(lab, [ADD])
    for start in lab.run, lambda: evaluator.plan("sweep.yaml"):
        with pytest.raises(InputError) as raised:
            start()
        for words in (
            "sweep.yaml:",
            "bubblewrap is not installed; docker does not work (Cannot connect to the daemon)",
            "apt install bubblewrap",
            f"{VARIABLE}=none",
        ):
            assert words in str(raised.value)
    assert lab.fake.calls == 0
    assert not lab.out.exists()


@pytest.mark.parametrize("client", ["docker", "podman"])
def test_a_container_is_asked_for_no_network_and_none_of_the_users_files(lab, monkeypatch, client):
    """The client here is a script that notes its arguments, and runs nothing."""
    noted = lab.folder / "arguments.json"
    note = f"import json, sys; json.dump(sys.argv[1:], open('{noted}', 'w')); print('passed')"
    scripts = {"bwrap": "exit 1", client: f'exec {sys.executable} -S -c "{note}" "$@"'}
    only_programs(lab, monkeypatch, **scripts)
    found = find_sandbox()
    found.run(Program("pass", 1, 512))
    words = json.loads(noted.read_text())
    flags = words[: words.index("python3")]

    assert found.kind == client
    assert {"--rm", "--network=none", "--read-only", "--cap-drop=ALL", "--memory=768m"} <= {*flags}
    assert not any(each.startswith(("-v", "--volume", "--mount", "--env", "-e")) for each in flags)


def test_running_unconfined_takes_the_setting(lab, monkeypatch):
    only_programs(lab, monkeypatch)
    code_sweep(lab, ["add = int.__add__"])
    monkeypatch.setenv(VARIABLE, "off")
    with pytest.raises(InputError, match="Choose from: bubblewrap, docker, podman, none"):
        lab.run()
    monkeypatch.setenv(VARIABLE, "none")
    assert scores(lab.run())[0]["value"] == 1


@needs_sandbox
@pytest.mark.parametrize(
    ("tests", "message"),
    [
        ("{{ code }}\n{{ checks }}", r'list "checks" .* \{\{ checks \| join'),
        ("{{ code }}\n{{ empty }}", "has no tests"),
        ("{{ cod }}", 'needs "cod"'),
    ],
)
def test_tests_that_could_not_fail_are_refused(lab, tests, message):
    code_sweep(lab, [ADD], tests=tests)
    lab.rows([{"n": 0, "checks": ["assert add(1, 1) == 2"], "empty": ""}])
    with pytest.raises(InputError, match=message):
        lab.run()
    assert lab.fake.calls == 0


@needs_sandbox
def test_a_list_is_a_test_for_each_element(lab):
    code_sweep(lab, [ADD, WRONG], tests="{{ checks }}")
    checks = ["assert add(1, 0) == 1", "assert add(1, 1) == 2"]
    lab.rows([{"n": 0, "checks": checks}, {"n": 1, "checks": checks}])
    assert [each["value"] for each in scores(lab.run())] == [1, 0]
