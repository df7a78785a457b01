"""Finds a sandbox that works on this machine, and runs a program in a new one."""

import os
import subprocess
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evaluator.core.errors import InputError, unknown
from evaluator.usercode.sandbox.commands import Command, commands

VARIABLE = "EVALUATOR_SANDBOX"
_KINDS = ("bubblewrap", "docker", "podman")
_START_SECONDS = 60.0
_PULL_SECONDS = 600.0  # the first container may have to fetch its image
_BUSY_FACTOR = 20  # how many times slower a busy machine may be
_LONGEST_MESSAGE = 200


class Program(NamedTuple):
    """Python source with its limits."""

    source: str
    seconds: float
    memory_mb: int
    ends_with_tests: bool = True  # and not with the reply's code, so its last line may exit


class SandboxError(Exception):
    """The sandbox itself failed, so nothing is known about the program."""


def clock_limit(seconds: float) -> float:
    """The time by the clock after which a program with this time limit is given up."""
    return _START_SECONDS + _BUSY_FACTOR * seconds


class Sandbox(NamedTuple):
    """One of the `commands` of a kind."""

    kind: str
    variant: int

    def run(self, program: Program, wait: float | None = None) -> str | None:
        """Return why the program did not pass, or None if it did. Raises SandboxError."""
        found = list(commands(self.kind, program.memory_mb))
        if not found:
            raise SandboxError(f"{self.kind} is no longer installed")
        return _run(found[self.variant], program, wait or clock_limit(program.seconds))


def find_sandbox() -> Sandbox:
    """Return the first sandbox that runs a trivial program, or raise an InputError."""
    chosen = os.environ.get(VARIABLE, "").strip().lower()
    if chosen and chosen not in (*_KINDS, "none"):
        raise InputError(f"{VARIABLE} names an {unknown('sandbox', chosen, [*_KINDS, 'none'])}")
    trivial, problems = Program("import random", _START_SECONDS, 256), {}
    for kind in [chosen] if chosen else _KINDS:
        problems[kind] = "is not installed"
        for variant, _ in enumerate(commands(kind, trivial.memory_mb)):
            sandbox = Sandbox(kind, variant)
            try:
                problem = sandbox.run(trivial, _PULL_SECONDS)
            except SandboxError as error:
                problem = str(error)
            if problem is None:
                return sandbox
            problems[kind] = f"does not work ({problem})"
    tried = "; ".join(f"{kind} {problem}" for kind, problem in problems.items())
    raise InputError(
        f"running a model's code needs a sandbox, and this machine has none: {tried}. On Linux, "
        "install bubblewrap (`apt install bubblewrap` or `dnf install bubblewrap`). Otherwise, "
        "install and start Docker or Podman. To run the code unconfined, with your files and your "
        f"network in its reach, set {VARIABLE}=none."
    )


@cache
def _supervisor() -> str:
    return Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")


def _run(command: Command, program: Program, wait: float) -> str | None:
    options = [f"seconds={program.seconds}", f"memory_mb={program.memory_mb}", *command.options]
    options += ["ends_with_tests"] * program.ends_with_tests
    source = program.source.encode(errors="replace")
    try:
        process = subprocess.Popen(
            [*command.words, "-c", _supervisor(), *options],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=command.environment,
            start_new_session=True,  # if this process is killed, the supervisor still clears up
        )
    except OSError as error:
        raise SandboxError(str(error)) from None
    assert process.stdin is not None and process.stdout is not None
    stdin, gave_up = process.stdin, threading.Event()

    def give_up() -> None:
        gave_up.set()
        process.kill()  # a container's client may hang
        stdin.close()

    timer = threading.Timer(wait, give_up)
    timer.daemon = True
    # `communicate` would close the input, which tells the supervisor to stop.
    with process:
        timer.start()
        with suppress(BrokenPipeError, ValueError):  # it has ended, or been given up
            stdin.write(b"%d\n%b" % (len(source), source))
        lines = process.stdout.read().decode(errors="replace").strip().splitlines()
        timer.cancel()
        if gave_up.is_set():
            raise SandboxError(f"no result came within {wait:g} s. The machine may be too busy")
        status = process.wait()
    answer = next((each for each in lines if each.startswith(("passed", "failed "))), None)
    if status or answer is None:
        said = [each for each in lines if each and "--help" not in each]
        raise SandboxError(said[-1][:_LONGEST_MESSAGE] if said else f"exit code {status}")
    return None if answer == "passed" else answer.removeprefix("failed ")
