"""One start of a run, from the user's files to a saved folder.

`prepared` does everything that can find a mistake, and creates the folder only once none is found.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.engine.backends.function import InForeground, InThread
from evaluator.engine.backends.http import http_sender, trust
from evaluator.engine.batch.options import BatchOptions, open_batches
from evaluator.engine.engine import Engine, Stop, Transport
from evaluator.planning.forecast import worst_total
from evaluator.planning.models import (
    ResolvedModel,
    pin_endpoints,
    require_keys,
    resolve_models,
    start_local,
)
from evaluator.planning.pending import PendingWork
from evaluator.results.completion import Completion, completion
from evaluator.runs.cells import LOCAL
from evaluator.runs.open_run import OpenRun, draft_run
from evaluator.store.batches import Journal, OpenBatch
from evaluator.store.folder import RunFolder
from evaluator.store.status import RunStatus, write_status
from evaluator.sweep.load import Overrides, SweepLike, default_folder


@dataclass(frozen=True, kw_only=True)
class Options(Overrides, BatchOptions):
    """All the options of `run` and `plan`."""

    out: str | PathLike[str] | None = None
    retry_failed: bool = False
    refresh: bool = False
    same_endpoint: bool = False
    ray: str | None = None

    def folder(self, source: SweepLike) -> RunFolder:
        return RunFolder(
            default_folder(source) if self.out is None else Path(self.out).expanduser()
        )


@dataclass
class CheckedRun:
    """A plan that has passed every check that needs no key."""

    plan: OpenRun
    survey: PendingWork
    models: dict[str, ResolvedModel]
    worst_total: float | None  # None without a budget
    batches: list[OpenBatch]


def make_draft(source: SweepLike, options: Options) -> CheckedRun:
    folder = options.folder(source)
    plan = draft_run(
        source, options, folder, refresh=options.refresh, retry_failed=options.retry_failed
    )
    try:
        models = resolve_models(plan, batch=options.batch)
        pin_endpoints(plan, models, same_endpoint=options.same_endpoint)
        batches = open_batches(folder, models, options, same_endpoint=options.same_endpoint)
        survey = PendingWork(plan)
        worst = None if plan.sweep.budget_usd is None else worst_total(plan, survey, models)
    except BaseException:
        plan.close()
        raise
    return CheckedRun(plan, survey, models, worst, batches)


class Session:
    def __init__(
        self, draft: CheckedRun, options: Options, transport: Transport, servers: ExitStack
    ) -> None:
        self.plan, self.stop = draft.plan, Stop()
        self.unused = draft.survey.unused
        batching = options if options.batch or draft.batches else None
        self._engine = Engine(draft.plan, draft.survey, draft.models, draft.worst_total, batching)
        self.status = self._engine.status
        self._transport, self._servers = transport, servers

    async def run(self, on_progress: Callable[[RunStatus], None]) -> None:
        await self._engine.run(self._transport, self.stop, on_progress)

    def run_blocking(self, on_progress: Callable[[RunStatus], None]) -> None:
        """Run on a thread of its own, which also works where an event loop is running already.

        The first KeyboardInterrupt drains and the second stops at once. It is raised after saving.
        """
        foreground, result = InForeground(self.plan.functions), Future[None]()
        if isinstance(self._transport.checker, InThread):
            self._transport = replace(self._transport, checker=foreground)

        def work() -> None:
            try:
                with asyncio.Runner(loop_factory=_new_loop) as runner:
                    result.set_result(runner.run(self.run(on_progress)))
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=work, name="evaluator", daemon=True)
        interruption = None
        while not result.done():
            try:
                if thread.ident is None:
                    thread.start()
                while not result.done():  # a signal is often raised at a loop's end
                    foreground.serve(0.02)
            except BaseException as error:  # nothing may be bought once this has returned
                if thread.ident is None:
                    raise
                interruption = interruption or error
                self.stop.request()
        result.result()
        if interruption is not None:
            raise interruption

    def finish(self) -> Completion:
        """Stop the servers, and grade now so that every later report is quick."""
        self._servers.close()
        self.status.completion = ending = completion(self.plan)
        write_status(self.plan.folder, self.status.to_json())
        return ending


@contextmanager
def prepared(source: SweepLike, options: Options) -> Iterator[Session]:
    folder = options.folder(source)
    with ExitStack() as stack:
        is_new = folder.read_manifest() is None
        if not is_new:
            stack.enter_context(folder.writing())
        draft = make_draft(source, options)
        stack.callback(draft.plan.close)
        needed = {batch.model for batch in draft.batches}
        if not options.cancel_batches:
            needed.update(+draft.survey.jobs_by_lane)
        called = {name: each for name, each in draft.models.items() if name in needed}
        require_keys(draft.plan, called)
        for model in called.values():
            trust(model.endpoint)
        servers = stack.enter_context(ExitStack())
        transport = Transport(http_sender, InThread(draft.plan.functions))
        if options.ray is not None and draft.survey.jobs_by_lane.total():
            from evaluator.engine.ray import ray_transport

            transport = servers.enter_context(ray_transport(options.ray, draft.plan))
        if is_new:
            stack.enter_context(folder.writing())
            if folder.read_manifest() is not None:
                raise InputError(
                    f"Another run has just written to {folder.path}. Run this one again."
                )
        draft.plan.save()
        for name in set(options.forget_batches):
            Journal(folder).remove(name)
        for name, model in called.items():
            if model.endpoint.name == LOCAL:
                draft.models[name] = start_local(draft.plan, model, servers)
        session = Session(draft, options, transport, servers)
        del draft  # its survey is a few numbers a call
        yield session
        session.plan.cache.save(prune=True)


def _new_loop() -> asyncio.AbstractEventLoop:
    with suppress(ImportError):
        import uvloop

        return uvloop.new_event_loop()
    return asyncio.new_event_loop()
