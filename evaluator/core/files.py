"""Writing a file whole or not at all, and refusing a path that is not on this machine."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import IO

from evaluator.core.errors import EvaluatorError, InputError


def local_path(given: str | PathLike[str]) -> Path:
    """Expand `~`, and refuse an address such as s3://bucket, which would become a local folder."""
    path = Path(given).expanduser()
    if re.match(r"[a-zA-Z][\w+.-]+:[/\\]", str(path)) and not path.exists():
        raise InputError(
            f"{given} is a remote address, and only this machine's files can be used. Name a "
            "local one, and copy it with a tool such as `aws s3 sync` or `rclone sync`."
        )
    return path


@contextmanager
def writing_to(path: Path, fix: str, kind: type[EvaluatorError] = InputError) -> Iterator[None]:
    """Turn an OSError inside the block into an error that names the path and the fix."""
    try:
        yield
    except OSError as error:
        raise kind(f"Cannot write {path}: {error.strerror or error}. {fix}") from None


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write a file so that a reader, or a crash, finds either all of the old or all of the new."""
    temporary = path.with_name(f".{path.name[:100]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()
