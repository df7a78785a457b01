"""The report as one page that loads nothing, and in which the user's words stay text.

Its Content-Security-Policy lets only our own script run, and forbids every request.
"""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from evaluator.core import jsonio
from evaluator.core.wording import printable
from evaluator.report.figures import plots
from evaluator.report.figures.drawing import draw
from evaluator.report.html.chapters import Chapter
from evaluator.report.html.excerpt import excerpts
from evaluator.report.text import notes
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.report.text.outline import legend
from evaluator.results.analysis.whole import Analysis
from evaluator.runs.open_run import OpenRun


def render_html(report: Analysis, run: OpenRun) -> str:
    script = files(__name__).joinpath("page.js").read_text("utf-8")
    models = Models.of(run.sweep.models)
    sharing = max(len(report.sections), 1)
    found = [
        Chapter(p, each, sharing, models) for p in report.parts for each in p.sections or (None,)
    ]
    rows = jsonio.dumps(excerpts(report, run)).decode()
    return (
        _environment()
        .get_template("page.html")
        .render(
            title=run.folder.path.resolve().name,
            report=report,
            notes=notes,
            legend=legend([grid for chapter in found for grid in chapter.grids]),
            models=models,
            overall=ModelTable(report, models) if report.models else None,
            mean_curve=plots.mean_curve(report.models, models, report.settings.level),
            ranking_key=plots.RANKING_KEY,
            chapters=found,
            rows=rows.replace("<", "\\u003c"),  # so that no reply can end its element
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def render_table(report: Analysis, run: OpenRun) -> str:
    """A page with only the table of models by tasks, and no script."""
    models = Models.of(run.sweep.models)
    return (
        _environment()
        .get_template("table.html")
        .render(
            title=run.folder.path.resolve().name,
            alerts=notes.run_notes(report),
            models=models,
            overall=ModelTable(report, models),
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"picture": _picture, "axis": plots.Axis.of}
    return environment


def _as_text(value: Any) -> Any:
    return printable(value) if type(value) is str else value  # markup is a subclass


def _picture(plot: plots.Scatter | plots.Curve) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(draw(plot, "svg")).decode()
