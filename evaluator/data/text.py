"""Text files as people save them: any Unicode form or Windows code page, any line ending.

What comes out has no byte-order mark, and ends its lines with a line feed alone.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.data.files import blocks, error_at, shown, warn_once
from evaluator.data.values import MAX_ROW_CHARACTERS, TOO_LARGE

MAX_TEXT_CHARACTERS = 4_000_000

# Given all that it knows, chardet takes short Western text for DOS and Mac code pages.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "cp950", "gb18030"),
)
_ASCII_LINE = re.compile(rb"(?<=\n)[^\0\n\x80-\xff]*\n")
_FIX = "Save the file as UTF-8 or, if it is a data file, name its encoding with `encoding`."


def read_text(path: str | Path) -> str:
    """Read a sweep, prompt or .env file. No message quotes the file."""
    text = ""
    for piece in pieces(path, None):
        text += piece
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"{shown(path)}: longer than the limit of {MAX_TEXT_CHARACTERS:,} characters. "
                "Rows belong in a data file."
            )
    return text


def pieces(path: str | Path, encoding: str | None) -> Iterator[str]:
    """Yield the text of a file of any size, cut at arbitrary places."""
    encoding = encoding or _detected(path)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for index, block in enumerate(chain(blocks(path), [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(encoding, "replace").count("\n")
            problem = f"this line is not valid {encoding}: it is damaged or in another encoding."
            raise error_at(path, line, f"{problem} {_FIX}") from None
        if index == 0 and "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise error_at(
                path, line, "this line has a NUL character. Remove it, or save as UTF-8."
            )
        line += text.count("\n")
        yield text if index else text.lstrip("\ufeff")


def _detected(path: str | Path) -> str:
    # Lines of plain ASCII only make every file look English, so chardet is shown the others,
    # after the first line: without any English, it misjudges a few Western words.
    telling = dropwhile(lambda block: block.isascii() and b"\0" not in block, blocks(path))
    if not (sample := _ASCII_LINE.sub(b"", b"".join(islice(telling, 2)))):
        return "utf-8"
    import chardet  # slow to import, and most sweep files do not need it

    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    encoding = codecs.lookup(found["encoding"] or "utf-8").name
    if not encoding.startswith("utf-8"):
        warn_once(path, f"read as {encoding}, which may be wrong. {_FIX}")
    return encoding


def whole_lines(text: Iterable[str], path: str | Path) -> Iterator[str]:
    """The same text in pieces that each end a line, without that last line feed."""
    line, length = 1, 0
    held: list[str] = []
    for piece in text:
        whole, newline, rest = piece.rpartition("\n")
        length += piece.find("\n") if newline else len(piece)
        if length > MAX_ROW_CHARACTERS:
            raise error_at(path, line, TOO_LARGE)
        if newline:
            yield "".join([*held, whole])
            line, length, held = line + piece.count("\n"), len(rest), []
        held.append(rest)
    if length:
        yield "".join(held)
