"""CSV that a spreadsheet shows and does not obey: no text becomes a formula."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

_FORMULA = re.compile(r"[\t\r]|[\s\x00\ufeff]*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-](?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def write_csv(file: IO[bytes], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # All text is quoted, so a program that splits at semicolons or tabs finds no new cell in it.
    text = codecs.getwriter("utf-8")(file, "backslashreplace")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_harmless, header))
    writer.writerows(map(_harmless, row) for row in rows)


def _harmless(cell: Any) -> Any:
    is_formula = type(cell) is str and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
