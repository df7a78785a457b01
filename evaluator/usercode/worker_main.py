"""The program of a worker process: it loads functions, and makes the calls that it is sent.

It writes a line of what went wrong in loading, or of None, and then a line for each call as soon as
that ends. So the parent knows which call a crash or a hang belongs to. A shared process makes
its calls at the same time, so each comes with a number, which its line repeats.
"""

import binascii
import multiprocessing
import os
import pickle
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, BinaryIO

from evaluator.core.calls import Outcome
from evaluator.core.errors import InputError
from evaluator.usercode.calls import Call, awaited
from evaluator.usercode.functions import describe
from evaluator.usercode.packaging import PackagedFunction

_TIMEOUT_STEPS = 10


def main(
    packaged: Mapping[Hashable, PackagedFunction],
    is_shared: bool,
    connection: Connection,
    parent_pipe: Connection,
) -> None:
    fill_closed_streams()
    with connection:
        parent = socket.socket(fileno=socket.dup(connection.fileno()))
    _detach(parent, parent_pipe)

    def send(value: Any) -> None:
        parent.sendall(binascii.b2a_base64(pickle.dumps(value)))

    with suppress(EOFError, ConnectionError), parent.makefile("rb") as chunks:
        try:
            functions = {name: each.unpack() for name, each in packaged.items()}
        except BaseException as error:
            send(str(error) if isinstance(error, InputError) else describe(error))
            return
        folder = Path.cwd()
        send(None)
        if is_shared:
            _runner().run(_make_together(functions, chunks, send))
            return
        while True:
            for call in pickle.load(chunks):
                try:
                    os.chdir(folder)  # the call before may have left it
                    outcome = call.make(functions[call.function], _wait)
                except KeyboardInterrupt as error:  # no terminal sends one here
                    outcome = call.raised(error)
                send(outcome)


async def _make_together(
    functions: Mapping[Hashable, Any], chunks: BinaryIO, send: Callable[[Any], None]
) -> None:
    """Start each call as it comes, until the parent closes the connection."""
    import asyncio
    import threading

    loop, folder, closed = asyncio.get_running_loop(), Path.cwd(), asyncio.Event()
    running: dict[int, asyncio.Task[None]] = {}

    def finish(number: int, outcome: Outcome) -> None:
        if running.pop(number, None):
            with suppress(ConnectionError):
                send((number, outcome))

    async def make(number: int, call: Call) -> None:
        timer: asyncio.Handle

        def tick(left: int) -> None:
            # Time is counted in steps, so that a call which blocks the loop costs others only one.
            nonlocal timer
            if left:
                timer = loop.call_later(call.timeout / _TIMEOUT_STEPS, tick, left - 1)
            else:
                running[number].cancel()
                finish(number, call.timed_out())

        os.chdir(folder)
        timer = loop.call_soon(tick, _TIMEOUT_STEPS)
        outcome = await call.make_async(functions[call.function])
        timer.cancel()
        finish(number, outcome)

    def start(number: int, call: Call) -> None:
        running[number] = loop.create_task(make(number, call))

    def read() -> None:
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    for number, call in pickle.load(chunks):
                        loop.call_soon_threadsafe(start, number, call)
        finally:
            loop.call_soon_threadsafe(closed.set)

    threading.Thread(target=read, daemon=True).start()
    await closed.wait()


def fill_closed_streams() -> None:
    """Open the null device as each standard stream that is closed, or a socket would become it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _wait(value: Awaitable[Any]) -> Any:
    return _runner().run(awaited(value))


@cache
def _runner() -> Any:
    """One event loop for all calls, since a client that they share is bound to its first."""
    import asyncio

    return asyncio.Runner()


def _detach(parent: socket.socket, parent_pipe: Connection) -> None:
    """Leave the terminal's signals, and give the user's code an ordinary process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent.setblocking(True)
    if sys.platform != "win32":
        os.setsid()
        # A child that kept this open would hide a crash from the parent.
        os.register_at_fork(after_in_child=lambda: _close_copy(parent))
        if os.fork() == 0:
            _kill_group_on_close(parent_pipe)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # drops one that came during the start
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        signal.signal(signal.SIGINT, signal.default_int_handler)
    parent_pipe.close()
    multiprocessing.current_process().daemon = False  # or it could have no children
    multiprocessing.set_start_method(None, force=True)  # loky has made its own the default
    with suppress(OSError, AttributeError):  # either may be closed
        os.dup2(2, 1)  # standard output is for the command's results
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]


def _close_copy(connection: socket.socket) -> None:
    with suppress(OSError):  # a grandchild has none
        os.close(connection.detach())


def _kill_group_on_close(parent_pipe: Connection) -> None:
    """Wait for the parent to close its end or to die, then kill the worker and its children.

    This is a process of its own, since a thread cannot run while a call holds the interpreter lock.
    """
    try:
        parent_pipe.poll(None)
    finally:
        os.killpg(0, signal.SIGKILL)
