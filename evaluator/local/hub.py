"""Which files of a Hub repository make a model. Only a change to those changes its identity."""

import hashlib
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from evaluator.core import jsonio
from evaluator.core.errors import InputError, listing, one_line, unknown
from evaluator.local import cache

_METADATA_TIMEOUT = 10  # seconds
_PREFERRED_QUANTISATIONS = ("", "q8_0", "q4_k_m")  # the empty one finds an only file
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
# Part of a converted model's identity: raise it if conversion comes to give other weights.
_CONVERSION, _FLOAT16_CONVERSION = "q8_0-1", "f16-1"


@dataclass(frozen=True)
class Snapshot:
    """One GGUF file, or the files to convert, as they are at one commit."""

    repository: str
    commit: str
    files: dict[str, str]
    """Each file's path, with the hash of its Git blob."""

    @property
    def gguf(self) -> str | None:
        return next((path for path in self.files if is_gguf_name(path)), None)

    @property
    def identity(self) -> str:
        digest = hashlib.sha256(jsonio.dumps(self.files, sort_keys=True)).hexdigest()
        return f"{'gguf' if self.gguf else _CONVERSION}:{digest[:32]}"


def in_float16(identity: str) -> str:
    """Name a converted model's float16 weights, also in a revision that ends with its identity."""
    return re.sub(rf"{_CONVERSION}(:\w+)$", rf"{_FLOAT16_CONVERSION}\1", identity)


def in_q8_0(identity: str) -> str:
    """Undo `in_float16`."""
    return identity.replace(f"{_FLOAT16_CONVERSION}:", f"{_CONVERSION}:")


def is_gguf_name(path: str) -> bool:
    return path.lower().endswith(".gguf")


def refuse_shard(path: str) -> None:
    if re.search(r"-\d{5}-of-\d{5}\.gguf$", path):
        raise InputError(
            f"{path} is one part of a split model. Join the parts with "
            "`llama-gguf-split --merge`, and give the path of the result."
        )


def look_up(name: str) -> Snapshot:
    """Find what `org/repo[/file.gguf]` holds now, or held last time if the Hub is unreachable."""
    from huggingface_hub import HfApi, errors
    from huggingface_hub.hf_api import RepoFile

    owner, repo, *inside = name.split("/")
    repository = f"{owner}/{repo}"
    api = HfApi()
    try:
        commit = str(api.model_info(repository, timeout=_METADATA_TIMEOUT).sha)
        tree = api.list_repo_tree(repository, revision=commit, recursive=True)
        blobs = {entry.path: entry.blob_id for entry in tree if isinstance(entry, RepoFile)}
    except Exception as error:  # the client's HTTP library, and so its errors, vary by version
        if known := recall(name):
            return known
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f'"{name}" is no file here, and the Hugging Face Hub shows no repository '
                f'"{repository}". Check the spelling; for a private or gated one, set HF_TOKEN.'
            ) from None
        raise InputError(
            f'cannot reach the Hugging Face Hub to look up "{repository}" ({one_line(error)}). '
            "Connect and try again, or give the path of a GGUF file."
        ) from None
    paths = _model_files(repository, "/".join(inside), sorted(blobs))
    snapshot = Snapshot(repository, commit, {path: blobs[path] for path in paths})
    for note in (name, f"{name}@{snapshot.identity}"):
        cache.remember(note, asdict(snapshot))
    return snapshot


def download(snapshot: Snapshot, path: str) -> Path:
    """Download a file to the Hub's own cache. One that is already there needs no connection."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(snapshot.repository, path, revision=snapshot.commit))
    except Exception as error:  # as in look_up
        raise InputError(
            f'cannot download {path} of "{snapshot.repository}" ({one_line(error)}). Check the '
            "connection and the disk, and run again; for a gated repository, set HF_TOKEN."
        ) from None


def recall(name: str) -> Snapshot | None:
    """Return the snapshot last seen for a model's name, or for `name@identity`."""
    try:
        return Snapshot(**cache.recall(name))
    except TypeError:
        return None


def _model_files(repository: str, wanted: str, paths: list[str]) -> list[str]:
    # An mmproj file is a vision model's projector, which cannot run alone.
    ggufs = [path for path in paths if is_gguf_name(path) and "mmproj" not in path.lower()]
    if wanted and wanted not in ggufs:
        raise InputError(f"{repository}: {unknown('GGUF file', wanted, ggufs)}")
    if ggufs:
        chosen = wanted or _default_gguf(repository, ggufs)
        refuse_shard(chosen)
        return [chosen]
    tensors = [path for path in paths if re.fullmatch(r"model[^/]*\.safetensors", path)]
    if not tensors or "config.json" not in paths:
        raise InputError(
            f"{repository} holds no model as GGUF or safetensors. "
            "Name a repository that has a GGUF file of it."
        )
    return [path for path in _DESCRIPTIONS if path in paths] + tensors


def _default_gguf(repository: str, ggufs: list[str]) -> str:
    for quantisation in _PREFERRED_QUANTISATIONS:
        matches = [path for path in ggufs if quantisation in path.lower()]
        if len(matches) == 1:
            return matches[0]
    raise InputError(
        f"{repository} holds several GGUF files: {listing(ggufs)}. "
        f"Name one, as in local/{repository}/{ggufs[0]}."
    )
