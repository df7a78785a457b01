"""Replaces each suite in a sweep's `tasks` by the tasks that it lists."""

from dataclasses import replace

from evaluator.sweep.builtins import suites
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.settings import Sweep, Task

_OF_ONE_TASK = {"name", "data", "join", "prepare"}


def without_suites(sweep: Sweep, origin: SourceLocation) -> tuple[Sweep, SourceLocation]:
    """Return the sweep with its suites expanded, and an origin that still finds each task's line.

    A suite's fields apply to each of its tasks. An entry that uses one of those tasks, under the
    task's own name, adds to that one.
    """
    known = suites()
    own = {task.use: n for n, task in enumerate(sweep.tasks) if task.name in (None, task.use)}
    placed: list[tuple[int, Task]] = []  # each with the number of the entry that it comes from
    merged: set[int] = set()
    for number, entry in enumerate(sweep.tasks):
        if entry.use not in known:
            placed.append((number, entry))
            continue
        members = known[entry.use].tasks
        for field in sorted(entry.model_fields_set & _OF_ONE_TASK):
            raise origin.at("tasks", number, field).error(
                f'"{entry.use}" is a suite of several tasks, which cannot share a `{field}`. Set '
                f"it in a further entry for each, as in {{use: {members[0]}, {field}: ...}}."
            )
        for name in members:
            task = entry.model_copy(update={"use": name})
            if name in own:
                task = overlaid(task, sweep.tasks[own[name]])
                merged.add(id(sweep.tasks[own[name]]))
            placed.append((own.get(name, number), task))
    entries, tasks = zip(*(each for each in placed if id(each[1]) not in merged), strict=True)
    return sweep.model_copy(update={"tasks": list(tasks)}), replace(origin, task_entries=entries)


def overlaid(base: Task, entry: Task) -> Task:
    """Return `base` with the fields that `entry` sets."""
    return base.model_copy(update={name: getattr(entry, name) for name in entry.model_fields_set})
