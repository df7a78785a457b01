"""Which rows a filter picks, found from a run's numbers without holding any of its texts.

A filter that names something which the run lacks is an error, never an empty result.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError, listing, unknown
from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.measure import Measure
from evaluator.results.table import Table, score_table
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.store.items import hash_label
from evaluator.trial.protocols import Scorer
from evaluator.trial.score import Status

Names: TypeAlias = str | Sequence[str] | None
Mask: TypeAlias = NDArray[np.bool_]
_STATUSES = {status.label: status for status in Status}
_ROUNDING = 1e-9
_RANKS_AT_ONCE = 1024


class RowFilter(TypedDict, total=False):
    """A row must pass every filter. One that takes names passes any of them."""

    task: Names
    model: Names
    prompt: Names
    """A prompt, or a family of them."""
    params: Mapping[str, Any] | None
    """Values of the grid."""
    vars: Mapping[str, Any] | None
    id: Names
    scorer: Names
    """Only these scorers are shown, and only they count for `status`, `wrong` and `disagree`."""
    status: Names
    wrong: bool
    """Rows that count in the estimate, with less than the highest score."""
    disagree: bool
    """Items on which the chosen cells have different scores."""


@dataclass(frozen=True)
class Selection:
    """The rows of one task that a filter picks."""

    task: CompiledTask
    scorers: Sequence[Scorer]
    mask: Mask  # by cell, rank and repeat
    wanted: Sequence[int]  # how many ranks each cell wants

    def __len__(self) -> int:
        return int(self.mask.sum())

    def trials(self) -> Iterator[TrialRef]:
        """In the order of the data, with all of an item's rows together."""
        task = self.task
        ranks = np.flatnonzero(self.mask.any(axis=(0, 2)))
        ranks = ranks[np.argsort(task.positions[ranks])]
        for start in range(0, len(ranks), _RANKS_AT_ONCE):
            block = ranks[start : start + _RANKS_AT_ONCE]
            found = np.argwhere(self.mask[:, block].swapaxes(0, 1))
            found[:, 0] = block[found[:, 0]]
            for rank, cell, repeat in found.tolist():
                yield TrialRef(task, task.cells[cell], rank, repeat)


def select(run: OpenRun, chosen: RowFilter) -> list[Selection]:
    """The wanted rows that pass the filter: none beyond a limit or an early stop."""
    if strange := [name for name in chosen if name not in RowFilter.__annotations__]:
        raise InputError(unknown("filter", strange[0], RowFilter.__annotations__))
    names = _known("task", chosen.get("task"), [task.name for task in run.tasks])
    tasks = [task for task in run.tasks if task.name in names]
    scorer_names = _known(
        "scorer", chosen.get("scorer"), (g.name for t in tasks for g in t.scorers)
    )
    if chosen.get("scorer"):
        tasks = [task for task in tasks if any(each.name in scorer_names for each in task.scorers)]
    statuses = [_STATUSES[name] for name in _known("status", chosen.get("status"), _STATUSES)]
    cells = _cells([cell for task in tasks for cell in task.cells], chosen)
    ranks = _ranks(tasks, _listed(chosen.get("id")))

    selections = []
    for task, identified in zip(tasks, ranks, strict=True):
        ends = wanted_ranks(run, task)
        wanted = np.array([ends[each.number] * (each in cells) for each in task.cells])
        in_cells = (np.arange(len(task)) < wanted[:, None]) & identified
        mask = np.repeat(in_cells[:, :, None], task.repeats, axis=2)
        own = [scorer for scorer in task.scorers if scorer.name in scorer_names]
        if chosen.get("status") or chosen.get("wrong") or chosen.get("disagree"):
            table, settings = score_table(run, task), run.sweep.report
            measures = [Measure.of(task, table, each, settings, 0, ends) for each in own]
            mask &= _by_scores(table, measures, mask, statuses, chosen)
        selections.append(Selection(task, own, mask, ends))
    return selections


