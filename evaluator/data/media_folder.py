"""Rows from a folder of images, sounds or PDFs, laid out as the `datasets` library expects."""

import mimetypes
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, listing, unknown
from evaluator.core.rows import Row, cell_text
from evaluator.data.files import relative, warn_once
from evaluator.data.settings import FileData

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow", ".gz")
_SPLITS = {"train", "test", "validation", "valid", "val", "dev"}
_COLUMNS = {"image": "image", "audio": "audio", "application/pdf": "pdf"}  # by type
_NEWER_SUFFIXES = {".webp": "image", ".flac": "audio", ".ogg": "audio", ".m4a": "audio"}


def is_media_folder(folder: Path) -> bool:
    """Say whether a folder holds media, and no table but their metadata."""
    has_media = False
    for file in _files(folder):
        if file.name in _METADATA:
            continue
        if file.suffix.lower() in _TABLES:
            return False
        has_media = has_media or _column(file) is not None
    return has_media


def media_records(
    source: FileData, read: Callable[[FileData], Iterable[tuple[int, Row]]]
) -> Iterator[dict[str, Any]]:
    """Yield a row for each line of the metadata, which `read` reads, or else for each file."""
    root = Path(source.file)
    folder = _split_folder(root, source.split)
    files = list(_files(folder))
    unlisted = dict.fromkeys(file for file in files if _column(file))
    tables = [file for file in files if file.name in _METADATA]

    def columns(file: Path) -> dict[str, Any]:
        path = Path(os.path.relpath(file, root)).as_posix()
        label = {} if file.parent == folder else {"label": file.parent.name}
        return {"file": path, _column(file) or "image": {"bytes": None, "path": path}, **label}

    if not tables:
        yield from map(columns, unlisted)
        return
    for table in tables:
        for line, row in read(FileData(file=str(table))):
            name = cell_text(row.get("file_name") or row.get("file"))
            if not name:
                raise InputError(
                    f'{relative(table)}:{line}: this row names no file. Give it a "file_name".'
                )
            unlisted.pop(table.parent / name, None)
            own = columns(table.parent / name)
            yield {**own, **row, "file": own["file"]}
    if unlisted:
        names = listing(file.relative_to(root) for file in unlisted)
        warn_once(root, f"its metadata has no row for these files, so they are left out: {names}.")


def _split_folder(root: Path, split: str | None) -> Path:
    names = sorted(each.name for each in root.iterdir() if each.is_dir() and _is_shown(each.name))
    if split is not None:
        if split not in names:
            raise InputError(f"{relative(root)}: {unknown('split', split, names)}")
        return root / split
    if (
        not names
        or not _SPLITS.issuperset(names)
        or any(map(Path.is_file, root.glob("metadata.*")))
    ):
        return root
    if len(names) > 1:
        raise InputError(
            f"{relative(root)}: has several splits: {listing(names)}. Choose one with `split`."
        )
    return root / names[0]


def _files(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth, in a fixed order, but none of a run folder."""
    for parent, folders, names in os.walk(folder):
        if "run.json" in names:
            folders.clear()
            continue
        folders[:] = sorted(filter(_is_shown, folders))
        yield from (Path(parent, name) for name in sorted(filter(_is_shown, names)))


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "__"))


def _column(file: Path) -> str | None:
    kind = mimetypes.guess_type(file.name)[0] or _NEWER_SUFFIXES.get(file.suffix.lower(), "")
    return _COLUMNS.get(kind) or _COLUMNS.get(kind.partition("/")[0])
