"""The sides of `compare` and `gate`: which cells are compared, and whether they are independent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from evaluator.core.errors import InputError, listing, unknown
from evaluator.results.contrasts import Arm, arms_of, coordinates
from evaluator.results.measure import Measure
from evaluator.results.rows.selection import RowFilter, Selection, select
from evaluator.results.rows.sides import spelled
from evaluator.results.task_results import headline_of
from evaluator.runs.open_run import OpenRun, open_run
from evaluator.runs.task import TrialRef
from evaluator.store.history import split_address
from evaluator.store.index import ABSENT, Kind
from evaluator.store.lines import is_same_reply

SideLike: TypeAlias = str | PathLike[str]
T = TypeVar("T")

_NAMED = ("task", "scorer", "model", "prompt")
_NEXT_CHOICE = re.compile(r",(?=[^,=]+=)")  # a value may hold a comma


@dataclass(frozen=True)
class Side:
    """The cells of a run that one argument picks."""

    name: str  # as it was given
    run: OpenRun
    selections: list[Selection]
    names_results: bool  # it was given with `scorer=`

    @classmethod
    def of(cls, name: str, run: OpenRun, chosen: RowFilter) -> "Side":
        selections = [each for each in select(run, chosen) if len(each) and each.scorers]
        if not selections:
            raise InputError("no chosen cell has a scorer. Add one, or pick other cells.")
        return cls(name, run, selections, bool(chosen.get("scorer")))

    def with_headlines(self) -> "Side":
        """Keep only each task's headline among its results."""
        own = [replace(s, results=[headline_of(s.task, s.results)]) for s in self.selections]
        return replace(self, selections=own)


def open_sides(*given: SideLike) -> list[Side]:
    """Open each side, which is given as a run, its folder, or `DIR:model=x,prompt=y`."""
    opened = cache(open_run)
    sides = []
    for each in given:
        name = fspath(each)
        folder, choice = _split(name)
        run = opened(Path(folder).expanduser())
        try:
            sides.append(Side.of(name, run, _filter(choice, run) if choice else {}))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return sides


def _split(name: str) -> tuple[str, str]:
    """Split `DIR:choice` in two.

    A folder's name may hold a colon too, so the longest part that is a folder wins.
    """
    ends = [n for n in range(len(name), -1, -1) if name[n : n + 1] in ("", ":")]
    end = next((n for n in ends if n and _is_folder(Path(name[:n]).expanduser())), ends[-1])
    return name[:end], name[end + 1 :]


def _is_folder(path: Path) -> bool:
    return path.is_dir() or split_address(path) is not None


def _filter(choice: str, run: OpenRun) -> RowFilter:
    cells = [task.cells[0] for task in run.tasks]
    axes = [axis for cell in cells for axis in coordinates(cell.label) if "." in axis]
    short = {axis.partition(".")[2]: axis for axis in axes}
    chosen: dict[str, Any] = {}
    for part in _NEXT_CHOICE.split(choice):
        name, equals, value = (text.strip() for text in part.partition("="))
        if not equals:
            raise InputError(f'"{part}" picks nothing. Write, for example, DIR:model={part}.')
        if name in _NAMED:
            chosen.setdefault(name, []).append(value)
        elif name in axes or name in short:
            kind, _, own = short.get(name, name).partition(".")
            chosen.setdefault(kind, {})[own] = value
        else:
            raise InputError(unknown("axis", name, [*_NAMED, *short]))
    return cast(RowFilter, chosen)


def matched_by_name(kind: str, a: dict[str, T], b: dict[str, T]) -> list[tuple[T, T]]:
    """Match tasks or scorers by name. If each side has only one, those two match."""
    if len(a) == len(b) == 1:
        return list(zip(a.values(), b.values(), strict=True))
    if not a.keys() & b.keys():
        raise InputError(
            f"the sides have no {kind} in common: one has {listing(a)}, the other {listing(b)}. "
            f"Pick one of each, as in DIR:{kind}={next(iter(a))}."
        )
    return [(a[name], b[name]) for name in a if name in b]


