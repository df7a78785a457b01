"""A report's plots as files. Each says what it shows, and whether the run is incomplete."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from evaluator.core.errors import InputError, unknown
from evaluator.report.figures import plots
from evaluator.report.figures.drawing import Format, Plot, draw
from evaluator.report.text import notes
from evaluator.report.text.phrases import level_text
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.whole import Analysis

_LONGEST_NAME = 30  # of a task or scorer in a file's name, whose characters may take 4 bytes


class _Figure(NamedTuple):
    names: tuple[str, ...]
    plot: Plot
    title: str
    caption: str


def save_figures(report: Analysis, folder: Path, format: Format) -> list[Path]:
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
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(picture)
        except OSError as error:
            message = f"cannot write {path}: {error.strerror}. Name another folder."
            raise InputError(message) from None
        paths.append(path)
    return paths


def _figures(report: Analysis) -> Iterator[_Figure]:
    if report.models:
        title = f"Mean of {len(report.models[0]['tasks'])} tasks"
        caption = (
            f"With {level_text(report.settings.level)} interval. {report.models[0]['averaging']}"
        )
        yield _Figure(("means",), plots.means(report), title, caption)
    for part in report.parts:
        for section in filter(plots.scored, part.sections):
            names = (part.task.name, section.measure.scorer)
            title = f"{': '.join(names)} ({notes.extent(part.facts)})"
            for kind, plot, caption in _of_section(section):
                yield _Figure((*names, kind), plot, title, caption.strip())


def _of_section(section: Section) -> Iterator[tuple[str, Plot, str]]:
    count = len(plots.scored(section))

    def cut(most: int) -> str:
        return f"The best {most} of {count:,}." if count > most else ""

    key = plots.RANKING_KEY * (count > 1)
    caption = f"{plots.score_title(section)}. {key} {cut(plots.MAX_LINES)}"
    yield "ranking", plots.ranking(section), caption
    if matrix := plots.matrix(section):
        yield "differences", matrix, f"{matrix.caption} {cut(plots.MAX_COMPARED)}"
    for scatter in plots.scatters(section):
        yield scatter.kind, scatter, f"{scatter.caption} {cut(plots.MAX_LINES)}"
