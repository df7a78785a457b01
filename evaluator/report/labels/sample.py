"""A random sample of a scorer's rows for people to label, blind to the verdict and the model.

A row goes by a code, which no spreadsheet takes for a number. The code holds the item, the cell and
the reply, and not the scorer: labels outlast a new rubric or model, and never fit another reply.
"""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import InputError, listing
from evaluator.core.key import fingerprint
from evaluator.core.layout import shortened
from evaluator.report.labels.rubric import Rubric
from evaluator.results.destination import writing
from evaluator.results.rows.reading import rows_at
from evaluator.results.rows.selection import Names, RowFilter, select
from evaluator.results.rows.spreadsheet import write_csv
from evaluator.results.table import score_table
from evaluator.runs.open_run import OpenRun, open_run
from evaluator.runs.task import TrialRef
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import Status

CODE_DIGITS = 12
_MAX_CELL_LENGTH = 32_000  # characters; Excel spills a longer cell into the next row
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # without it, Excel does not take a file for UTF-8


class ScoredRows:
    """The rows of one task that count in one scorer's estimates."""

    def __init__(self, run: OpenRun, chosen: RowFilter) -> None:
        """Without a scorer named, the judge is taken if there is one."""
        found = [(each, scorer) for each in select(run, chosen) for scorer in each.scorers]
        found = [pair for pair in found if pair[1].asks_models] or found
        if not found:
            raise InputError("There is no scorer to check. Add one to the sweep, and run it again.")
        if len(found) > 1:
            options = listing(f"--task {each.task.name} --scorer {s.name}" for each, s in found)
            raise InputError(f"Labels are for one scorer of one task. Choose from: {options}.")
        [(selection, self.scorer)] = found
        self.run, self.task = run, selection.task
        scores = score_table(run, self.task).scores[self.scorer.name]
        if scores.parts and np.isnan(scores.value).all():
            raise InputError(
                f'Labels check one score per row, and "{self.scorer.name}" returns a mapping. '
                "Give the score that you want to check a scorer of its own."
            )
        self.rubric = Rubric.of(self.scorer, scores)
        # A row without an answer has the lowest score.
        self.values = np.nan_to_num(scores.value, nan=self.rubric.low)
        self.counted = selection.mask & (scores.status < Status.FAILED)

    def numbers(self) -> NDArray[np.uint64]:
        """Every row's code as a number, by cell, rank and repeat."""
        task = self.task
        salts = [
            [int(fingerprint(task.name, cell.label, n)[:16], 16) for n in range(task.repeats)]
            for cell in task.cells
        ]
        items = task.items.ids[task.positions]
        mixed = np.array(salts, np.uint64)[:, None, :] ^ items[None, :, None]
        numbers: NDArray[np.uint64] = mixed & np.uint64(16**CODE_DIGITS - 1)
        return numbers

    def trial(self, cell: int, rank: int, repeat: int) -> TrialRef:
        return TrialRef(self.task, self.task.cells[cell], rank, repeat)


def code_of(number: int, reply: str | None) -> str:
    return f"r{number:0{CODE_DIGITS}x}-{fingerprint(reply)[:4]}"


def draw_labels(
    folder: str | PathLike[str],
    file: str | PathLike[str] = "labels.csv",
    *,
    size: int = 100,
    seed: int | None = None,
    task: str | None = None,
    scorer: str | None = None,
    model: Names = None,
    prompt: Names = None,
) -> int:
    """Write a new CSV of `size` rows, shared evenly among the cells, and return how many it has.

    With the same seed, by default the sweep's, a larger sample begins with a smaller one.
    """
    file = Path(file).expanduser()
    if file.suffix.lower() != ".csv":
        raise InputError(f"{file}: the name must end with .csv.")
    if file.exists():
        raise InputError(f"{file} exists, and may hold labels. Choose another name with -o.")
    if size < 1 or (seed or 0) < 0:
        raise InputError("The size must be at least 1, and the seed at least 0.")
    run = open_run(Path(folder))
    scored = ScoredRows(run, {"task": task, "scorer": scorer, "model": model, "prompt": prompt})
    drawn = _draw(scored, run.sweep.seed if seed is None else seed)[:size]
    if not len(drawn):
        raise InputError(f'"{scored.scorer.name}" has scored no row yet. Run the sweep first.')
    numbers = scored.numbers()
    records = [_record(scored, scored.trial(*at), int(numbers[*at])) for at in drawn.tolist()]
    header = list(dict.fromkeys(name for record in records for name in record))
    with writing(file, run) as stream:
        stream.write(_BYTE_ORDER_MARK)
        write_csv(stream, header, ([_cell(each.get(name)) for name in header] for each in records))
    return len(records)


def _draw(scored: ScoredRows, seed: int) -> NDArray[np.intp]:
    """All counted rows, in rounds that each take a random row of every cell, in random order."""
    random = np.random.default_rng(seed)
    rows = random.permutation(np.argwhere(scored.counted))
    rounds = np.empty(len(rows), np.intp)
    for cell in range(len(scored.task.cells)):
        own = np.flatnonzero(rows[:, 0] == cell)
        rounds[own] = np.arange(len(own))
    # Within a round the order is drawn afresh, or a small cell would always come last.
    return rows[np.lexsort([random.random(len(rows)), rounds])]


def _record(scored: ScoredRows, trial: TrialRef, number: int) -> dict[str, Any]:
    """A line of the file: what the scorer had before it, and room for a label."""
    [row] = rows_at(scored.run, [trial], trial.task.scorers)
    messages, record = row["messages"], {"id": code_of(number, row["reply"])}
    if len(messages) == 1:
        record["asked"] = messages[0]["content"]
    elif messages:
        record["asked"] = "\n\n".join(f"{each['role']}: {each['content']}" for each in messages)
    record.update(
        scored.scorer.evidence(trial.open(), without_reasoning(row["reply"]), bool(messages))
    )
    names = {"task": scored.task.name, "scorer": scored.scorer.name}
    return record | {"label": "", "write": scored.rubric.choices} | names


def _cell(value: Any) -> Any:
    text = jsonio.dumps(value).decode() if isinstance(value, list | dict) else value
    return shortened(text, _MAX_CELL_LENGTH) if isinstance(text, str) else text