def picked_arms(selection: Selection) -> list[Arm]:
    """Pool the selected cells into arms. A wording that was picked alone keeps its own name."""
    cells = selection.task.cells
    sizes = {repr(arm.label): len(arm.cells) for arm in arms_of(cells)}
    arms = arms_of([cells[number] for number in np.flatnonzero(selection.mask.any(axis=(1, 2)))])
    return [
        Arm(cells[arm.cells[0]].label, arm.cells, arm.is_recorded)
        if len(arm.cells) == 1 < sizes[repr(arm.label)]
        else arm
        for arm in arms
    ]


def matched_arms(first: Sequence[Arm], second: Sequence[Arm]) -> list[tuple[Arm, Arm]]:
    """Pair the arms that are equal on every axis where the sides have values in common.

    An axis without any is what is being compared, and one side must have a single value on it.
    """
    at = {
        arm: {axis: spelled(value) for axis, value in coordinates(arm.label).items()}
        for arm in [*first, *second]
    }
    matched = []
    for axis in (axis for axis in at[first[0]] if axis in at[second[0]]):
        own, other = ({at[arm][axis] for arm in arms} for arms in (first, second))
        if own & other:
            matched.append(axis)
        elif len(own) > 1 and len(other) > 1:
            raise InputError(
                f"it is unclear which {axis} goes with which: one side has {listing(sorted(own))}, "
                f"the other {listing(sorted(other))}. Pick one, as in DIR:{axis}={min(own)}."
            )
    return [(a, b) for a in first for b in second if all(at[a][x] == at[b][x] for x in matched)]


class MeasuredArm(NamedTuple):
    """One side of one comparison: an arm of a run, under one result."""

    run: OpenRun
    measure: Measure
    arm: Arm

    def ids(self) -> NDArray[np.uint64]:
        """The id of each item that the arm wants."""
        measure, task = self.measure, self.measure.task
        ids = task.items.ids[task.positions]
        if measure.whole:  # a cluster pairs only with one of the very same items
            ids = np.add.reduceat(ids, measure.starts)
        return ids[: measure.items_wanted(self.arm.cells[0])]


def share_replies(a: MeasuredArm, b: MeasuredArm) -> bool:
    """Whether some stored reply serves both.

    Equal keys only say that the same was asked. A reply that was paid for once, even in a copied
    or reused folder, also came at the same millisecond.
    """
    if a.arm.is_recorded or b.arm.is_recorded:
        return _recording(a) == _recording(b)
    logs = [each.run.logs.calls for each in (a, b)]
    line_ids = [np.concatenate(list(_scored_lines(each))) for each in (a, b)]
    line_ids = [own[own != ABSENT] for own in line_ids]
    keys = [log.index.entries["high"][own] for log, own in zip(logs, line_ids, strict=True)]
    _, in_a, in_b = np.intersect1d(keys[0], keys[1], return_indices=True)
    ours, theirs = line_ids[0][in_a], line_ids[1][in_b]
    alike = logs[0].index.entries["kind"][ours] == Kind.REPLY
    took = logs[0].index.entries["latency"][ours], logs[1].index.entries["latency"][theirs]
    alike &= np.isclose(*took, rtol=0, equal_nan=True)
    return any(
        is_same_reply(logs[0].line(int(one)), logs[1].line(int(other)))
        for one, other in zip(ours[alike], theirs[alike], strict=True)
    )


def _recording(side: MeasuredArm) -> tuple[str, list[str]]:
    """The data and the templates that recorded replies come from."""
    solver = side.measure.task.cells[side.arm.cells[0]].solver
    return side.measure.task.items.name, [each.source for each in solver.templates]


def _scored_lines(side: MeasuredArm) -> Iterator[NDArray[np.int32]]:
    """The lines of the replies that get scored. Earlier steps may well be shared."""
    task, logs = side.measure.task, side.run.logs
    for cell in (task.cells[number] for number in side.arm.cells):
        for repeat in range(task.repeats):
            if cell.solver.has_first_key and not cell.solver.has_follow_ups:
                yield logs.calls.index.find_all(task.first_keys(cell, repeat))
                continue
            solved = (
                TrialRef(task, cell, n, repeat).replay(logs).solving for n in range(len(task))
            )
            yield np.array([each.line_ids()[-1] for each in solved if each.result], np.int32)
