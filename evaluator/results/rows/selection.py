"""Which rows a filter picks, found from a run's numbers without holding any of its texts.

A filter that names something which the run lacks is an error, never an empty result.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal, TypeAlias, TypedDict, cast

import numpy as np

from evaluator.core.errors import InputError, listing, unknown
from evaluator.results.contrasts import family
from evaluator.results.early_stopping import wanted_ranks
from evaluator.results.measure import Entry, Measure
from evaluator.results.report_options import ReportOptions, settings_with
from evaluator.results.rows.reading import ResultRow, in_data_order, rows_at, trials_of
from evaluator.results.rows.scores import Mask, passing
from evaluator.results.rows.search import Search
from evaluator.results.rows.sides import Sides, spelled
from evaluator.results.table import score_table
from evaluator.results.task_results import results_of
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.results import Result
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.store.items import hash_label
from evaluator.trial.protocols import Scorer
from evaluator.trial.score import Status

Names: TypeAlias = str | Sequence[str] | None
_STATUSES = {status.label: status for status in Status}
_BY_SCORE = ("status", "wrong", "disagree", "ahead", "min_score", "max_score", "target", "answer")
COUNTING_RULES = ("unanswered", "failed", "majority", "pass_at")


class RowFilter(TypedDict, total=False):
    """A row must pass every filter. One that takes names passes any of them."""

    task: Names
    model: Names
    prompt: Names
    """A prompt, or a family of them."""
    params: Mapping[str, Any] | None
    """Values of the grid."""
    vars: Mapping[str, Any] | None
    side: Names
    """A cell or a family, by the axes that vary in its task, as in `model=x,prompt=y`."""
    slices: Mapping[str, Any] | None
    id: Names
    search: str | None
    """Literal text, in any letter case."""
    scorer: Names
    """Results by name: only their scorers are shown, and only they count for the filters below."""
    status: Names
    wrong: bool
    """Rows that count in the estimate, with less than the highest score."""
    disagree: bool
    """Items on which the chosen sides, or else the chosen cells, have different scores."""
    ahead: str | None
    """Items on which this side scores higher than the other chosen ones."""
    min_score: float | None
    max_score: float | None
    target: str | None
    """With `answer`, a square of a confusion table."""
    answer: str | None
    unanswered: Literal["wrong", "skip"]
    """This and the following replace the sweep's `report` settings for the filters above."""
    failed: Literal["skip", "wrong"]
    majority: bool
    pass_at: int | None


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
        """Yield the trials in the order of the data, with all of an item's together."""
        for rank in in_data_order(self.task, self.mask).data:
            yield from trials_of(self.task, self.mask, rank)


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

    sides = _sides(tasks, chosen)
    slices = _slices(tasks, chosen.get("slices") or {})
    given = {name: value for name, value in chosen.items() if value not in (None, "", [], ())}
    rules = {name: given[name] for name in COUNTING_RULES if name in given}
    settings = settings_with(run.sweep.report, cast(ReportOptions, rules))
    by_score = {name for name in _BY_SCORE if given.get(name, False) is not False}

    selections = []
    for task, identified, own_sides, sliced in zip(tasks, ranks, sides, slices, strict=True):
        ends = wanted_ranks(run, task)
        mask = np.zeros(task.shape, bool)
        own_sides = {k: [n for n in own if task.cells[n] in cells] for k, own in own_sides.items()}
        own_sides = {key: own for key, own in own_sides.items() if own}
        for number in chain(*own_sides.values()):
            mask[number, identified] = True
            mask[number, ends[number] :] = False
        mask &= sliced[None, :, None]
        own = results[task]
        if by_score:
            table, passed = score_table(run, task), np.zeros_like(mask)
            if not own and by_score == {"status"}:
                passed = np.isin(table.answered, statuses)
            for result in (each for each in own if chosen.get("scorer") or not each.metric):
                measure = Measure.of(task, table, result, settings, 0, ends)
                passed |= passing(measure, own_sides, statuses, chosen) if own_sides else False
            mask &= passed
        selections.append(Selection(task, own, mask, ends))
    if text := chosen.get("search"):
        return [_searched(run, each, text) for each in selections]
    return selections


def rows_of(run: OpenRun, selections: Iterable[Selection]) -> Iterator[ResultRow]:
    """Read the selected rows by task, then in the order of the data, then by cell and repeat."""
    return chain.from_iterable(rows_at(run, each.trials(), each.scorers) for each in selections)


def _searched(run: OpenRun, selection: Selection, text: str) -> Selection:
    search = Search(run, selection.task, selection.scorers, selection.mask, text)
    while not search.is_done:
        search.step()
    return replace(selection, mask=search.mask)


def _sides(tasks: list[CompiledTask], chosen: RowFilter) -> list[dict[str, list[int]]]:
    """The cells of each task's chosen sides. With none chosen, each cell is a side."""
    known, keys = [Sides(task.cells) for task in tasks], _listed(chosen.get("side"))
    _known("side", keys, chain(*known))
    found = [
        {key: own[key].cells for key in keys if key in own}
        if keys
        else {own.key(cell.label): [cell.number] for cell in task.cells}
        for task, own in zip(tasks, known, strict=True)
    ]
    _known("side", chosen.get("ahead"), chain(*found))
    return found


def _slices(tasks: list[CompiledTask], given: Mapping[str, Any]) -> list[Mask]:
    """Which ranks of each task lie in all of these slices."""
    found = [np.ones(len(task), bool) for task in tasks]
    for column, value in given.items():
        _known("slice column", column, (name for task in tasks for name in task.slices))
        own = [task.slices.get(column) for task in tasks]
        [label] = _known(column, spelled(value), chain(*(each[0] for each in own if each)))
        for mask, each in zip(found, own, strict=True):
            mask &= each[1] == each[0].index(label) if each and label in each[0] else False
    return found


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
