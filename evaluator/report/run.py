"""A run folder, opened for reading. Nothing here calls a provider or runs the user's code."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from evaluator.report.report import Report, ReportOptions, make_report
from evaluator.results.completion import Completion, completion
from evaluator.results.rows.reading import RowFilter, read_rows
from evaluator.runs.open_run import open_run

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """The sweep as it was last run, with the replies that its folder held when it was opened."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._plan = open_run(self.path)

    @property
    def complete(self) -> bool:
        """Whether every wanted row has a score: none is pending and none has failed."""
        return completion(self._plan) is Completion.COMPLETE

    def report(self, **options: Unpack[ReportOptions]) -> Report:
        """Estimates and comparisons. The options replace the sweep's `report` settings."""
        return make_report(self._plan, **options)

    def rows(self, **chosen: Unpack[RowFilter]) -> Iterator[dict[str, Any]]:
        """One dict a reply, as in a JSONL export, read from the log as they are taken."""
        return read_rows(self._plan, **chosen)

    def to_pandas(self, **chosen: Unpack[RowFilter]) -> "pd.DataFrame":
        """The rows with flat columns, as in a CSV export."""
        from evaluator.results.rows.export import to_pandas

        return to_pandas(self._plan, **chosen)

    def export(self, file: str | PathLike[str], **chosen: Unpack[RowFilter]) -> int:
        """Write the rows to a .jsonl, .csv or .parquet file, and return how many there were."""
        from evaluator.results.rows.export import export

        return export(self._plan, Path(file), **chosen)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"
