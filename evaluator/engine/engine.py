"""Runs a plan's lanes until they finish or are told to stop, and saves as it goes."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import partial

import anyio

from evaluator.core.errors import EvaluatorError, StorageError
from evaluator.core.request import PYTHON_LANE
from evaluator.engine.backends.function import Checker, run_checks
from evaluator.engine.backends.http import Sender
from evaluator.engine.batch.office import Office
from evaluator.engine.batch.options import BatchOptions
from evaluator.engine.batch.rounds import BatchRounds
from evaluator.engine.batch.runner import BatchRunner
from evaluator.engine.batch.schedule import BatchSchedule
from evaluator.engine.budget import Budget
from evaluator.engine.lane import Lane
from evaluator.engine.limits.admission import Admission, SharedQuota, concurrency_ceiling
from evaluator.engine.limits.open_files import fit_to_file_limit
from evaluator.engine.lockstep import Lockstep
from evaluator.engine.recorder import Recorder
from evaluator.engine.schedule import Schedule
from evaluator.planning.models import ResolvedModel
from evaluator.planning.pending import PendingWork
from evaluator.providers.endpoint import Endpoint
from evaluator.runs.open_run import OpenRun
from evaluator.store.status import Ending, RunStatus

_log = logging.getLogger("evaluator")
DRAIN_SECONDS = 5.0
_POLL_SECONDS = 0.02
_SAVE_SECONDS = 0.5


@dataclass
class Stop:
    """May be asked from any thread or a signal handler: once to drain, twice to stop at once."""

    requests: int = 0

    def request(self) -> None:
        self.requests += 1


@dataclass(frozen=True)
class Transport:
    """Where attempts are made and Python scorers run."""

    sender: Callable[[Endpoint], AbstractAsyncContextManager[Sender]]
    checker: Checker


class Engine:
    def __init__(
        self,
        plan: OpenRun,
        survey: PendingWork,
        models: Mapping[str, ResolvedModel],
        worst_total: float | None,
        batching: BatchOptions | None = None,
    ) -> None:
        """`worst_total` is None where there is no budget, and `batching` where no batch matters."""
        self._models = dict(models)
        self._recorder = Recorder(plan, survey)
        self.status = self._recorder.status
        self._budget = None
        if plan.sweep.budget_usd is not None and worst_total is not None:
            self._budget = Budget(plan.sweep.budget_usd, self.status.spent_usd, worst_total)
        lockstep, budget = None, self._budget
        if (budget is not None and budget.may_bind) or plan.sweep.early_stop is not None:
            in_rounds = any(model.batch for model in models.values())
            lockstep = (BatchRounds if in_rounds else Lockstep)(plan, survey, budget)
        self._desk = None
        if batching is None:
            self._schedule = Schedule(plan, survey, lockstep)
        else:
            self._schedule = schedule = BatchSchedule(plan, survey, lockstep)
            office = Office(plan, schedule, self._recorder, budget, batching)
            self._desk = BatchRunner(office, self._models)
        self._lanes: list[Lane] = []

    async def run(
        self, transport: Transport, stop: Stop, on_progress: Callable[[RunStatus], None]
    ) -> None:
        """However it ends, cancellation included, all that arrived is saved."""
        self._recorder.event("start", jobs={each.lane: each.wanted for each in self.status.lanes})
        ending: Ending = "interrupted"
        try:
            async with AsyncExitStack() as senders, anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_saving, on_progress)
                if self._desk is not None:
                    await self._desk.open(senders, tasks)
                await self._open_lanes(transport, senders)
                for lane in self._lanes:
                    tasks.start_soon(lane.run)
                if PYTHON_LANE in self._schedule.lanes:
                    keys = sum((each.endpoint.secrets for each in self._models.values()), ())
                    tasks.start_soon(
                        run_checks, self._schedule, self._recorder, transport.checker, keys
                    )
                ending = await self._supervise(stop)
                tasks.cancel_scope.cancel()
        except* EvaluatorError as group:
            error = _first(group)
            ending = "storage" if isinstance(error, StorageError) else ending
            raise error from None
        finally:
            with anyio.CancelScope(shield=True):
                await self._finish(ending, on_progress)

    async def _open_lanes(self, transport: Transport, senders: AsyncExitStack) -> None:
        models = [self._models[lane] for lane in self._schedule.lanes if lane != PYTHON_LANE]
        models = [model for model in models if not model.batch]
        ceilings = fit_to_file_limit(
            {model.name: concurrency_ceiling(model.endpoint, model.own_name) for model in models}
        )
        # Each local model has a server of its own.
        servers = Counter((model.endpoint.name, model.endpoint.base_url) for model in models)
        quotas: dict[str, SharedQuota] = {}
        for model in models:
            endpoint, shared = model.endpoint, None
            if servers[endpoint.name, endpoint.base_url] > 1:
                shared = quotas.setdefault(endpoint.name, SharedQuota(endpoint.settings))
            event = partial(self._recorder.event, lane=model.name)
            admission = Admission(endpoint, model.own_name, ceilings[model.name], shared, event)
            sender = await senders.enter_async_context(transport.sender(endpoint))
            self._lanes.append(
                Lane(
                    model,
                    admission,
                    sender,
                    self._schedule,
                    self._recorder,
                    self._budget,
                    self._park,
                )
            )

    def _park(self, provider: str, reason: str) -> None:
        for lane in self._lanes:
            if lane.model.endpoint.name == provider:
                lane.park(reason)

    async def _supervise(self, stop: Stop) -> Ending:
        deadline, work = None, self._desk or self._schedule
        while True:
            in_flight = sum(lane.admission.in_flight for lane in self._lanes)
            in_flight += self._desk.in_flight if self._desk else 0
            if stop.requests and deadline is None:
                deadline = time.monotonic() + DRAIN_SECONDS
                self._close_lanes()
                if in_flight:
                    _log.warning(
                        f"Stopping: waiting up to {DRAIN_SECONDS:g} s for {in_flight:,} calls in "
                        "flight. Press Ctrl-C again to stop at once."
                    )
            if deadline is not None:
                if not in_flight or stop.requests > 1 or time.monotonic() > deadline:
                    return "interrupted"
            elif self._budget is not None and self._budget.is_spent:
                self._close_lanes()
                if work.is_finished:  # Python scorers are free, and may catch up
                    return "budget"
            elif work.is_finished and not in_flight:
                return "finished"
            await anyio.sleep(_POLL_SECONDS)

    def _close_lanes(self) -> None:
        for lane in self._lanes:
            lane.close()
        if self._desk is not None:
            self._desk.close()

    async def _keep_saving(self, on_progress: Callable[[RunStatus], None]) -> None:
        while True:
            self._tick()
            on_progress(self.status)
            await self._recorder.save()
            await anyio.sleep(_SAVE_SECONDS)

    def _tick(self) -> None:
        for lane in self._lanes:
            lane.tick()
        if self._desk is not None:
            self._desk.tick()
        self._recorder.tick()

    async def _finish(self, ending: Ending, on_progress: Callable[[RunStatus], None]) -> None:
        self._tick()
        self.status.ending = ending
        is_cut_short = any(lane.state in ("parked", "waiting") for lane in self.status.lanes)
        if self._desk is not None:
            is_cut_short |= self._desk.cancels
            self._desk.leave()
        for lane in self.status.lanes:
            lane.in_flight = 0
            if ending == "finished" and not is_cut_short:
                # Shared calls, judges asked again and early stops all make the forecast inexact.
                lane.wanted = lane.new + lane.failed
            if not lane.left and lane.state not in ("parked", "waiting"):
                lane.state, lane.reason = "done", None
        self._recorder.event("stop", ending=ending)
        on_progress(self.status)
        await self._recorder.save()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
