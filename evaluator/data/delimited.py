"""Rows from CSV and TSV. Cells stay as typed, and the layout is found from the first rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.data.files import error_at, warn_once
from evaluator.data.settings import FileData
from evaluator.data.tables import SAMPLE_ROWS, Record, filled, header_index, is_set_off, table_rows
from evaluator.data.text import lines
from evaluator.data.values import MAX_ROW_CHARACTERS, TOO_LARGE

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\ud800"  # no decoded text holds a lone surrogate
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1_000_000
_SNIFFED_CHARACTERS = 10_000  # the sniffer's time can grow with the square of this
_PROSE = re.compile(r"^\s|[.?!。？！]\s*$")
_OPEN_QUOTE = (
    "a quote in this row is not closed where its cell ends. Close it, and write a quote inside a "
    'quoted cell as "". If quotes are ordinary text in this file, set `quotes: false`.'
)


def delimited_rows(source: FileData, usual: str) -> Iterator[tuple[int, Row]]:
    """Read a table. `usual` is the delimiter that the file's name suggests."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head: list[str] = []
    size = 0
    for line in lines(source.file, source.encoding):
        head.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(head) > SAMPLE_ROWS // 10:
            break
    if head and head[0].startswith("```"):
        raise error_at(source.file, 1, "remove the ``` lines around the table.")
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    skipped = max(bool(hint), (source.header_row or 1) - 1)
    head[:skipped] = ["\n" for _ in head[:skipped]]  # emptied, so that line numbers stay
    stated = source.delimiter or (hint[1] if hint else None)
    delimiter = _NO_DELIMITER if stated == "none" else stated or _delimiter(head, source, usual)
    dialect = _dialect(head, source, delimiter)
    dialect.skipinitialspace = _is_spaced(_sample(head, source, delimiter), source)
    dialect.strict = True
    return table_rows(
        _records(lines(source.file, source.encoding), dialect, source, skipped), source
    )


def _delimiter(head: list[str], source: FileData, usual: str) -> str:
    """Let the sniffer choose among the delimiters that give the table its header."""
    # Offered all four, it often takes one that is only common inside the cells or a title.
    headers = {
        d: found for d in _DELIMITERS if (found := _header(_sample(head, source, d), source))
    }
    possible = [d for d, found in headers.items() if found == min(headers.values())]
    if usual == "\t" and (usual in possible or not possible):
        return usual
    if not possible:
        return _NO_DELIMITER  # one column, whose cells may hold bare commas
    delimiter = possible[0]
    if len(possible) > 1:
        with suppress(csv.Error):
            sample = "".join(head)[:_SNIFFED_CHARACTERS]
            delimiter = csv.Sniffer().sniff(sample, "".join(possible)).delimiter
        warn_once(source.file, f"cells were split at {delimiter!r}. If wrong, set `delimiter`.")
    return delimiter


def _header(sample: list[Record], source: FileData) -> tuple[bool, int, float] | None:
    """Find a header of several cells, and rank it: the least is the likeliest.

    The rank is whether most rows have another width, its line, and the share of such rows.
    """
    start = header_index(sample, source)
    if not sample or len(sample[start][1]) < 2:
        return None
    (line, header), rows = sample[start], sample[start + 1 :]
    width = len(header)
    misfits = sum(len(cells) < width or any(cells[width:]) for _, cells in rows) / max(len(rows), 1)
    if start > 0 and len(sample[start - 1][1]) == 1 and not is_set_off(sample, start):
        # The line above is a title, or else the header of one column whose cells hold commas.
        if misfits > 0.2 or any(map(_PROSE.search, header)):
            return None
        if start == 1 and sample[0][1][0].isidentifier():
            problem = "this is either a title or the header of a single column."
            fix = f"Set `header_row: {line}` if it is a title, or `delimiter: none`."
            raise error_at(source.file, line - 1, f"{problem} {fix}")
    return misfits > 0.5, line, misfits


def _is_spaced(sample: list[Record], source: FileData) -> bool:
    """Say whether the table is typed as `a, b, c`, in its rows as well as its header."""
    table = [cells[1:] for _, cells in sample[header_index(sample, source) :]]
    if source.columns or not table or not table[0]:
        return False
    starts = [cell[0] for cells in table[1:] for cell in cells if cell]
    return all(name.startswith(" ") for name in table[0]) and 2 * starts.count(" ") >= len(starts)


def _dialect(head: list[str], source: FileData, delimiter: str) -> csv.Dialect:
    quotes = source.quotes is not False
    if source.quotes is None and delimiter == "\t":
        # Spreadsheets quote the cells of a TSV file; scripts mostly do not.
        try:
            list(csv.reader(head, delimiter=delimiter, strict=True))
        except csv.Error as error:
            is_cut = "end of data" in str(error) and sum(map(len, head)) > _SAMPLE_CHARACTERS
            quotes = is_cut or len({line.count("\t") for line in head if line.strip()}) > 1
    dialect = csv.excel()
    dialect.delimiter = delimiter
    dialect.quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return dialect


def _sample(head: list[str], source: FileData, delimiter: str) -> list[Record]:
    sample: list[Record] = []
    with suppress(InputError):  # reported when the rows are read, if this delimiter is the one
        records = _records(head, _dialect(head, source, delimiter), source)
        sample.extend(islice(filled(records, source), SAMPLE_ROWS))
    return sample


def _records(
    text: Iterable[str], dialect: csv.Dialect, source: FileData, skipped: int = 0
) -> Iterator[Record]:
    start, size = skipped + 1, 0

    def measured() -> Iterator[str]:
        nonlocal size
        for line in islice(text, skipped, None):
            size += len(line)
            if size > MAX_ROW_CHARACTERS:
                raise error_at(source.file, start, f"{TOO_LARGE} Is a quote open?")
            yield line

    reader = csv.reader(measured(), dialect)
    try:
        for cells in reader:
            yield start, cells
            start, size = skipped + reader.line_num + 1, 0
    except csv.Error:
        raise error_at(source.file, start, _OPEN_QUOTE) from None
