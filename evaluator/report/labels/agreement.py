"""A scorer against people's labels: how far they agree, and the score that people would give."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evaluator import stats
from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.report.labels.label_file import Label, LabelFile, Where
from evaluator.report.labels.sample import ScoredRows
from evaluator.report.text.blocks import Block, Grid, Heading
from evaluator.report.text.document import as_text
from evaluator.report.text.phrases import (
    PERCENT,
    PLAIN,
    Units,
    interval_name,
    name_of,
    varying_axes,
)
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import open_run


@dataclass(frozen=True)
class CorrectedCell:
    """One cell's score by the scorer, and as people would give it."""

    cell: dict[str, Any]
    """Its model, prompt, params and vars."""
    labels: int
    scored: stats.Estimate
    """The scorer's own mean over the cell's rows."""
    corrected: stats.Estimate | None
    """None where the cell has no labels."""


@dataclass(frozen=True, repr=False)
class AgreementReport:
    """What `agreement` found. Print it, or read its fields."""

    task: str
    scorer: str
    level: float
    blank: int
    """Lines with no label."""
    left_out: int
    """Labels of rows that the scorer has failed on, or not reached."""
    agreement: stats.Estimate
    kappa: stats.Estimate | None
    """None, for undefined, when both sides always give one and the same label."""
    classes: list[str]
    table: list[list[int]]
    """`table[i][j]` counts the rows that people gave `classes[i]` and the scorer `classes[j]`."""
    cells: list[CorrectedCell]
    range: tuple[float, float] | None

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["cells"] = [cell.pop("cell") | cell for cell in fields["cells"]]
        return {"format": 1, "labels": self.agreement.items, **fields}

    def __repr__(self) -> str:
        return as_text(self._outline())

    def _outline(self) -> Iterator[Block]:
        labels = counted(self.agreement.items, "label")
        yield Heading(f"{self.task}: {self.scorer} ({labels}, {interval_name(self.level)}s)")
        found = self.to_json()
        kappa = PLAIN.with_interval(found["kappa"], "undefined, as all have one label")
        yield [f"Agreement: {PERCENT.with_interval(found['agreement'])}", f"Kappa: {kappa}"]
        if self.blank:
            yield (
                f"{counted(self.blank, 'line')} had no label. Stopping early is fine, but skipping "
                "the hard rows biases every figure."
            )
        if self.left_out:
            yield f"Left out, as the scorer has no verdict: {counted(self.left_out, 'label')}."
        rows = [[name, *map(str, row)] for name, row in zip(self.classes, self.table, strict=True)]
        yield Grid(["People \\ scorer", *self.classes], rows)
        cells = found["cells"]
        axes, units = varying_axes(cells), Units.of(self.range, [cell["scored"] for cell in cells])
        rows = [
            [name_of(cell, axes), str(cell["labels"])]
            + [units.with_interval(cell[name]) for name in ("scored", "corrected")]
            for cell in cells
        ]
        yield Grid(["Cell", "Labels", "As scored", "Corrected"], rows, together=3)
        yield (
            "Corrected is the score that people would give over all of a cell's rows (PPI++). "
            "It holds if the labelled rows were drawn at random."
        )


def agreement(
    folder: str | PathLike[str],
    labels: str | PathLike[str],
    *,
    task: str | None = None,
    scorer: str | None = None,
) -> AgreementReport:
    """Check a scorer against a file with the columns `id` and `label`, as `draw_labels` writes."""
    run, file = open_run(Path(folder)), LabelFile(Path(labels))
    task = task or file.stated("task")
    if scorer is None:
        # Labels outlast the scorer that they were drawn for.
        known = {s.name for each in run.tasks if task in (None, each.name) for s in each.scorers}
        scorer = file.stated("scorer") if file.stated("scorer") in known else None
    scored = ScoredRows(run, {"task": task, "scorer": scorer})
    matched = file.match(scored)
    given = {where: label for where, label in sorted(matched.items()) if scored.counted[where]}
    if not given:
        raise InputError(f'"{scored.scorer.name}" has scored none of these rows. Finish the run.')
    rubric, level, seed = scored.rubric, run.sweep.report.level, run.sweep.seed
    pairs = [(float(scored.values[where]), label) for where, label in given.items()]
    found = stats.agreement(
        [label.name for _, label in pairs],
        [rubric.classify(value, label.verdict) for value, label in pairs],
        scored.task.clusters[[rank for _, rank, _ in given]],
        level=level,
        seed=seed,
    )
    worth = {rubric.classify(value, label.verdict): value for value, label in pairs}
    worth |= {label.name: label.score for _, label in pairs}
    order = sorted(range(len(found.labels)), key=lambda n: -worth[str(found.labels[n])])
    options: dict[str, Any] = {"level": level, "seed": seed}
    options["range"] = (rubric.low, rubric.high) if rubric.bounded else None
    return AgreementReport(
        task=scored.task.name,
        scorer=scored.scorer.name,
        level=level,
        blank=file.blank,
        left_out=len(matched) - len(given),
        agreement=found.share,
        kappa=found.kappa,
        classes=[str(found.labels[n]) for n in order],
        table=[[found.table[i][j] for j in order] for i in order],
        cells=[
            _corrected(scored, cell, given, options)
            for cell in scored.task.cells
            if scored.counted[cell.number].any()
        ],
        range=options["range"],
    )


def _corrected(
    scored: ScoredRows, cell: Cell, given: dict[Where, Label], options: dict[str, Any]
) -> CorrectedCell:
    """Correct one cell's score. Each repeat is a row, in the cluster of its item."""
    mask = scored.counted[cell.number]
    values = scored.values[cell.number][mask]
    clusters = scored.task.clusters[np.nonzero(mask)[0]]
    positions = mask.cumsum().reshape(mask.shape) - 1
    own = {positions[at[1:]]: label.score for at, label in given.items() if at[0] == cell.number}
    corrected = None
    if own:
        corrected = stats.corrected(values, list(own.values()), list(own), clusters, **options)
    return CorrectedCell(
        cell.label, len(own), stats.interval(values, clusters, **options), corrected
    )
