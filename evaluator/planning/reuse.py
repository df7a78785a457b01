"""Takes replies from other run folders, in place of making their calls.

A hit has the request's key and was made at the same endpoint. Hits that can be known before a run
are staged in its log, so the plan and the engine find them as stored replies. Others are taken as
their requests come up. A run that reuses nothing has none of this on its path.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from evaluator.core.errors import InputError
from evaluator.core.request import ApplicationConfig, ModelConfig, Request
from evaluator.planning.endpoints import Server, made_at
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.task import CompiledTask, TrialRef
from evaluator.store.folder import RunFolder
from evaluator.store.history import find_version
from evaluator.store.index import ABSENT, Kind
from evaluator.store.lines import Line, is_same_reply, reused_line
from evaluator.store.replies import StoredReplies
from evaluator.sweep.options import RunOptions
from evaluator.trial.protocols import Response
from evaluator.trial.replay import RunLogs

_log = logging.getLogger("evaluator")


def folders_to_reuse(run: OpenRun, options: RunOptions) -> list[RunFolder]:
    """The options' folders and then the sweep's, each once. The run's own is passed over."""
    given = options.get("reuse") or ()
    paths = [given] if isinstance(given, str | PathLike) else given
    named = [("--reuse", Path(path)) for path in paths]
    for number, path in enumerate(run.sweep.reuse):
        # An address such as s3://bucket must reach the check that refuses it.
        anchored = Path(path) if "://" in path else run.origin.folder / Path(path).expanduser()
        named.append((f"{run.origin.at('reuse', number)}: reuse", anchored))
    folders: dict[Path, RunFolder] = {}
    for place, each in named:
        try:
            folder = find_version(each)
            if folder.path.resolve() != run.folder.path.resolve():
                folder.require_run()
                folders.setdefault(folder.manifest.resolve(), folder)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        except OSError as error:
            raise _unreadable(each, error) from None
    return list(folders.values())


class _Source:
    """One other folder."""

    def __init__(self, folder: RunFolder, models: Collection[int] | None) -> None:
        self.folder, self.name = folder, str(folder.address)
        self.replies = self._read(folder.log, models)
        # After the log, so that it covers every line even if that run has just moved a model.
        self.manifest = folder.require_run()

    @cached_property
    def results(self) -> StoredReplies:
        """What its functions returned."""
        return self._read(self.folder.scores, None)

    def _read(self, log: Path, models: Collection[int] | None) -> StoredReplies:
        try:
            if log.exists():
                next(log.iterdir(), None)  # a search would pass over a folder that it cannot list
            return StoredReplies(self.folder, log, models)
        except OSError as error:
            raise _unreadable(self.folder.address, error) from None


