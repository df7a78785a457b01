"""Media outside messages: how a row refers to one, and how people are shown one."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from evaluator.core.messages import Medium, Message, base64_of

MEDIUM = "medium"  # the field of a reference that holds the digest
_DIGEST = re.compile(r"[0-9a-f]{32}")
_AS_TEXT = re.compile(
    rf"""['"]{MEDIUM}['"]: ?['"]{_DIGEST.pattern}|['"]bytes['"]: ?(None|null), ?['"]path['"]"""
    r"""|['"]path['"]: ?['"][^\n]*?['"], ?['"]bytes['"]: ?(None|null)"""
)


class StoredMedium(dict[str, Any]):
    """What a row holds in place of a cell's bytes. `open` and Pillow take it as a path.

    The path is no field of it, so keys and ids stay the same when the folder is moved.
    """

    def __init__(
        self, fields: Mapping[str, Any], path: Path, read: Callable[[], bytes] | None = None
    ) -> None:
        super().__init__(fields)
        self._path, self.read_bytes = path, read or path.read_bytes

    def __fspath__(self) -> str:
        return str(self._path)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredMedium, (dict(self), self._path)


def is_reference(value: Any) -> bool:
    """Say whether a value stands for bytes that the run folder keeps."""
    digest = value.get(MEDIUM) if isinstance(value, dict) else None
    if not isinstance(digest, str) or not value.keys() <= {MEDIUM, "name"}:
        return False
    return _DIGEST.fullmatch(digest) is not None


def is_dataset_file(value: Any) -> bool:
    """Say whether a value is an image or a sound as the `datasets` library keeps it."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def holds_medium(value: Any) -> bool:
    if isinstance(value, dict):
        return is_reference(value) or is_dataset_file(value) or holds_medium([*value.values()])
    return isinstance(value, list) and any(holds_medium(v) for v in value if type(v) is not str)


def shows_medium(text: str) -> bool:
    """Say whether a template has written a medium's cell into this text."""
    return _AS_TEXT.search(text) is not None


def media_of(messages: list[Message]) -> list[Medium]:
    return [each for message in messages if "media" in message for each in message["media"]]


def with_data(messages: list[Message], data: Callable[[Medium], str] = base64_of) -> list[Message]:
    """Return messages that need no file, since each medium has its `data`."""
    return [
        {**message, "media": [{**each, "data": data(each)} for each in message["media"]]}
        if "media" in message
        else message
        for message in messages
    ]


def readable_text(message: Mapping[str, Any]) -> str:
    """Return a message's text for people, with each medium named in its place."""
    text, start, pieces = message["content"], 0, []
    for medium in message.get("media", ()):
        size = f"{max(round(medium['bytes'] / 1000), 1):,} kB"
        pieces += [
            text[start : medium["at"]],
            f"[{medium['type']}, {size}: media/{medium['digest']}]",
        ]
        start = medium["at"]
    if not pieces:
        return str(text)
    return "\n".join(filter(None, (piece.strip("\n") for piece in [*pieces, text[start:]])))
