"""Starts or joins Ray quietly, and leaves it as it was found. A wrong address fails in seconds."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from evaluator.errors import InputError, missing_extra

_log = logging.getLogger("evaluator")
_PROBE_SECONDS = 4
_JOIN_SECONDS, _LOCAL_JOIN_SECONDS = 20, 120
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
    with ExitStack() as stack:
        stack.enter_context(_defaults(_SETTINGS | (_LOCAL_SETTINGS if address == "local" else {})))
        head = stack.enter_context(_local_head()) if address == "local" else address
        if address not in ("local", "auto"):
            _probe(address)
        stack.enter_context(_joined(head, address))
        yield


@contextmanager
def _local_head() -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("local_host.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as host:
        assert host.stdout is not None
        import_module("ray")  # meanwhile
        said = host.stdout.readline().strip()
        if not said or said.startswith("error:"):
            reason = said.removeprefix("error: ").rstrip(".") or "it gave no reason"
            raise InputError(f"--ray local: Ray did not start: {reason}.")
        yield said


@contextmanager
def _joined(head: str, address: str) -> Iterator[None]:
    import ray

    # On another thread, Ray can be given a deadline, and does not take over SIGTERM.
    ready = Future[None]()
    try:
        with _muted():
            threading.Thread(target=_join, args=(head, ready), daemon=True).start()
            ready.result(_LOCAL_JOIN_SECONDS if address == "local" else _JOIN_SECONDS)
    except Exception as error:
        reason = " ".join(str(error).split()).rstrip(".") or "Ray does not answer"
        way_on = "" if address == "local" else f" {_HOW_TO_JOIN}"
        raise InputError(f"--ray {address}: cannot join: {reason}.{way_on}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _join(head: str, ready: "Future[None]") -> None:
    import ray

    try:
        ray.init(head, log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:
        ready.set_exception(error)
    else:
        ready.set_result(None)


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
