"""All of a task's results, in the order of a report, and its headline."""

from collections.abc import Sequence

import numpy as np

from evaluator.results.table import Table, score_table
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result, declared_results, headline_part, may_have_parts
from evaluator.runs.task import CompiledTask


def results_of(run: OpenRun, task: CompiledTask, table: Table | None = None) -> list[Result]:
    """List a task's results: each scorer's own, then its parts, then its metrics."""
    if table is None and any(map(may_have_parts, task.scorers)):
        table = score_table(run, task)
    taken = {each.name for scorer in task.scorers for each in declared_results(scorer)}
    headline, results = headline_part(task), []
    for scorer in task.scorers:
        own, *metrics = declared_results(scorer)
        scores = table and table.scores[scorer.name]
        keys = scores.parts.keys() if scores else []
        # A function that returns only mappings has no score of its own.
        has_own = not (scores and keys and np.isnan(scores.value).all())
        results += [own] * (has_own or own.name == task.settings.headline)
        if headline and headline.scorer is scorer and headline.part not in keys:
            keys.append(str(headline.part))  # the report then says that no row has it
        for key in keys:
            name = f"{scorer.name}/{key}"
            while name in taken:
                name += " (part)"
            taken.add(name)
            results.append(Result(name, scorer, part=key))
        results += metrics
    return results


def headline_of(task: CompiledTask, results: Sequence[Result]) -> Result:
    """Return the result that the task names as its headline, or else the first."""
    return next((each for each in results if each.name == task.settings.headline), results[0])
