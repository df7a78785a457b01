"""Which rows a filter picks, found from a run's numbers without holding any of its texts.

A filter that names something which the run lacks is an error, never an empty result.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError, listing, unknown
from evaluator.results.contrasts import family
from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.measure import Entry, Floats, Measure
from evaluator.results.named import results_of
from evaluator.results.table import Table, score_table
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result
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
    """Results by name: only their scorers are shown, and only they count for the filters below."""
    status: Names
    wrong: bool
    """Rows that count in the estimate, with less than the highest score."""
    disagree: bool
    """Items on which the chosen cells have different scores."""


@dataclass(frozen=True)
class Selection:
    """The rows of one task that a filter picks."""

    task: CompiledTask
    results: Sequence[Result]
    mask: Mask  # by cell, rank and repeat
    wanted: Sequence[int]  # how many ranks each cell wants

    def __len__(self) -> int:
        return int(self.mask.sum())

    @property
    def scorers(self) -> list[Scorer]:
        """Those behind the results."""
        return list(dict.fromkeys(result.scorer for result in self.results))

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
    results = _results(run, tasks, chosen.get("scorer"))
    if chosen.get("scorer"):
        tasks = [task for task in tasks if results[task]]
    statuses = [_STATUSES[name] for name in _known("status", chosen.get("status"), _STATUSES)]
    cells = _cells([cell for task in tasks for cell in task.cells], chosen)
    ranks = _ranks(tasks, _listed(chosen.get("id")))

    selections = []
    for task, identified in zip(tasks, ranks, strict=True):
        ends = wanted_ranks(run, task)
        mask = np.zeros(task.shape, bool)
        for number in (cell.number for cell in task.cells if cell in cells):
            mask[number, identified] = True
            mask[number, ends[number] :] = False
        own = results[task]
        if chosen.get("status") or chosen.get("wrong") or chosen.get("disagree"):
            table, settings = score_table(run, task), run.sweep.report
            counting = [each for each in own if chosen.get("scorer") or not each.metric]
            measures = [Measure.of(task, table, each, settings, 0, ends) for each in counting]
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


def disagree(scores: Floats) -> Mask:
    """The items on which these sides' scores differ. A side without a score does not count."""
    differing: Mask = np.fmax.reduce(scores) > np.fmin.reduce(scores)
    return differing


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


def _results(
    run: OpenRun, tasks: list[CompiledTask], given: Names
) -> dict[CompiledTask, list[Result]]:
    """The results with these names. A scorer that has only parts stands for all of them."""
    found = {task: results_of(run, task) for task in tasks}
    known = (name for own in found.values() for r in own for name in (r.scorer.name, r.name))
    names = set(_known("scorer", given, known))
    for task, own in found.items():
        without_own = names - {each.name for each in own}
        found[task] = [r for r in own if r.name in names or r.scorer.name in without_own]
    return found


def _cells(cells: list[Cell], chosen: RowFilter) -> set[Cell]:
    named = {cell: [family(cell.variant.prompt), cell.variant.prompt] for cell in cells}
    models = _known("model", chosen.get("model"), (cell.model for cell in cells))
    prompts = set(_known("prompt", chosen.get("prompt"), chain(*named.values())))
    picked = {cell for cell in cells if cell.model in models and prompts.intersection(named[cell])}
    for kind, noun in (("params", "grid parameter"), ("vars", "var")):
        for name, value in (cast(Entry, chosen).get(kind) or {}).items():
            _known(noun, name, (axis for cell in cells for axis in cell.label[kind]))
            own = {cell: cell.label[kind][name] for cell in cells if name in cell.label[kind]}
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


def _ranks(tasks: list[CompiledTask], ids: list[str]) -> list[list[int] | slice]:
    """The ranks of the items with these ids in each task, or with no id, all."""
    if not ids:
        return [slice(None)] * len(tasks)
    found = [ranks_of(task, ids) for task in tasks]
    if lacking := [each for each in ids if not any(each in ranks for ranks in found)]:
        some = [task.item(rank).id for task in tasks[:1] for rank in range(min(len(task), 3))]
        raise InputError(
            f'no item has the id "{lacking[0]}". Ids look like {listing(some)}; '
            "`evaluator export` lists them all."
        )
    return [list(ranks.values()) for ranks in found]


def _by_scores(
    table: Table, measures: list[Measure], among: Mask, statuses: list[Status], chosen: RowFilter
) -> Mask:
    """The rows that pass under at least one result."""
    if not measures and not (chosen.get("wrong") or chosen.get("disagree")):
        return np.isin(table.answered, statuses)
    passing, cells = np.zeros_like(among), np.flatnonzero(among.any(axis=(1, 2))).tolist()
    for measure in measures if cells else ():
        scores, scale = measure.scores, measure.scale
        own = np.isin(scores.status, statuses)
        if chosen.get("wrong"):
            high = scale.range[1] if scale.range else np.nanmax(scores.value, initial=1)
            value = scores.value
            if measure.result.metric and not measure.result.is_of_set:  # it scores whole items
                value = np.zeros(among.shape)
                value[cells] = np.array([measure.item_values([cell]) for cell in cells])[..., None]
                own &= ~np.isnan(value)
            own &= ~measure.left_out(scores.status) & ~(value >= high - _ROUNDING)
        if chosen.get("disagree"):
            values = np.array([measure.item_values([cell]) for cell in cells])
            own &= disagree(values)[None, :, None]
        passing |= own
    return passing
