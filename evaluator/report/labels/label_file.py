"""People's labels, matched to a run's rows. Every line that does not fit is named."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row
from evaluator.data.settings import FileData
from evaluator.data.sources import place, read_rows
from evaluator.report.labels.sample import CODE_DIGITS, Graded, code_of
from evaluator.results.rows.reading import row_of
from evaluator.results.rows.selection import ranks_of, same_value
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import TrialRef

Where: TypeAlias = tuple[int, int, int]  # cell, rank, repeat
_CODE = re.compile(rf"r([0-9a-f]{{{CODE_DIGITS}}})-[0-9a-f]{{4}}")
_MAX_FAULTS_SHOWN = 20


class Label(NamedTuple):
    score: float
    name: str  # of its class
    line: int
    verdict: str | None  # the scorer's, as it was read


@dataclass(frozen=True)
class LabelFile:
    source: FileData
    lines: list[tuple[int, Row]]  # those with a label
    blank: int

    @classmethod
    def read(cls, file: Path) -> "LabelFile":
        source, blank = FileData(file=str(file)), 0
        lines: list[tuple[int, Row]] = []
        for line, row in read_rows(source):
            if "id" not in row or (not lines and not blank and "label" not in row):
                raise InputError(
                    f"{place(source, line)}: labels need the columns id and label, and this has "
                    f"{listing(row)}. `evaluator label` writes such a file."
                )
            if _text(row, "label"):
                lines.append((line, row))
            else:
                blank += 1
        if not lines:
            raise InputError(f"{file} has no labels yet. Fill in its column `label`, and save it.")
        return cls(source, lines, blank)

    def stated(self, column: str) -> str | None:
        """The task or the scorer that the sample was drawn for."""
        return next(filter(None, (_text(row, column) for _, row in self.lines)), None)

    def match(self, run: OpenRun, graded: Graded) -> dict[Where, Label]:
        finder = _Finder(graded, [_text(row, "id") for _, row in self.lines])
        if not finder.knows_any:
            line, row = self.lines[0]
            raise InputError(
                f'{place(self.source, line)}: no row of "{graded.task.name}" has the id '
                f'"{_text(row, "id")[:60]}", nor any other id in this file. Ids come from the '
                "rows' content unless the task sets `id`, so an edit of the data changes them. "
                "Use the run that the labels were made for, or draw a new sample."
            )
        labels: dict[Where, Label] = {}
        faults = []
        for line, row in self.lines:
            try:
                where, verdict = finder.find(run, row)
                label = Label(*graded.rubric.read(_text(row, "label")), line, verdict)
                if (first := labels.setdefault(where, label))[:2] != label[:2]:
                    raise InputError(f"line {first.line} gives this row another label. Keep one.")
            except InputError as error:
                faults.append(f"{place(self.source, line)}: {error}")
        if len(faults) > _MAX_FAULTS_SHOWN:
            faults[_MAX_FAULTS_SHOWN:] = [f"And {len(faults) - _MAX_FAULTS_SHOWN:,} more."]
        if faults:
            raise InputError("\n".join(faults))
        return labels


class _Finder:
    """Finds a row by its code, or by an item's id and the columns that an export gives it."""

    def __init__(self, graded: Graded, ids: list[str]) -> None:
        self._graded, self._ranks = graded, ranks_of(graded.task, ids)
        codes = [int(found[1], 16) for each in ids if (found := _CODE.fullmatch(each.lower()))]
        numbers = graded.numbers()
        hit = np.isin(numbers, np.array(codes, np.uint64), kind="sort")
        self._coded = dict(zip(numbers[hit].tolist(), np.argwhere(hit).tolist(), strict=True))
        self.knows_any = bool(self._coded or self._ranks)

    def find(self, run: OpenRun, row: Row) -> tuple[Where, str | None]:
        task, identity = self._graded.task, _text(row, "id")
        code = _CODE.fullmatch(identity.lower())
        number = int(code[1], 16) if code else -1
        if number in self._coded:
            cell, rank, repeat = self._coded[number]
        elif identity in self._ranks:
            rank, (cell, repeat) = self._ranks[identity], self._the_one_row(row)
        else:
            raise InputError(
                f'no row of "{task.name}" has the id "{identity[:60]}". Mend or remove it.'
            )
        found = row_of(run, TrialRef(task, task.cells[cell], rank, repeat))
        if number in self._coded and code_of(number, found["reply"]) != identity.lower():
            raise InputError(
                f'the id "{identity}" is that of another reply than this run has. If the prompt '
                "or the model has changed, draw a new sample."
            )
        return (cell, rank, repeat), found["scores"][self._graded.scorer.name]["extracted"]

    def _the_one_row(self, row: Row) -> tuple[int, int]:
        fitting = [
            where
            for where, columns in self._addresses()
            if all(same_value(v, _text(row, name)) for name, v in columns.items() if name in row)
        ]
        if len(fitting) != 1:
            named = listing(next(self._addresses())[1])
            count = f"{len(fitting)} rows of this item fit" if fitting else "no row of it fits"
            raise InputError(f"{count}. Say which one is meant, in the columns {named}.")
        return fitting[0]

    def _addresses(self) -> Iterator[tuple[tuple[int, int], dict[str, object]]]:
        for cell in self._graded.task.cells:
            axes = {f"params.{name}": value for name, value in cell.point.items()}
            axes |= {f"vars.{name}": value for name, value in cell.variant.vars.items()}
            for repeat in range(self._graded.task.repeats):
                columns = {"model": cell.model, "prompt": cell.variant.prompt, "repeat": repeat}
                yield (cell.number, repeat), columns | axes


def _text(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None else str(value).strip()
