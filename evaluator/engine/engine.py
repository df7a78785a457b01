"""Drives a run's runners until they have finished or are told to stop, and saves as it goes."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack

import anyio

from evaluator.core.errors import EvaluatorError, StorageError
from evaluator.engine.context import RunContext, Runner
from evaluator.store.status import Ending, RunStatus

_log = logging.getLogger("evaluator")
DRAIN_SECONDS = 5.0
_POLL_SECONDS = 0.02
_SAVE_SECONDS = 0.5


class Engine:
    """Starts the runners and decides when the run ends, whatever they send."""

    def __init__(self, context: RunContext, on_tick: Callable[[RunStatus], None]) -> None:
        self.stop_requests = 0
        """Any thread may add to this: once to drain, twice to stop at once."""
        self._recorder, self._budget = context.recorder, context.budget
        self._schedule, self._on_tick = context.schedule, on_tick
        self._runners: list[Runner] = []

    async def run(self, runners: Iterable[Runner]) -> None:
        """Run to the end, and save all that arrived, even if cancelled."""
        self._recorder.event("start", jobs={n: s.wanted for n, s in self._recorder.lanes.items()})
        ending: Ending = "interrupted"
        try:
            async with AsyncExitStack() as resources, anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_saving)
                for runner in runners:
                    self._runners.append(runner)
                    await runner.start(resources, tasks)
                ending = await self._supervise()
                tasks.cancel_scope.cancel()
        except* EvaluatorError as group:
            error = _first(group)
            ending = "storage" if isinstance(error, StorageError) else ending
            raise error from None
        finally:
            with anyio.CancelScope(shield=True):
                await self._save(ending)

    async def _supervise(self) -> Ending:
        deadline = None
        while True:
            self._schedule.catch_up()
            in_flight = sum(runner.in_flight for runner in self._runners)
            if self.stop_requests or self._budget.is_spent:
                for runner in self._runners:
                    runner.stop_spending()
            if self.stop_requests and deadline is None:
                deadline = time.monotonic() + DRAIN_SECONDS
                if in_flight:
                    _log.warning(
                        f"Stopping: waiting up to {DRAIN_SECONDS:g} s for {in_flight:,} calls in "
                        "flight. Press Ctrl-C again to stop at once."
                    )
            if deadline is not None:
                if not in_flight or self.stop_requests > 1 or time.monotonic() > deadline:
                    return "interrupted"
            elif not in_flight and all(runner.is_idle for runner in self._runners):
                if self._budget.is_spent:
                    return "budget"
                if not any(runner.conclude() for runner in self._runners):
                    return "finished"
            await anyio.sleep(_POLL_SECONDS)

    async def _keep_saving(self) -> None:
        while True:
            await self._save()
            await anyio.sleep(_SAVE_SECONDS)

    async def _save(self, ending: Ending | None = None) -> None:
        for runner in reversed(self._runners):  # where two share a lane, the earlier sets its state
            runner.tick()
        self._recorder.tick(ending)
        self._on_tick(self._recorder.status)
        await self._recorder.save()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
