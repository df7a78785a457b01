"""Runs a command in a network namespace that has only loopback, so that nothing can call home.

It gets a process namespace too: whatever it leaves behind ends with it.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_MARK = "OFFLINE_NAMESPACE"
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# The shell stays as process 1, to reap orphans. An ordinary user's PATH may lack `ip`.
_SCRIPT = (
    'export PATH="$PATH:/usr/sbin:/sbin"; ip link set lo up || exit; '
    f'{_MARK}=$(readlink /proc/self/ns/net) "$@"; exit $?'
)


def offline(command: Sequence[str]) -> list[str]:
    """The same command, in namespaces of its own."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--pid", "--mount-proc", "--kill-child"]
    settings = [f"{name}={value}" for name, value in _QUIET.items()]
    return [*unshare, "env", *settings, "sh", "-c", _SCRIPT, "sh", *command]


def is_offline() -> bool:
    """Whether this process is inside what `offline` made."""
    return _MARK in os.environ and os.environ[_MARK] == str(Path("/proc/self/ns/net").readlink())


def obstacle() -> str | None:
    """Why no namespace can be made here, or None if one can."""
    if sys.platform != "linux":
        return "network namespaces need Linux"
    try:
        tried = subprocess.run(offline(["true"]), capture_output=True, text=True)
    except FileNotFoundError:
        return "no network namespace can be made: install util-linux, for `unshare`"
    if tried.returncode:
        return f"no network namespace can be made: {tried.stderr.strip()}"
    return None


def go_offline() -> None:
    """Start this program again inside a namespace, unless it is in one already."""
    if is_offline():
        return
    if reason := obstacle():
        sys.exit(f"error: {reason}")
    sys.stdout.flush()
    command = offline([sys.executable, *sys.orig_argv[1:]])
    os.execvp(command[0], command)
