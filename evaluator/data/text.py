"""Text files as people save them: any Unicode form or Windows code page, any line ending.

What comes out has no byte-order mark, and ends its lines with a line feed alone.
"""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.data.files import blocks, shown, warn_once
from evaluator.data.values import MAX_ROW_CHARACTERS, TOO_LARGE

MAX_TEXT_CHARACTERS = 4_000_000

# Given all that it knows, chardet takes short Western text for DOS and Mac code pages.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "cp950", "gb18030"),
)
_FIX = "Save the file as UTF-8 or, if it is a data file, name its encoding with `encoding`."


def read_text(path: str | Path, encoding: str | None = None, *, secret: bool = False) -> str:
    """Read a sweep, prompt or .env file. No message quotes the file, `secret` or not."""
    text = ""
    for piece in pieces(path, encoding):
        text += piece
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(
                f"{shown(path)}: longer than the limit of {MAX_TEXT_CHARACTERS:,} characters. "
                "Rows belong in a data file."
            )
    return text


def pieces(path: str | Path, encoding: str | None) -> Iterator[str]:
    """Yield the text of a file of any size, cut at arbitrary places."""
    decoder = codecs.getincrementaldecoder(encoding or "ascii")()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line, rest = 1, chain(blocks(path), [b""])
    for index, block in enumerate(rest):
        is_last = not block
        # Plain ASCII tells chardet nothing, so it is shown the first block with anything else.
        if not encoding and (not block.isascii() or (index == 0 and b"\0" in block)):
            following = next(rest)  # in case the block ends inside its only telling character
            block, is_last = block + following, not following
            encoding = _detected(block, path)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = newlines.decode(decoder.decode(block, is_last), is_last)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start]
                line += before.decode(encoding or "ascii", "replace").count("\n")
            raise InputError(
                f"{shown(path)}:{line}: this line is not valid {encoding}, so the file is damaged "
                f"or in another encoding. {_FIX}"
            ) from None
        if index == 0 and "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise InputError(
                f"{shown(path)}:{line}: this line has a NUL character, so the file is damaged or "
                "is not text. Remove the character, or save the file as UTF-8 text."
            )
        line += text.count("\n")
        yield text if index else text.lstrip("\ufeff")


def _detected(sample: bytes, path: str | Path) -> str:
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
            raise InputError(f"{shown(path)}:{line}: {TOO_LARGE}")
        if newline:
            yield "".join([*held, whole])
            line, length, held = line + piece.count("\n"), len(rest), []
        held.append(rest)
    if length:
        yield "".join(held)
