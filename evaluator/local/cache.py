"""The user's cache of converted models and of notes about weights."""

import hashlib
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import platformdirs

from evaluator.core import jsonio
from evaluator.core.errors import StorageError
from evaluator.core.files import replacing, writing_to


def path_for(kind: str, name: str) -> Path:
    """Return where the cache keeps its `kind` of thing for `name`, which may be any text."""
    root = os.environ.get("EVALUATOR_CACHE") or platformdirs.user_cache_dir("evaluator")
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()
    return Path(root).expanduser() / kind / digest[:32]


def storing(path: Path) -> AbstractContextManager[None]:
    fix = "Make room in the model cache, or set EVALUATOR_CACHE to another folder."
    return writing_to(path.parent, fix, StorageError)


def recall(name: str) -> dict[str, Any]:
    """Read the note about `name`. One that is missing or damaged is empty."""
    try:
        return dict(jsonio.loads(path_for("notes", name).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def remember(name: str, note: dict[str, Any]) -> None:
    path = path_for("notes", name)
    with storing(path), replacing(path) as file:
        file.write(jsonio.dumps(note))
