"""A report's plots as files. Each says what it shows, and whether the run is incomplete."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from evaluator.core.errors import InputError, unknown
from evaluator.report.figures import plots
from evaluator.report.figures.drawing import Plot, draw
from evaluator.report.figures.style import Format
from evaluator.report.text import notes
from evaluator.report.text.models import Models
from evaluator.report.text.tables import Tables, model_means
from evaluator.results.analysis.run import Analysis
from evaluator.results.destination import writing
from evaluator.runs.open_run import OpenRun

_MAX_NAME_LENGTH = 30  # of a task or scorer in a file's name, whose characters may take 4 bytes


def save_figures(report: Analysis, run: OpenRun, folder: Path, format: Format) -> list[Path]:
    """Save each plot as TASK-SCORER-KIND.FORMAT. A result without any score has none."""
    if format not in get_args(Format):
        raise InputError(unknown("figure format", format, get_args(Format)))
    paths, taken = [], Counter[str]()
    for names, plot, title in _figures(report, Models.of(run.sweep.models)):
        stem = "-".join(re.sub(r"[^\w-]+", "_", name)[:_MAX_NAME_LENGTH] for name in names)
        taken[stem.casefold()] += 1
        number = taken[stem.casefold()]
        path = folder / f"{stem}{f'-{number}' * (number > 1)}.{format}"
        picture = draw(plot, format, title + " (incomplete run)" * (not report.complete))
        with writing(path, run) as stream:
            stream.write(picture)
        paths.append(path)
    return paths


def _figures(report: Analysis, known: Models) -> Iterator[tuple[list[str], Plot, str]]:
    """The parts of each file's name, and its plot and title."""
    if models := report.models:
        means = model_means(models, report.settings.level)
        caption = f"With {means.header[-1]}. {notes.means_note(models)}"
        yield (
            ["means"],
            replace(means, caption=caption),
            f"Mean of {len(notes.averaged(models))} tasks",
        )
        if curve := plots.mean_curve(models, known, report.settings.level):
            yield ["means", "curve"], curve, f"Mean of {len(notes.averaged(models))} tasks"
    for task_report in report.task_reports:
        for section in filter(plots.scored, task_report.sections):
            names, count = (
                [task_report.task.name, section.measure.scorer],
                len(plots.scored(section)),
            )
            title = f"{': '.join(names)} ({notes.extent(task_report.facts)})"
            tables = Tables(section)
            key = f"{plots.score_title(tables)}. {plots.RANKING_KEY * (count > 1)}".strip()
            found: list[tuple[str, Plot]] = [("ranking", replace(tables.ranking(), caption=key))]
            if curve := plots.curve(section, known):
                yield [*names, "curve"], curve, title
            if matrix := plots.matrix(section):
                found.append(("differences", matrix))
            for kind, plot in found + [(each.kind, each) for each in plots.scatters(section)]:
                most = plots.MAX_COMPARED if plot is matrix else plots.MAX_LINES
                cut = f", the best {most} of {count:,}" if count > most else ""
                yield [*names, kind], plot, title + cut
