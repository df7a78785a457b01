"""Each model's mean over the tasks, with an interval that is about these tasks, not others."""

from collections.abc import Sequence
from itertools import combinations
from math import hypot

import numpy as np

from evaluator.data.settings import FileData, HubData
from evaluator.results.analysis.estimates import estimate
from evaluator.results.measure import Entry, Measure
from evaluator.runs.task import CompiledTask

AVERAGING = (
    "Each task counts equally, by its first scorer as a share of its range, with all of the "
    "model's prompts and settings pooled."
)


def model_means(measures: Sequence[Measure]) -> list[Entry]:
    """`measures` has each task's first scorer. Those without a range cannot be averaged."""
    bounded = [measure for measure in measures if measure.scale.range]
    if len(bounded) < 2:
        return []
    related = _related([measure.task for measure in bounded])
    models = dict.fromkeys(cell.model for each in bounded for cell in each.task.cells)
    return [_mean(model, [_share(each, model) for each in bounded], related) for model in models]


def _share(measure: Measure, model: str) -> Entry:
    cells = [cell.number for cell in measure.task.cells if cell.model == model]
    found = estimate(measure, measure.values(cells), measure.clusters)
    low, high = measure.scale.range or (0, 1)
    return measure.heading | {
        name: None if found[name] is None else (found[name] - low) / (high - low)
        for name in ("estimate", "low", "high")
    }


def _mean(model: str, tasks: list[Entry], related: list[list[int]]) -> Entry:
    entry: Entry = {"model": model, "estimate": None, "low": None, "high": None}
    entry |= {"method": "undefined", "averaging": AVERAGING, "tasks": tasks}
    # A mean over fewer tasks would not be comparable with the other models'.
    if any(task["estimate"] is None for task in tasks):
        return entry
    entry["estimate"] = mean = sum(task["estimate"] for task in tasks) / len(tasks)
    if any(task["low"] is None for task in tasks):
        return entry

    def margin(end: str) -> float:
        """Zou and Donner's MOVER. Margins of tasks that share items add in full, the worst case."""
        each = [abs(task[end] - task["estimate"]) for task in tasks]
        return hypot(*(sum(each[n] for n in group) for group in related)) / len(tasks)

    return entry | {"low": mean - margin("low"), "high": mean + margin("high"), "method": "mover"}


def _related(tasks: Sequence[CompiledTask]) -> list[list[int]]:
    group = list(range(len(tasks)))
    for i, j in combinations(range(len(tasks)), 2):
        if group[i] != group[j] and _share_items(tasks[i], tasks[j]):
            group = [group[i] if each == group[j] else each for each in group]
    return [[n for n, own in enumerate(group) if own == each] for each in sorted(set(group))]


def _share_items(a: CompiledTask, b: CompiledTask) -> bool:
    # Two files may both number their rows from 1, so ids from a column prove nothing alone.
    sources = [task.settings.data for task in (a, b)]
    named = all(isinstance(source, FileData | HubData) for source in sources)
    if a.items.name != b.items.name and a.settings.id and named and sources[0] != sources[1]:
        return False
    return bool(np.isin(a.items.ids, b.items.ids, assume_unique=True, kind="sort").any())
