"""Results go to stdout. All else goes to stderr, through here."""

import errno
import io
import logging
import os
import select
import sys
from typing import Any, TextIO

from evaluator.core.wording import printable
from evaluator.terminal.stderr import writer

_PATIENCE = 3.0  # seconds for which stderr may block, before the command goes on without it


def print_result(format: str, text: object, fields: Any) -> None:
    """Print a result as its text, or its fields as JSON."""
    from evaluator.core import jsonio

    print(jsonio.pretty(fields) if format == "json" else text)


def tell(text: str) -> None:
    writer.submit(lambda: print(printable(text), file=sys.stderr, flush=True))
    writer.wait(_PATIENCE)


class Notices(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        # Not `emit`, which holds a lock that the interpreter waits for when it exits.
        tell(record.getMessage())
        return True


def prepare_streams() -> None:
    """Make stdout and stderr safe to write any text to, even if they were closed at the start."""
    # Or the log could become descriptor 2, and take in whatever a library prints.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    # A reply in Chinese must not crash a console that cannot show it.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.stderr = without_errors(sys.stderr or os.fdopen(2, "w", closefd=False))


def without_errors(stream: TextIO) -> TextIO:
    """Return a stream to the same file that drops what it cannot write.

    It has no buffer, whose lock or whose last flush would change the exit code.
    """
    if sys.platform == "win32" and stream.isatty():  # a console there is no ordinary file
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        return stream
    file = _FileWithoutErrors(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, stream.encoding, "backslashreplace", write_through=True)


def write_error(stream: TextIO) -> str | None:
    """Say why such a stream dropped text, unless its reader had merely gone."""
    error = getattr(getattr(stream, "buffer", None), "error", None)
    return None if error is None or error.errno in (errno.EPIPE, errno.EIO) else error.strerror


class _FileWithoutErrors(io.FileIO):
    error: OSError | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data)
        try:
            while left:
                if (written := super().write(left)) is None:  # a parent made it non-blocking
                    select.select([], [self], [])
                left = left[written:]
        except OSError as error:
            self.error = error
        return len(data)
