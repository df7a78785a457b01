"""Whether a run has all that it wants."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.table import score_table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.store.status import RunStatus
from evaluator.trial.score import Status


class Completion(IntEnum):
    """The values are the exit codes of `evaluator run`."""

    COMPLETE = 0
    INCOMPLETE = 3  # running again can go on
    SOME_FAILED = 4  # finished, but some rows failed permanently


def completion(run: OpenRun) -> Completion:
    has_failures = False
    for task in run.tasks:
        table, wanted = score_table(run, task), _wanted(run, task)
        worst = np.maximum.reduce(table.statuses)
        if (wanted & (table.retriable | (worst == Status.PENDING))).any():
            return Completion.INCOMPLETE
        has_failures |= bool((wanted & (worst == Status.FAILED)).any())
    return Completion.SOME_FAILED if has_failures else Completion.COMPLETE


def note_completion(status: RunStatus, run: OpenRun) -> None:
    """Record in a run's status how it ended."""
    status.completion = completion(run)
    some_failed = status.completion == Completion.SOME_FAILED
    status.only_scorers_failed = some_failed and not _has_failed_calls(run)


def _has_failed_calls(run: OpenRun) -> bool:
    """Whether a model or a judge failed on a row. Only those wait for --retry-failed."""
    for task in run.tasks:
        table, wanted = score_table(run, task), _wanted(run, task)
        judged = [table.scores[each.name].status for each in task.scorers if each.asks_models]
        if any((wanted & (each == Status.FAILED)).any() for each in [table.answered, *judged]):
            return True
    return False


def _wanted(run: OpenRun, task: CompiledTask) -> NDArray[np.bool_]:
    return (np.arange(len(task)) < np.array(wanted_ranks(run, task))[:, None])[:, :, None]
