"""What a run still needs and what it has, counted before anything is sent.

Identical requests count once, as far as they can be known before their turn comes.
"""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluator.core.calls import Failure
from evaluator.core.messages import BYTES_PER_TOKEN, Message, request_bytes
from evaluator.core.prefix import Prefix
from evaluator.core.request import ApplicationConfig, Callee, FunctionConfig, ModelConfig
from evaluator.results.costs import spend
from evaluator.results.early_stopping import wanted_ranks
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.store.index import Kind
from evaluator.store.status import LaneStatus, RunStatus
from evaluator.trial.chat import STAND_IN
from evaluator.trial.protocols import Scorer

_ITEMS_SIZED = 20


class Lacks(IntEnum):
    NOTHING = 0
    FIRST_CALL = 1
    FOLLOW_UP = 2  # a later call of its solver, or one of a scorer


@dataclass(eq=False)
class Need:
    """The calls that one model, with one set of parameters, has yet to make for one task."""

    config: ModelConfig
    is_spare: bool = False  # an agent's further turns, which it may not need
    calls: int = 0
    request_bytes: int = 0  # without the replies that they will quote
    quotes: Counter["Need"] = field(default_factory=Counter)  # replies not yet made, by maker
    prefixes: list[Prefix] = field(default_factory=list)  # that are worth caching
    line_ids: "array[int]" = field(default_factory=lambda: array("i"))  # of its stored replies
    output: float | None = None  # their mean tokens
    latency: float | None = None  # their mean seconds
    # The size of its stored first requests, in tokens (NaN if a reply did not say) and in bytes.
    stored_tokens: float = 0
    stored_bytes: int = 0
    # Requests that are known already: the high halves of their keys, and their sizes.
    key_halves: "array[int]" = field(default_factory=lambda: array("Q"))
    sizes: "array[int]" = field(default_factory=lambda: array("I"))

    @property
    def tokens_per_byte(self) -> float:
        is_measured = self.stored_bytes and not np.isnan(self.stored_tokens)
        return self.stored_tokens / self.stored_bytes if is_measured else 1 / BYTES_PER_TOKEN


