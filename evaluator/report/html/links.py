"""The address of the rows behind a figure, as the page's script reads it."""

import json
from collections.abc import Sequence
from urllib.parse import urlencode

from evaluator.results.analysis.section import Section
from evaluator.results.measure import Entry
from evaluator.results.rows.sides import Sides
from evaluator.runs.task import CompiledTask
from evaluator.trial.score import Status

_STATUSES = [status.label for status in Status]


class Links:
    """Takes a report's entries: of a cell, a family, a model or a comparison, in a slice or not."""

    def __init__(self, tasks: Sequence[CompiledTask]) -> None:
        self._sides = {task.name: Sides(task.cells) for task in tasks}

    def to(self, entry: Entry, column: str = "", **more: str) -> str:
        """Link to an entry's rows. If `column` names a status, link only to the rows with that."""
        task, labels = entry.get("task"), [entry["a"], entry["b"]] if "a" in entry else [entry]
        fields = [(name, entry[name]) for name in ("task", "scorer") if entry.get(name)]
        for letter, label in zip("ab", labels, strict=False):
            if task and label.get("prompt"):
                fields.append((letter, self._sides[task].key(label)))
            else:
                fields.append(("model", label["model"]))
        fields += [("slice", f"{name}={v}") for name, v in (entry.get("slice") or {}).items()]
        fields += [("disagree", 1)] * (len(labels) > 1)
        fields += [("status", column.lower())] * (column.lower() in _STATUSES)
        return "#rows?" + urlencode([*fields, *more.items()], safe="=/,", errors="backslashreplace")

    def of_matrix(self, section: Section, count: int) -> str:
        """The task, scorer and keys from which the script makes a matrix's links, as JSON."""
        sides = self._sides[section.measure.task.name]
        keys = [sides.key(section.arms[number].label) for number in section.order[:count]]
        return json.dumps(section.measure.heading | {"keys": keys})
