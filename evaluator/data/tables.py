"""A header and rows from a grid of text, by the same rules for text files and workbooks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeAlias

from evaluator.core.errors import InputError
from evaluator.core.rows import Row, fold
from evaluator.data.files import relative, warn_once
from evaluator.data.settings import FileData

Record: TypeAlias = tuple[int, list[str]]  # the line or sheet row where it starts; its cells

SAMPLE_ROWS = 200

_NAME = re.compile(r"\s*\w+\s*")
# A sentence, a number or a sum, none of which names a column.
_VALUE = re.compile(r".*\w{4}[.?!]|.*[?。？！]|\S+(\s+\S+){4,}|\d[\d\W]*", re.DOTALL)


def filled(records: Iterable[Record], source: FileData) -> Iterator[Record]:
    """Yield the records that hold something, from the stated header on."""
    first = source.header_row or 1
    return (record for record in records if record[0] >= first and any(map(str.strip, record[1])))


def header_index(sample: Sequence[Record], source: FileData) -> int:
    """Count the titles: records narrower than the table, and of one cell or set off by a gap."""
    if source.header_row or source.columns:
        return 0
    widths = Counter(_width(cells) for _, cells in sample)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    index = 0
    for at, (_, cells) in enumerate(sample[:-1]):
        if _width(cells) >= usual:
            break
        is_lone = sum(bool(cell.strip()) for cell in cells) == 1
        if is_set_off(sample, at + 1):
            index = at + 1
        elif is_lone and at == index:
            if _heads_values(cells, sample[at + 1][1]):
                break
            index = at + 1
    if usual == 1 and not _NAME.fullmatch(sample[0][1][0]):
        # Width says nothing about one column: its header is a bare name after a gap.
        named = (at for at in range(1, len(sample))[:5] if _NAME.fullmatch(sample[at][1][0]))
        return next((at for at in named if is_set_off(sample, at)), 0)
    return index


def _heads_values(cells: list[str], below: list[str]) -> bool:
    """Say whether a lone cell is a header, as in `question,,` above rows with unnamed notes."""
    name, value = cells[0], below[0].strip()[-200:]
    # A short phrase could also name a column, but a title starts with a capital.
    is_value = _VALUE.fullmatch(value) or (name.islower() and " " in value)
    return bool(_NAME.fullmatch(name) and is_value)


def is_set_off(sample: Sequence[Record], index: int) -> bool:
    """Say whether an empty row or a comment comes before that record."""
    number, cells = sample[index - 1]
    return cells[0].startswith("# ") or sample[index][0] > number + 1 + "".join(cells).count("\n")


def table_rows(
    records: Iterable[Record], source: FileData, *, ragged: bool = False
) -> Iterator[tuple[int, Row]]:
    """Yield the rows under the header. A `ragged` grid, as a sheet is, may end rows early."""
    records = filled(records, source)
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        return
    start = header_index(sample, source)
    if start == 1 and _NAME.fullmatch(sample[0][1][0]) and not is_set_off(sample, 1):
        line = sample[0][0]
        warn_once(source.file, f"took row {line} for a title. If not, set `header_row: {line}`.")
    header_line, header = (0, source.columns) if source.columns else sample[start]
    names = _names(header, f"{relative(source.file)}:{header_line or 1}")
    named = [(index, name) for index, name in enumerate(names) if name]
    width = _width(names)
    body = sample[0 if source.columns else start + 1 :]
    # Some programs end every row with a delimiter. In one row alone, it is a cell that split.
    padded = min((len(cells) for _, cells in body), default=0)
    for number, cells in chain(body, records):
        if ragged:
            cells = cells + [""] * (width - len(cells))
        elif len(cells) < width:
            raise _wrong_width(source, number, len(cells), width)
        elif len(cells) > len(names) and (len(cells) > padded or _width(cells) > width):
            raise _wrong_width(source, number, len(cells), len(names))
        yield number, Row({name: cells[index] for index, name in named})


def _width(cells: Sequence[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _names(header: list[str], where: str) -> list[str]:
    names = [cell.replace("\u200b", "").replace("\xa0", " ").strip() for cell in header]
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        if name and seen.setdefault(fold(name), position) != position:
            raise InputError(
                f'{where}: columns {seen[fold(name)]} and {position} are both named "{name}". '
                "Rename one. If this line is not the header, set `header_row` or `columns`."
            )
    return names


def _wrong_width(source: FileData, line: int, found: int, wanted: int) -> InputError:
    fix = (
        "Put a cell that holds the delimiter in double quotes"
        if found > wanted
        else "Add the missing cells, and put a cell that holds a line break in double quotes"
    )
    return InputError(
        f"{relative(source.file)}:{line}: this row has {found} cell{'s' * (found != 1)}, but the "
        f"header has {wanted}. {fix}. If the table was misread, set `delimiter` or `header_row`."
    )
