"""The versions that a folder has run, each with what changed and its headline scores."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from evaluator.core import jsonio
from evaluator.core.errors import InputError, unknown
from evaluator.core.layout import wrapped
from evaluator.core.wording import counted
from evaluator.report.text.blocks import Block, Grid, Heading
from evaluator.report.text.document import as_text
from evaluator.report.text.phrases import Units, interval_name, name_of, varying_axes
from evaluator.results.analysis.estimates import estimate
from evaluator.results.completion import Completion, completion
from evaluator.results.contrasts import arms_of
from evaluator.results.destination import writing
from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.measure import Entry, Measure
from evaluator.results.table import score_table
from evaluator.results.task_results import headline_of, results_of
from evaluator.runs.changes import changes
from evaluator.runs.manifest import Manifest, read_manifest
from evaluator.runs.open_run import OpenRun, open_run
from evaluator.runs.task import CompiledTask
from evaluator.store.folder import RunFolder
from evaluator.store.history import find_version, versions_of

_MAX_CHANGES = 8  # of one version, in text
_SUFFIXES = (".svg", ".png", ".txt", ".json")


@dataclass(frozen=True, repr=False)
class History:
    """What `history` found. Print it, read its `versions`, or save it."""

    path: Path
    versions: list[Entry]
    """Oldest first. docs/running.md has their fields."""

    def to_json(self) -> Entry:
        return {"format": 1, "folder": str(self.path), "versions": self.versions}

    def to_text(self) -> str:
        digits = len(str(self.versions[-1]["version"]))
        lines = [
            wrapped(f"{each['version']:>{digits}}  {_described(each)}", hanging=digits + 2)
            for each in self.versions
        ]
        head = f"{self.path} has {counted(len(self.versions), 'version')}."
        if len(self.versions) > 1:
            head += f" Read an earlier one as {self.versions[-2]['address']}."
        tables = as_text(block for each in self._by_result() for block in _table(each))
        return "\n\n".join(filter(None, [wrapped(head), "\n".join(lines), tables]))

    def save(self, file: str | PathLike[str]) -> Path:
        """Draw the scores over time to a .svg or .png file, or write a .txt or .json one."""
        path = Path(file).expanduser()
        match path.suffix.lower():
            case ".svg" | ".png" as suffix:
                from evaluator.report.figures.history import draw_history

                panels = self._by_result()
                content = draw_history(self.versions, panels, "svg" if suffix == ".svg" else "png")
            case ".txt":
                content = f"{self.to_text()}\n".encode(errors="backslashreplace")
            case ".json":
                content = f"{jsonio.pretty(self.to_json())}\n".encode(errors="backslashreplace")
            case _:
                raise InputError(f"{path}: {unknown('suffix', path.suffix, _SUFFIXES)}")
        with closing(open_run(self.path)) as run, writing(path, run) as stream:
            stream.write(content)
        return path

    def _by_result(self) -> list[list[Entry]]:
        """All versions' scores, for each task and scorer, with the version's number added."""
        found: dict[tuple[str, str], list[Entry]] = {}
        for version in self.versions:
            for entry in version["results"]:
                own = found.setdefault((entry["task"], entry["scorer"]), [])
                own.append(entry | {"version": version["version"]})
        return list(found.values())

    def __repr__(self) -> str:
        return self.to_text()


def history(path: str | PathLike[str]) -> History:
    """List the versions of the sweep that a folder has run. Each is scored as it was then."""
    folder = RunFolder(find_version(path).path)
    versions, entries, before = versions_of(folder), [], None
    for number, version in versions.items():
        entry: Entry = {
            "version": number,
            "address": str(version.address),
            "current": number == max(versions),
            **{"started": None, "changes": [], "complete": None, "results": [], "problem": None},
        }
        entries.append(entry)
        try:  # one damaged version must not hide the others
            manifest = read_manifest(version, version.require_run())
            entry |= _edit(before, manifest, folder)
            before = manifest
            with closing(open_run(version.address)) as run:
                entry["complete"] = completion(run) is Completion.COMPLETE
                entry["results"] = [each for task in run.tasks for each in _scores(run, task)]
        except InputError as error:
            entry["problem"] = str(error)
    return History(folder.path, entries)


def listed_changes(found: list[str], limit: int) -> str:
    more = f"; and {len(found) - limit:,} more" if len(found) > limit else ""
    return "; ".join(found[:limit]) + more


def _edit(before: Manifest | None, manifest: Manifest, folder: RunFolder) -> Entry:
    found = changes(before, manifest, folder.items) if before else []
    return {"started": manifest.started, "changes": found}


def _scores(run: OpenRun, task: CompiledTask) -> Iterator[Entry]:
    """The task's headline for each cell or family, without the comparisons of a whole report."""
    table, settings = score_table(run, task), run.sweep.report
    if not (results := results_of(run, task, table)):
        return
    headline = headline_of(task, results)
    measure = Measure.of(task, table, headline, settings, run.sweep.seed, wanted_ranks(run, task))
    measure.check()
    revisions = {model.label: model.revision for model in run.sweep.models}
    for arm in arms_of(task.cells):
        yield {
            **measure.heading,
            **arm.label,
            "revision": revisions[arm.label["model"]],
            **estimate(measure, measure.sample(arm.cells), measure.clusters),
            "sample": len(task) < len(task.items),
            "range": measure.scale.range and list(measure.scale.range),
            "interval_level": settings.level,
        }


def _described(version: Entry) -> str:
    started, found = version["started"], version["changes"]
    when = started and time.strftime("%Y-%m-%d %H:%M", time.localtime(started))
    marks = ["incomplete"] * (version["complete"] is False) + ["current"] * version["current"]
    what = listed_changes(found, _MAX_CHANGES) or "first run" * (version["version"] == 1)
    parts = [when, what, f"({', '.join(marks)})" if marks else "", version["problem"]]
    return "  ".join(filter(None, parts))


def _table(entries: list[Entry]) -> Iterator[Block]:
    first, axes = entries[0], varying_axes(entries)
    levels = {entry["interval_level"] for entry in entries}
    rows = []
    for entry in entries:
        own = {"level": entry["interval_level"]} if len(levels) > 1 else {}
        name = " @ ".join(filter(None, [name_of(entry, axes), entry["revision"]]))
        figures = Units.of(entry["range"], entries).columns(entry | own)
        rows.append([str(entry["version"]), name, *figures, f"{entry['items']:,}"])
    interval = "Interval" if len(levels) > 1 else interval_name(first["interval_level"])
    yield Heading(f"{first['task']}: {first['scorer']}")
    yield Grid(["Version", "", "Score", interval, "Items"], rows, labels=2, together=2)
