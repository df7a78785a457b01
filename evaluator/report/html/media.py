"""A run's media as a page shows them: by what their bytes are, never as something that runs."""

import re
from contextlib import suppress
from pathlib import Path

import filetype

from evaluator.store.folder import RunFolder

OTHER = "application/octet-stream"
_PICTURES = {"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp", "image/apng"}


def medium_file(folder: RunFolder, digest: str) -> Path | None:
    """The medium's file, if it is an ordinary one inside the folder."""
    path = folder.path.resolve() / folder.media.name / digest
    is_inside = re.fullmatch("[0-9a-f]{32}", digest) and path.resolve() == path and path.is_file()
    return path if is_inside else None


def medium_type(path: Path) -> str:
    """The type of a picture or a sound. All else, SVG and PDF included, is only for download."""
    with suppress(OSError):
        found: str = filetype.guess_mime(path) or ""
        if found in _PICTURES or found.startswith("audio/"):
            return found
    return OTHER
