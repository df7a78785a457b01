"""A task as a report sees it: how much of it was wanted and done, and a section for each result."""

from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.results.analysis.estimates import NO_ESTIMATE, PerRow, counts, latency, usage
from evaluator.results.analysis.section import Section
from evaluator.results.contrasts import Arm, arms_of
from evaluator.results.early_stopping import early_stopping, wanted_ranks
from evaluator.results.measure import Entry, Measure
from evaluator.results.table import score_table
from evaluator.results.task_results import headline_of, results_of
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.sweep.settings import ReportSettings
from evaluator.trial.score import Status


class TaskReport:
    """The findings of one task."""

    def __init__(self, run: OpenRun, task: CompiledTask, settings: ReportSettings) -> None:
        self.task, self.table = task, score_table(run, task)
        self._stopping = early_stopping(run, task)
        self.wanted = self._stopping.wanted if self._stopping else wanted_ranks(run, task)
        per_row: PerRow = {}
        results = results_of(run, task, self.table)
        self.sections = [
            Section(
                Measure.of(task, self.table, result, settings, run.sweep.seed, self.wanted),
                self._stopping,
                per_row,
            )
            for result in results
        ]
        self.headline = (
            self.sections[results.index(headline_of(task, results))] if results else None
        )
        """The section that stands for the task. None if it has no scorer."""
        self._cells = [Arm(cell.label, [cell.number], not cell.solver.calls) for cell in task.cells]
        self.results = [entry for each in self.sections for entry in each.overall.cells] or [
            self._unscored(cell) for cell in self._cells
        ]

    @cached_property
    def latency(self) -> list[Entry]:
        """Of each cell, and then of each prompt family."""
        cells, arms = self._cells, arms_of(self.task.cells)
        families = [arm for arm in arms if arm.label != cells[arm.cells[0]].label]
        return [
            {"task": self.task.name, **arm.label, **latency(self.table, self._rows, arm)}
            for arm in cells + families
        ]

    @property
    def facts(self) -> Entry:
        task = self.task
        return {
            "task": task.name,
            "items": len(task),
            "clusters": int(task.clusters[-1]) + 1,
            "available": len(task.items),
            "sample": len(task) < len(task.items),
            "repeats": task.repeats,
            "slices": list(task.slices),
            "scorers": [_scorer(section.measure) for section in self.sections],
            "headline": self.headline and self.headline.measure.scorer,
            "early_stop": self._stopping
            and {
                "level": self._stopping.level,
                "overall_level": self._stopping.overall_level,
                **self._calls_saved(),
            },
        }

    def lacking(self) -> dict[str | None, dict[str, int]]:
        """Count rows by scorer and status. One that all scorers lack counts once, under None."""
        statuses = {name: scores.status for name, scores in self.table.scores.items()}
        best = reduce(np.minimum, statuses.values() or [self.table.answered])
        elsewhere = best < Status.FAILED
        own = {name: np.where(elsewhere, each, Status.SCORED) for name, each in statuses.items()}
        cells = range(len(self.wanted))
        return {
            name: counts(each, self._rows, cells) for name, each in [(None, best), *own.items()]
        }

    def _rows(self, column: NDArray[Any], cell: int) -> NDArray[Any]:
        return column[cell, : self.wanted[cell]]

    def _unscored(self, cell: Arm) -> Entry:
        return {
            "task": self.task.name,
            "scorer": None,
            **cell.label,
            **NO_ESTIMATE,
            "warning": "The task has no scorer.",
            "bounds": None,
            **usage(self.table, self.table.answered, self._rows, cell),
            "judge": None,
        }

    def _calls_saved(self) -> Entry:
        """Count the models' planned and saved calls. One in flight at the stop was not saved."""
        planned = saved = 0
        for cell in self.task.cells:
            steps = cell.solver.calls
            beyond = self.table.answered[cell.number, self.wanted[cell.number] :]
            planned += steps * len(self.task) * self.task.repeats
            saved += steps * int((beyond == Status.PENDING).sum())
        return {"calls_planned": planned, "calls_saved": saved}


def _scorer(measure: Measure) -> Entry:
    return {
        "scorer": measure.scorer,
        "range": measure.scale.range and list(measure.scale.range),
        "binary": measure.scale.binary,
        "aggregate": "all" if measure.whole else "mean",
        "over_repeats": measure.metric,
        "failures": dict(measure.scores.notes),
    }
