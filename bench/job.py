"""The job that every client gets: distinct prompts, exact match, results on disk.

The provider is a process of its own, so its processor time is never counted as a client's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

REPLY = "Paris"
EVALUATOR = [sys.executable, "-m", "evaluator"]
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


@dataclass(frozen=True)
class Usage:
    """What a command took, with the children that it waited for."""

    cpu_seconds: float
    wall_seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Job:
    folder: Path
    url: str
    calls: int
    concurrency: int = 256
    prompt_bytes: int = 0
    stream: bool = False
    ca_file: Path | None = None

    @property
    def rows(self) -> Path:
        """A JSONL file with `question` and `answer`. Three rows in four expect `REPLY`."""
        file = self.folder / f"rows-{self.calls}-{self.prompt_bytes}.jsonl"
        if not file.exists():
            padding = "word " * (self.prompt_bytes // 5)
            with file.open("w") as out:
                for n in range(self.calls):
                    question = f"{padding}Question {n}: which city is the capital?"
                    row = {"question": question, "answer": REPLY if n % 4 else "Rome"}
                    out.write(json.dumps(row) + "\n")
        return file

    def sweep(self, **fields: Any) -> Path:
        """Write the sweep. `provider` and `task` add to those sections, other fields to the top."""
        provider = {
            "base_url": self.url,
            "concurrency": self.concurrency,
            "stream": self.stream,
            "ca_file": self.ca_file and str(self.ca_file),
        }
        task = {
            "name": "capitals",
            "data": str(self.rows),
            "prompts": {"plain": "{{ question }}"},
            "scorers": {"accuracy": {"type": "exact", "target": "{{ answer }}"}},
        }
        sweep = {
            "models": ["lab/m"],
            "params": {"max_tokens": 4096},
            "providers": {"lab": provider | fields.pop("provider", {})},
            "prices": {"lab/m": {"input": 0.1, "output": 0.3}},
            "tasks": [task | fields.pop("task", {})],
        }
        file = self.folder / "sweep.json"
        file.write_text(json.dumps(sweep | fields))
        return file

    def ours(self, out: Path, **fields: Any) -> list[str]:
        return [*EVALUATOR, "run", str(self.sweep(**fields)), "--out", str(out)]

    def bare_loop(self, out: Path, *, tuned: bool = False) -> list[str]:
        script = Path(__file__).with_name("bare_loop.py")
        flags = ["--tuned"] * tuned + ["--stream"] * self.stream
        flags += ["--ca", str(self.ca_file)] if self.ca_file else []
        arguments = [script, self.url, self.rows, out, self.concurrency, *flags]
        return [sys.executable, *map(str, arguments)]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="evaluator-bench-") as folder:
        yield Path(folder)


@contextmanager
def provider(*flags: object) -> Iterator[str]:
    """Serve the fake provider with these flags, and give its base URL."""
    command = [sys.executable, "-m", "evaluator.fake", "--reply", REPLY, *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            url = server.stdout.readline().strip()
            if not url:
                raise RuntimeError("the fake provider did not start")
            yield url
        finally:
            server.terminate()


def provider_stats(url: str) -> dict[str, int]:
    with build_opener(ProxyHandler({})).open(urljoin(url, "/stats")) as response:
        counts: dict[str, int] = json.load(response)
    return counts


def measure(
    command: Sequence[str], *, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Usage:
    """Run a command to its end. Raises, with its output, unless it exits with 0."""
    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        child = subprocess.Popen(
            command, stdout=output, stderr=output, env={**os.environ, **(env or {})}, cwd=cwd
        )
        _, status, used = os.wait4(child.pid, 0)
        seconds, child.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        if child.returncode:
            output.seek(0)
            said = output.read()[-4000:].decode(errors="replace")
            raise RuntimeError(f"{' '.join(command)} exited with {child.returncode}:\n{said}")
    return Usage(used.ru_utime + used.ru_stime, seconds, used.ru_maxrss * _RSS_UNIT / 1e6)
