"""Checks, before any call, that each API takes the media and tools that it would be sent."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evaluator.core.messages import Message, is_plain
from evaluator.core.request import Callee, ModelConfig
from evaluator.planning.pending import PendingWork
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.snapshot import place_of
from evaluator.runs.task import CompiledTask


def check_refusals(run: OpenRun, pending: PendingWork, models: Mapping[str, ResolvedModel]) -> None:
    """Raise for the first unfinished trial that a model or a judge cannot take."""
    for task, lacks in zip(run.tasks, pending.lacks, strict=True):
        if not (len(task.media) or task.settings.tools):
            continue
        differs_by_row = len(task.media) or isinstance(task.settings.tools, str)
        unfinished = np.argwhere(lacks.any(axis=2).T)
        for rank, cell in unfinished[: None if differs_by_row else len(task.cells)].tolist():
            for part, callee, messages in _calls(task, task.cells[cell], rank):
                if not (isinstance(callee, ModelConfig) and callee.model in models):
                    continue
                wire = models[callee.model].wire(callee)
                if not is_plain(messages) and (problem := wire.refuses(messages)):
                    where = place_of(task.settings, task.item(rank).line)
                    raise run.origin.at("tasks", task.number, *part).error(
                        f'in {where}, "{part[1]}" cannot be sent to {callee.model}: {problem}'
                    )


def _calls(
    task: CompiledTask, cell: Cell, rank: int
) -> Iterator[tuple[Sequence[str], Callee, list[Message]]]:
    """Yield each call of a trial, after the section of the task that it comes from."""
    row = task.item(rank).row
    names = task.names(row, cell.variant.vars)
    for config, messages in zip(cell.configs[0], cell.solver.forecast(row, names), strict=False):
        yield ("prompts", cell.variant.prompt), config, messages
    for scorer in task.calling_scorers:
        for messages in scorer.forecast(row, names):
            yield from ((("scorers", scorer.name), callee, messages) for callee in scorer.callees)
