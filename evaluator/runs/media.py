"""A task's media: which stored file each path, data URL or cell of its prompts stands for.

They are read while a run is drafted from the user's files. From then on only the index is used,
which the folder keeps, so a run needs none of its sources and no reply can name a file.
"""

import base64
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote_to_bytes

from evaluator.core import jsonio
from evaluator.core.errors import InputError
from evaluator.core.key import fingerprint
from evaluator.core.media import MEDIUM, holds_medium, is_dataset_file, is_reference, shows_medium
from evaluator.core.messages import Medium
from evaluator.core.rows import Row
from evaluator.core.templates import placeholder
from evaluator.data.files import opened
from evaluator.data.media_types import BadMedium, check_size, measure
from evaluator.data.settings import FileData, HubData
from evaluator.store.items import ItemStore
from evaluator.store.media import MediaStore, digest_of
from evaluator.sweep.settings import Task
from evaluator.trial.content import MediumError, MediumPart

# A file that changed this lately could change again, and keep its times.
_CLOCK_STEP_NS = 2 * 10**9
_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_DATA_URL = re.compile(r"data:(image/|audio/|application/pdf)[^,]*;base64,")
_URL_FIELDS = ("url", "file_data")
# The first character of a key in the index: a path of the data or of the examples, or no path.
_DATA, _EXAMPLES, _BYTES = "d", "e", "b"


class _Entry(NamedTuple):
    digest: str
    type: str
    bytes: int
    tokens: int
    stamp: str | None = None  # of its source file: while that is the same, so are the bytes


class TaskMedia:
    """Finds the media of one task's prompts."""

    def __init__(
        self, task: Task, store: ItemStore, name: str | None, sweep_folder: Path | None
    ) -> None:
        """`name` is that of the stored index. Only with a `sweep_folder` are sources read."""
        self._store, self._indexes, self.name = store.media, store.media_indexes, name
        self._index: dict[str, _Entry] = {}
        self._used: dict[str, _Entry] = {}
        self._is_reading = sweep_folder is not None
        if sweep_folder is None:
            self._index = self._load()
            return
        examples = task.examples and task.examples.data
        self._folders = {
            _DATA: _folders_of([task.data, task.join], sweep_folder),
            _EXAMPLES: _folders_of([examples, task.data], sweep_folder),
        }
        self._is_pinned = isinstance(task.data, HubData)
        with suppress(InputError):  # then every source is read again
            self._index = {k: e for k, e in self._load().items() if self._is_current(k, e)}

    def __len__(self) -> int:
        return len(self._index)

    def fingerprint(self, of_prompts: str) -> str:
        """Add to a fingerprint the media that its paths stand for."""
        entries = {key: entry[:4] for key, entry in self._index.items()}
        return fingerprint(of_prompts, entries) if entries else of_prompts

    def keep_used(self) -> None:
        """Forget the media that no prompt has asked for. Call it once all are rendered."""
        if self._is_reading:
            self._index = self._used

    def finish(self) -> None:
        """Read no more sources, and give the index its name."""
        if self._is_reading:
            entries = {key: tuple(entry) for key, entry in self._index.items()}
            self.name = (
                self._indexes.add(jsonio.dumps(entries, sort_keys=True)) if entries else None
            )
        self._is_reading, self._used = False, {}

    def find(self, part: MediumPart, at: int) -> Medium:
        value = part.value["path"] if is_dataset_file(part.value) else part.value
        try:
            key = _key(value, part.is_example)
            entry = self._index.get(key) or self._read(key, value)
            kind = _kind(entry.type)
            if part.kind not in (kind, "file"):
                raise BadMedium(f"is {entry.type}. Send it as `{kind}`, or replace it.")
        except BadMedium as error:
            raise MediumError(f"has the {part.kind} {_shown(value)}, which {error}") from None
        except InputError as error:
            raise MediumError(f"cannot read its {part.kind}: {error}") from None
        if self._is_reading:
            self._index[key] = self._used[key] = entry
        return {
            "kind": kind,
            "type": entry.type,
            "digest": entry.digest,
            "at": at,
            "bytes": entry.bytes,
            "tokens": entry.tokens,
            "path": self._store.path(entry.digest),
        }

    def _load(self) -> dict[str, _Entry]:
        stored = jsonio.loads(self._indexes.read(self.name)) if self.name else {}
        index = {key: _Entry(*fields) for key, fields in stored.items()}
        # A folder may come from anyone, and a digest becomes part of a path.
        return {key: entry for key, entry in index.items() if is_reference({MEDIUM: entry.digest})}

    def _is_current(self, key: str, entry: _Entry) -> bool:
        if not self._store.has(entry.digest, entry.bytes):
            return False
        if key[0] == _BYTES:
            return True
        file = self._file(key)
        try:
            return entry.stamp is not None and entry.stamp == _stamp(file.stat())
        except OSError:
            # The Hub's rows stay as first seen, also once its cache is emptied.
            return self._is_pinned and Path(key[1:]).is_absolute()

    def _read(self, key: str, value: Any) -> _Entry:
        if not self._is_reading:
            raise BadMedium("was not there when the run started. Take it from the row alone.")
        source = stamp = None
        if is_reference(value):
            data = self._store.read(value[MEDIUM])
        elif key[0] == _BYTES:
            data = _decoded(value)
        else:
            source = str(self._file(key).absolute())
            if os.path.exists(source) and not os.path.isfile(source):  # noqa: PTH110, PTH113
                raise BadMedium("is a folder or a device. Name a file.")
            with opened(source) as file:
                status = os.fstat(file.fileno())
                check_size(status.st_size)
                stamp, data = _stamp(status), file.read()
        found, tokens = measure(data)
        return _Entry(self._store.add(data, source), found, len(data), tokens, stamp)

    def _file(self, key: str) -> Path:
        files = [folder / os.path.expanduser(key[1:]) for folder in self._folders[key[0]]]  # noqa: PTH111
        return next(filter(os.path.exists, files), files[0])