class PendingWork:
    """The missing requests of a run: which trials lack one, and how many each lane will send."""

    def __init__(
        self, run: OpenRun, *, retry_failed: bool = False, first_reused: int | None = None
    ) -> None:
        """The log's lines from `first_reused` on have just been taken from other runs."""
        self._first_reused = len(run.logs.calls.index) if first_reused is None else first_reused
        self.logs = replace(run.logs, is_running=True, retry_failed=retry_failed)
        self.need_of: dict[ModelConfig, Need] = {}
        self._spare_of: dict[Need, Need] = {}
        self.by_lane: Counter[str] = Counter()
        self.failed_by_lane: Counter[str] = Counter()  # first calls that will not be asked again
        self.stored_by_lane: Counter[str] = Counter()
        self.reused_by_lane: Counter[str] = Counter()  # of the stored ones
        # For each task, by cell, rank and repeat.
        self.lacks = [self._find_missing(task, wanted_ranks(run, task)) for task in run.tasks]
        needs = [*dict.fromkeys(self.need_of.values()), *self._spare_of.values()]
        self._count_distinct(needs)
        self.unused = self._count_stored(needs)  # replies that this sweep does not need
        self.needs: list[Need] = []  # of providers' models
        self.application_needs: list[Need] = []
        for need in (need for need in needs if need.calls):
            is_own = isinstance(need.config, ApplicationConfig)
            (self.application_needs if is_own else self.needs).append(need)

    def status(self, run: OpenRun) -> RunStatus:
        """The status of a run that is about to send these requests."""
        before, spent = RunStatus.read(run.folder), spend(run)
        lanes = [
            LaneStatus(lane, n, self.stored_by_lane[lane], failed_before=self.failed_by_lane[lane])
            for lane, n in self.by_lane.items()
        ]
        return RunStatus(
            lanes=lanes,
            seconds=before.seconds,
            spent_usd=spent.usd,
            unpriced=spent.unpriced,
            budget_usd=run.sweep.budget_usd,
            versions=before.versions,
            unused=self.unused,
            reused=self.reused_by_lane.total(),
        )

    def _find_missing(self, task: CompiledTask, wanted: tuple[int, ...]) -> NDArray[np.uint8]:
        alike: dict[tuple[Any, ...], Need] = {}
        for config in (each for each in task.callees() if isinstance(each, ModelConfig)):
            key = (config.model, config.revision, repr(config.params), config.judge)
            self.need_of[config] = alike.get(key) or alike.setdefault(key, Need(config))
        lacks = np.zeros(task.shape, np.uint8)
        for cell in task.cells:
            for repeat in range(task.repeats):
                column = lacks[cell.number, : wanted[cell.number], repeat]
                if cell.solver.has_first_key:
                    column[self._first_calls(task, cell, repeat, len(column))] = Lacks.FIRST_CALL
                if task.has_follow_ups(cell):
                    self._follow_ups(task, cell, repeat, column)
        return lacks

    def _first_calls(
        self, task: CompiledTask, cell: Cell, repeat: int, wanted: int
    ) -> NDArray[np.bool_]:
        """Look up all of a cell's first calls at once, and return which are missing."""
        index, need = self.logs.calls.index, self.need_of[cell.configs[repeat][0]]
        keys = task.first_keys(cell, repeat)[:wanted]
        sizes = task.prompt_bytes[cell.variant.number, :wanted]
        line_ids = index.find_all(keys)
        missing = self.logs.are_missing(line_ids)
        replied = ~missing
        replied[~missing] = index.entries["kind"][line_ids[~missing]] == Kind.REPLY
        self.failed_by_lane[need.config.lane] += int(np.count_nonzero(~replied & ~missing))
        need.line_ids.frombytes(line_ids[replied].tobytes())
        tokens = index.entries["input"][line_ids[replied]]
        need.stored_tokens += int(tokens.sum()) if (tokens >= 0).all() else np.nan
        need.stored_bytes += int(sizes[replied].sum())
        need.key_halves.frombytes(keys[missing, 0].tobytes())
        need.sizes.frombytes(sizes[missing].tobytes())
        return missing

    def _follow_ups(
        self, task: CompiledTask, cell: Cell, repeat: int, column: NDArray[np.uint8]
    ) -> None:
        unsolved = Counter({0: int(np.count_nonzero(column))})  # trials, by the call that they lack
        for rank in np.flatnonzero(column == Lacks.NOTHING).tolist():
            replay = TrialRef(task, cell, rank, repeat).replay(self.logs, task.calling_scorers)
            scored = [each for scoring in replay.scoring for each in scoring.responses]
            solved = replay.solving.responses
            if not cell.solver.has_first_key and solved and type(solved[0][1].outcome) is Failure:
                self.failed_by_lane[solved[0][0].lane] += 1
            for callee, response in solved[cell.solver.has_first_key :] + scored:
                if isinstance(callee, ModelConfig):
                    self.need_of[callee].line_ids.append(response.line_id)
            for request in {each.key: each for each in replay.missing}.values():
                is_first = replay.solving.missing and not solved
                column[rank] = Lacks.FIRST_CALL if is_first else Lacks.FOLLOW_UP
                if isinstance(request.callee, ModelConfig):
                    self.need_of[request.callee].key_halves.append(request.key >> 64)
                    self.need_of[request.callee].sizes.append(request_bytes(request.input))
                else:
                    self.by_lane[request.callee.lane] += 1
            if replay.solving.missing:
                is_in_a_tool = not replay.solving.missing[0].callee.is_model
                unsolved[len(replay.solving.line_ids()) - is_in_a_tool] += 1
        if unsolved.total():
            self._forecast(task, cell, cell.configs[repeat], unsolved)

    def _forecast(
        self, task: CompiledTask, cell: Cell, configs: list[ModelConfig], unsolved: Counter[int]
    ) -> None:
        """Count the calls that wait for a reply, and size them from a few items."""
        rows = [task.item(rank).row for rank in range(min(len(task), _ITEMS_SIZED))]
        samples = [(row, task.names(row, cell.variant.vars)) for row in rows]
        solver = cell.solver
        calls = (solver.forecast(*each) + solver.spare_forecast(*each) for each in samples)
        for call, messages in list(enumerate(zip(*calls, strict=True)))[1:]:
            waiting = sum(count for lacking, count in unsolved.items() if lacking < call)
            if call < solver.calls:
                self._add(configs[call], waiting, messages, quoted=configs[call - 1])
            else:
                self._add(configs[-1], waiting, messages, quoted=configs[-1], is_spare=True)
        for callee in solver.callees[:1] if solver.spare_calls else ():
            self.by_lane[callee.lane] += unsolved.total()  # how many tool calls is not known
        for scorer in _without_shared_calls(task.calling_scorers):
            for messages in zip(*(scorer.forecast(*each) for each in samples), strict=True):
                for callee in scorer.callees:
                    self._add(callee, unsolved.total(), messages, quoted=configs[-1])

    def _add(
        self,
        callee: Callee,
        calls: int,
        samples: tuple[list[Message], ...],
        *,
        quoted: ModelConfig,
        is_spare: bool = False,
    ) -> None:
        if not isinstance(callee, ModelConfig):
            self.by_lane[callee.lane] += calls
            return
        need = self.need_of[callee]
        if is_spare:
            need = self._spare_of.setdefault(need, Need(callee, is_spare=True))
        need.calls += calls
        need.request_bytes += int(calls * fmean(map(request_bytes, samples)))
        replies = sum(message["content"].count(STAND_IN) for message in samples[0])
        need.quotes[self.need_of[quoted]] += calls * max(replies, 1)

    def _count_distinct(self, needs: list[Need]) -> None:
        """Count each known request once, for the first need that has it."""
        # A key does not name its application, and each lane must be able to send its own.
        by_need = [
            np.asarray(need.key_halves, np.uint64) ^ np.uint64(need.config.code) for need in needs
        ]
        key_halves = np.concatenate([np.empty(0, np.uint64), *by_need])
        is_first = np.zeros(len(key_halves), bool)
        is_first[np.unique(key_halves, return_index=True)[1]] = True
        for need in needs:
            own, is_first = np.split(is_first, [len(need.key_halves)])
            need.calls += int(own.sum())
            need.request_bytes += int(np.asarray(need.sizes)[own].sum())
            self.by_lane[need.config.lane] += need.calls
            del need.key_halves[:], need.sizes[:]

    def _count_stored(self, needs: list[Need]) -> int:
        """Measure each need's stored replies and count each once. Return how many none needs."""
        entries = self.logs.calls.index.entries
        uncounted = entries["kind"] == Kind.REPLY
        for need in needs:
            line_ids = np.asarray(need.line_ids)
            replies = line_ids[entries["kind"][line_ids] == Kind.REPLY]
            need.output = _mean(entries["output"][replies])
            need.latency = _mean(entries["latency"][replies])
            before = np.count_nonzero(uncounted)
            taken = np.unique(replies[replies >= self._first_reused])
            self.reused_by_lane[need.config.lane] += int(np.count_nonzero(uncounted[taken]))
            uncounted[replies] = False
            self.stored_by_lane[need.config.lane] += int(before - np.count_nonzero(uncounted))
        return int(np.count_nonzero(uncounted))


def _without_shared_calls(scorers: Sequence[Scorer]) -> Iterator[Scorer]:
    """Scorers that give the same text to the same function share its call, so one is kept."""
    seen = []
    for scorer in scorers:
        functions = [each.function for each in scorer.callees if isinstance(each, FunctionConfig)]
        if not functions or (functions, scorer.settings.extract) not in seen:
            seen.append((functions, scorer.settings.extract))
            yield scorer


def _mean(values: NDArray[Any]) -> float | None:
    """Average the values that are known."""
    return float(values[values >= 0].mean()) if (values >= 0).any() else None
