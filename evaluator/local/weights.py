"""From a local model's name to its weights. One identity never stands for two sets of weights.

A name is a GGUF file's path, `org/repo` on the Hugging Face Hub, or `org/repo/file.gguf`.
"""

import hashlib
import logging
import os
import re
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock

from evaluator.core.errors import InputError, missing_extra
from evaluator.core.files import replacing
from evaluator.local import cache, hub

_log = logging.getLogger("evaluator")


def identify(name: str) -> str:
    """Return the identity of the weights that `name` has now. Downloads none of them."""
    file = _as_file(name)
    return hub.look_up(name).identity if file is None else _identify_file(file)


def fetch(name: str, identity: str) -> Path:
    """Return the GGUF file with that identity, downloaded and converted if the cache lacks it."""
    if not all(map(find_spec, ("xllamacpp", "gguf"))):
        raise missing_extra("local", "A local model")
    file = _as_file(name)
    if file is not None:
        _refuse_change(name, identity, _identify_file(file))
        return file
    target = cache.path_for("models", identity).with_suffix(".gguf")
    if target.exists():
        return target
    source = hub.in_q8_0(identity)
    snapshot = hub.recall(f"{name}@{source}") or hub.look_up(name)
    _refuse_change(name, source, snapshot.identity)
    if snapshot.gguf is not None:
        file = hub.download(snapshot, snapshot.gguf)
        _refuse_other_format(file)
        return file
    # Runs that start together share one conversion.
    with cache.storing(target), FileLock(target.with_suffix(".lock")):
        if not target.exists():
            _convert(snapshot, target, float16=source != identity)
    return target


def _as_file(name: str) -> Path | None:
    """Return the file that `name` means, or None if it means a repository."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
    if path.is_file():
        return path.resolve()
    repository = re.fullmatch(r"\w[\w.-]*/(\w[\w.-]*)(/.+)?", name)
    if repository is None or (repository[2] is None and hub.is_gguf_name(name)):
        problem = "is a folder" if path.is_dir() else "is no file"
        raise InputError(
            f'"{name}" {problem}. After local/, give the path of a GGUF file '
            "or a Hugging Face repository as org/name."
        )
    return None


def _identify_file(path: Path) -> str:
    hub.refuse_shard(str(path))
    status = path.stat()
    version = f"{path} {status.st_size} {status.st_mtime_ns}"
    if known := cache.recall(version).get("identity"):
        return str(known)
    try:
        _refuse_other_format(path)
        with path.open("rb") as file:
            identity = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    cache.remember(version, {"identity": identity})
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


def _convert(snapshot: hub.Snapshot, target: Path, *, float16: bool) -> None:
    from evaluator.local.convert import Converter

    _log.warning(f"Downloading {snapshot.repository} and converting it (first use only).")
    tensors = [path for path in snapshot.files if path.endswith(".safetensors")]
    # The small files show whether the large ones are worth downloading.
    small = [hub.download(snapshot, path) for path in snapshot.files if path not in tensors]
    converter = Converter(snapshot.repository, small[0].parent, float16=float16)
    with replacing(target) as draft:
        converter.write([hub.download(snapshot, path) for path in tensors], Path(draft.name))