def has_parts(task: Task) -> bool:
    """Say whether a prompt or a judge has a message that is written as a list of parts."""
    return any(
        isinstance(each, dict) and isinstance(each["content"], list) for each in _turns(task)
    )


def may_send_media(task: Task) -> bool:
    """A column of messages may hold parts too."""
    return has_parts(task) or any(isinstance(each, str) for each in _turns(task))


def _turns(task: Task) -> Iterator[Any]:
    prompts: list[Any] = [each.model_dump() for each in task.prompts.values()]
    prompts += [getattr(each, "prompt", None) for each in task.scorers.values()]
    for prompt in (each for each in prompts if isinstance(each, dict)):
        for step in prompt.get("steps") or [prompt]:
            yield from step.get("messages") or ()
            yield from (each for each in step.get("turns") or () if isinstance(each, dict))


def without_data_urls(value: Any, store: MediaStore, *, anywhere: bool, field: str = "") -> Any:
    """Put references in place of data URLs: all of them, or only those in messages' parts."""
    if isinstance(value, list):
        return [without_data_urls(each, store, anywhere=anywhere) for each in value]
    if isinstance(value, dict) and not is_reference(value):
        return {
            name: without_data_urls(each, store, anywhere=anywhere, field=name)
            for name, each in value.items()
        }
    if isinstance(value, str) and (anywhere or field in _URL_FIELDS) and _DATA_URL.match(value):
        with suppress(BadMedium):  # the prompt that uses it will say so
            return store.reference(_decoded(value))
    return value


def _decoded(url: str) -> bytes:
    head, _, body = url.partition(",")
    try:
        data = unquote_to_bytes(body)
        return base64.b64decode(data + b"==") if head.endswith(";base64") else data
    except ValueError:
        raise BadMedium("is not valid Base64. Encode the file again.") from None


def refuse_as_text(row: Row, texts: Iterable[str]) -> None:
    """Raise if a template has written one of the row's media into a text."""
    if any(map(shows_medium, texts)):
        column = next((name for name, value in row.items() if holds_medium(value)), "image")
        raise MediumError(
            f'uses a medium, such as the column "{column}", as text. Give it a part of its own in '
            f"a message: content: [{{image: '{placeholder(column)}'}}, {{text: ...}}]. A sound "
            "goes in `audio`, and a PDF in `file`."
        )


def _key(value: Any, is_example: bool) -> str:
    if is_reference(value):
        return f"{_BYTES}{value[MEDIUM]}"
    if not isinstance(value, str) or "\0" in value:
        raise BadMedium("is no path, data URL or column of images, sounds or bytes. Use one.")
    if value.startswith("data:"):
        return _BYTES + digest_of(value.encode(errors="replace"))
    if _URL.match(value):
        raise BadMedium(
            "is a URL. A call is known by the bytes that it sends, so download the file, for "
            "example in the task's `prepare`, and give its path."
        )
    if len(value) > 1000:
        raise BadMedium('is too long for a path. Before Base64, write "data:;base64,".')
    return (_EXAMPLES if is_example else _DATA) + value


def _kind(media_type: str) -> Literal["image", "file", "audio"]:
    if media_type.startswith("image/"):
        return "image"
    return "audio" if media_type.startswith("audio/") else "file"


def _shown(value: Any) -> str:
    if is_reference(value):
        return f'"{value["name"]}"' if value.get("name") else "of this row"

    text = re.sub(r"(?<=://)[^/]*@|\?.*", "", str(value))  # a URL may hold a secret
    return f'"{text}"' if len(text) <= 100 else f'"{text[:40]}…"'


def _stamp(status: os.stat_result) -> str | None:
    if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _CLOCK_STEP_NS:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _folders_of(sources: list[Any], sweep_folder: Path) -> list[Path]:
    paths = [Path(each.file) for each in sources if isinstance(each, FileData)]
    return [*(path if path.is_dir() else path.parent for path in paths), sweep_folder]
