"""A run's report, in every format. Making one never calls a provider."""

import shutil
import sys
from abc import ABC, abstractmethod
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from evaluator.core import jsonio
from evaluator.core.errors import InputError, unknown
from evaluator.core.layout import WIDTH
from evaluator.report.text import document, notes
from evaluator.report.text.blocks import Block
from evaluator.report.text.brief import brief
from evaluator.report.text.latex import as_latex
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.report.text.outline import outline
from evaluator.results.analysis.run import Analysis
from evaluator.results.destination import writing
from evaluator.results.measure import Entry
from evaluator.results.report_options import ReportOptions
from evaluator.runs.open_run import OpenRun

__all__ = ["Report", "ReportOptions", "Table"]

_MAX_WIDTH = 120
_SUFFIXES = {".txt": "text", ".json": "json", ".md": "markdown", ".tex": "latex", ".html": "html"}


class Document(ABC):
    """Something that prints as text, and can be saved in any format."""

    _run: OpenRun

    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    @abstractmethod
    def to_json(self) -> Entry: ...

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no network."""

    def to_text(self, width: int = WIDTH) -> str:
        return document.as_text(self._blocks(), width)

    def to_markdown(self) -> str:
        return document.as_markdown(self._blocks())

    def to_latex(self) -> str:
        return as_latex(self._blocks())

    def render(self, format: str) -> str:
        """Return a file's content in a format: "text", "json", "markdown", "latex" or "html"."""
        formats = {
            "text": lambda: self.to_text() + "\n",
            "json": lambda: jsonio.pretty(self.to_json()) + "\n",
            "markdown": self.to_markdown,
            "latex": self.to_latex,
            "html": self.to_html,
        }
        if format not in formats:
            raise InputError(unknown("format", format, formats))
        return formats[format]()

    def save(self, file: str | PathLike[str], format: str | None = None) -> Path:
        """Write a file, by default in the format that its suffix names."""
        path = Path(file).expanduser()
        format = format or _SUFFIXES.get(path.suffix.lower())
        if format is None:
            raise InputError(f"{path}: {unknown('suffix', path.suffix, _SUFFIXES)}")
        with writing(path, self._run) as stream:
            stream.write(self.render(format).encode(errors="backslashreplace"))
        return path

    def __repr__(self) -> str:
        """Return the text, as wide as the terminal within limits."""
        on_terminal = sys.stdout is not None and sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if on_terminal else WIDTH
        return self.to_text(min(max(width, WIDTH), _MAX_WIDTH))

    def _repr_html_(self) -> str:
        return document.as_html_fragment(self._blocks())


class Report(Analysis, Document):
    """A run's findings. Print it, read its lists of entries, or save it."""

    max_mb: float | None = None
    """The size limit of its HTML file, in place of 10 MB."""

    @property
    def _models(self) -> Models:
        return Models.of(self._run.sweep.models)

    def _blocks(self) -> list[Block]:
        return outline(self, self._models)

    def to_text(self, width: int = WIDTH) -> str:
        """About a screen of text, or with `detail` all there is."""
        blocks = self._blocks() if self.settings.detail else brief(self, self._models, width)
        return document.as_text(blocks, width)

    def to_html(self) -> str:
        from evaluator.report.html import render_html

        return render_html(self, self._run, self.max_mb)

    def table(self) -> "Table":
        """Only the table of models by tasks."""
        return Table(self, self._run)

    def save_figures(
        self, folder: str | PathLike[str], format: Literal["svg", "png"] = "svg"
    ) -> list[Path]:
        from evaluator.report.figures import save_figures

        return save_figures(self, self._run, Path(folder).expanduser(), format)


class Table(Document):
    """A report's table of models by tasks. It prints and is saved as a report is."""

    def __init__(self, report: Analysis, run: OpenRun) -> None:
        self._report, self._run, self._models = report, run, Models.of(run.sweep.models)
        self._table = ModelTable(report, self._models)

    def _blocks(self) -> list[Block]:
        table, alerts = self._table, notes.run_notes(self._report)
        return [*alerts, table.grid, table.answer, table.notes, self._models.revisions_note()]

    def to_latex(self) -> str:
        """One table, with what a reader must know in small print below it."""
        said = [*notes.run_notes(self._report), *self._table.notes, self._models.revisions_note()]
        grid = self._table.grid
        return as_latex([replace(grid, footnote=" ".join(filter(None, said)))])

    def to_json(self) -> Entry:
        models, compared = self._report.summary.models, self._table.comparisons
        complete = self._report.complete
        return {"format": 1, "complete": complete, "models": models, "model_comparisons": compared}

    def to_html(self) -> str:
        from evaluator.report.html import render_table

        return render_table(self._report, self._run)
