"""The rows that the page carries: whole items, disagreements first, until a budget is spent.

Items are chosen from the run's numbers, so only the texts that are kept are read. The counts of
disagreements are over all items.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import isqrt
from typing import Any

import numpy as np

from evaluator.core import jsonio
from evaluator.core.layout import shortened
from evaluator.core.wording import printable
from evaluator.report.text.phrases import name_of, varying_axes
from evaluator.results.analysis.section import Section
from evaluator.results.analysis.task import TaskReport
from evaluator.results.analysis.whole import Analysis
from evaluator.results.contrasts import Arm, arms_of
from evaluator.results.measure import Entry, Floats
from evaluator.results.rows.reading import ResultRow, judgements, rows_at, working
from evaluator.results.rows.selection import disagree, spelled
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result
from evaluator.runs.task import TrialRef
from evaluator.trial.score import Status

MAX_BYTES = 6_000_000
MAX_ROWS = 15_000
_SHORT_TEXT, _LONGEST_TEXT = 80, 2400
_MAX_REPEATS = 3
_MAX_SIDES = 180
_BYTES_A_PAIR = 16  # of the room; a count of disagreements takes about a quarter of that
_MAX_FIELDS = 20


def excerpts(report: Analysis, run: OpenRun) -> list[Entry]:
    """One for each task. Small tasks come first, and leave what they do not use to the rest."""
    found: dict[int, Entry] = {}
    room, rows = MAX_BYTES, MAX_ROWS
    for part in sorted(report.parts, key=lambda part: len(part.task) * len(part.task.cells)):
        sharing = len(report.parts) - len(found)
        excerpt = _Excerpt(run, part, room // sharing)
        found[part.task.number] = excerpt.write(rows // sharing)
        room, rows = room - excerpt.bytes, rows - excerpt.rows
    return [found[number] for number in sorted(found)]


class _Excerpt:
    """One task's items in the form that page.js reads, within `room` bytes."""

    def __init__(self, run: OpenRun, part: TaskReport, room: int) -> None:
        self._run, self._part, self._task, self._room = run, part, part.task, room
        self._texts: dict[str, int] = {}  # each once, since cells share prompts and targets
        self.bytes = self.rows = 0
        most = isqrt(max(room, 0) // (_BYTES_A_PAIR * max(len(part.sections), 1)))
        self._sides = dict(islice(_sides(part), min(max(most, 3), _MAX_SIDES)))
        self._cells = [side.cells[0] for side in self._sides.values() if len(side.cells) == 1]
        self._scores = [
            np.array([each.measure.item_values(side.cells) for side in self._sides.values()])
            for each in part.sections
        ]

    def write(self, rows: int) -> Entry:
        task, axes = self._task, varying_axes(cell.label for cell in self._task.cells)
        found = {
            "task": printable(task.name),
            "option": printable(f"--task {shlex.quote(task.name)}"),
            "total": max(self._part.wanted),
            "repeats": task.repeats,
            "mostRepeats": _MAX_REPEATS,
            "cellsLeftOut": len(task.cells) - len(self._cells),
            "prompts": [printable(task.cells[number].variant.prompt) for number in self._cells],
            "sides": [self._side(key, side, axes) for key, side in self._sides.items()],
            "scorers": list(map(self._scorer, self._part.sections, self._scores)),
        }
        self.bytes = _size(found)
        items = []
        for rank in self._ranks():
            before = (self.bytes, self.rows, len(self._texts))
            items.append(self._item(rank))
            if self.bytes > self._room or self.rows > rows:
                items.pop()
                self.bytes, self.rows, kept = before
                self._texts = dict(list(self._texts.items())[:kept])
                break
        items.sort(key=lambda item: item["row"])
        return found | {"items": items, "texts": list(self._texts)}

    def _side(self, key: str, side: Arm, axes: Sequence[str]) -> Entry:
        label, pooled = side.label, len(side.cells) > 1
        options = [(f"--{name}", label[name]) for name in ("model", "prompt") if name in axes]
        for flag, values in (("--param", label["params"]), ("--var", label["vars"])):
            options += [(flag, f"{name}={spelled(value)}") for name, value in values.items()]
        return {
            "key": key,
            "name": printable(name_of(label, axes)) + f" ({len(side.cells)} wordings)" * pooled,
            "cells": [self._cells.index(cell) for cell in side.cells if cell in self._cells],
            "options": [printable(shlex.join(option)) for option in options],
        }

    def _scorer(self, section: Section, scores: Floats) -> Entry:
        return {
            "name": printable(section.measure.scorer),
            "option": printable(f"--scorer {shlex.quote(section.measure.scorer)}"),
            "range": section.measure.scale.range,
            "opening": self._opening(section),
            "higher": [(side > scores).sum(axis=1).tolist() for side in scores],
        }

    def _opening(self, section: Section) -> list[int]:
        """The two sides that the page compares at first: the best two, or the only one."""
        keys = list(self._sides)
        best = [keys.index(key) for key in map(str, section.order) if key in self._sides]
        return (best if len(best) > 1 else list(range(len(keys)))[len(keys) > 1 :])[:2]

    def _ranks(self) -> Iterable[int]:
        """Items on which the opening sides disagree, or any do; wrong and failed ones; the rest.

        Within each kind the order is the run's seeded one, so what is kept is a fair sample of it.
        """
        answered = self._part.table.answered[self._cells]
        kinds = np.zeros((4, len(self._task)), bool)
        kinds[2] = (answered == Status.FAILED).any(axis=(0, 2))
        kinds[3] = (answered != Status.PENDING).any(axis=(0, 2))
        for section, scores in zip(self._part.sections, self._scores, strict=True):
            span = section.measure.scale.range
            kinds[0] |= disagree(scores[self._opening(section)])
            kinds[1] |= disagree(scores)
            kinds[2] |= (scores < (span[1] if span else np.inf)).any(axis=0)
        wanted = kinds[:, : max(self._part.wanted)]
        return dict.fromkeys(int(n) for kind in wanted for n in np.flatnonzero(kind)[:MAX_ROWS])

    def _item(self, rank: int) -> Entry:
        task, repeats = self._task, range(min(self._task.repeats, _MAX_REPEATS))
        wanted = [task.cells[cell] for cell in self._cells if rank < self._part.wanted[cell]]
        trials = [TrialRef(task, cell, rank, repeat) for cell in wanted for repeat in repeats]
        rows = list(rows_at(self._run, trials, task.scorers))
        results = [section.measure.result for section in self._part.sections]
        by_cell: dict[int, list[Entry]] = {cell: [] for cell in self._cells}
        for trial, row in zip(trials, rows, strict=True):
            by_cell[trial.cell.number].append(_shown(row, results))
        item, replies = task.item(rank), {row["reply"] for row in rows}
        fields = [(name, spelled(value)) for name, value in item.row.items()]
        # A recorded reply is a column too, but a short column that equals one may be the target.
        fields = [each for each in fields if len(each[1]) < _SHORT_TEXT or each[1] not in replies]
        texts = {"id": item.id, "data": fields[:_MAX_FIELDS], "cells": list(by_cell.values())}
        found: Entry = self._packed(texts) | {
            "row": int(task.positions[rank]),
            "scores": [each[:, rank].tolist() for each in self._scores],  # NaN is written as null
        }
        self.bytes += _size(found)
        self.rows += len(rows)
        return found

    def _packed(self, value: Any) -> Any:
        """Replace each text by its number among the stored ones, and drop the empty fields."""
        if isinstance(value, dict):
            return {name: self._packed(v) for name, v in value.items() if v not in (None, [])}
        if isinstance(value, list | tuple):
            return list(map(self._packed, value))
        if not isinstance(value, str):
            return value
        text = printable(shortened(value, _LONGEST_TEXT))
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self.bytes += _size(text)
        return self._texts[text]


def _shown(row: ResultRow, results: Sequence[Result]) -> Entry:
    """What the page shows of a row. Of a long conversation, it is the end."""
    return {
        "asked": [(each["role"], each["content"]) for each in row["messages"][-_MAX_FIELDS:]],
        "working": working(row)[-_MAX_FIELDS:],
        "reply": row["reply"],
        "error": row["error"],
        "capped": row["finish"] == "length" or None,
        "scores": [_score(row["scores"][each.scorer.name], each.part) for each in results],
    }


def _score(score: Entry, part: str | None) -> Entry:
    parts = score.get("parts") or {}
    value, status = score["value"] if part is None else parts.get(part), score["status"]
    if status == "scored":
        status = None if value is not None else "unparsed" if part in parts else "not given"
    return {
        "value": value,
        **{name: score[name] for name in ("extracted", "target", "note")},
        "status": status,
        "judges": judgements(score)[-_MAX_FIELDS:],
    }


def _sides(part: TaskReport) -> Iterator[tuple[str, Arm]]:
    """What can be set side by side, best first: each arm by its number, and a family's wordings."""
    task, arms = part.task, arms_of(part.task.cells)
    order = part.headline.order if part.headline else range(len(arms))
    for number in order:
        arm = arms[number]
        yield str(number), arm
        for cell in arm.cells if len(arm.cells) > 1 else ():
            yield f"{number}/{cell}", Arm(task.cells[cell].label, [cell], arm.is_free)


def _size(value: Any) -> int:
    """In the page, with the comma after it, and with each < spelled in six characters."""
    written = jsonio.dumps(value)
    return len(written) + 1 + 5 * written.count(b"<")
