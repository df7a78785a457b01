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

from evaluator.core.errors import InputError, listing, unknown
from evaluator.core.rows import Row, fold
from evaluator.data.files import check_expansion, opened, relative, warn_once
from evaluator.data.settings import FileData
from evaluator.data.tables import SAMPLE_ROWS, Record, filled, header_index, table_rows

MAX_SHEET_ROWS = 1_048_576  # as in Excel
MAX_EMPTY_CELLS = 100_000_000  # a few seconds: openpyxl fills each row up to its last styled cell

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
                records = _records(_sheet(book, source), source)
                yield from table_rows(records, source, ragged=True)
        except InputError:
            raise
        except _DAMAGE:
            raise InputError(
                f"{relative(source.file)}: not a workbook that can be read. Save it again as .xlsx "
                "with no password, or as CSV."
            ) from None


def _sheet(book: Any, source: FileData) -> Any:
    names = [sheet.title for sheet in book.worksheets]
    if source.sheet is not None:
        for name in names:
            if fold(name) == fold(source.sheet):
                return book[name]
        raise InputError(f"{relative(source.file)}: {unknown('sheet', source.sheet, names)}")
    visible = [name for name in names if book[name].sheet_state == "visible"]
    widths = {name: _table_width(book[name], source) for name in visible}
    used = [name for name in visible if widths[name] is not None]
    # A note has no columns or, if its first line is one word, seems to have one.
    tables = [name for name in used if (widths[name] or 0) > 1]
    tables = tables or [name for name in used if widths[name]] or used
    if len(tables) > 1:
        raise InputError(
            f"{relative(source.file)}: several sheets hold data: {listing(tables)}. "
            f"Choose one, as in `sheet: {tables[0]}`."
        )
    if len(used) > 1:
        warn_once(source.file, f'read the sheet "{tables[0]}". To read another, set `sheet`.')
    return book[(tables or names)[0]]


def _table_width(sheet: Any, source: FileData) -> int | None:
    """Count the columns of the table at the top of a sheet. None means that the top is empty."""
    top = [record for record in islice(_records(sheet, source), SAMPLE_ROWS) if any(record[1])]
    sample = list(filled(top, source))
    start = header_index(sample, source)
    if len(sample) < start + 2:
        return 0 if top else None
    names = [cell for cell in sample[start][1] if cell.strip()]
    return len(names) if len(names) > 1 else int(len(names[0].split()) == 1)


def _records(sheet: Any, source: FileData) -> Iterator[Record]:
    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
    empty = 0
    for number, cells in enumerate(sheet.iter_rows(), 1):
        columns = [cell.column for cell in cells if cell.value is not None]
        empty += len(cells) - len(columns)
        if number > MAX_SHEET_ROWS or empty > MAX_EMPTY_CELLS:
            raise InputError(
                f'{relative(source.file)}, row {number}: the sheet "{sheet.title}" goes beyond the '
                f"limit of {MAX_SHEET_ROWS:,} rows or {MAX_EMPTY_CELLS:,} empty cells. Delete "
                "the rows and columns around the table, or save it as CSV."
            )
        yield number, [_text(cell) for cell in cells[: max(columns, default=0)]]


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
