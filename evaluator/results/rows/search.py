"""Finds literal text in rows, in any letter case, a little at a time.

Every row is read in the end. In a large run, the items whose stored lines hold the text are read
first, since scanning bytes is some hundred times as fast as replaying rows.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.messages import call_text
from evaluator.results.rows.reading import ResultRow, in_data_order, rows_at, trials_of
from evaluator.results.rows.sides import spelled
from evaluator.runs.open_run import OpenRun
from evaluator.runs.suspects import shown_columns
from evaluator.runs.task import CompiledTask
from evaluator.store.items import hash_label
from evaluator.trial.protocols import Scorer

_SMALL_RUN = 10_000  # rows, up to which they are simply read in order
_FIRST_ROWS = 500  # that are read before the scan, since they will do for a common word
_ROWS_PER_STEP = 128
_BLOCK = 2**18  # bytes
_LINES_PER_BLOCK = 64  # a text that more lines hold is soon found in any case


def reply_columns(task: CompiledTask) -> set[str]:
    """The columns that hold recorded replies. Each is searched only as its own model's reply."""
    recorded = (
        each for cell in task.cells if not cell.solver.calls for each in cell.solver.templates
    )
    named = [each for each in recorded if "row" not in each.names]
    return set(shown_columns(named, task.item(0).row, task.settings))


def texts_of(row: ResultRow, left_out: Container[str]) -> Iterator[str]:
    """All that a search looks at: the item, what was said, and what the scorers made of it."""
    yield row["id"]
    for message in row.get("transcript") or row["messages"]:
        yield message["content"]
        yield from map(call_text, message.get("tool_calls", ()))
    values = [row["reply"], row["reasoning"], row["error"], row.get("output")]
    values += [*row["earlier_replies"], *(v for k, v in row["data"].items() if k not in left_out)]
    for score in row["scores"].values():
        values += [score["extracted"], score["target"], score["note"]]
        values += [each["reply"] for each in score.get("judges", ())]
    yield from (spelled(value) for value in values if value is not None)


class Search:
    """A search among the rows of a mask, which `step` takes further."""

    def __init__(
        self,
        run: OpenRun,
        task: CompiledTask,
        scorers: Sequence[Scorer],
        mask: NDArray[np.bool_],
        text: str,
    ) -> None:
        self._run, self._task, self._scorers, self._text = run, task, scorers, text.lower()
        self._among, self._unread = mask, np.asarray(mask.any(axis=(0, 2)))
        self.mask = np.zeros_like(mask)
        """The rows found so far."""
        self.ranks: list[int] = []
        """Their items, in the order in which they were found."""
        self.total, self.read = int(self._unread.sum()), 0
        self._left_out = reply_columns(task)
        self._batches = self._batches_of_ranks()

    @property
    def is_done(self) -> bool:
        return self.read == self.total

    def step(self) -> None:
        """Do a few milliseconds of work."""
        ranks = next(self._batches)
        ranks = ranks[self._unread[ranks]]
        self._unread[ranks] = False
        self.read += len(ranks)
        trials = [t for rank in ranks.tolist() for t in trials_of(self._task, self._among, rank)]
        for trial, row in zip(trials, rows_at(self._run, trials, self._scorers), strict=True):
            if any(self._text in text.lower() for text in texts_of(row, self._left_out)):
                self.mask[trial.cell.number, trial.rank, trial.repeat] = True
                if self.ranks[-1:] != [trial.rank]:
                    self.ranks.append(trial.rank)

    def _batches_of_ranks(self) -> Iterator[NDArray[Any]]:
        ranks, rows = in_data_order(self._task, self._among), int(self._among.sum())
        size = max(_ROWS_PER_STEP * len(ranks) // rows, 1)
        first = len(ranks) if rows <= _SMALL_RUN else _FIRST_ROWS * len(ranks) // rows
        yield from (ranks[start : start + size] for start in range(0, first, size))
        for likely in self._likely():
            yield from (likely[start : start + size] for start in range(0, len(likely) + 1, size))
        yield from (ranks[start : start + size] for start in range(first, len(ranks), size))

    def _likely(self) -> Iterator[NDArray[Any]]:
        """For each block of the logs and the items, the ranks that its matching lines name."""
        task, folder = self._task, self._run.folder
        ids = task.items.ids[task.positions]
        order = np.argsort(ids).astype(np.int32)
        ids = ids[order]
        needle = jsonio.dumps(self._text)[1:-1]
        paths = [*sorted(folder.log.glob("*.jsonl")), folder.items / f"{task.items.name}.jsonl"]
        for lines in (lines for path in paths for lines in _lines_with(path, needle)):
            hashes = np.frombuffer(b"".join(map(hash_label, _items_named(lines))), "<u8")
            at = np.searchsorted(ids, hashes).clip(max=len(ids) - 1)
            yield np.unique(order[at[ids[at] == hashes]])


def _lines_with(path: Path, needle: bytes) -> Iterator[list[bytes]]:
    needle = _folded(needle)
    with suppress(OSError), path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline():
            lower, lines, end = _folded(block), list[bytes](), 0
            while len(lines) < _LINES_PER_BLOCK and (at := lower.find(needle, end)) >= 0:
                end = block.find(b"\n", at) + 1 or len(block)
                lines.append(block[block.rfind(b"\n", 0, at) + 1 : end])
            yield lines


def _folded(data: bytes) -> bytes:
    """Make ASCII's two cases alike, faster than `lower`. That it also merges signs does no harm."""
    return (np.frombuffer(data, np.uint8) | 0x20).tobytes()


def _items_named(lines: list[bytes]) -> Iterator[str]:
    for data in lines:
        with suppress(ValueError, KeyError, TypeError):
            fields = jsonio.loads(data)
            yield str(fields["item" if "key" in fields else "id"])
