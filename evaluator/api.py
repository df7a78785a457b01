"""What `import evaluator` offers, and all that the command line calls to run or open a run.

Heavy modules are imported where they are used, so that reading a run never loads the engine.
"""

from __future__ import annotations

import gc
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from evaluator.core.errors import InputError, unknown
from evaluator.core.wording import printable
from evaluator.results.completion import Completion as Completion
from evaluator.results.completion import completion
from evaluator.results.rows import export
from evaluator.results.rows.selection import RowFilter, rows_of, select
from evaluator.runs.history import fuller_version, version_number
from evaluator.runs.open_run import open_run
from evaluator.store.batches import Journal, described
from evaluator.store.folder import RunFolder
from evaluator.store.status import RunStatus
from evaluator.sweep.load import SweepLike
from evaluator.sweep.options import RunOptions as RunOptions
from evaluator.terminal.plan import Preview
from evaluator.terminal.progress import progress as showing_progress
from evaluator.terminal.stderr import warnings_in_background, writer

if TYPE_CHECKING:
    import pandas as pd

    from evaluator.report.report import Report, ReportOptions

_log = logging.getLogger("evaluator")


class Run:
    """The sweep as it was last run, with the replies that its folder held when it was opened.

    Nothing here calls a provider or runs the user's code.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self._run = open_run(path)
        self.path = self._run.folder.path

    @property
    def version(self) -> int:
        """Its number in the folder's history."""
        return version_number(self._run)

    def refresh(self) -> None:
        """Take in what a live run has stored since. Only its unfinished rows are scored again."""
        self._run = self._run.refreshed()

    @property
    def complete(self) -> bool:
        """Whether every wanted row has a score: none is pending and none has failed."""
        return completion(self._run) is Completion.COMPLETE

    def report(self, **options: Unpack[ReportOptions]) -> Report:
        """Estimates and comparisons. The options replace the sweep's `report` settings."""
        from evaluator.report.report import Report

        if fuller := fuller_version(self._run):
            _log.warning(f"This version is a sample. {fuller.address} has more of the items.")
        return Report(self._run, options)

    def rows(self, **chosen: Unpack[RowFilter]) -> Iterator[dict[str, Any]]:
        """One dict a reply, as in a JSONL export, read from the log as they are taken."""
        return rows_of(self._run, select(self._run, chosen))

    def to_pandas(self, **chosen: Unpack[RowFilter]) -> pd.DataFrame:
        """The rows with flat columns, as in a CSV export."""
        return export.to_arrow(self._run, select(self._run, chosen)).read_pandas()

    def export(self, file: str | PathLike[str], **chosen: Unpack[RowFilter]) -> int:
        """Write the rows to a .jsonl, .csv or .parquet file, and return how many there were."""
        return export.export(self._run, Path(file), **chosen)

    def show(
        self,
        *,
        limit: int | None = 10,
        full: bool = False,
        against: str | PathLike[str] | None = None,
        **chosen: Unpack[RowFilter],
    ) -> None:
        """Print up to `limit` rows for a person to read, and their count on stderr.

        With `against`, print only the items that score differently in that version or run.
        """
        from evaluator.report.compare.flipped_rows import FlippedRows
        from evaluator.terminal.show import show, show_flips

        if against is None:
            remarks = [show(self._run, chosen, sys.stdout, limit=limit, full=full)]
        else:
            flips = FlippedRows(self._run, chosen, against)
            remarks = [flips.summary(), *show_flips(islice(flips, limit), sys.stdout, full=full)]
            if limit is not None and len(flips) > limit:
                remarks[0] += f" See {len(flips) - limit:,} more with -n or --all."
        print(printable("\n".join(remarks)), file=sys.stderr)

    def __fspath__(self) -> str:
        return fspath(self._run.folder.address)

    def __repr__(self) -> str:
        return f"Run({fspath(self)!r})"


def run(sweep: SweepLike, *, progress: bool = True, **options: Unpack[RunOptions]) -> Run:
    """Make the calls that the sweep needs and its folder lacks. Call it again to resume.

    `sweep` is a file, a built-in task's name, a dict or a `Sweep`. This also works inside a
    running event loop, such as a notebook's. Bad input raises `InputError` before any call. A
    provider's failure raises nothing: see `Run.complete`.
    """
    try:
        return run_watched(sweep, options, lambda folder, status: None, progress=progress)
    finally:
        writer.wait()


def run_watched(
    sweep: SweepLike,
    options: RunOptions,
    on_start: Callable[[Path, RunStatus], None],
    *,
    progress: bool = True,
) -> Run:
    """Do what `run` does, but leave it to the caller to wait for what is written to stderr.

    `on_start` gets the folder, and a status that is kept up to date.
    """
    from evaluator.engine.start import prepared

    with warnings_in_background(), prepared(sweep, _checked(options)) as start:
        on_start(path := start.run.folder.path, start.status)
        with showing_progress(shown=progress) as show:
            start.send_blocking(show)
        start.finish()
    # Or the log's index would be in memory twice. The engine's parts refer to each other.
    del start
    gc.collect()
    return Run(path)


async def arun(sweep: SweepLike, *, progress: bool = True, **options: Unpack[RunOptions]) -> Run:
    """Like `run`, on the caller's event loop. Cancelling it saves what has arrived."""
    from anyio.to_thread import run_sync

    from evaluator.engine.start import prepared

    with warnings_in_background(), ExitStack() as stack:
        start = await run_sync(stack.enter_context, prepared(sweep, _checked(options)))
        with showing_progress(shown=progress) as show:
            await start.send(show)
        await run_sync(start.finish)
        await run_sync(stack.close)  # which may wait for a webhook
    await run_sync(writer.wait, abandon_on_cancel=True)
    return await run_sync(Run, start.run.folder.path)


def plan(sweep: SweepLike, **options: Unpack[RunOptions]) -> Preview:
    """Check a sweep, and tell what `run` would take. Needs no key; sends and writes nothing."""
    from evaluator.planning.checked_run import CheckedRun
    from evaluator.planning.preview import plan_fields

    checked = CheckedRun(sweep, _checked(options))
    with closing(checked.run):
        return Preview(plan_fields(checked))


def load(path: str | PathLike[str]) -> Run:
    """Open a run folder, finished or not. DIR@N or DIR@previous opens an earlier version."""
    return Run(path)


def import_logs(
    logs: str | PathLike[str] | Sequence[str | PathLike[str]],
    out: str | PathLike[str] | None = None,
    *,
    names: Sequence[str] = (),
) -> Run:
    """Make a new run folder of Inspect logs and lm-eval samples, or folders of them.

    `names` has one name a log, for its model. Logs of one name are put together.
    """
    from evaluator.importers.folder import write_imported_run

    return Run(write_imported_run(logs, out, names))


def edit_line(run: Run, since: float) -> str | None:
    """Say what the run's version changed against the one before, if it began after `since`."""
    from evaluator.report.history.edit import edit_line

    return edit_line(run.path) if (run._run.manifest.started or 0) >= since else None


def open_batches(path: Path) -> str | None:
    """Describe the batches that a run has left with providers, if there are any."""
    batches = Journal(RunFolder(path)).batches()
    return described(batches) if batches else None


def _checked(options: RunOptions) -> RunOptions:
    for name in options.keys() - RunOptions.__optional_keys__:
        raise InputError(unknown("option", name, RunOptions.__annotations__))
    return options
