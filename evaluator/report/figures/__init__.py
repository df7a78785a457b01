"""A report's plots as files. Each says what it shows, and whether the run is incomplete."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from evaluator.core.errors import InputError, unknown
from evaluator.report.figures import plots
from evaluator.report.figures.drawing import Format, Plot, draw
from evaluator.report.text import notes
from evaluator.report.text.phrases import level_text
from evaluator.report.text.tables import Tables, model_means
from evaluator.results.analysis.whole import Analysis
from evaluator.results.destination import writing
from evaluator.runs.open_run import OpenRun

_LONGEST_NAME = 30  # of a task or scorer in a file's name, whose characters may take 4 bytes


def save_figures(report: Analysis, run: OpenRun, folder: Path, format: Format) -> list[Path]:
    """As TASK-SCORER-KIND.FORMAT. A scorer that has no score yet has no figure."""
    if format not in get_args(Format):
        raise InputError(unknown("figure format", format, get_args(Format)))
    paths, taken = [], Counter[str]()
    for names, plot, title, caption in _figures(report):
        stem = "-".join(re.sub(r"[^\w-]+", "_", name)[:_LONGEST_NAME] for name in names)
        taken[stem.casefold()] += 1
        number = taken[stem.casefold()]
        path = folder / f"{stem}{f'-{number}' * (number > 1)}.{format}"
        picture = draw(plot, format, title + " (incomplete run)" * (not report.complete), caption)
        with writing(path, run) as stream:
            stream.write(picture)
        paths.append(path)
    return paths


def _figures(report: Analysis) -> Iterator[tuple[list[str], Plot, str, str]]:
    """The parts of each file's name, and its plot, title and caption."""
    if models := report.models:
        level = report.settings.level
        caption = f"With {level_text(level)} interval. {notes.means_note(models)}"
        yield (
            ["means"],
            model_means(models, level),
            f"Mean of {len(models[0]['tasks'])} tasks",
            caption,
        )
    for part in report.parts:
        for section in filter(plots.scored, part.sections):
            names, count = [part.task.name, section.measure.scorer], len(plots.scored(section))
            title = f"{': '.join(names)} ({notes.extent(part.facts)})"
            key = f"{plots.score_title(section)}. {plots.RANKING_KEY * (count > 1)}"
            found: list[tuple[str, Plot, str]] = [("ranking", Tables(section).ranking(), key)]
            if matrix := plots.matrix(section):
                found.append(("differences", matrix, matrix.caption))
            found += [(each.kind, each, each.caption) for each in plots.scatters(section)]
            for kind, plot, caption in found:
                most = plots.MAX_COMPARED if plot is matrix else plots.MAX_LINES
                cut = f" The best {most} of {count:,}." if count > most else ""
                yield [*names, kind], plot, title, (caption + cut).strip()
