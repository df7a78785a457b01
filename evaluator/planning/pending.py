"""What a plan still needs and what it has, counted before anything is sent.

Identical requests count once, as far as they can be known before their turn comes.
"""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import request_bytes
from evaluator.core.request import PYTHON_LANE, Call, TrialRef
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError
from evaluator.planning.graders import STAND_IN, JudgeGrader
from evaluator.planning.trail import Trail, has_sequel
from evaluator.runs.cells import Cell, ModelConfig
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask
from evaluator.store.index import ABSENT, Kind
from evaluator.sweep.prompts import Step

_ITEMS_SIZED = 20


class Lacks(IntEnum):
    NOTHING = 0
    FIRST_CALL = 1
    SEQUEL = 2  # a later step, a judge or a Python scorer


@dataclass(eq=False)
class Need:
    """The calls that one model, with one set of parameters, has yet to make for one task."""

    task: CompiledTask
    caller: ModelConfig
    is_judge: bool
    calls: int = 0
    request_bytes: int = 0  # without the replies that they will quote
    quotes: Counter["Need"] = field(default_factory=Counter)  # replies not yet made, by maker
    # The places of its stored replies, and the size of those requests where it is known.
    places: "array[int]" = field(default_factory=lambda: array("i"))
    stored_sizes: list[tuple[NDArray[np.int32], int]] = field(default_factory=list)
    # Requests that are known already: the high halves of their keys, and their sizes.
    highs: "array[int]" = field(default_factory=lambda: array("Q"))
    sizes: "array[int]" = field(default_factory=lambda: array("I"))


