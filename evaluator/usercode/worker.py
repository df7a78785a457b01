"""Runs users' functions in a process of their own. A crash or a hang fails only the call at fault.

loky starts the process, without running the user's main script again. Its executor is not used,
since that can neither stop one call nor say which call of a chunk died.
"""

import asyncio
import binascii
import io
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

import anyio

from evaluator.core.calls import Outcome
from evaluator.core.errors import InputError
from evaluator.usercode import worker_main
from evaluator.usercode.calls import Call
from evaluator.usercode.packaging import PackagedFunction

T = TypeVar("T")
_LOAD_SECONDS = 600.0  # unless `timeout` is longer; a file may load a model
_EXIT_SECONDS = 2.0  # for the user's code to flush its files
_LOAD_TRIES = 3
_starting = threading.Lock()


class Worker:
    """Makes calls one after another, in a process that it starts, and replaces if it has to."""

    def __init__(
        self, functions: Mapping[Hashable, PackagedFunction], *, is_shared: bool = False
    ) -> None:
        """`is_shared` starts the process for a `SharedWorker`, which sends the calls itself."""
        self._functions, self._is_shared = functions, is_shared
        self.process: _Process | None = None
        self._load_failures: list[str] = []  # since the last success

    async def run(self, calls: Sequence[Call]) -> AsyncIterator[Outcome]:
        """Yield the outcome of each call, in order, as soon as it ends."""
        left, retried = deque(calls), None
        while left:
            process = await self.start(left[0].timeout)
            if process is None:
                yield self.not_loaded(left.popleft())
                continue
            try:
                await process.send(left, left[0].timeout)
                while left:
                    outcome = await process.receive(left[0].timeout)
                    left.popleft()
                    yield outcome
            except TimeoutError:
                await self.stop()
                yield left.popleft().timed_out()
            except (EOFError, ConnectionError):
                ending = await self.stop()
                # It gets a second try in a new process: an earlier call may be the cause.
                if retried == len(left):
                    yield left.popleft().failed(f"ended its process twice on this row ({ending})")
                else:
                    retried = len(left)

    async def start(self, timeout: float) -> "_Process | None":
        """Return the process, once it is ready for a call. None if the functions do not load."""
        return self.process or await self._load(max(_LOAD_SECONDS, timeout))

    def not_loaded(self, call: Call) -> Outcome:
        return call.not_made(f"did not load: {self._load_failures[-1]}")

    async def stop(self) -> str:
        """End the process and its children, and say how it ended."""
        process, self.process = self.process, None
        ending = ""
        if process is not None:
            with anyio.CancelScope(shield=True):
                ending = await anyio.to_thread.run_sync(process.kill)
        return ending

    async def _load(self, seconds: float) -> "_Process | None":
        while len(self._load_failures) < _LOAD_TRIES:
            try:
                self.process = await anyio.to_thread.run_sync(
                    _Process, self._functions, self._is_shared
                )
                problem = await self.process.receive(seconds)
            except TimeoutError:
                problem = f"it took over {seconds:g} s"
            except (EOFError, ConnectionError):
                problem = f"it ended its process ({await self.stop()})"
            except OSError as error:
                problem = f"no process could be started: {error}"
            if problem is None:
                self._load_failures.clear()
                return self.process
            await self.stop()
            self._load_failures.append(problem)
        return None


class _Inspection(NamedTuple):
    """Sent to a worker in place of a call: it looks at the function, and does not call it."""

    function: Hashable
    read: Callable[[Any], Any]

    def make(self, function: Any, wait: object) -> Any:
        try:
            return self.read(function)
        except InputError as error:
            return error


def inspect_functions(
    functions: Mapping[Hashable, PackagedFunction], read: Callable[[Any], T]
) -> dict[Hashable, T]:
    """Apply `read` to each function, in a process that then ends. Raises if one does not load."""
    process = _Process(functions)
    try:
        if problem := process.receive_blocking():
            raise InputError(problem)
        process.send_blocking([_Inspection(name, read) for name in functions])
        found = {name: process.receive_blocking() for name in functions}
    except (EOFError, ConnectionError):
        labels = ", ".join(each.label for each in functions.values())
        raise InputError(f"loading {labels} ended the process ({process.kill()}).") from None
    finally:
        process.kill()
    for each in found.values():
        if isinstance(each, InputError):
            raise each
    return found


