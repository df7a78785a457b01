"""Rows from any source, one at a time, each with a number from which `place` says where it is."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row
from evaluator.data import hub
from evaluator.data.delimited import delimited_rows
from evaluator.data.files import opened, relative
from evaluator.data.json_rows import json_records, jsonl_rows
from evaluator.data.media_folder import is_media_folder, media_records
from evaluator.data.settings import FileData, Format, HubData
from evaluator.data.text import lines, take
from evaluator.data.values import BadRow, KeepBytes, plain_row

_OTHER_SUFFIXES = {"ndjson": "jsonl", "jsonlines": "jsonl", "tab": "tsv", "txt": "csv"}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_TABLE_SETTINGS = {"header_row", "columns"}
_TEXT_TABLE_SETTINGS = _TABLE_SETTINGS | {"encoding", "delimiter", "quotes"}
_SETTINGS = {
    "jsonl": {"encoding"},
    "json": {"encoding", "field"},
    "csv": _TEXT_TABLE_SETTINGS,
    "tsv": _TEXT_TABLE_SETTINGS,
    "xlsx": _TABLE_SETTINGS | {"sheet"},
    "parquet": set(),
    "folder": {"split", "copy_of"},
}


def read_rows(
    source: FileData | HubData | object, keep: KeepBytes | None = None
) -> Iterator[tuple[int, Row]]:
    """Yield each row with its line, its row in the sheet, or its position from 1.

    Besides the settings, `source` can be an iterable of dicts, a DataFrame or a Dataset.
    Without `keep`, a cell of bytes is an error.
    """
    if isinstance(source, FileData):
        return _file_rows(source, keep)
    records = hub.hub_records(source) if isinstance(source, HubData) else _object_records(source)
    return _numbered(records, source, keep)


def place(source: FileData | HubData | object, number: int) -> str:
    """Where a row is, for a message: `capitals.csv:12` or `capitals.parquet, row 12`."""
    if not isinstance(source, FileData):
        return f"{source.hub if isinstance(source, HubData) else 'data'}, row {number}"
    has_lines = _format(source) in ("jsonl", "csv", "tsv")
    return f"{relative(source.file)}{':' if has_lines else ', row '}{number}"


def _file_rows(source: FileData, keep: KeepBytes | None) -> Iterator[tuple[int, Row]]:
    kind = _format(source)
    stated = source.model_dump(exclude_none=True, exclude={"file", "format"})
    if unused := sorted(stated.keys() - _SETTINGS[kind]):
        raise InputError(f"{relative(source.file)}: {kind} data takes no `{unused[0]}`. Remove it.")
    match kind:
        case "jsonl":
            return jsonl_rows(source)
        case "json":
            return _numbered(json_records(source), source, keep)
        case "csv" | "tsv":
            return delimited_rows(source, "," if kind == "csv" else "\t")
        case "xlsx":
            from evaluator.data.workbooks import workbook_rows

            return workbook_rows(source)
        case "parquet":
            return _numbered(_parquet_records(source), source, keep)
        case "folder" if is_media_folder(Path(source.file)):
            return _numbered(media_records(source, read_rows), source, keep)
        case _:
            return _numbered(hub.folder_records(source), source, keep)


def _format(source: FileData) -> str:
    path = Path(source.file)
    if path.is_dir():
        return "folder"
    if source.format:
        return source.format
    suffix = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    named = suffix if suffix in get_args(Format) else _OTHER_SUFFIXES.get(suffix)
    if named and not path.exists():
        return named
    with opened(path) as file:
        signed = _SIGNATURES.get(file.read(4))
    if signed:
        return signed
    if named is None or suffix == "txt":
        start = "".join(take(lines(path, source.encoding, cut=True), 100)[:100].split())
        named = "json" if start.startswith(('{"', "[{")) else named
    if named is None:
        raise InputError(
            f"{relative(path)}: the name does not say what format this is. "
            f"Set `format` to one of: {listing(get_args(Format))}."
        )
    return named


def _parquet_records(source: FileData) -> Iterator[object]:
    import pyarrow
    from pyarrow import parquet

    with opened(source.file) as file:
        try:
            table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            rows = hub.rows_at_once(table.metadata.num_rows, size)
            for batch in table.iter_batches(rows, use_threads=False):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
            raise InputError(
                f"{relative(source.file)}: not a Parquet file, or one that is damaged or cut "
                "short. Copy or save it again."
            ) from None


def _object_records(data: Any) -> Iterable[object]:
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(data).__mro__}
    if ("pandas", "DataFrame") in kinds:
        if any(name is not None and name not in data.columns for name in data.index.names):
            data = data.reset_index()  # a named index is a column, usually the id
        if not data.columns.is_unique:
            twice = data.columns[data.columns.duplicated()][0]
            raise InputError(f'data: two columns are named "{twice}". Rename one.')
        columns = list(data.columns)
        return (dict(zip(columns, row, strict=True)) for row in data.itertuples(False, None))
    if ("datasets", "Dataset") in kinds:
        return hub.dataset_records(data)
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"data: rows cannot be read from a {type(data).__name__}. "
            "Give a list of dicts, a DataFrame, or one split of a dataset."
        )
    return data


def _numbered(
    records: Iterable[object], source: object, keep: KeepBytes | None
) -> Iterator[tuple[int, Row]]:
    for number, record in enumerate(records, 1):
        try:
            yield number, plain_row(record, keep)
        except BadRow as error:
            raise InputError(f"{place(source, number)}: {error}") from None
