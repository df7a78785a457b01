"""The first process in a sandbox. It runs one Python program within limits, and says how it ended.

Its source is given to `python -c`, so it uses only the standard library, and little of that, since
it starts once for every reply. The program comes on standard input, after a line with its size.
The answer is one line: `passed`, or `failed` and the reason.

As process 1 it cannot be signalled from inside, and the kernel kills all others when it ends. It
ends as soon as its standard input closes, so nothing outlives a run that is killed.
"""

# pathlib is slow to import.
# ruff: noqa: PTH100, PTH123, PTH208

import os
import resource
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` itself adds a third to the start, for its enums

MAX_PROCESSES = 64  # threads count too
_MB = 1 << 20
_MAX_OUTPUT = 16 * _MB
_MAX_OPEN_FILES = 256
_MAX_NOTE = 200
_POLL_SECONDS = 0.02
_WRITABLE = ("/tmp", "/dev/shm")
_INODE_BYTES = 1024
_FILE = "program.py"
_EXITS = ("unittest.main(", "sys.exit(", "exit(", "raise SystemExit")

_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 4, 22, 38
# System calls that hold memory which no process is charged for, or reach the user's key ring.
_DENIED = {  # the numbers on x86-64 and on 64-bit Arm
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mount": (165, 40),
    "fsopen": (430, 430),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
}
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}


def main(options: "dict[str, str]") -> None:
    source = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
    if "unconfined" in options:
        import tempfile

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            os.chdir(folder)
            problem = _supervise(source, options)
    else:
        _restrict(options)
        problem = _supervise(source, options)
    note = "".join(c if c.isprintable() else " " for c in (problem or "")[:_MAX_NOTE])
    os.write(1, b"passed\n" if problem is None else f"failed {note}\n".encode())
    os._exit(0)


def _restrict(options: "dict[str, str]") -> None:
    """Set the limits that the kernel enforces. The program inherits them."""
    if os.getpid() != 1:
        sys.exit("the sandbox has no process table of its own")
    if "user" in options:
        os.setgroups([])
        os.setgid(int(options["user"]))
        os.setuid(int(options["user"]))
    memory = int(options["memory_mb"]) * _MB
    limits = {
        resource.RLIMIT_DATA: memory,
        resource.RLIMIT_FSIZE: memory,
        resource.RLIMIT_NOFILE: _MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 0,
    }
    if "own_process_count" in options:
        limits[resource.RLIMIT_NPROC] = MAX_PROCESSES + 2  # one too many, so that it is noticed
    for kind, wanted in limits.items():
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only signals that it handles
    _prctl(_PR_SET_DUMPABLE, 0)  # hides its memory and descriptors from the program
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    if os.uname().machine in _ARCHITECTURES:
        _deny_system_calls(*_ARCHITECTURES[os.uname().machine])
    os.chdir("/tmp")


def _prctl(*arguments: int) -> None:
    import ctypes

    padded = [ctypes.c_ulong(each) for each in (*arguments, 0, 0, 0)[:5]]
    if ctypes.CDLL(None, use_errno=True).prctl(*padded):
        raise OSError(ctypes.get_errno(), f"prctl({arguments[0]}) failed")


def _deny_system_calls(column: int, architecture: int) -> None:
    """Install a seccomp filter. Each step is (operation, skip if true, skip if false, value)."""
    import ctypes
    import struct

    load, if_equal, if_at_least = 0x20, 0x15, 0x35
    allow, deny = (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x00050001)  # with EPERM
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), deny, (load, 0, 0, 0)]
    steps += [(if_at_least, 0, 1, 0x40000000), deny]  # x32 has a second number for each call
    for numbers in _DENIED.values():
        steps += [(if_equal, 0, 1, numbers[column]), deny]
    steps.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    header = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _prctl(_PR_SET_SECCOMP, 2, ctypes.addressof(header))


def _supervise(source: bytes, options: "dict[str, str]") -> "str | None":
    """Run the program in a child. Return why it did not pass, or None."""
    with open(_FILE, "wb") as file:
        file.write(source)
    proof = os.urandom(16).hex().encode()  # only the program's end writes this
    (output, their_output), (result, their_result) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(their_output, 1)
        os.dup2(their_output, 2)
        for descriptor in (output, their_output, result):
            os.close(descriptor)
        _run(source, options, their_result, proof)
    os.close(their_result)
    try:
        ending = _watch(child, output, result, _Usage(options))
    finally:
        if "unconfined" in options:
            from contextlib import suppress

            with suppress(OSError):
                os.killpg(child, signal.SIGKILL)
    if isinstance(ending, str):
        return ending
    status, said = ending
    if said == proof:
        return None
    if os.WIFSIGNALED(status):
        return f"the code crashed: {signal.strsignal(os.WTERMSIG(status))}"
    if said.startswith(b"raised "):
        return said[len(b"raised ") :].decode(errors="replace")
    return f"the code exited with status {os.WEXITSTATUS(status)} before the tests ended"


def _watch(child: int, output: int, result: int, usage: "_Usage") -> "str | tuple[int, bytes]":
    """Wait for the child. Return the limit that it broke, or its status and what it reported."""
    watched, printed, said = [0, output, result], 0, b""
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        # The result closes just before the child can be waited for.
        pause = 0 if ended else _POLL_SECONDS if result in watched else _POLL_SECONDS / 20
        for ready in select.select(watched, [], [], pause)[0]:
            if ready == 0:
                sys.exit("the run has ended")
            data = os.read(ready, 1 << 16)
            printed += len(data)
            if ready == result:
                said = (said + data)[: 8 * _MAX_NOTE]
            if not data:
                watched.remove(ready)
        if printed > _MAX_OUTPUT:
            return f"the code printed over {_MAX_OUTPUT // _MB} MB"
        if (ended or usage.is_due()) and (problem := usage.excess()):
            return problem
        if ended:
            return status, said


class _Usage:
    """Measures all the program's processes together, which no limit of the kernel's does.

    Its time is what it spends computing or asleep. Waiting for a busy processor does not count.
    """

    def __init__(self, options: "dict[str, str]") -> None:
        self._seconds, self._memory_mb = float(options["seconds"]), int(options["memory_mb"])
        self._is_confined = "unconfined" not in options
        self._started = self._measured = time.monotonic()
        self._asleep = self._computed = 0.0

    def is_due(self) -> bool:
        return time.monotonic() - self._measured >= _POLL_SECONDS

    def excess(self) -> "str | None":
        """Say which limit the program has broken, if any."""
        before, self._measured = self._measured, time.monotonic()
        too_slow = f"the code took over {self._seconds:g} s"
        if not self._is_confined:  # its processes cannot be told from the machine's
            return too_slow if self._measured - self._started > self._seconds else None
        pids = [name for name in os.listdir("/proc") if name.isdigit() and name != "1"]
        stats = {pid: fields for pid in pids if (fields := _stat(pid))}
        if sum(int(fields[17]) for fields in stats.values()) > MAX_PROCESSES:
            return f"the code started over {MAX_PROCESSES} processes and threads"
        resident = {pid: int(fields[21]) * resource.getpagesize() for pid, fields in stats.items()}
        room = self._memory_mb * _MB - sum(map(_stored_bytes, _WRITABLE))
        if sum(resident.values()) > room and sum(map(_own_bytes, resident.items())) > room:
            return f"the code used over {self._memory_mb} MB of memory and files"
        ticks = sum(int(each) for fields in stats.values() for each in fields[11:15])
        ended = os.times()
        computed = ticks / os.sysconf("SC_CLK_TCK") + ended.children_user + ended.children_system
        self._computed = max(self._computed, computed)
        if not any(map(_is_runnable, stats)):
            self._asleep += min(self._measured - before, 5 * _POLL_SECONDS)
        return too_slow if self._computed + self._asleep > self._seconds else None


def _read(path: str) -> bytes:
    """Read a file under /proc, which is gone once its process is."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _stat(pid: str) -> "list[bytes]":
    """The fields of proc_pid_stat(5), from the state on."""
    return _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()


def _is_runnable(pid: str) -> bool:
    """Whether any of its threads runs, or waits for a processor or a disk."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return False
    return any(_stat(f"{pid}/task/{each}")[:1] in ([b"R"], [b"D"]) for each in threads)


def _own_bytes(process: "tuple[str, int]") -> int:
    """A process's memory, with shared pages divided among their users. It is slow to read."""
    pid, resident = process
    shared_out = _read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2].split()
    return int(shared_out[0]) * 1024 if shared_out else resident


def _stored_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    inodes = disk.f_files - disk.f_ffree
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + inodes * _INODE_BYTES


def _run(source: bytes, options: "dict[str, str]", result: int, proof: bytes) -> None:
    """Be the program, as `python program.py` would, and report how it ended. Never returns."""
    import site

    write, leave, getpid, pid, said = os.write, os._exit, os.getpid, os.getpid(), b""
    try:
        if "unconfined" not in options:
            _prctl(_PR_SET_DUMPABLE, 1)  # so that its memory can be measured
        signal.signal(signal.SIGINT, signal.default_int_handler)
        site.setquit()
        sys.path += filter(None, options.get("packages", "").split(os.pathsep))
        sys.argv = [os.path.abspath(_FILE)]
        program = sys.modules["__main__"] = type(sys)("__main__")
        program.__file__ = sys.argv[0]
        exec(compile(source, _FILE, "exec"), vars(program))
        said = proof
    except SystemExit as error:
        if "ends_with_tests" not in options or not _is_from_last_line(error, source):
            said = b"raised the code called exit before the tests ended"
        else:
            said = b"raised the tests failed" if error.code else proof
    except BaseException as error:
        said = f"raised {_described(error, source, options)}".encode(errors="replace")
    finally:
        try:
            if getpid() == pid:  # not a copy that the program forked
                write(result, said[: 8 * _MAX_NOTE])
        finally:
            leave(0)


def _frames(error: BaseException) -> "list[tuple[str, int]]":
    """The file and the line of each frame below ours, from the outermost."""
    frames, trace = [], error.__traceback__
    while trace := trace and trace.tb_next:
        frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
    return frames


def _is_from_last_line(error: SystemExit, source: bytes) -> bool:
    """Whether the tests' own last line exited, as `unittest.main()` does."""
    lines, (first, *inner) = source.rstrip().splitlines(), _frames(error)
    return (
        first == (_FILE, len(lines))
        and lines[-1].decode().strip().startswith(_EXITS)
        and all(file.endswith(("unittest/main.py", "_sitebuiltins>")) for file, _ in inner)
    )


def _described(error: BaseException, source: bytes, options: "dict[str, str]") -> str:
    if isinstance(error, MemoryError):
        return f"the code used over {options['memory_mb']} MB of memory"
    numbers = [number for file, number in _frames(error) if file == _FILE and number]
    message = str(error)
    if isinstance(error, SyntaxError) and not numbers:
        numbers, message = [error.lineno or 1], error.msg
    line = b"".join(source.splitlines()[numbers[-1] - 1 : numbers[-1]]) if numbers else b""
    what = f"{type(error).__name__}: {message[: _MAX_NOTE // 2]}".removesuffix(": ")
    return f"{what}, at `{line.decode().strip()}`" if line.strip() else what


if __name__ == "__main__":
    main(dict(argument.partition("=")[::2] for argument in sys.argv[1:]))
