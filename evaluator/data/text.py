"""Text files as people save them: any Unicode form or Windows code page, any line ending.

What comes out has no byte-order mark, and ends its lines with a line feed alone.
"""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.data.files import check_expansion, error_at, relative, unpacked, warn_once
from evaluator.data.values import MAX_ROW_CHARACTERS, TOO_LARGE

MAX_TEXT_CHARACTERS = 4_000_000

# Given all that it knows, chardet takes short Western text for DOS and Mac code pages.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "cp950", "gb18030"),
)
_ASCII_LINE = re.compile(rb"(?<=\n)[^\0\n\x80-\xff]*\n")
_BLOCK = 1 << 18
_NUL = "this line has a NUL character. Remove it, or save as UTF-8."
_FIX = "Save the file as UTF-8 or, if it is a data file, name its encoding with `encoding`."


def read_text(path: str | Path) -> str:
    """Read a sweep, prompt or .env file. No message quotes the file."""
    text = take(lines(path, None), MAX_TEXT_CHARACTERS + 1)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"{relative(path)}: longer than the limit of {MAX_TEXT_CHARACTERS:,} characters. "
            "Rows belong in a data file."
        )
    return text


def lines(path: str | Path, encoding: str | None, *, cut: bool = False) -> Iterator[str]:
    """Yield the lines of a file of any size. With `cut`, a long one comes in pieces."""
    encoding, number, size = encoding or _detected(path), 1, 0
    with unpacked(path) as file, io.TextIOWrapper(file, encoding) as text:
        packed, longest = Path(path).stat().st_size, _BLOCK if cut else MAX_ROW_CHARACTERS + 2
        try:
            while line := text.readline(longest):
                if len(line) > MAX_ROW_CHARACTERS + 1:
                    raise error_at(path, number, TOO_LARGE)
                if size < _BLOCK and "\0" in line:
                    raise error_at(path, number, _NUL)
                yield line if size else line.lstrip("\ufeff")
                number, size = number + (line[-1] == "\n"), size + len(line)
                if size > packed:
                    check_expansion(path, packed, size)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                number += error.object[: error.start].decode(encoding, "replace").count("\n")
            problem = f"this line is not valid {encoding}: it is damaged or in another encoding."
            raise error_at(path, number, f"{problem} {_FIX}") from None


def take(text: Iterator[str], characters: int) -> str:
    """Join the next lines, until they have so many characters or none is left."""
    joined = io.StringIO()
    while joined.tell() < characters and (line := next(text, None)) is not None:
        joined.write(line)
    return joined.getvalue()


def _detected(path: str | Path) -> str:
    # Lines of plain ASCII only make every file look English, so chardet is shown the others,
    # after the first line: without any English, it misjudges a few Western words.
    with unpacked(path) as file:
        while (block := file.read(_BLOCK)) and block.isascii() and b"\0" not in block:
            check_expansion(path, Path(path).stat().st_size, file.tell())
        sample = _ASCII_LINE.sub(b"", block + file.read(_BLOCK))
    if not sample:
        return "utf-8"
    import chardet  # slow to import, and most sweep files do not need it

    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    encoding = codecs.lookup(found["encoding"] or "utf-8").name
    if not encoding.startswith("utf-8"):
        warn_once(path, f"read as {encoding}, which may be wrong. {_FIX}")
    return encoding