class _Process:
    """One process that runs `worker_main`, and the connection to it."""

    def __init__(
        self, functions: Mapping[Hashable, PackagedFunction], is_shared: bool = False
    ) -> None:
        worker_main.fill_closed_streams()
        self._socket, theirs = socket.socketpair()
        watched, self._parent_pipe = multiprocessing.Pipe(duplex=False)
        # Passed as a socket, it would leave a second descriptor open in the worker.
        with Connection(theirs.detach()) as connection, watched:
            self._child = _spawn(functions, is_shared, connection, watched)
        self._socket.setblocking(False)
        self._lines: deque[bytes] = deque()
        self._unfinished = b""
        self._unanswered = 1  # it first says whether it has loaded

    async def send(self, calls: Sequence[Call | tuple[int, Call]], seconds: float) -> None:
        """A shared process takes each call with a number."""
        self._unanswered += len(calls)
        with anyio.fail_after(seconds):
            await asyncio.get_running_loop().sock_sendall(self._socket, pickle.dumps(calls))

    async def receive(self, seconds: float) -> Any:
        while not self._lines:
            with anyio.move_on_after(seconds) as waiting:
                await anyio.wait_readable(self._socket)
            try:
                self._read()  # even if late: it may be this process that was held up
            except BlockingIOError:
                if waiting.cancelled_caught:
                    raise TimeoutError from None
        return self._next()

    def send_blocking(self, inspections: Sequence[_Inspection]) -> None:
        self._unanswered += len(inspections)
        self._socket.sendall(pickle.dumps(inspections))

    def receive_blocking(self) -> Any:
        self._socket.setblocking(True)
        while not self._lines:
            self._read()
        return self._next()

    def _read(self) -> None:
        if not (data := self._socket.recv(1 << 18)):
            self._unanswered = 0
            raise EOFError
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        self._lines.extend(lines)

    def _next(self) -> Any:
        self._unanswered -= 1
        return pickle.loads(binascii.a2b_base64(self._lines.popleft()))

    def kill(self) -> str:
        """Kill it and its children, and say how it ended. If idle, it may first exit by itself."""
        self._socket.close()
        deadline = time.monotonic() + (0 if self._unanswered else _EXIT_SECONDS)
        with self._parent_pipe:  # closing this kills its process group
            # `join` would wait for its children too.
            while self._child.is_alive() and time.monotonic() < deadline:
                time.sleep(0.005)
            if self._child.is_alive():
                with suppress(ProcessLookupError):
                    os.kill(self._child.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._child.join()
        code = self._child.exitcode or 0
        return f"exit code {code}" if code >= 0 else f"signal {-code}: {signal.strsignal(-code)}"


def _spawn(*arguments: Any) -> Any:
    from loky.backend.process import LokyProcess
    from loky.backend.spawn import get_preparation_data

    child = LokyProcess(target=worker_main.main, args=arguments, daemon=True)
    this = multiprocessing.current_process()
    with _starting, ExitStack() as undo:
        undo.callback(setattr, this, "daemon", this.daemon)
        this.daemon = False  # a run inside a multiprocessing pool could otherwise start none
        for name in ("stdout", "stderr"):  # loky flushes both, and either may be closed
            try:
                getattr(sys, name).flush()
            except (AttributeError, OSError, ValueError):
                undo.callback(setattr, sys, name, getattr(sys, name))
                setattr(sys, name, io.StringIO())
        if sys.platform != "win32":
            # The child inherits this mask, so Ctrl-C cannot reach it while it starts. Starting
            # loky's resource trackers resets the mask, so that comes first.
            get_preparation_data(child.name, init_main_module=False)
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        child.start()
    return child
