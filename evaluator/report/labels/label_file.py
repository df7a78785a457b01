"""People's labels, matched to a run's rows. Every line that does not fit is named."""

import re
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from evaluator.core.errors import InputError, listing
from evaluator.core.rows import Row, cell_text
from evaluator.data.settings import FileData
from evaluator.data.sources import place, read_rows
from evaluator.report.labels.sample import CODE_DIGITS, ScoredRows, code_of
from evaluator.results.contrasts import coordinates
from evaluator.results.rows.reading import rows_at
from evaluator.results.rows.selection import ranks_of, same_value
from evaluator.runs.task import CompiledTask

Where: TypeAlias = tuple[int, int, int]  # cell, rank, repeat
_CODE = re.compile(rf"r[0-9a-f]{{{CODE_DIGITS}}}-[0-9a-f]{{4}}", re.IGNORECASE)
_MAX_ERRORS_SHOWN = 20


class Label(NamedTuple):
    """What a person gave a row."""

    score: float
    name: str  # of its class
    line: int
    verdict: str | None  # the scorer's, as it was read


class LabelFile:
    """A file with the columns `id` and `label`. An id is a row's code, or an item's own id."""

    def __init__(self, file: Path) -> None:
        self._source, self.blank = FileData(file=str(file)), 0
        self._rows: list[tuple[int, Row]] = []  # those with a label, by line
        for number, (line, row) in enumerate(read_rows(self._source)):
            if "id" not in row or (number == 0 and "label" not in row):
                raise InputError(
                    f"{place(self._source, line)}: labels need the columns id and label, and this "
                    f"has {listing(row)}. `evaluator label` writes such a file."
                )
            if cell_text(row.get("label")):
                self._rows.append((line, row))
            else:
                self.blank += 1
        if not self._rows:
            raise InputError(f"{file} has no labels yet. Fill in its column `label`, and save it.")

    def stated(self, column: str) -> str | None:
        """The task or the scorer that the sample was drawn for."""
        return next(filter(None, (cell_text(row.get(column)) for _, row in self._rows)), None)

    def match(self, scored: ScoredRows) -> dict[Where, Label]:
        task, ids = scored.task, [cell_text(row.get("id")) for _, row in self._rows]
        coded, ranks = _coded(scored, ids), ranks_of(task, ids)
        if not coded and not ranks:
            raise InputError(
                f'{place(self._source, self._rows[0][0])}: no row of "{task.name}" has the id '
                f'"{ids[0][:60]}", nor any other id in this file. Ids come from the '
                "rows' content unless the task sets `id`, so an edit of the data changes them. "
                "Use the run that the labels were made for, or draw a new sample."
            )
        labels: dict[Where, Label] = {}
        errors = []
        for id, (line, row) in zip(ids, self._rows, strict=True):
            try:
                where = coded.get(id) or _by_columns(task, ranks.get(id), row)
                [found] = rows_at(scored.run, [scored.trial(*where)], task.scorers)
                if id in coded and code_of(_number(id), found["reply"]) != id.lower():
                    raise InputError(
                        f'the id "{id}" is that of another reply than this run has. If the prompt '
                        "or the model has changed, draw a new sample."
                    )
                verdict = found["scores"][scored.scorer.name]["extracted"]
                label = Label(*scored.rubric.read(cell_text(row.get("label"))), line, verdict)
                if (first := labels.setdefault(where, label))[:2] != label[:2]:
                    raise InputError(f"line {first.line} gives this row another label. Keep one.")
            except InputError as error:
                errors.append(f"{place(self._source, line)}: {error}")
        if len(errors) > _MAX_ERRORS_SHOWN:
            errors[_MAX_ERRORS_SHOWN:] = [f"And {len(errors) - _MAX_ERRORS_SHOWN:,} more."]
        if errors:
            raise InputError("\n".join(errors))
        return labels


def _coded(scored: ScoredRows, ids: list[str]) -> dict[str, Where]:
    """The rows of those ids that are codes of this run."""
    codes, numbers = {id: _number(id) for id in filter(_CODE.fullmatch, ids)}, scored.numbers()
    hit = np.isin(numbers, np.array(list(codes.values()), np.uint64), kind="sort")
    rows = {int(numbers[c, rank, n]): (c, rank, n) for c, rank, n in np.argwhere(hit).tolist()}
    return {id: rows[number] for id, number in codes.items() if number in rows}


def _number(code: str) -> int:
    return int(code[1 : 1 + CODE_DIGITS], 16)


def _by_columns(task: CompiledTask, rank: int | None, row: Row) -> Where:
    """The one row of an item that fits the columns that an export would give it."""
    if rank is None:
        id = cell_text(row.get("id"))[:60]
        raise InputError(f'no row of "{task.name}" has the id "{id}". Fix or remove it.')
    fitting = []
    for cell, repeat in product(task.cells, range(task.repeats)):
        columns = coordinates(cell.label) | {"repeat": repeat}
        if all(
            same_value(v, cell_text(row.get(name))) for name, v in columns.items() if name in row
        ):
            fitting.append((cell.number, rank, repeat))
    if len(fitting) != 1:
        count = f"{len(fitting)} rows of this item fit" if fitting else "no row of it fits"
        raise InputError(f"{count}. Say which one is meant, in the columns {listing(columns)}.")
    return fitting[0]
