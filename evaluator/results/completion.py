"""Whether a run has all that it wants."""

from enum import IntEnum

import numpy as np

from evaluator.results.table import Table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.trial.score import Status


class Completion(IntEnum):
    """The values are the exit codes of `evaluator run`."""

    COMPLETE = 0
    INCOMPLETE = 3  # running again can go on
    SOME_FAILED = 4  # finished, but some rows failed for good


def completion(plan: OpenRun) -> Completion:
    found = set()
    for task in plan.tasks:
        table = plan.table(task)
        plan.replay(task, table)
        found.add(_of_task(task, table))
    return min(found - {Completion.COMPLETE}, default=Completion.COMPLETE)


def _of_task(task: CompiledTask, table: Table) -> Completion:
    wanted = (np.arange(len(task)) < np.array(task.wanted)[:, None])[:, :, None]
    statuses = [table.answered, *(scores.status for scores in table.scores.values())]
    if (table.retriable & wanted).any() or any(
        ((each == Status.PENDING) & wanted).any() for each in statuses
    ):
        return Completion.INCOMPLETE
    failed = any(((each == Status.FAILED) & wanted).any() for each in statuses)
    return Completion.SOME_FAILED if failed else Completion.COMPLETE
