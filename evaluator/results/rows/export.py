"""A run's rows as a file, streamed. The file appears whole or not at all."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from evaluator.core import jsonio
from evaluator.core.errors import InputError, listing
from evaluator.results.destination import writing
from evaluator.results.rows.columns import columns_of, flatten
from evaluator.results.rows.selection import RowFilter, Selection, rows_of, select
from evaluator.results.rows.spreadsheet import write_csv
from evaluator.runs.open_run import OpenRun

if TYPE_CHECKING:
    import pyarrow as pa

_GROUP_ROWS, _GROUP_CHARACTERS = 16_384, 8 << 20  # a Parquet row group ends at either


def export(run: OpenRun, file: Path, **chosen: Unpack[RowFilter]) -> int:
    """Write the rows in the format that the file's name ends with, and count them."""
    write = _WRITERS.get(file.suffix.lower())
    if write is None:
        raise InputError(f"{file}: the name must end with one of {listing(_WRITERS)}.")
    selections = select(run, chosen)
    with writing(file, run) as stream:
        write(run, selections, stream)
    return sum(map(len, selections))


def _write_jsonl(run: OpenRun, selections: Sequence[Selection], stream: IO[bytes]) -> None:
    stream.writelines(jsonio.dumps(row) + b"\n" for row in rows_of(run, selections))


def _write_csv(run: OpenRun, selections: Sequence[Selection], stream: IO[bytes]) -> None:
    columns = columns_of(selections)
    rows = (flatten(row, columns) for row in rows_of(run, selections))
    write_csv(stream, [".".join(path) for path in columns], rows)


def _write_parquet(run: OpenRun, selections: Sequence[Selection], stream: IO[bytes]) -> None:
    from pyarrow import parquet

    reader = to_arrow(run, selections)
    # The footer is held until the end, and statistics would put whole replies into it.
    numeric = [field.name for field in reader.schema if field.type != "string"]
    with parquet.ParquetWriter(stream, reader.schema, write_statistics=numeric) as writer:
        for batch in reader:
            writer.write_batch(batch)


_WRITERS: dict[str, Callable[[OpenRun, Sequence[Selection], IO[bytes]], None]] = {
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}


def to_arrow(run: OpenRun, selections: Sequence[Selection]) -> "pa.RecordBatchReader":
    import pyarrow as pa

    def array(cells: Sequence[Any], kind: "pa.DataType") -> "pa.Array":
        try:
            return pa.array(cells, kind)
        except UnicodeError:
            return pa.array([cell and _utf8(cell) for cell in cells], kind)

    columns = columns_of(selections)
    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema([(_utf8(".".join(path)), types[kind]) for path, kind in columns.items()])
    batches = (
        pa.record_batch(list(map(array, zip(*group, strict=True), schema.types)), schema=schema)
        for group in _groups(flatten(row, columns) for row in rows_of(run, selections))
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _groups(rows: Iterator[list[Any]]) -> Iterator[list[list[Any]]]:
    group, characters = [], 0
    for row in rows:
        group.append(row)
        characters += sum([len(cell) for cell in row if type(cell) is str])
        if len(group) == _GROUP_ROWS or characters > _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group


def _utf8(text: str) -> str:
    """Spell out any lone surrogate, which has no UTF-8 form."""
    return text.encode(errors="backslashreplace").decode()
