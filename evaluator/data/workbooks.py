"""Rows from an Excel workbook, each cell as the text that the sheet shows for it.

Dates are ISO and numbers keep all their digits, since how those are shown varies by machine.
"""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from evaluator.data.files import check_expansion, opened, shown
from evaluator.data.settings import FileData
from evaluator.data.tables import SAMPLE_ROWS, Record, table_rows
from evaluator.errors import InputError, listing, unknown
from evaluator.rows import Row, fold

_DAMAGE = (zipfile.BadZipFile, zlib.error, SyntaxError, LookupError, TypeError, ValueError)
_FIXED = re.compile(r"(0+)(?:\.(0+))?(%?)")


def workbook_rows(source: FileData) -> Iterator[tuple[int, Row]]:
    with opened(source.file) as file:
        try:
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            check_expansion(source.file, Path(source.file).stat().st_size, unpacked)
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                yield from table_rows(_records(_sheet(book, source)), source, ragged=True)
        except InputError:
            raise
        except _DAMAGE:
            raise InputError(
                f"{shown(source.file)}: not a workbook that can be read. Save it again as .xlsx "
                "with no password, or as CSV."
            ) from None


def _sheet(book: Any, source: FileData) -> Any:
    names = [sheet.title for sheet in book.worksheets]
    if source.sheet is not None:
        for name in names:
            if fold(name) == fold(source.sheet):
                return book[name]
        raise InputError(f"{shown(source.file)}: {unknown('sheet', source.sheet, names)}")
    used = [
        name
        for name in names
        if book[name].sheet_state == "visible"
        and any(any(cells) for _, cells in islice(_records(book[name]), SAMPLE_ROWS))
    ]
    if len(used) > 1:
        raise InputError(
            f"{shown(source.file)}: several sheets hold data: {listing(used)}. "
            f"Choose one, as in `sheet: {used[0]}`."
        )
    return book[(used or names)[0]]


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case str(text):
            return unescape(text).replace("\r\n", "\n")
        case bool(truth):
            return "TRUE" if truth else "FALSE"
        case int(number) | float(number):
            return _number(number, cell.number_format or "")
        case datetime.datetime() as moment if moment.time() == datetime.time():
            return moment.date().isoformat()
        case datetime.date() | datetime.time() as moment:
            return moment.isoformat()
        case other:
            return str(other)


def _number(number: float, style: str) -> str:
    """Zeros and percent signs that the cell's format adds are kept; nothing is rounded away."""
    fixed = _FIXED.fullmatch(style)
    whole, decimals, percent = fixed.groups("") if fixed else ("", "", "")
    exact = Decimal(number if isinstance(number, int) else f"{number:.15g}")  # as Excel holds it
    exact = (exact * 100 if percent else exact).normalize()
    before, _, after = f"{exact:f}".partition(".")
    after = after.ljust(len(decimals), "0")
    return before.zfill(len(whole)) + (f".{after}" if after else "") + percent
