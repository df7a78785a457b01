"""Rows from CSV and TSV. Cells stay as typed, and the layout is found from the first rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from evaluator.data.files import shown
from evaluator.data.settings import FileData
from evaluator.data.tables import SAMPLE_ROWS, Record, filled, header_index, is_set_off, table_rows
from evaluator.data.text import pieces, whole_lines
from evaluator.data.values import MOST_ROW_CHARACTERS, TOO_LARGE
from evaluator.errors import InputError
from evaluator.rows import Row

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\ud800"  # no decoded text holds a lone surrogate
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1_000_000
_PROSE = re.compile(r"^\s|[.?!。？！]\s*$")


class _Layout(NamedTuple):
    delimiter: str
    quotes: bool = True
    spaced: bool = False  # typed as `a, b, c`


class _Fit(NamedTuple):
    """How well a layout explains the first rows. The least is the best."""

    is_poor: bool
    header_line: int
    misfits: float  # the share of rows that are not as wide as the header
    layout: _Layout


def delimited_rows(source: FileData, usual: str) -> Iterator[tuple[int, Row]]:
    """`usual` is the delimiter that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    head: list[str] = []
    size = 0
    for line in _lines(source):
        head.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(head) > SAMPLE_ROWS // 10:
            break
    if head and head[0].startswith("```"):
        raise InputError(f"{shown(source.file)}:1: remove the ``` lines around the table.")
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    skipped = max(bool(hint), (source.header_row or 1) - 1)
    stated = source.delimiter or (hint[1] if hint else None)
    if stated == "none":
        layout = _Layout(_NO_DELIMITER, source.quotes is not False)
    else:
        layout = _layout(head, skipped, source, stated, usual)
    return table_rows(_records(_lines(source), skipped, layout, source), source)


def _lines(source: FileData) -> Iterator[str]:
    for chunk in whole_lines(pieces(source.file, source.encoding), source.file):
        for line in chunk.split("\n"):
            yield line + "\n"


def _layout(
    head: list[str], skipped: int, source: FileData, stated: str | None, usual: str
) -> _Layout:
    fits = sorted(
        fit
        for delimiter in stated or _DELIMITERS
        if (fit := _fit(head, skipped, source, delimiter, is_stated=bool(stated)))
    )
    best = [fit.layout for fit in fits if fit[:3] == fits[0][:3]]
    if not best:
        # Nothing splits the header: one column, whose cells may hold bare commas.
        delimiter = stated or (usual if usual == "\t" else _NO_DELIMITER)
        return _layout_for(head, skipped, source, delimiter)
    if len(best) > 1 and not fits[0].is_poor and usual != "\t":
        first, second = (repr(layout.delimiter).replace("'", '"') for layout in best[:2])
        raise InputError(
            f"{shown(source.file)}:{fits[0].header_line}: both {first} and {second} split every "
            f"row evenly. Say which separates the cells, as in `delimiter: {second}`."
        )
    return next((layout for layout in best if layout.delimiter == usual), best[0])


def _layout_for(head: list[str], skipped: int, source: FileData, delimiter: str) -> _Layout:
    if source.quotes is not None or delimiter != "\t":
        return _Layout(delimiter, source.quotes is not False)
    # Spreadsheets quote the cells of a TSV file; scripts mostly do not.
    try:
        for _ in csv.reader(head[skipped:], delimiter=delimiter, strict=True):
            pass
    except csv.Error as error:
        is_cut = "end of data" in str(error) and sum(map(len, head)) > _SAMPLE_CHARACTERS
        tabs = {line.count("\t") for line in head[skipped:] if line.strip()}
        return _Layout(delimiter, quotes=is_cut or len(tabs) > 1)
    return _Layout(delimiter)


def _fit(
    head: list[str], skipped: int, source: FileData, delimiter: str, *, is_stated: bool
) -> _Fit | None:
    layout = _layout_for(head, skipped, source, delimiter)
    sample: list[Record] = []
    with suppress(InputError):  # reported when the rows are read, if this layout is the one
        records = filled(_records(head, skipped, layout, source, strict=False), source)
        sample.extend(islice(records, SAMPLE_ROWS))
    if not sample:
        return None
    start = header_index(sample, source)
    (line, header), rows = sample[start], sample[start + 1 :]
    if len(header) < 2:
        return None
    misfits = sum(not _fits(cells, len(header)) for _, cells in rows) / max(len(rows), 1)
    is_under_bare_line = start > 0 and len(sample[start - 1][1]) == 1
    if is_under_bare_line and not is_stated and not is_set_off(sample, start):
        # A title above a table, or the header of one column whose cells hold commas?
        if misfits > 0.2 or any(map(_PROSE.search, header)):
            return None
        if start == 1 and sample[0][1][0].isidentifier():
            raise InputError(
                f"{shown(source.file)}:{line - 1}: this is either a title or the header of a "
                f"single column. Set `header_row: {line}` if it is a title, or `delimiter: none`."
            )
    spaced = not source.columns and all(cell.startswith(" ") for cell in header[1:])
    # A padded header alone does not make the spaces in cells meaningless.
    starts = [cell[0] for _, cells in rows for cell in cells[1:] if cell]
    spaced = spaced and 2 * starts.count(" ") >= len(starts)
    return _Fit(misfits > 0.5, line, misfits, layout._replace(spaced=spaced))


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not any(cells[width:])


def _records(
    lines: Iterable[str], skipped: int, layout: _Layout, source: FileData, *, strict: bool = True
) -> Iterator[Record]:
    start, size = skipped + 1, 0

    def measured() -> Iterator[str]:
        nonlocal size
        for line in islice(lines, skipped, None):
            size += len(line)
            if size > MOST_ROW_CHARACTERS:
                raise InputError(f"{shown(source.file)}:{start}: {TOO_LARGE} Is a quote open?")
            yield line

    reader = csv.reader(
        measured(),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if layout.quotes else csv.QUOTE_NONE,
        skipinitialspace=layout.spaced,
        strict=strict,
    )
    try:
        for cells in reader:
            yield start, cells
            start, size = skipped + reader.line_num + 1, 0
    except csv.Error:
        raise InputError(
            f"{shown(source.file)}:{start}: a quote in this row is not closed where its cell ends. "
            'Close it, and write a quote inside a quoted cell as "". If quotes are ordinary text '
            "in this file, set `quotes: false`."
        ) from None
