"""The user's cache of converted models and of notes about weights."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from evaluator.core import jsonio
from evaluator.core.errors import StorageError


def path_for(kind: str, name: str) -> Path:
    """Return where the cache keeps its `kind` of thing for `name`, which may be any text."""
    root = os.environ.get("EVALUATOR_CACHE") or platformdirs.user_cache_dir("evaluator")
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    return Path(root).expanduser() / kind / digest[:32]


@contextmanager
def storing(path: Path) -> Iterator[None]:
    """Make the folder for `path`, and explain a disk that fails inside the block."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise StorageError(
            f"cannot write to the model cache {path.parent}: {error.strerror or error}. "
            "Make room there, or set EVALUATOR_CACHE to another folder."
        ) from None


def recall(name: str) -> dict[str, Any]:
    """Read the note about `name`. One that is missing or damaged is empty."""
    try:
        return dict(jsonio.loads(path_for("notes", name).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def remember(name: str, note: dict[str, Any]) -> None:
    path = path_for("notes", name)
    with storing(path):
        path.write_bytes(jsonio.dumps(note))
