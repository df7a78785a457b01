"""The options of `run` and `plan`, which the command line and Python share."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict


class RunOptions(TypedDict, total=False):
    """The options of `evaluator run`."""

    out: str | PathLike[str] | None
    # In place of the sweep's settings.
    models: Sequence[str]
    revision: str | None
    params: Mapping[str, Any]
    repeats: int | None
    budget_usd: float | None
    limit: int | None
    data: Any  # one source, or a mapping from the names of tasks to their sources
    judge: str | None
    early_stop: bool | None
    # When resuming.
    retry_failed: bool
    refresh: bool
    same_endpoint: bool
    # Other run folders to take replies from, beside the sweep's.
    reuse: Sequence[str | PathLike[str]] | str | PathLike[str]
    # Where requests go.
    batch: bool
    wait: bool
    cancel_batches: bool
    forget_batches: Sequence[str]
    ray: str | None
