"""Starts or joins Ray quietly, and leaves it as it was found."""

import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from evaluator.core.errors import InputError, missing_extra

_log = logging.getLogger("evaluator")
_JOIN_SECONDS, _START_SECONDS = 20, 120
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it answers SIGTERM with a stack trace
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it uploads the working folder, .env included
}
# Despite the name, on any system: listen on loopback only, and ask no outside host for our address.
_LOCAL_SETTINGS = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Past our deadline, Ray would go on trying a wrong address: 20 times, for 40 s each.
_JOIN_SETTINGS = {"RAY_NUM_REDIS_GET_RETRIES": "2"}
_HOW_TO_JOIN = (
    "Run this on a node of the cluster, and give the HOST:PORT that `ray start --head` printed. "
    "For this machine alone, use `--ray local`."
)


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Keep Ray connected inside the block. A Ray that the user has started is left running."""
    if find_spec("ray") is None:
        raise missing_extra("ray", "--ray")
    if not re.fullmatch(r"local|auto|([\w.-]+|\[.+\]):\d+", address):
        raise InputError(f'--ray takes local, auto or HOST:PORT, not "{address}". {_HOW_TO_JOIN}')
    settings = _SETTINGS | (_LOCAL_SETTINGS if address == "local" else _JOIN_SETTINGS)
    with ExitStack() as stack:
        for name in settings.keys() - os.environ.keys():
            os.environ[name] = settings[name]
            stack.callback(os.environ.pop, name, None)
        import ray

        if ray.is_initialized():
            current = ray.get_runtime_context().gcs_address
            if address not in ("auto", current) and (address != "local" or len(ray.nodes()) > 1):
                _log.warning(f"Ray is already connected to {current}, so {address} is not used.")
        else:
            stack.enter_context(_initialised(address))
        yield


@contextmanager
def _initialised(address: str) -> Iterator[None]:
    """Call `ray.init` on another thread, where it has a deadline and cannot take over SIGTERM."""
    import ray

    ready, finished = Future[None](), threading.Event()

    def run() -> None:
        try:
            with ray.init(
                address, include_dashboard=False, log_to_driver=False, logging_level="critical"
            ):
                ready.set_result(None)
                finished.wait()  # Linux kills Ray's processes when the thread that made them ends
        except Exception as error:
            ready.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    try:
        try:
            with _stderr_muted():
                thread.start()
                ready.result(_START_SECONDS if address == "local" else _JOIN_SECONDS)
        except Exception as error:
            reason = " ".join(str(error).split()).rstrip(".") or "Ray does not answer"
            if address == "local":
                raise InputError(f"--ray local: Ray did not start: {reason}.") from None
            raise InputError(f"--ray {address}: cannot join: {reason}. {_HOW_TO_JOIN}") from None
        yield
    finally:
        finished.set()
        if ready.done():
            thread.join()


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """Hide what Ray's native code prints until it has its log files."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
