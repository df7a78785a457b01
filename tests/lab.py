"""What tests of whole runs share: a folder, fake providers, a small sweep and the command line."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack

import evaluator
from evaluator.fake import FakeProvider

PROMPT = "Say {{ n }}"


def number_in(request):
    return int(re.search(r"\d+", request.prompt)[0])


def right_answer(request):
    return str(number_in(request))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


class Lab(ExitStack):
    """By default a sweep asks lab/m to say the number in each row, and the fake does so."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.out = folder, folder / "runs" / "sweep"
        self.providers = {}
        self.script = right_answer
        self.fake = self.provider("lab", lambda request: self.script(request))

    def provider(self, name, script=right_answer, *, api="openai", settings=None, **options):
        fake = self.enter_context(FakeProvider(script, **options))
        self.providers[name] = {"api": api, "base_url": fake.url(api), **(settings or {})}
        return fake

    def rows(self, rows, name="rows.jsonl"):
        rows = [{"n": n} for n in range(rows)] if isinstance(rows, int) else rows
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    def sweep(self, rows=None, *, task=None, lab=None, **fields):
        """Write sweep.yaml. `task` and `lab` add to its one task and its provider."""
        if rows is not None:
            self.rows(rows)
        default_task = {
            "name": "say",
            "data": "rows.jsonl",
            "prompts": {"plain": PROMPT},
            "scorers": {"accuracy": {"type": "exact", "target": "{{ n }}"}},
        }
        sweep = {
            "models": ["lab/m"],
            "providers": self.providers | {"lab": self.providers["lab"] | (lab or {})},
            "tasks": [default_task | (task or {})],
        }
        (self.folder / "sweep.yaml").write_text(json.dumps(sweep | fields, indent=1))

    def run(self, **options):
        return evaluator.run(
            self.folder / "sweep.yaml", progress=False, **{"out": self.out} | options
        )

    def new_calls(self, **options):
        """Run, and count the requests that reached "lab"."""
        before = self.fake.calls
        self.run(**options)
        return self.fake.calls - before

    def start(self, *arguments, env=None, **options):
        process = subprocess.Popen(
            [sys.executable, "-m", "evaluator", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"COLUMNS": "80"} | (env or {}),
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def command(self, *arguments, expect=0, **options):
        """Run the command line to its end, and check its exit code."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == expect, f"{stdout}{stderr}"
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, expect, stdout, stderr)

    def log(self):
        """The log's whole lines."""
        texts = [path.read_bytes() for path in sorted(self.out.glob("log/*.jsonl"))]
        return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]
