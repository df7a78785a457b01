"""Records from the `datasets` library, which is imported only here and prints nothing."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evaluator.data.files import shown
from evaluator.data.settings import FileData, HubData
from evaluator.errors import InputError, listing, unknown

_PATIENCE = 5  # seconds for the Hub to answer at all
_LOCAL_COPY = "To use a local copy of the data, pass --data FILE."


def hub_records(source: HubData) -> Iterator[object]:
    with _quiet_datasets() as datasets:
        trouble = None if Path(source.hub).is_dir() else _why_unreachable()
        try:
            with _offline(datasets, bool(trouble)):
                loaded = datasets.load_dataset(
                    source.hub, source.config, split=source.split, revision=source.revision
                )
        except Exception as error:  # the library raises dozens of unrelated types
            reason = (
                f"{trouble}, and this dataset is not in the cache."
                if trouble
                else f"cannot be loaded: {_summary(error)} Check `hub`, `config` and `split`; "
                "a private or gated dataset needs HF_TOKEN."
            )
            raise InputError(f"{source.hub}: {reason} {_LOCAL_COPY}") from None
    return dataset_records(_one_split(loaded, None, source.hub))


def folder_records(source: FileData) -> Iterator[object]:
    """A folder that `save_to_disk` wrote, or a copy of a dataset's repository."""
    folder = Path(source.file)
    is_saved = any((folder / name).exists() for name in ("state.json", "dataset_dict.json"))
    with _quiet_datasets() as datasets, _offline(datasets, True):
        try:
            loaded = (datasets.load_from_disk if is_saved else datasets.load_dataset)(source.file)
        except Exception as error:
            raise InputError(
                f"{shown(folder)}: this folder is not a dataset: {_summary(error)} "
                "Name a data file in it."
            ) from None
    return dataset_records(_one_split(loaded, source.split, shown(folder)))


def dataset_records(dataset: Any) -> Iterator[object]:
    """Through Arrow, so that an image arrives as bytes and needs no library to decode it."""
    for table in dataset.with_format("arrow").iter(batch_size=256):
        yield from table.to_pylist()


def _one_split(loaded: Any, split: str | None, name: str) -> Any:
    if not isinstance(loaded, dict):
        return loaded
    if split is None and len(loaded) > 1:
        raise InputError(f"{name}: has several splits: {listing(loaded)}. Choose one with `split`.")
    if split is not None and split not in loaded:
        raise InputError(f"{name}: {unknown('split', split, map(str, loaded))}")
    return loaded[split or next(iter(loaded))]


def _why_unreachable() -> str | None:
    """Ask once: left to itself, the library retries a dead address for a long time."""
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    try:
        get_session().head(constants.ENDPOINT, timeout=_PATIENCE)
    except Exception:  # the HTTP library behind the session varies by release
        return "the Hugging Face Hub cannot be reached"
    return None


@contextmanager
def _offline(datasets: Any, offline: bool) -> Iterator[None]:
    from huggingface_hub import constants

    before = datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    if offline:
        datasets.config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        yield
    finally:
        datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = before


@contextmanager
def _quiet_datasets() -> Iterator[Any]:
    """The library's settings are put back, since a notebook may be using it too."""
    with warnings.catch_warnings(action="ignore"):
        import datasets

        had_bars = datasets.is_progress_bar_enabled()
        loggers = [logging.getLogger(name) for name in ("datasets", "huggingface_hub")]
        levels = [logger.level for logger in loggers]
        datasets.disable_progress_bars()
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        try:
            yield datasets
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            if had_bars:
                datasets.enable_progress_bars()


def _summary(error: Exception) -> str:
    return (" ".join(str(error).split())[:400].rstrip(".") or type(error).__name__) + "."
