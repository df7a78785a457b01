"""One start of a run, from the user's files to a saved folder.

`prepared` does everything that can find a mistake, and creates the folder only once none is found.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import anyio

from evaluator.core.errors import InputError
from evaluator.core.request import LOCAL
from evaluator.engine.backends.function import FunctionBackend
from evaluator.engine.backends.http import trust
from evaluator.engine.backends.model import ModelBackend
from evaluator.engine.backends.tokens import load_credentials
from evaluator.engine.context import RunContext
from evaluator.engine.engine import Engine
from evaluator.engine.guard import FolderGuard
from evaluator.engine.notify import Notifier
from evaluator.engine.runners import make_runners
from evaluator.planning.checked_run import CheckedRun, folder_of
from evaluator.planning.models import require_keys
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.planning.webhook import webhook_url
from evaluator.results.completion import note_completion
from evaluator.runs.draft import save_run
from evaluator.store.batches import Journal
from evaluator.store.status import RunStatus, write_status
from evaluator.sweep.load import SweepLike
from evaluator.sweep.options import RunOptions

_LOOP = {"use_uvloop": sys.platform != "win32"}


class Start:
    """A run that is ready to send. Call `send` or `send_blocking`, and then `finish`."""

    def __init__(
        self,
        checked: CheckedRun,
        options: RunOptions,
        servers: ExitStack,
        backend_of: Callable[[ResolvedModel], ModelBackend],
        functions: FunctionBackend,
    ) -> None:
        self.run, self._context = checked.run, RunContext(checked)
        self.status = self._context.recorder.status
        self.watchers: list[Callable[[], None]] = []
        """Called on the event loop twice a second, once the status is up to date."""
        self._servers, self._functions = servers, functions
        self._runners = make_runners(
            self._context, checked.models, checked.applications, options, backend_of, functions
        )

    async def send(self, on_progress: Callable[[RunStatus], None]) -> None:
        await Engine(self._context, partial(self._tick, on_progress)).run(self._runners)

    def send_blocking(self, on_progress: Callable[[RunStatus], None]) -> None:
        """Send from a thread of its own, which also works where an event loop is running already.

        Python scorers run on the caller's thread, since those that use signals need the main one.
        The first KeyboardInterrupt drains and the second stops at once. It is raised after saving.
        """
        engine, result = Engine(self._context, partial(self._tick, on_progress)), Future[None]()
        self._functions.is_served = True

        def work() -> None:
            try:
                result.set_result(anyio.run(engine.run, self._runners, backend_options=_LOOP))
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=work, name="evaluator", daemon=True)
        interruption = None
        while not result.done():
            try:
                if thread.ident is None:
                    thread.start()
                while not result.done():  # a signal is often raised at a loop's end
                    self._functions.serve(0.02)
            except BaseException as error:  # nothing may be paid for once this has returned
                if thread.ident is None:
                    raise
                interruption = interruption or error
                engine.stop_requests += 1
        result.result()
        if interruption is not None:
            raise interruption

    def finish(self) -> None:
        """Stop the servers, and score now so that every later report is quick."""
        self._servers.close()
        note_completion(self.status, self.run)
        write_status(self.run.folder, self.status)
        self.run.cache.save(prune=True)

    def _tick(self, on_progress: Callable[[RunStatus], None], status: RunStatus) -> None:
        for watch in self.watchers:
            watch()
        on_progress(status)


@contextmanager
def prepared(source: SweepLike, options: RunOptions) -> Iterator[Start]:
    folder = folder_of(source, options)
    with ExitStack() as last, ExitStack() as stack:
        is_new = folder.read_manifest() is None
        if not is_new:
            lock = stack.enter_context(folder.writing())
        checked = CheckedRun(source, options)
        run = stack.enter_context(closing(checked.run))
        needed = {batch.model for batch in checked.batches}
        if not options.get("cancel_batches"):
            needed.update(+checked.pending.by_lane)
        called = {name: each for name, each in checked.models.items() if name in needed}
        require_keys(run, called)
        for name, application in checked.applications.items():
            if application.missing and name in needed:
                raise InputError(application.missing)
        webhook = webhook_url(run, required=True)
        for model in called.values():
            trust(model.endpoint)
            if model.endpoint.needs_token:
                load_credentials(model.endpoint)
        servers = stack.enter_context(ExitStack())
        backend_of: Callable[[ResolvedModel], ModelBackend] = ModelBackend
        functions = FunctionBackend(checked.functions)
        if (address := options.get("ray")) is not None and checked.pending.by_lane.total():
            from evaluator.engine.ray import ray_backends

            backend_of, functions = servers.enter_context(ray_backends(address, checked))
        if is_new:
            lock = stack.enter_context(folder.writing())
            if folder.read_manifest() is not None:
                raise InputError(
                    f"Another run has just written to {folder.path}. Run this one again."
                )
        save_run(run)
        for name in set(options.get("forget_batches", ())):
            Journal(folder).remove(name)
        for name, model in called.items():
            if model.endpoint.name == LOCAL:
                from evaluator.planning.local import start_local

                checked.models[name] = start_local(run, model, servers)
            elif model.endpoint.settings.script:
                from evaluator.planning.scripted import served

                checked.models[name] = servers.enter_context(served(run, model))
        start = Start(checked, options, servers, backend_of, functions)
        start.watchers.append(FolderGuard(run, lock).check)
        if webhook is not None:
            notifier = Notifier(webhook, folder.path, start.status)
            start.watchers.append(notifier.watch)
            last.push(notifier.close)  # once the folder is free
        del checked  # its pending work is a few numbers a call
        yield start
