"""Reads two facts from a GGUF file's header. The `gguf` package takes seconds to parse it all."""

import mmap
import struct
from pathlib import Path

_MAX_HEADER_BYTES = 64 * 2**20
_UNQUANTISED = (0, 1, 32)  # the file types of float32, float16 and bfloat16


def is_quantised(gguf: Path) -> bool:
    file_type = _value(gguf, b"general.file_type")
    return file_type is not None and int.from_bytes(file_type, "little") not in _UNQUANTISED


def has_chat_template(gguf: Path) -> bool:
    return _value(gguf, b"tokenizer.chat_template") is not None


def _value(gguf: Path, name: bytes) -> bytes | None:
    """Return a field's first four bytes. It is stored as a length, a name, a type and a value."""
    key = struct.pack("<Q", len(name)) + name
    with gguf.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(key, 0, _MAX_HEADER_BYTES)
        return None if start < 0 else data[start + len(key) + 4 : start + len(key) + 8]
