"""A run's report, in every format. Making one never calls a provider."""

import shutil
import sys
from os import PathLike
from pathlib import Path
from typing import Literal

from evaluator.core import jsonio
from evaluator.core.errors import InputError, unknown
from evaluator.core.layout import WIDTH
from evaluator.report.text import document
from evaluator.report.text.outline import outline
from evaluator.results.analysis.whole import Analysis, ReportOptions
from evaluator.results.destination import writing

__all__ = ["Report", "ReportOptions"]

_WIDEST = 120
_SUFFIXES = {".txt": "text", ".json": "json", ".md": "markdown", ".tex": "latex", ".html": "html"}


class Report(Analysis):
    """A run's findings. Print it, read its lists of entries, or save it."""

    def to_text(self, width: int = WIDTH) -> str:
        return document.as_text(outline(self), width)

    def to_markdown(self) -> str:
        return document.as_markdown(outline(self))

    def to_latex(self) -> str:
        return document.as_latex(outline(self))

    def to_html(self) -> str:
        """One page that needs no network."""
        from evaluator.report.html import render_html

        return render_html(self, self._run)

    def render(self, format: str) -> str:
        """As a file's content: "text", "json", "markdown", "latex" or "html"."""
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
        """By default in the format that the file's suffix names."""
        path = Path(file).expanduser()
        format = format or _SUFFIXES.get(path.suffix.lower())
        if format is None:
            raise InputError(f"{path}: {unknown('suffix', path.suffix, _SUFFIXES)}")
        with writing(path, self._run) as stream:
            stream.write(self.render(format).encode(errors="backslashreplace"))
        return path

    def save_figures(
        self, folder: str | PathLike[str], format: Literal["svg", "png"] = "svg"
    ) -> list[Path]:
        from evaluator.report.figures import save_figures

        return save_figures(self, self._run, Path(folder).expanduser(), format)

    def __repr__(self) -> str:
        """A wider terminal keeps more columns side by side."""
        on_terminal = sys.stdout is not None and sys.stdout.isatty()
        width = shutil.get_terminal_size().columns if on_terminal else WIDTH
        return self.to_text(min(max(width, WIDTH), _WIDEST))

    def _repr_html_(self) -> str:
        return document.as_html_fragment(outline(self))
