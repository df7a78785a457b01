"""Chooses what sends each lane's requests: batches, a provider over HTTP, or Python functions."""

from collections import Counter
from collections.abc import Callable, Iterator

from evaluator.engine.backends.base import Backend
from evaluator.engine.batch.runner import BatchRunner
from evaluator.engine.context import RunContext, Runner
from evaluator.engine.lane import Lane, Provider
from evaluator.engine.limits.admission import SharedQuota
from evaluator.engine.limits.open_files import fit_to_file_limit
from evaluator.planning.models import ResolvedModel
from evaluator.sweep.options import RunOptions


def make_runners(
    context: RunContext,
    models: dict[str, ResolvedModel],
    options: RunOptions,
    backend_of: Callable[[ResolvedModel], Backend],
    functions: Backend,
) -> Iterator[Runner]:
    """Yield the runners. Start each before taking the next: the first decides what goes live."""
    yield BatchRunner(context, models, options)
    lanes = context.schedule.lanes
    live = [model for name, model in models.items() if name in lanes and not model.batch]
    ceilings = fit_to_file_limit({model.name: model.limits.ceiling for model in live})
    # Each local model has a server of its own.
    servers = Counter((model.endpoint.name, model.endpoint.base_url) for model in live)
    providers: dict[tuple[str, str], Provider] = {}
    for model in live:
        server = (model.endpoint.name, model.endpoint.base_url)
        shared = SharedQuota(model.endpoint.settings) if servers[server] > 1 else None
        provider = providers.setdefault(server, Provider(shared, []))
        yield Lane(backend_of(model), context, provider, ceilings[model.name])
    if functions.name in lanes:
        # A function that calls a provider itself may quote a key.
        functions.secrets = tuple(secret for model in models.values() for secret in model.secrets)
        yield Lane(functions, context, Provider(None, []), functions.limits.ceiling)
