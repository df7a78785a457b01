"""The rows that the single file carries: whole items, disagreements first, while it has room.

Items are chosen from the run's numbers, so only the texts that are kept are read. Of a private
task the file holds the numbers alone.
"""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from orjson import Fragment

from evaluator.core import jsonio
from evaluator.report.html.items import described, shown_items, side_scores
from evaluator.report.html.media import OTHER, medium_file
from evaluator.results.analysis.run import Analysis
from evaluator.results.analysis.task import TaskReport
from evaluator.results.measure import Entry, Measure
from evaluator.results.parts import NOT_GIVEN
from evaluator.results.rows.scores import disagree, row_classes, row_scores
from evaluator.results.rows.sides import Sides
from evaluator.runs.open_run import OpenRun
from evaluator.trial.score import Status

_SHORT_TEXT = 24  # characters; longer texts are stored once, since cells share prompts and targets
_ROWS_AT_ONCE, _ITEMS_AT_ONCE = 4096, 256
_BYTES_PER_PAIR = 64  # of the room; a count of disagreements takes about 5
_MAX_SIDES = 60  # whose disagreements are counted over the whole run
_PLAIN_ID = re.compile(r"[\w.:/#-]{1,40}")  # any other id may be the question itself


class _Taken(NamedTuple):
    """An item that the file may hold."""

    task: int
    row: int
    json: bytes  # which takes a tenth of the memory of its dicts
    bytes_so_far: int
    texts_so_far: int


