"""Records from the `datasets` library, which is imported only when needed since it is slow."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, listing, one_line, unknown
from evaluator.data.files import relative
from evaluator.data.settings import FileData, HubData

_MAX_ROWS_AT_ONCE, _BYTES_AT_ONCE = 256, 2_000_000


def hub_records(source: HubData) -> Iterator[object]:
    import datasets

    try:
        loaded = datasets.load_dataset(
            source.hub, source.config, split=source.split, revision=source.revision
        )
    except Exception as error:  # the library raises dozens of unrelated types
        raise InputError(
            f"{source.hub}: cannot be loaded: {one_line(error)}. Check the connection, `hub`, "
            "`config` and `split`; a private or gated dataset needs HF_TOKEN. "
            "To use a local copy of the data, pass --data FILE."
        ) from None
    return dataset_records(_one_split(loaded, None, source.hub))


def folder_records(source: FileData) -> Iterator[object]:
    """Read a folder that `save_to_disk` wrote, or a copy of a dataset's repository."""
    import datasets

    folder = Path(source.file)
    is_saved = any((folder / name).exists() for name in ("state.json", "dataset_dict.json"))
    load = datasets.load_from_disk if is_saved else datasets.load_dataset
    try:
        loaded = load(str(folder.resolve()))  # a bare "json" or "csv" would name a loader
    except Exception as error:
        raise InputError(
            f"{relative(folder)}: this folder is not a dataset: {one_line(error)}. "
            "Name a data file in it."
        ) from None
    return dataset_records(_one_split(loaded, source.split, relative(folder)))


def dataset_records(dataset: Any) -> Iterator[object]:
    """Read through Arrow, so that an image arrives as bytes and needs no library to decode it."""
    size = rows_at_once(len(dataset.data), dataset.data.nbytes)
    for table in dataset.with_format("arrow").iter(batch_size=size):
        yield from table.to_pylist()


def rows_at_once(rows: int, size: int) -> int:
    """How many rows of a table of this size to convert together: few, if they hold media."""
    return max(1, min(_MAX_ROWS_AT_ONCE, _BYTES_AT_ONCE * rows // max(size, 1)))


def _one_split(loaded: Any, split: str | None, name: str) -> Any:
    if not isinstance(loaded, dict):
        return loaded
    if split is None and len(loaded) > 1:
        raise InputError(f"{name}: has several splits: {listing(loaded)}. Choose one with `split`.")
    if split is not None and split not in loaded:
        raise InputError(f"{name}: {unknown('split', split, map(str, loaded))}")
    return loaded[split or next(iter(loaded))]
