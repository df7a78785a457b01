"""Records from the `datasets` library, which is imported only when needed since it is slow."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evaluator.core.errors import InputError, listing, one_line, unknown
from evaluator.data.files import relative
from evaluator.data.settings import FileData, HubData

_MAX_ROWS_AT_ONCE, _BYTES_AT_ONCE = 256, 2_000_000


class HubError(InputError):
    """A dataset could not be loaded from the Hub."""

    CHECKS = (
        "Check the connection, `hub`, `config` and `split`; a private or gated dataset needs "
        "HF_TOKEN."
    )

    def __init__(self, source: HubData, cause: Exception) -> None:
        self.source = source
        self.problem = f"{source.hub}: cannot be loaded: {one_line(cause)}."
        advice = "To use a local copy of the data, pass --data FILE."
        super().__init__(f"{self.problem} {self.CHECKS} {advice}")


def hub_records(source: HubData) -> Iterator[object]:
    import datasets

    parts = {}
    for config in _configs(source):
        try:
            with _few_progress_bars(source):
                loaded = datasets.load_dataset(
                    source.hub, config, split=source.split, revision=source.revision
                )
        except Exception as error:  # the library raises dozens of unrelated types
            raise HubError(source, error) from None
        parts[config] = _one_split(loaded, None, source.hub)
    return _joined(parts, source.config_column)


def folder_records(source: FileData) -> Iterator[object]:
    """Read a folder that `save_to_disk` wrote, or a copy of a dataset's repository."""
    folder, original = Path(source.file), source.copy_of or HubData(hub="")
    try:
        with _few_progress_bars(original):
            # Resolved, since "csv" would name a loader.
            loaded = _load_configs(folder.resolve(), _configs(original))
    except Exception as error:
        raise InputError(
            f"{relative(folder)}: this folder is not a dataset: {one_line(error)}. "
            "Name a data file in it."
        ) from None
    parts = {}
    for config, splits in loaded.items():
        usual = original.split if isinstance(splits, dict) and original.split in splits else None
        parts[config] = _one_split(splits, source.split or usual, relative(folder))
    return _joined(parts, original.config_column)


@contextmanager
def _few_progress_bars(source: HubData) -> Iterator[None]:
    """Hide the library's bars in a log, and for several configs: it draws one for each split."""
    import datasets

    is_wanted = sys.stderr is not None and sys.stderr.isatty() and len(_configs(source)) == 1
    if is_wanted or datasets.are_progress_bars_disabled():
        yield
        return
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        datasets.enable_progress_bars()


def _load_configs(folder: Path, wanted: list[str | None]) -> dict[str | None, Any]:
    """Load the configs that a folder declares or has as subfolders, or else all of it as one."""
    import datasets

    named = [config for config in wanted if config]
    has_card = named and (folder / "README.md").exists() and not _is_saved(folder)
    if has_card and not set(named).isdisjoint(datasets.get_dataset_config_names(str(folder))):
        return {config: datasets.load_dataset(str(folder), config) for config in named}
    paths: dict[str | None, Path] = {config: folder / config for config in named}
    if not any(map(Path.is_dir, paths.values())):
        paths = {None: folder}
    for config in (config for config, path in paths.items() if not path.is_dir()):
        raise FileNotFoundError(f'it lacks the config "{config}"')
    return {
        config: (datasets.load_from_disk if _is_saved(path) else datasets.load_dataset)(str(path))
        for config, path in paths.items()
    }


def _is_saved(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("state.json", "dataset_dict.json"))


def _configs(source: HubData) -> list[str | None]:
    return [*source.config] if isinstance(source.config, list) else [source.config]


def _joined(parts: dict[str | None, Any], column: str | None) -> Iterator[object]:
    """Yield the records of each config's dataset, with the config's name in `column`."""
    for config, dataset in parts.items():
        added = {column: config} if column and config else {}
        yield from (record | added for record in dataset_records(dataset))


def dataset_records(dataset: Any) -> Iterator[dict[str, Any]]:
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