class Excerpt:
    """Takes items from all tasks in turn, reading no more than the page has room for."""

    def __init__(self, report: Analysis, run: OpenRun, limit: int) -> None:
        """`limit` is the size of the whole file, in bytes."""
        self._run, self._task_reports = run, report.task_reports
        self._tasks = [described(task_report) for task_report in self._task_reports]
        self._texts: dict[str, int] = {}
        self._media: dict[str, int] = {}  # each one's digest, and the first item that has it
        self._taken: list[_Taken] = []
        self.bytes = _size(self._tasks) + 200 * (len(self._tasks) + 1)
        self._max_item_bytes = limit - self.bytes
        self._sources = {n: _items(run, each) for n, each in enumerate(self._task_reports)}
        self._bytes_by_task = dict.fromkeys(self._sources, 0)

    def take(self, room: int) -> None:
        """Take further items, until there are none or they need more than `room` bytes."""
        while self._sources and self.bytes <= room:
            number = min(self._sources, key=self._bytes_by_task.__getitem__)
            if (item := next(self._sources[number], None)) is None:
                del self._sources[number]
                continue
            before, written = self.bytes, jsonio.dumps(self._packed(item))
            self.bytes += _in_page(written)
            if self.bytes - before > self._max_item_bytes:
                self.bytes = before
                self._forget_last()
                del self._sources[number]
                continue
            self._bytes_by_task[number] += self.bytes - before
            self._taken.append(_Taken(number, item["row"], written, self.bytes, len(self._texts)))

    @property
    def wanted_bytes(self) -> int:
        """With the media of its items."""
        return self.bytes + sum(map(self._medium_bytes, self._media))

    def data(self, room: int) -> Entry:
        """What the page's script reads. Media get what texts leave, or half if both are cut."""
        self.take(room)
        tasks: list[Entry] = [
            task | {"private": task_report.task.settings.private}
            for task, task_report in zip(self._tasks, self._task_reports, strict=True)
        ]
        if self.bytes > room:
            room -= min(self.wanted_bytes - self.bytes, room // 2)
            media_room, pairs = min(self.wanted_bytes - self.bytes, room), room // _BYTES_PER_PAIR
            results = max(sum(len(task_report.sections) for task_report in self._task_reports), 1)
            for task, task_report in zip(tasks, self._task_reports, strict=True):
                task["higher"] = _higher(
                    task_report, min(isqrt(max(pairs, 0) // results), _MAX_SIDES)
                )
                room -= _size(task["higher"])
        else:
            media_room = room - self.bytes
        taken = [each for each in self._taken if each.bytes_so_far <= room]
        items: list[list[Fragment]] = [[] for _ in tasks]
        for each in sorted(taken):
            items[each.task].append(Fragment(each.json))
        # Only orjson writes fragments, and it would refuse a name with a lone surrogate.
        tasks = [
            {name: Fragment(jsonio.dumps(value)) for name, value in task.items()} | {"items": own}
            for task, own in zip(tasks, items, strict=True)
        ]
        media = {}
        for digest, first in self._media.items():
            path, size = medium_file(self._run.folder, digest), self._medium_bytes(digest)
            if path and first < len(taken) and size <= media_room:
                media[digest] = base64.b64encode(path.read_bytes()).decode()
                media_room -= size
        texts = list(islice(self._texts, taken[-1].texts_so_far if taken else 0))
        return {"tasks": tasks, "texts": Fragment(jsonio.dumps(texts)), "media": media}

    def _forget_last(self) -> None:
        kept = self._taken[-1].texts_so_far if self._taken else 0
        self._texts = dict(islice(self._texts.items(), kept))
        self._media = {each: at for each, at in self._media.items() if at < len(self._taken)}

    def _medium_bytes(self, digest: str) -> int:
        path = medium_file(self._run.folder, digest)
        return path.stat().st_size * 4 // 3 + 48 if path else 0

    def _packed(self, value: Any) -> Any:
        """Replace each long text by its number among the stored ones, and note the media."""
        if isinstance(value, dict):
            if "digest" in value and value.get("type") not in (None, OTHER):
                self._media.setdefault(value["digest"], len(self._taken))
            return {name: self._packed(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._packed, value))
        if not isinstance(value, str) or len(value) <= _SHORT_TEXT:
            return value
        if value not in self._texts:
            self._texts[value] = len(self._texts)
            self.bytes += _size(value)
        return {"t": self._texts[value]}


def _items(run: OpenRun, task_report: TaskReport) -> Iterator[Entry]:
    """A task's items in the order in which they deserve room, with what the filters read."""
    task, sides = task_report.task, Sides(task_report.task.cells)
    measures = [section.measure for section in task_report.sections]
    is_wanted = np.arange(len(task)) < np.array(task_report.wanted)[:, None]
    mask = np.broadcast_to(is_wanted[:, :, None], task.shape)
    order = _by_priority(task_report, sides)
    at_once = min(max(_ROWS_AT_ONCE // (len(task.cells) * task.repeats), 1), _ITEMS_AT_ONCE)
    for start in range(0, len(order), at_once):
        ranks: list[int] = order[start : start + at_once].tolist()
        scores = [side_scores(measure, sides, ranks) for measure in measures]
        numbers = [_numbers(measure, sorted(ranks)) for measure in measures]
        items = shown_items(run, task, ranks, mask)
        for n, (rank, item) in enumerate(zip(ranks, items, strict=True)):
            item["scores"] = [each[n] for each in scores]
            for row in item["rows"]:
                row["results"] = [each[row["cell"], rank][row["repeat"]] for each in numbers]
            yield _without_texts(item) if task.settings.private else item


def _numbers(measure: Measure, ranks: list[int]) -> dict[tuple[int, int], list[list[Any]]]:
    """By cell and rank, each repeat's status, value, whether it is wrong, and any classes."""
    among = replace(measure, ranks=np.array(ranks, np.int32))
    found: dict[tuple[int, int], list[list[Any]]] = {}
    for cell in range(len(measure.task.cells)):
        status, value, is_wrong = row_scores(among, cell)
        classes = {} if measure.task.settings.private else row_classes(among, cell)
        columns: list[NDArray[Any]] = [status.astype(object), value, is_wrong.astype(int)]
        columns[0][status == NOT_GIVEN] = None
        lines = np.stack([each.astype(object) for each in (*columns, *classes.values())], axis=-1)
        found |= {(cell, rank): own for rank, own in zip(ranks, lines.tolist(), strict=False)}
    return found


def _without_texts(item: Entry) -> Entry:
    """Keep only the fields that are known to quote nothing."""

    def only(fields: Entry, *names: str) -> Entry:
        return {name: fields[name] for name in names if name in fields}

    rows = [
        only(row, "cell", "repeat", "results", "finish", "spent")
        | dict.fromkeys(only(row, "reply", "error"), "")
        | {"scores": [only(score, "status", "value") for score in row.get("scores", ())]}
        for row in item["rows"]
    ]
    identity = item["id"] if _PLAIN_ID.fullmatch(item["id"]) else f"row-{item['row']}"
    return only(item, "row", "slices", "scores") | {"id": identity, "rows": rows}


def _by_priority(task_report: TaskReport, sides: Sides) -> NDArray[np.intp]:
    """Order the ranks by how much they deserve room in the file.

    First come items on which the best two disagree, then those on which any do, then wrong and
    failed ones, then the rest. Within each kind the order is the seeded one, so what is kept is a
    fair sample of it.
    """
    answered = task_report.table.answered
    kinds = np.ones((5, len(task_report.task)), bool)
    kinds[:2] = False
    kinds[2] = (answered == Status.FAILED).any(axis=(0, 2))
    kinds[3] = (answered != Status.PENDING).any(axis=(0, 2))
    for section in task_report.sections:
        measure, span = section.measure, section.measure.scale.range
        best = [measure.item_values(section.arms[number].cells) for number in section.order[:2]]
        lowest = highest = best[0]
        for side in sides.values():
            scores = measure.item_values(side.cells)
            lowest, highest = np.fmin(lowest, scores), np.fmax(highest, scores)
        kinds[0] |= disagree(np.array(best))
        kinds[1] |= lowest < highest
        kinds[2] |= lowest < (span[1] if span else np.inf)
    return np.argsort(kinds[:, : max(task_report.wanted)].argmax(axis=0), kind="stable")


def _higher(task_report: TaskReport, most: int) -> list[Entry]:
    """For each result: its best arms, and on how many items of the whole run each beats each."""
    sides, found = Sides(task_report.task.cells), []
    for section in task_report.sections:
        arms = [section.arms[number] for number in section.order[: max(most, 2)]]
        scores = np.array([section.measure.item_values(arm.cells) for arm in arms])
        counts = [(own > scores).sum(axis=1).tolist() for own in scores]
        found.append({"keys": [sides.key(arm.label) for arm in arms], "counts": counts})
    return found


def _size(value: Any) -> int:
    return _in_page(jsonio.dumps(value))


def _in_page(written: bytes) -> int:
    """Count the bytes of some JSON in the page, where a comma follows and each < takes six."""
    return len(written) + 1 + 5 * written.count(b"<")
