"""The page that the single file and the viewer share. The user's words stay text in it.

Its Content-Security-Policy lets only our own script run.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from evaluator.core import jsonio
from evaluator.core.wording import printable
from evaluator.report.figures import plots
from evaluator.report.figures.drawing import draw
from evaluator.report.html.chapters import Chapter, Limits
from evaluator.report.html.links import Links
from evaluator.report.text import notes
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.report.text.outline import legend
from evaluator.results.analysis.run import Analysis
from evaluator.results.measure import Entry
from evaluator.runs.open_run import OpenRun

MAX_MB, MB = 10, 1_000_000
PACKAGE = "evaluator.report.html"
_DATA = '<script type="application/json" id="data">'
# So that no reply can end its element, and no name can reorder the page's source.
_ESCAPED = re.compile("[<\u202a-\u202e\u2066-\u2069]")


class Page:
    """A report's page, with the scripts in `package` that are its source of rows."""

    def __init__(self, report: Analysis, run: OpenRun, package: str, source: Sequence[str]) -> None:
        self._report, self._models = report, Models.of(run.sweep.models)
        self._environment, self._is_standalone = environment(package), package == PACKAGE
        shared = [(PACKAGE, name) for name in ("dom.js", "item.js", "rows.js")]
        script, digest = script_of([*shared, *((package, n) for n in source), (PACKAGE, "page.js")])
        self.names: dict[str, Any] = {
            "title": run.folder.path.resolve().name,
            "report": report,
            "notes": notes,
            "models": self._models,
            "overall": ModelTable(report, self._models) if report.models else None,
            "mean_curve": plots.mean_curve(report.models, self._models, report.settings.level),
            "ranking_key": plots.RANKING_KEY,
            "links": Links(run.tasks),
            "pictures": {},  # each is drawn once, though a page may be rendered again
            "script": script,
            "script_hash": digest,
        }
        """What its template sees."""

    def render(self, template: str, room: int) -> str:
        """The page without its data, with as much of each table as fits into `room` bytes."""
        limits = Limits.estimated(self._report, room)
        while True:
            chapters = [
                Chapter(task_report, section, limits, self._models, self._is_standalone)
                for task_report in self._report.task_reports
                for section in task_report.sections or (None,)
            ]
            html = self._environment.get_template(template).render(
                self.names,
                chapters=chapters,
                limits=limits,
                compared=[entry for chapter in chapters for entry in chapter.compared],
                legend=legend([grid for chapter in chapters for grid in chapter.grids]),
            )
            size = size_of(html)
            if size <= room or (lower := limits.lowered(self._report, room / size)) == limits:
                return html
            limits = lower

    @staticmethod
    def with_data(html: str, data: Entry) -> str:
        written = _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", jsonio.dumps(data).decode())
        return html.replace(_DATA, _DATA + written, 1)


def size_of(html: str) -> int:
    return len(html.encode(errors="backslashreplace"))


def script_of(names: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """Join these packages' files into one script, and return it with its hash."""
    script = "\n".join(files(package).joinpath(name).read_text("utf-8") for package, name in names)
    return script, base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


@cache
def environment(package: str = PACKAGE) -> Environment:
    """Return the Jinja environment for this package's templates and those of `package`."""
    found = Environment(
        loader=ChoiceLoader([PackageLoader(each, ".") for each in (package, PACKAGE)]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters |= {"picture": _picture, "axis": plots.Axis.of}
    return found


def _as_text(value: Any) -> Any:
    return printable(value) if type(value) is str else value  # markup is a subclass


@pass_context
def _picture(context: Context, plot: plots.Scatter | plots.Curve) -> str:
    pictures = context["pictures"]
    if (key := repr(plot)) not in pictures:
        pictures[key] = base64.b64encode(draw(plot, "svg")).decode()
    return f"data:image/svg+xml;base64,{pictures[key]}"
