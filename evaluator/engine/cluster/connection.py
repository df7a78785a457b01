"""Starts or joins Ray quietly, and leaves it as it was found. A wrong address fails in seconds."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from evaluator.errors import InputError, missing_extra

_log = logging.getLogger("evaluator")
_PROBE_SECONDS = 4
_JOIN_SECONDS, _START_SECONDS, _LEAVE_SECONDS = 20, 180, 20
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it answers SIGTERM with a stack trace
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it uploads the working folder, .env included
}
# Despite the name, on any system: listen on loopback only, and ask no outside host for our address.
_LOCAL_SETTINGS = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_HOW_TO_JOIN = (
    "Run this on a node of the cluster, and give the HOST:PORT that `ray start --head` printed. "
    "For this machine alone, use `--ray local`."
)


@contextmanager
def connected(address: str) -> Iterator[None]:
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        _warn_if_elsewhere(address)
        yield
        return
    if address not in ("local", "auto"):
        _probe(address)
    # Ray ties its processes to the thread that starts them, and on the main thread it takes over
    # SIGTERM. So it gets a thread of its own for as long as it is needed.
    ready, finished = Future[None](), threading.Event()
    thread = threading.Thread(target=_hold, args=(address, ready, finished), daemon=True)
    with _defaults(_SETTINGS | (_LOCAL_SETTINGS if address == "local" else {})):
        try:
            with _muted():
                thread.start()
                _wait_for(ready, address)
            yield
        finally:
            finished.set()
            if ready.done():
                thread.join(_LEAVE_SECONDS)


def _hold(address: str, ready: "Future[None]", finished: threading.Event) -> None:
    try:
        import ray

        ray.init(
            address, include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL
        )
    except Exception as error:
        ready.set_exception(error)
        return
    ready.set_result(None)
    finished.wait()
    ray.shutdown()


def _wait_for(ready: "Future[None]", address: str) -> None:
    seconds = _START_SECONDS if address == "local" else _JOIN_SECONDS
    try:
        ready.result(seconds)
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".") or f"no answer within {seconds} s"
        if address == "local":
            raise InputError(f"--ray local: Ray did not start: {reason}.") from None
        raise InputError(f"--ray {address}: cannot join: {reason}. {_HOW_TO_JOIN}") from None


def _probe(address: str) -> None:
    """Ray itself tries a wrong address for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or "/" in address:
        raise InputError(f'--ray takes local, auto or HOST:PORT, not "{address}". {_HOW_TO_JOIN}')
    try:
        with socket.create_connection((host, port), _PROBE_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return
            connection.sendall(_HTTP2_GREETING)
            if connection.recv(9)[3:4] == b"\4":  # the settings frame that opens all gRPC
                return
            reason = "what listens there is not Ray's head"
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise InputError(f"--ray {address}: cannot reach a cluster: {reason}. {_HOW_TO_JOIN}")


def _warn_if_elsewhere(address: str) -> None:
    import ray

    current = ray.get_runtime_context().gcs_address
    if address not in ("auto", current) and (address != "local" or len(ray.nodes()) > 1):
        _log.warning(f"Ray is already connected to {current}, which is used in place of {address}.")


@contextmanager
def _defaults(variables: Mapping[str, str]) -> Iterator[None]:
    unset = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


@contextmanager
def _muted() -> Iterator[None]:
    """Until Ray has its log files, its native code writes to standard error."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
