"""Whether a run has all that it wants."""

from enum import IntEnum

import numpy as np

from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.table import score_table
from evaluator.runs.open_run import OpenRun
from evaluator.trial.score import Status


class Completion(IntEnum):
    """The values are the exit codes of `evaluator run`."""

    COMPLETE = 0
    INCOMPLETE = 3  # running again can go on
    SOME_FAILED = 4  # finished, but some rows failed permanently


def completion(run: OpenRun) -> Completion:
    has_failures = False
    for task in run.tasks:
        table = score_table(run, task)
        wanted = (np.arange(len(task)) < np.array(wanted_ranks(run, task))[:, None])[:, :, None]
        worst = np.maximum.reduce(table.statuses)
        if (wanted & (table.retriable | (worst == Status.PENDING))).any():
            return Completion.INCOMPLETE
        has_failures |= bool((wanted & (worst == Status.FAILED)).any())
    return Completion.SOME_FAILED if has_failures else Completion.COMPLETE