def ranks_of(task: CompiledTask, ids: Iterable[str]) -> dict[str, int]:
    """The rank of each of these ids that is among the task's wanted items."""
    hashes = {int.from_bytes(hash_label(each), "little"): each for each in ids}
    own = task.items.ids[task.positions]
    # NumPy 2.0's other kind, a table, overflows on hashes above 2**63.
    hit = np.flatnonzero(np.isin(own, np.array(list(hashes), np.uint64), kind="sort"))
    ranks = {hashes[int(own[rank])]: rank for rank in hit.tolist()}
    asked = set(hashes.values())
    # Identical rows are told apart by a suffix, which their hashes do not have.
    for rank in np.flatnonzero(np.isin(task.positions, list(task.items.repeated))).tolist():
        if task.item(rank).id in asked:
            ranks[task.item(rank).id] = rank
    return ranks


def spelled(value: Any) -> str:
    """A parameter or a var, as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _listed(given: Any) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [str(given)]
    return [str(each) for each in given]


def _known(kind: str, given: Names, known: Iterable[str]) -> list[str]:
    """The names given, or with none given, all of them."""
    names = list(dict.fromkeys(known))
    for name in _listed(given):
        if name not in names:
            raise InputError(unknown(kind, name, names))
    return _listed(given) or names


def _cells(cells: list[Cell], chosen: RowFilter) -> set[Cell]:
    def prompt_names(cell: Cell) -> list[str]:
        return [cell.variant.prompt.partition("/")[0], cell.variant.prompt]

    models = _known("model", chosen.get("model"), (cell.model for cell in cells))
    prompts = _known("prompt", chosen.get("prompt"), (n for c in cells for n in prompt_names(c)))
    picked = {c for c in cells if c.model in models and set(prompt_names(c)) & set(prompts)}
    picked &= _on_axes("grid parameter", cells, chosen.get("params"), lambda cell: cell.point)
    return picked & _on_axes("var", cells, chosen.get("vars"), lambda cell: cell.variant.vars)


def _on_axes(
    kind: str,
    cells: list[Cell],
    values: Mapping[str, Any] | None,
    point: Callable[[Cell], Mapping[str, Any]],
) -> set[Cell]:
    picked = set(cells)
    for name, value in (values or {}).items():
        _known(kind, name, (axis for cell in cells for axis in point(cell)))
        own = {cell: point(cell)[name] for cell in cells if name in point(cell)}
        matching = {cell for cell, each in own.items() if same_value(each, value)}
        if not matching:
            _known(f"value of {name}", spelled(value), map(spelled, own.values()))
        picked &= matching
    return picked


def same_value(value: Any, given: Any) -> bool:
    if value == given or spelled(value) == spelled(given):
        return True
    try:
        return isinstance(value, int | float) and value == float(given)
    except (TypeError, ValueError):
        return False


def _ranks(tasks: list[CompiledTask], ids: list[str]) -> list[Mask]:
    if not ids:
        return [np.ones(len(task), bool) for task in tasks]
    found = [ranks_of(task, ids) for task in tasks]
    if lacking := [each for each in ids if not any(each in ranks for ranks in found)]:
        some = [task.item(rank).id for task in tasks[:1] for rank in range(min(len(task), 3))]
        raise InputError(
            f'no item has the id "{lacking[0]}". Ids look like {listing(some)}; '
            "`evaluator export` lists them all."
        )
    return [
        np.isin(np.arange(len(task)), list(ranks.values()))
        for task, ranks in zip(tasks, found, strict=True)
    ]


def _by_scores(
    table: Table, measures: list[Measure], among: Mask, statuses: list[Status], chosen: RowFilter
) -> Mask:
    """The rows that pass under at least one scorer."""
    if not measures and not (chosen.get("wrong") or chosen.get("disagree")):
        return np.isin(table.answered, statuses)
    passing, cells = np.zeros_like(among), np.flatnonzero(among.any(axis=(1, 2))).tolist()
    for measure in measures if cells else ():
        scores, scale = measure.scores, measure.scale
        own = np.isin(scores.status, statuses)
        if chosen.get("wrong"):
            high = scale.range[1] if scale.range else np.nanmax(scores.value, initial=1)
            own &= ~measure.left_out(scores.status) & ~(scores.value >= high - _ROUNDING)
        if chosen.get("disagree"):
            values = np.array([measure.item_values([cell]) for cell in cells])
            own &= (np.fmax.reduce(values) > np.fmin.reduce(values))[None, :, None]
        passing |= own
    return passing
