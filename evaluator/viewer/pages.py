"""The server's pages: a run, the list of runs, and a notice in place of either."""

from urllib.parse import quote

from evaluator.core.errors import InputError, StorageError
from evaluator.report.html.items import described
from evaluator.report.html.page import MAX_MB, MB, Page, environment, script_of
from evaluator.viewer.progress import progress, spent_by_lane
from evaluator.viewer.served_run import ServedRun, ServedRuns

_PACKAGE = "evaluator.viewer"


def url_of(name: str) -> str:
    return f"/runs/{quote(name, safe='@')}/"


def run_page(served: ServedRun, runs: ServedRuns) -> bytes:
    """The report's page, brought up to date."""
    snapshot = served.latest()
    if served.page is None or served.page[0] != snapshot.stamp:
        served.spent = spent_by_lane(snapshot.run)
        versions = served.versions()
        own = [name for name, each in versions.items() if each.manifest == served.folder().manifest]
        earlier = list(versions)[: list(versions).index(own[0])]
        others = [*earlier[::-1], *versions, *runs.given]
        data = {
            "tasks": [described(task_report) for task_report in snapshot.report.task_reports],
            "stamp": snapshot.stamp,
            "name": served.name,
            "folder": str(served.address),
            "version": own[0],
            "others": [each for each in dict.fromkeys(others) if each not in (served.name, *own)],
        }
        page = Page(snapshot.report, snapshot.run, _PACKAGE, ["served.js", "changes.js"])
        page.names |= {
            "title": served.name,
            "has_runs": len(runs.given) > 1,
            "has_versions": len(versions) > 1,
            "has_others": bool(data["others"]),
        }
        html = page.with_data(page.render("served.html", MAX_MB * MB), data)
        served.page = snapshot.stamp, html.encode(errors="backslashreplace")
    return served.page[1]


def runs_page(runs: ServedRuns) -> bytes:
    listed = [(name, url_of(name), _state(served)) for name, served in runs.given.items()]
    return _plain_page(title="Runs", runs=listed)


def notice_page(title: str, said: str, *, retries: bool) -> bytes:
    """Write a page with a message. With `retries` it reloads itself, at the same address."""
    return _plain_page(title=title, said=said, retries=retries)


def _state(served: ServedRun) -> str:
    try:
        return str(progress(served)["summary"] or served.address)
    except (InputError, StorageError, OSError) as error:
        return str(error)


def _plain_page(**names: object) -> bytes:
    script, digest = script_of([(_PACKAGE, "notice.js")])
    known = {"runs": [], "said": "", "retries": False, "script": script, "script_hash": digest}
    html = environment(_PACKAGE).get_template("notice.html").render(known | names)
    return html.encode(errors="backslashreplace")
