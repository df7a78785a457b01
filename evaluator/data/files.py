"""Opening a user's file: whatever stands in the way becomes an error that names it."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, did_you_mean

# Text packs about five to one, the most repetitive data some hundreds, and a bomb a thousand.
MAX_EXPANSION = 500
_ALWAYS_UNPACKED = 64_000_000  # bytes

_log = logging.getLogger("evaluator")


def relative(path: str | Path) -> str:
    """Write a path for a message: relative, if it lies under the working directory."""
    with suppress(ValueError, OSError):
        return str(Path(path).relative_to(Path.cwd()))
    return str(path)


def error_at(path: str | Path, line: int, problem: str) -> InputError:
    return InputError(f"{relative(path)}:{line}: {problem}")


@cache
def warn_once(path: str | Path, guess: str) -> None:
    """Tell the user what was guessed about a file, once however often it is read."""
    _log.warning("%s: %s", relative(path), guess)


@contextmanager
def opened(path: str | Path) -> Iterator[io.BufferedReader]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{relative(path)}: no such file.{_near_name(Path(path))}") from None
    except IsADirectoryError:
        raise InputError(f"{relative(path)}: this is a folder. Name a file in it.") from None
    except OSError as error:
        raise InputError(f"{relative(path)}: cannot be read: {error.strerror or error}.") from None


@contextmanager
def unpacked(path: str | Path) -> Iterator[Any]:
    """Open a file for its bytes, through gzip if it is packed."""
    with opened(path) as file:
        try:
            yield gzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file  # noqa: SIM115
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(
                f"{relative(path)}: the gzip file is damaged or cut short. Copy or pack it again."
            ) from None


def check_expansion(path: str | Path, packed: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, packed * MAX_EXPANSION):
        raise InputError(
            f"{relative(path)}: unpacks to over {MAX_EXPANSION} times its size, which is the "
            "limit. If you trust it, unpack it yourself or save it in another format."
        )


def _near_name(path: Path) -> str:
    while not path.parent.is_dir() and path.parent != path:
        path = path.parent
    names = (entry.name for entry in path.parent.glob("*"))
    return did_you_mean(path.name, names) or " Check its name and folder."
