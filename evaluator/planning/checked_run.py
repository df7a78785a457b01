"""Everything that can be checked about a run before it needs a key or sends anything."""

import logging
from collections.abc import Mapping

from evaluator.core.errors import InputError
from evaluator.planning.applications import resolve_applications, uncovered_notice
from evaluator.planning.caching import plan_caching
from evaluator.planning.endpoints import record_servers, servers_of
from evaluator.planning.forecast import Forecast, max_total_cost
from evaluator.planning.models import resolve_models
from evaluator.planning.pending import PendingWork
from evaluator.planning.refusals import check_refusals
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.planning.reuse import Reuse, folders_to_reuse
from evaluator.planning.webhook import webhook_url
from evaluator.results.early_stopping import check_early_stopping
from evaluator.runs.draft import draft_run
from evaluator.store.batches import Journal, OpenBatch, described
from evaluator.store.folder import RunFolder
from evaluator.store.history import split_address
from evaluator.sweep.load import SweepLike, default_folder
from evaluator.sweep.options import RunOptions

_log = logging.getLogger("evaluator")


class CheckedRun:
    """A run that has passed those checks, with the work that it has left."""

    def __init__(self, source: SweepLike, options: RunOptions) -> None:
        folder = folder_of(source, options)
        if split := split_address(folder.path):
            _log.warning(
                f"{folder.path} will be a new folder, and no version of {split[0]}. To add a "
                f"version to that run, pass --out {split[0]}."
            )
        run, self.functions = draft_run(source, options, folder)
        self.run, self.models = run, resolve_models(run, batch=options.get("batch", False))
        self.applications = resolve_applications(run)
        check_early_stopping(run)
        webhook_url(run, required=False)
        servers, same_endpoint = servers_of(run, self.models), options.get("same_endpoint", False)
        record_servers(run, servers, same_endpoint=same_endpoint)
        self.batches = _open_batches(run.folder, self.models, options)  # of earlier starts
        retry_failed, own_lines = options.get("retry_failed", False), len(run.logs.calls.index)
        self.reuse: Reuse | None = None
        if others := folders_to_reuse(run, options):
            journal = Journal(run.folder)
            in_batches = {key for batch in self.batches for key, _, _ in journal.calls(batch)}
            self.reuse = Reuse(run, others, servers, in_batches, same_endpoint=same_endpoint)
            self.reuse.stage(retry_failed=retry_failed)
        self.pending = PendingWork(run, retry_failed=retry_failed, first_reused=own_lines)
        if self.reuse:
            self.pending.logs = self.reuse.logs(retry_failed=retry_failed)
        check_refusals(run, self.pending, self.models)
        plan_caching(run, self.pending, self.models)
        self.max_cost = 0.0  # of the pending work; worked out only under a budget
        if run.sweep.budget_usd is not None:
            forecasts = [Forecast(need, self.models) for need in self.pending.needs]
            self.max_cost = max_total_cost(forecasts, run.origin.at("budget_usd"))
            for name, application in self.applications.items():
                calls, usd = self.pending.by_lane[name], application.settings.cost_usd
                self.max_cost += calls * (usd or 0)
                if calls and usd is None:
                    _log.warning(uncovered_notice(name))


def folder_of(source: SweepLike, options: RunOptions) -> RunFolder:
    out = options.get("out")
    return RunFolder(default_folder(source) if out is None else out)


def _open_batches(
    folder: RunFolder, models: Mapping[str, ResolvedModel], options: RunOptions
) -> list[OpenBatch]:
    if not options.get("wait", True) and not options.get("batch"):
        raise InputError("--no-wait is for batches, and these calls would be live. Add --batch.")
    batches = Journal(folder).batches(forgotten=options.get("forget_batches", ()))
    if options.get("cancel_batches") and not batches:
        raise InputError(f"{folder.path} has no open batch to cancel.")
    for batch in (batch for batch in batches if batch.model in models):
        endpoint = models[batch.model].endpoint
        has_moved = batch.url != endpoint.public_url and not options.get("same_endpoint")
        # Asked of another server, "no such batch" would prove nothing.
        if batch.api != endpoint.api or has_moved:
            raise InputError(
                f"{batch.model} has an open batch at {batch.url} (api: {batch.api}), and is now "
                f"at {endpoint.public_url} (api: {endpoint.api}). Change it back to collect the "
                "batch, pass --same-endpoint if only the URL is new, or give the batch up with "
                f"--forget-batch {batch.name}."
            )
    if batches:
        _log.warning(f"Found {described(batches)}. No call in a batch is sent a second time.")
    return batches
