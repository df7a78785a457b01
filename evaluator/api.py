"""What `import evaluator` offers."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Any, TypedDict, Unpack

import anyio

from evaluator.core.errors import InputError, unknown
from evaluator.engine.start import Options, prepared
from evaluator.planning.preview import Preview, make_preview
from evaluator.report.run import Run
from evaluator.sweep.load import SweepLike
from evaluator.terminal.progress import progress as showing_progress


class RunOptions(TypedDict, total=False):
    """The options of `evaluator run`."""

    out: str | PathLike[str] | None
    models: Sequence[str]
    revision: str | None
    params: Mapping[str, Any]
    repeats: int | None
    budget_usd: float | None
    limit: int | None
    data: Any
    early_stop: bool | None
    retry_failed: bool
    refresh: bool
    same_endpoint: bool
    batch: bool
    wait: bool
    cancel_batches: bool
    forget_batches: Sequence[str]
    ray: str | None


def _checked(options: RunOptions) -> Options:
    for name in options.keys() - RunOptions.__optional_keys__:
        raise InputError(unknown("option", name, RunOptions.__annotations__))
    return Options(**options)


def run(sweep: SweepLike, *, progress: bool = True, **options: Unpack[RunOptions]) -> Run:
    """Make the calls that the sweep needs and its folder lacks. Call it again to resume.

    `sweep` is a file, a built-in task's name, a dict or a `Sweep`. This also works inside a
    running event loop, such as a notebook's. Bad input raises `InputError` before any call. A
    provider's trouble raises nothing: see `Run.complete`.
    """
    with prepared(sweep, _checked(options)) as session:
        with showing_progress(shown=progress) as show:
            session.run_blocking(show)
        session.finish()
    return Run(session.plan.folder.path)


async def arun(sweep: SweepLike, *, progress: bool = True, **options: Unpack[RunOptions]) -> Run:
    """Like `run`, on the caller's event loop. Cancelling it saves what has arrived."""
    with ExitStack() as stack:
        starting = prepared(sweep, _checked(options))
        session = await anyio.to_thread.run_sync(stack.enter_context, starting)
        with showing_progress(shown=progress) as show:
            await session.run(show)
        await anyio.to_thread.run_sync(session.finish)
    return await anyio.to_thread.run_sync(Run, session.plan.folder.path)


def plan(sweep: SweepLike, **options: Unpack[RunOptions]) -> Preview:
    """Check a sweep, and tell what `run` would take. Needs no key; sends and writes nothing."""
    return make_preview(sweep, _checked(options))


def load(path: str | PathLike[str]) -> Run:
    """Open a run folder, finished or not."""
    return Run(path)