class PendingWork:
    def __init__(self, plan: OpenRun) -> None:
        self._stored = plan.stored
        self._needs: dict[tuple[Any, ...], Need] = {}
        self._checks = 0
        self.failed_by_lane: Counter[str] = Counter()  # first calls that will not be asked again
        for task in plan.tasks:
            plan.replay(task)
        self.lacks = [self._survey(task) for task in plan.tasks]  # by [cell, rank, repeat]
        self.needs = list(self._needs.values())
        self._count_distinct()
        self.calls = sum(need.calls for need in self.needs)
        self.jobs_by_lane: Counter[str] = Counter({PYTHON_LANE: self._checks})
        for need in self.needs:
            self.jobs_by_lane[need.caller.model] += need.calls
        self.stored_by_lane = self._count_stored()
        self.stored = self.stored_by_lane.total()

    def _need(self, task: CompiledTask, caller: ModelConfig, *, is_judge: bool = False) -> Need:
        key = (task.number, caller.model, caller.revision, repr(caller.params), is_judge)
        if key not in self._needs:
            self._needs[key] = Need(task, caller, is_judge)
        return self._needs[key]

    def _survey(self, task: CompiledTask) -> NDArray[np.uint8]:
        lacks = np.zeros((len(task.cells), len(task), task.repeats), np.uint8)
        for cell in task.cells:
            for repeat in range(task.repeats):
                column = lacks[cell.number, : task.wanted[cell.number], repeat]
                if cell.recorded is None:
                    column[self._first_calls(task, cell, repeat)] = Lacks.FIRST_CALL
                if has_sequel(TrialRef(task, cell, 0, repeat)):
                    self._sequels(task, cell, repeat, column)
        return lacks

    def _first_calls(self, task: CompiledTask, cell: Cell, repeat: int) -> NDArray[np.bool_]:
        wanted, index = task.wanted[cell.number], self._stored.log.index
        keys = task.first_keys(cell, repeat)[:wanted]
        sizes = task.prompt_bytes[cell.variant.number, :wanted]
        places = index.find_all(keys)
        kinds = np.full(wanted, Kind.TRANSIENT_FAILURE, np.uint8)
        kinds[places != ABSENT] = index.column("kind", places[places != ABSENT])
        replied = kinds == Kind.REPLY
        missing: NDArray[np.bool_] = (
            ~replied if self._stored.retry_failed else kinds == Kind.TRANSIENT_FAILURE
        )
        need = self._need(task, cell.callers[repeat][0])
        self.failed_by_lane[need.caller.model] += int(np.count_nonzero(~replied & ~missing))
        need.places.frombytes(places[replied].tobytes())
        need.stored_sizes.append((places[replied], int(sizes[replied].sum())))
        need.highs.frombytes(keys[missing, 0].tobytes())
        need.sizes.frombytes(sizes[missing].tobytes())
        return missing

    def _sequels(
        self, task: CompiledTask, cell: Cell, repeat: int, column: NDArray[np.uint8]
    ) -> None:
        graders = [grader for grader in task.graders if grader.lanes]
        steps = [self._need(task, each) for each in cell.callers[repeat]] if cell.callers else []
        judges = {
            caller: self._need(task, caller, is_judge=True)
            for grader in graders
            if isinstance(grader, JudgeGrader)
            for caller in grader.callers
        }
        stuck_at = Counter({0: int(np.count_nonzero(column))})  # trials, by their missing step
        judged: dict[str, array[int]] = {grader.name: array("i") for grader in graders}
        for rank in np.flatnonzero(column == Lacks.NOTHING).tolist():
            trail = Trail(TrialRef(task, cell, rank, repeat), self._stored)
            answer = trail.answer()
            for need, place in zip(steps[1:], answer.places[1:], strict=False):
                need.places.append(place)
            if answer.missing is not None:
                step = answer.missing.labels["step"]
                stuck_at[step] += 1
                _add_known(steps[step], answer.missing)
                column[rank] = Lacks.SEQUEL
            for grader, grade in zip(graders, trail.grades(answer, graders), strict=True):
                judged[grader.name].extend(grade.places)
                for job in grade.missing:
                    column[rank] = Lacks.SEQUEL
                    if isinstance(job, Call):
                        _add_known(judges[job.caller], job)
                    else:
                        self._checks += 1
        for grader in graders:
            places = np.asarray(judged[grader.name])
            models = self._stored.log.index.column("model", places)
            for caller in grader.callers if isinstance(grader, JudgeGrader) else ():
                judges[caller].places.frombytes(places[models == caller.code].tobytes())
        self._foresee(task, cell, steps, judges, +stuck_at)

    def _foresee(
        self,
        task: CompiledTask,
        cell: Cell,
        steps: list[Need],
        judges: dict[ModelConfig, Need],
        stuck_at: Counter[int],
    ) -> None:
        """Count the calls that wait for a reply, and so cannot be rendered yet."""
        if not stuck_at:
            return
        rows = [task.item(rank).row for rank in range(min(len(task), _ITEMS_SIZED))]
        samples = [(row, task.names(row, cell.variant.vars)) for row in rows]

        def add(need: Need, calls: int, size: float, quoted: Need) -> None:
            need.calls += calls
            need.request_bytes += int(calls * size)
            need.quotes[quoted] += calls

        for number, step in enumerate(cell.variant.steps[1:], 1):
            size = _mean_size(step, [(row, {**names, "reply": STAND_IN}) for row, names in samples])
            waiting = sum(count for stuck, count in stuck_at.items() if stuck < number)
            add(steps[number], waiting, size, steps[number - 1])
        for grader in task.graders:
            if isinstance(grader, JudgeGrader):
                scopes = [
                    (row, scope) for row, names in samples for scope in grader.scopes(row, names)
                ]
                calls = stuck_at.total() * len(scopes) // len(samples)
                for caller in grader.callers:
                    add(judges[caller], calls, _mean_size(grader.step, scopes), steps[-1])
            elif grader.lanes:
                self._checks += stuck_at.total()

    def _count_distinct(self) -> None:
        highs = np.concatenate([np.empty(0, np.uint64), *(need.highs for need in self.needs)])
        is_first = np.zeros(len(highs), bool)
        is_first[np.unique(highs, return_index=True)[1]] = True
        start = 0
        for need in self.needs:
            own = is_first[start : start + len(need.highs)]
            start += len(own)
            need.calls += int(own.sum())
            need.request_bytes += int(np.asarray(need.sizes)[own].sum())
            del need.highs[:], need.sizes[:]

    def _count_stored(self) -> Counter[str]:
        index, stored = self._stored.log.index, Counter[str]()
        uncounted = index.column("kind", np.arange(len(index), dtype=np.int32)) == Kind.REPLY
        for need in self.needs:
            before = np.count_nonzero(uncounted)
            uncounted[np.asarray(need.places)] = False
            stored[need.caller.model] += int(before - np.count_nonzero(uncounted))
        self.unused = int(np.count_nonzero(uncounted))  # replies that this sweep does not need
        return stored


def _add_known(need: Need, call: Call) -> None:
    need.highs.append(call.key >> 64)
    need.sizes.append(request_bytes(call.messages))


def _mean_size(step: Step, samples: list[tuple[Row, dict[str, Any]]]) -> float:
    try:
        return sum(request_bytes(step.render(*sample)) for sample in samples) / len(samples)
    except TemplateError:  # it cuts up the reply, which a stand-in cannot show
        return 0
