"""The report as one file that loads nothing. Its pages are also the viewer's."""

from evaluator.core.errors import InputError
from evaluator.report.html.excerpt import Excerpt
from evaluator.report.html.page import MAX_MB, MB, PACKAGE, Page, environment, size_of
from evaluator.report.text import notes
from evaluator.report.text.model_table import ModelTable
from evaluator.report.text.models import Models
from evaluator.results.analysis.run import Analysis
from evaluator.results.rows.selection import COUNTING_RULES
from evaluator.runs.open_run import OpenRun


def render_html(report: Analysis, run: OpenRun, max_mb: float | None = None) -> str:
    """Write the page. If not all fits, tables and rows each get at least half of the room."""
    if max_mb is not None and not 0 < max_mb < float("inf"):
        raise InputError(f"the size limit is {max_mb} MB. Give a number above 0.")
    limit = int((max_mb or MAX_MB) * MB)
    excerpt, page = Excerpt(report, run, limit), Page(report, run, PACKAGE, ["file.js"])
    excerpt.take(limit // 2)
    html = page.render("page.html", limit - min(excerpt.wanted_bytes, limit // 2))
    data = excerpt.data(limit - size_of(html))
    return page.with_data(html, data | {"rules": _rules(report, run)})


def render_table(report: Analysis, run: OpenRun) -> str:
    """A page with only the table of models by tasks, and no script."""
    models = Models.of(run.sweep.models)
    return (
        environment()
        .get_template("table.html")
        .render(
            title=run.folder.path.resolve().name,
            alerts=notes.run_notes(report),
            models=models,
            overall=ModelTable(report, models),
        )
    )


def _rules(report: Analysis, run: OpenRun) -> list[str]:
    """The options with which `evaluator show` counts rows as this report does."""
    words = []
    for name in COUNTING_RULES:
        value, flag = getattr(report.settings, name), name.replace("_", "-")
        if value is None or value == getattr(run.sweep.report, name):
            continue
        is_switch = isinstance(value, bool)
        words += [f"--{'' if value else 'no-'}{flag}"] if is_switch else [f"--{flag}", str(value)]
    return words
