"""The command that starts Python in each kind of sandbox."""

import os
import platform
import re
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

IMAGE_VARIABLE = "EVALUATOR_SANDBOX_IMAGE"
_IMAGE = "docker.io/library/python:3.12-slim"
_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "PYTHONHASHSEED": "0",  # so that the order of a set cannot change a result
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
# Not all of /usr, since projects are often kept in /usr/src or /usr/local.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/etc/alternatives", "/etc/ld.so.cache"),
)
_FIRST_SPARE_USER = 1 << 30
_NOBODY = 65534
# A container's own limits are for what the supervisor misses, so they are a little wider.
_CONTAINER_PROCESSES, _CONTAINER_SPARE_MB = 80, 256


class Command(NamedTuple):
    """Starts Python. The supervisor's source and its options follow."""

    words: list[str]
    options: list[str]  # for the supervisor
    environment: dict[str, str] | None  # None is this process's, which a container's client needs


def commands(kind: str, memory_mb: int) -> Iterator[Command]:
    """Yield the ways to start a sandbox of this kind, best first. None if it is not installed."""
    if kind == "none":
        yield Command(_python(), ["unconfined", _packages_option()], _ENVIRONMENT)
    elif program := shutil.which("bwrap" if kind == "bubblewrap" else kind):
        if kind == "bubblewrap":
            yield from _bubblewrap(program)
        else:
            yield _container(program, memory_mb)


def _bubblewrap(program: str) -> Iterator[Command]:
    words = [program, "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
    words += [f"--unshare-{each}" for each in ("net", "pid", "ipc", "uts", "cgroup-try")]
    words += ["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    for folder in ("/tmp", "/dev/shm"):
        words += ["--tmpfs", folder, "--chmod", "1777", folder]
    for path in _readable():
        # Left to itself, bubblewrap would make the folders above it for their owner alone.
        words += ["--dir", str(Path(path).parent), "--ro-bind", path, path]
    words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"]
    options = [_packages_option()]
    if os.getuid() == 0:
        # The kernel does not limit root's processes, so the supervisor becomes a user of its own.
        user = [f"user={_FIRST_SPARE_USER + os.getpid()}", "own_process_count"]
        rights = ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        yield Command([*words, *rights, *_python()], options + user, _ENVIRONMENT)
    # Before Linux 5.14, the user's processes outside the sandbox would count too.
    if [int(each) for each in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]:
        options = [*options, "own_process_count"]
    yield Command([*words, "--unshare-user-try", *_python()], options, _ENVIRONMENT)


def _container(program: str, memory_mb: int) -> Command:
    memory = f"{memory_mb + _CONTAINER_SPARE_MB}m"
    words = [program, "run", "--rm", "--interactive", "--network=none", "--read-only"]
    words += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--log-driver=none"]
    words += [f"--user={_NOBODY}:{_NOBODY}", f"--pids-limit={_CONTAINER_PROCESSES}"]
    words += [f"--memory={memory}", f"--memory-swap={memory}", "--tmpfs=/tmp:rw,exec,mode=1777"]
    # `env -i` drops the proxy settings that a client passes on, which may hold a password.
    words += ["--entrypoint=env", os.environ.get(IMAGE_VARIABLE) or _IMAGE, "-i"]
    words += [f"{name}={value}" for name, value in _ENVIRONMENT.items()]
    return Command([*words, "python3"], [], None)


def _python() -> list[str]:
    """This Python, outside any virtual environment. With -S it runs no `.pth` file."""
    return [os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-S"]


def _packages() -> list[str]:
    folders = {*site.getsitepackages(), site.getusersitepackages()}
    return [each for each in sys.path if each in folders and Path(each).is_dir()]


def _packages_option() -> str:
    return f"packages={os.pathsep.join(_packages())}"


def _readable() -> list[str]:
    """What Python needs. No prefix is among it, since that may be the user's home or project."""
    libraries = [str(Path(sys.base_prefix, name)) for name in {"lib", sys.platlibdir}]
    own = [_python()[0], sysconfig.get_path("stdlib"), *libraries, *_packages()]
    paths = {Path(each) for each in (*_SYSTEM, *own, *map(os.path.realpath, own))}
    return sorted(str(each) for each in paths if each.exists() and paths.isdisjoint(each.parents))
