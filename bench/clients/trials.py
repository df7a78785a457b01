"""The three trials that each client gets: speed, a quota that it is not told, and a kill.

What a client did is counted by the provider, never taken from the client's own word.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench.clients import CLIENTS, Setup, environment
from bench.job import Job, Usage, measure, provider, provider_stats, scratch

SMALL_SHARE = 5
KILL_CONCURRENCY = 32
_KILL_LATENCY = 0.1
_LONGEST_WAIT = 600

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Trials:
    name: str
    programs: Path
    concurrency: int

    def speed(self, calls: int) -> Figures:
        """Marginal figures: a large run less a small one, so that start-up cancels."""
        small, large = self._timed(calls // SMALL_SHARE), self._timed(calls)
        more = calls - calls // SMALL_SHARE
        wall, cpu = large.wall_seconds - small.wall_seconds, large.cpu_seconds - small.cpu_seconds
        # At small sizes, noise in the start-up can outweigh the calls.
        return {
            "calls/s": more / wall if wall > 0 else None,
            "CPU ms a call": cpu / more * 1e3 if cpu > 0 else None,
            "peak MB": large.peak_mb,
            "--help, s": self._help_seconds(),
        }

    def _help_seconds(self) -> float | None:
        client = CLIENTS[self.name]
        if not client.program:
            return None
        with self._setup(1) as setup:
            command = [*client.command(setup)[: client.program], "--help"]
            return min(measure(command, env=environment(setup)).wall_seconds for _ in range(3))

    def quota(self, rpm: int, seconds: int) -> Figures:
        """From its first call on, with more work than the quota allows in that time."""
        allowed = rpm / 60 * (seconds + 1)  # the provider's bucket starts with a second's worth
        with self._setup(int(allowed * 2), "--rpm", rpm) as setup, self._started(setup) as client:
            _wait_for(client, lambda: provider_stats(setup.job.url)["calls"] > 0)
            with suppress(subprocess.TimeoutExpired):
                client.wait(seconds)
            counts = provider_stats(setup.job.url)
        return {"quota used, %": 100 * counts["answered"] / allowed, "429s": counts["refused"]}

    def kill(self, calls: int) -> Figures:
        """SIGKILL once half the calls are answered, then the client's own way to resume."""
        with self._setup(calls, "--latency", _KILL_LATENCY) as setup:
            job = replace(setup.job, concurrency=KILL_CONCURRENCY)
            setup = replace(setup, job=job, resumable=True)
            with self._started(setup) as client:
                _wait_for(client, lambda: provider_stats(job.url)["answered"] >= calls // 2)
            self._finish(setup)
            counts = provider_stats(job.url)
        # Calls in flight are lost to any client. Answered ones need not be.
        return {
            "repeated after a kill": counts["calls"] - calls,
            "of them answered": counts["answered"] - calls,
        }

    def _timed(self, calls: int) -> Usage:
        with self._setup(calls) as setup:
            return self._finish(setup)

    def _finish(self, setup: Setup) -> Usage:
        used = measure(CLIENTS[self.name].command(setup), env=environment(setup), cwd=setup.out)
        if (answered := provider_stats(setup.job.url)["answered"]) < setup.job.calls:
            raise RuntimeError(f"{self.name} ended after {answered} of {setup.job.calls} calls")
        return used

    @contextmanager
    def _setup(self, calls: int, *flags: object) -> Iterator[Setup]:
        with scratch() as folder, provider(*flags) as url:
            (folder / "out").mkdir()
            yield Setup(Job(folder, url, calls, self.concurrency), folder / "out", self.programs)

    @contextmanager
    def _started(self, setup: Setup) -> Iterator["subprocess.Popen[bytes]"]:
        """Ends with SIGKILL to the client and its children."""
        with subprocess.Popen(
            CLIENTS[self.name].command(setup),
            env=os.environ | environment(setup),
            cwd=setup.out,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as client:
            try:
                yield client
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)


def _wait_for(client: "subprocess.Popen[bytes]", condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT
    while not condition():
        if client.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{client.args!r} made too few calls (exit: {client.returncode})")
        time.sleep(0.02)