class Reuse:
    """Copies hits from other folders into a run's logs. The first folder that has one wins."""

    def __init__(
        self,
        run: OpenRun,
        folders: Sequence[RunFolder],
        servers: Mapping[int, Server],
        in_batches: Collection[int],
        *,
        same_endpoint: bool,
    ) -> None:
        """`in_batches` has the keys in the run's open batches, which are paid for already."""
        self._run, self._servers, self._in_batches = run, servers, in_batches
        self._same_endpoint = same_endpoint
        configs = list(run.all_configs())
        # An application's key does not have its name, which may differ in the other run.
        has_applications = any(isinstance(each, ApplicationConfig) for each in configs)
        models = None if has_applications else {each.code for each in configs}
        self._sources = [_Source(folder, models) for folder in folders]
        self._warned: set[tuple[_Source, str, str | None]] = set()
        self.on_hit: Callable[[Line], None] = lambda line: None
        """Called with each reply of a model that is taken."""

    def logs(self, *, retry_failed: bool) -> RunLogs:
        """The run's logs, which look in the other folders for whatever they have no reply to."""
        own = self._run.logs
        return _ReusingLogs(own.calls, own.scores, True, retry_failed, reuse=self)

    def stage(self, *, retry_failed: bool) -> None:
        """Take every hit that waits for no new reply. Nothing reaches the folder yet."""
        logs = self.logs(retry_failed=retry_failed)
        with logs.calls.staging(), logs.scores.staging():
            for task in self._run.tasks:
                for cell in task.cells:
                    for repeat in range(task.repeats):
                        self._stage(task, cell, repeat, logs)

    def find(self, request: Request, logs: RunLogs) -> Response | None:
        """Do what `RunLogs.find` does, after taking the request's reply if it lacks one."""
        callee, key = request.callee, request.key
        if not logs.of(callee).index.has_reply(key):
            if isinstance(callee, ModelConfig):
                self._take_reply(key, callee)
            elif request.called_by is not None:
                self._take_result(key, request.called_by)
        return RunLogs.find(logs, request)

    def _stage(self, task: CompiledTask, cell: Cell, repeat: int, logs: RunLogs) -> None:
        is_started = np.ones(len(task), bool)
        if cell.solver.has_first_key:
            index, keys = logs.calls.index, task.first_keys(cell, repeat)
            line_ids = index.find_all(keys)
            is_started = line_ids != ABSENT
            is_started[is_started] = index.entries["kind"][line_ids[is_started]] == Kind.REPLY
            may_hit = np.any([each.replies.may_have(keys) for each in self._sources], axis=0)
            config, halves = cell.configs[repeat][0], keys.data
            for rank in np.flatnonzero(may_hit & ~is_started).data:
                key = halves[rank, 0] << 64 | halves[rank, 1]
                is_started[rank] = index.has_reply(key) or self._take_reply(key, config)
        if task.has_follow_ups(cell):
            judges = [each for each in task.calling_scorers if each.asks_models]
            if judges or cell.solver.has_follow_ups:
                for rank in np.flatnonzero(is_started).data:
                    TrialRef(task, cell, rank, repeat).replay(logs, judges)

    def _take_reply(self, key: int, config: ModelConfig) -> bool:
        server = self._servers.get(config.code)
        for source in () if key in self._in_batches else self._sources:
            if (found := source.replies.find(key)) is None:
                continue
            endpoint = made_at(source.manifest, server.name, *found) if server else None
            if server and set(server.urls).isdisjoint((endpoint or "").split()):
                self._warn_of(source, config.model, endpoint)
                if not self._same_endpoint:
                    continue
            line = reused_line(found[1], source.name, endpoint) | {"model": config.model}
            self._run.logs.calls.append(key, line)
            self.on_hit(line)
            return True
        return False

    def _take_result(self, key: int, reply_key: int) -> None:
        """A tool may answer differently each time, so take the result that followed this reply."""
        calls = self._run.logs.calls
        reply = calls.line(calls.index.find(reply_key))
        for source in self._sources:
            theirs = source.replies.find(reply_key)
            if theirs and is_same_reply(theirs[1], reply) and (found := source.results.find(key)):
                self._run.logs.scores.append(key, reused_line(found[1], source.name, None))
                return

    def _warn_of(self, source: _Source, model: str, endpoint: str | None) -> None:
        """Say once that a folder's replies came from elsewhere."""
        if (source, model, endpoint) in self._warned:
            return
        self._warned.add((source, model, endpoint))
        found = f"the replies of {model} in {source.folder.address} that came from "
        found += endpoint or "an unknown endpoint"
        if self._same_endpoint:
            _log.warning(f"Under --same-endpoint, {found} are reused too.")
        else:
            _log.warning(
                f"Not reused: {found}, which is not this run's endpoint. If both serve the same "
                "model, pass --same-endpoint."
            )


@dataclass(frozen=True)
class _ReusingLogs(RunLogs):
    reuse: Reuse = field(kw_only=True)

    def find(self, request: Request) -> Response | None:
        return self.reuse.find(request, self)


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Cannot reuse {path}: {error.filename} cannot be read ({error.strerror}). Fix its "
        "permissions, or leave the folder out."
    )
