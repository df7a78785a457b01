"""llama.cpp's server in a child process, on loopback and behind a key. It never outlives us."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evaluator.core.errors import InputError

# By default OpenMP's threads wait for each other by spinning. When another program holds one of
# the cores, that makes a call several times slower.
_BRIEF_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "2000"}
_CHILD = Path(__file__).with_name("child.py")

# The terminal's Ctrl-C must not reach the server: it still has our calls in flight to answer.
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)  # only Windows has it


@dataclass(frozen=True)
class Server:
    """A running server, which works on one call at a time."""

    url: str
    """The base URL of its OpenAI API."""
    key: str = field(repr=False)


@contextmanager
def serve(gguf: Path, log: Path) -> Iterator[Server]:
    """Block until the model is loaded. The server's output is appended to `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-P", _CHILD, gguf],
            env={**_BRIEF_SPINNING, **os.environ},
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
            creationflags=_OWN_GROUP,
        ) as child,
    ):
        assert child.stdout is not None
        try:
            # The key comes through the pipe, since other users can read a command line.
            address, _, key = child.stdout.readline().strip().partition(" ")
            if not address:
                raise InputError(
                    f"llama.cpp could not load {gguf}. The file may be incomplete, too large for "
                    f"this machine's memory, or of a newer architecture: {log} says which."
                )
            yield Server(f"{address}/v1", key)
        finally:
            child.kill()
