"""Text files as people save them: any Unicode form or Windows code page, any line ending.

What comes out has no byte-order mark, and ends its lines with a line feed alone.
"""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from evaluator.data.code_pages import likely_code_pages, preview
from evaluator.data.files import blocks, shown
from evaluator.data.values import MOST_ROW_CHARACTERS, TOO_LARGE
from evaluator.errors import InputError

MOST_TEXT_CHARACTERS = 4_000_000

_MARKS = {  # UTF-32 first: its little-endian mark begins like that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def read_text(path: str | Path, encoding: str | None = None, *, secret: bool = False) -> str:
    """A sweep, prompt or .env file. No message quotes a `secret` one."""
    text = ""
    for piece in pieces(path, encoding, secret=secret):
        text += piece
        if len(text) > MOST_TEXT_CHARACTERS:
            raise InputError(
                f"{shown(path)}: longer than the limit of {MOST_TEXT_CHARACTERS:,} characters. "
                "Rows belong in a data file."
            )
    return text


def pieces(path: str | Path, encoding: str | None, *, secret: bool = False) -> Iterator[str]:
    """The text of a file of any size, cut at arbitrary places."""
    rest = blocks(path)
    head = next(rest, b"")
    encoding = _unicode_form(head) or encoding
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line, all_ascii = 1, True
    for block in chain([head], rest, [b""]):
        held = decoder.getstate()[0]
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            block = held + block
            before = block[: getattr(error, "start", 0)].decode(encoding or "utf-8", "replace")
            where = f"{shown(path)}:{line + before.count(chr(10))}"
            if encoding or not all_ascii or _is_mostly_utf8(block):
                raise InputError(
                    f"{where}: this line is not valid {encoding or 'utf-8'}, so the file is "
                    "damaged or in another encoding. Retype the line, or save the file as UTF-8."
                ) from None
            encoding = _code_page(block, where, secret)
            decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block)
        if "\0" in text and block is head:
            line += text.count("\n", 0, text.index("\0"))
            raise InputError(
                f"{shown(path)}:{line}: this line has a NUL character, so the file is damaged or "
                "is not text. Remove the character, or save the file as UTF-8 text."
            )
        text = newlines.decode(text.lstrip("\ufeff") if block is head else text, final=not block)
        all_ascii = all_ascii and text.isascii()
        line += text.count("\n")
        yield text


def whole_lines(text: Iterable[str], path: str | Path) -> Iterator[str]:
    """The same text in pieces that each end a line, without that last line feed."""
    line, length = 1, 0
    held: list[str] = []
    for piece in text:
        whole, newline, rest = piece.rpartition("\n")
        length += piece.find("\n") if newline else len(piece)
        if length > MOST_ROW_CHARACTERS:
            raise InputError(f"{shown(path)}:{line}: {TOO_LARGE}")
        if newline:
            yield "".join([*held, whole])
            line, length, held = line + piece.count("\n"), len(rest), []
        held.append(rest)
    if length:
        yield "".join(held)


def _unicode_form(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" not in head:
        return None
    # Without a mark, the wide forms show by where ASCII puts its zero bytes.
    zeros = [head[offset::4].count(0) for offset in range(4)]
    for top, encoding in ((3, "utf-32-le"), (0, "utf-32-be")):
        if zeros[top] * 4 == len(head) and min(zeros[1:3]) * 8 > zeros[top]:
            return encoding
    if sum(zeros) * 50 < len(head):
        return None
    return "utf-16-le" if sum(zeros[1::2]) > sum(zeros[::2]) else "utf-16-be"


def _is_mostly_utf8(block: bytes) -> bool:
    text = block.decode(errors="replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken


def _code_page(block: bytes, where: str, secret: bool) -> str:
    likely = likely_code_pages(block)
    if len(likely) == 1:
        return likely[0]
    readings = ", ".join(f'"{preview(block, page)}" in {page}' for page in likely[:4])
    evidence = f": it reads {readings}" if readings and not secret else ""
    raise InputError(
        f"{where}: this is not UTF-8, and its code page is unclear{evidence}. Save the file as "
        "UTF-8 or, if it is a data file, name the right one, as in "
        f"`encoding: {next(iter(likely), 'cp1252')}`."
    )
