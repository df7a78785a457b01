"""From a local model's name to its weights. One identity never stands for two sets of weights.

A name is a GGUF file's path, `org/repo` on the Hugging Face Hub, or `org/repo/file.gguf`.
"""

import hashlib
import os
import re
import sys
from pathlib import Path

from filelock import FileLock

from evaluator.core.errors import InputError
from evaluator.local import cache, extra, hub


def identify(name: str) -> str:
    """The identity of the weights that `name` has now. Downloads none of them."""
    file = _as_file(name)
    return hub.look_up(name).identity if file is None else _identify_file(file)


def fetch(name: str, identity: str) -> Path:
    """The GGUF file with that identity, downloaded and converted if the cache lacks it."""
    file = _as_file(name)
    if file is not None:
        _refuse_change(name, identity, _identify_file(file))
        return file
    target = cache.place("models", identity).with_suffix(".gguf")
    if target.exists():
        return target
    snapshot = hub.recall(f"{name}@{identity}") or hub.look_up(name)
    _refuse_change(name, identity, snapshot.identity)
    extra.require("xllamacpp")
    if snapshot.gguf is not None:
        file = hub.download(snapshot, snapshot.gguf)
        _refuse_other_format(file)
        return file
    # Runs that start together share one conversion.
    with cache.storing(target), FileLock(target.with_suffix(".lock")):
        if not target.exists():
            _convert(snapshot, target)
    return target


def _as_file(name: str) -> Path | None:
    """The file that `name` means, or None if it means a repository."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
    if path.is_file():
        return path.resolve()
    repository = re.fullmatch(r"\w[\w.-]*/(\w[\w.-]*)(/.+)?", name)
    if repository is None or (repository[2] is None and hub.is_gguf_name(name)):
        fault = "is a folder" if path.is_dir() else "is no file"
        raise InputError(
            f'"{name}" {fault}. After local/, give the path of a GGUF file '
            "or a Hugging Face repository as org/name."
        )
    return None


def _identify_file(path: Path) -> str:
    hub.refuse_shard(str(path))
    status = path.stat()
    stamp = [status.st_size, status.st_mtime_ns]
    note = cache.recall(str(path))
    if note.get("stamp") == stamp and "identity" in note:
        return str(note["identity"])
    try:
        _refuse_other_format(path)
        with path.open("rb") as file:
            identity = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    cache.remember(str(path), {"stamp": stamp, "identity": identity})
    return identity


def _refuse_other_format(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise InputError(
                f"{path} is not a GGUF file. Give a model in llama.cpp's format; "
                "if this should be one, download it again."
            )


def _refuse_change(name: str, wanted: str, found: str) -> None:
    if found != wanted:
        raise InputError(
            f'the weights of "{name}" have changed from {wanted} to {found}, and the old ones '
            "are not in the cache. Put them back, or evaluate the new ones in a new --out folder."
        )


def _convert(snapshot: hub.Snapshot, target: Path) -> None:
    extra.require("gguf")
    from evaluator.local import convert

    print(f"Downloading {snapshot.repository} and converting it (first use only)", file=sys.stderr)
    tensors = [path for path in snapshot.files if path.endswith(".safetensors")]
    # The small files show whether the large ones are worth downloading.
    small = [hub.download(snapshot, path) for path in snapshot.files if path not in tensors]
    model = convert.describe(snapshot.repository, small[0].parent)
    draft = target.with_suffix(".draft")
    try:
        convert.write_gguf(model, [hub.download(snapshot, path) for path in tensors], draft)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
