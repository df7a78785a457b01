"""Chooses what sends each lane's requests: batches, a provider over HTTP, or Python functions."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from evaluator.core.request import FunctionConfig
from evaluator.engine.backends.function import Checker, FunctionBackend
from evaluator.engine.backends.http import Sender
from evaluator.engine.backends.model import ModelBackend
from evaluator.engine.batch.runner import BatchRunner
from evaluator.engine.context import RunContext, Runner
from evaluator.engine.lane import Lane, Provider
from evaluator.engine.limits.admission import SharedQuota
from evaluator.engine.limits.open_files import fit_to_file_limit
from evaluator.planning.models import ResolvedModel
from evaluator.providers.endpoint import Endpoint
from evaluator.sweep.options import RunOptions


@dataclass(frozen=True)
class Transport:
    """Where attempts are made and functions run: in this process, or on Ray."""

    sender: Callable[[Endpoint], AbstractAsyncContextManager[Sender]]
    checker: Checker


def make_runners(
    context: RunContext, models: dict[str, ResolvedModel], transport: Transport, options: RunOptions
) -> Iterator[Runner]:
    """Each must be started before the next is taken: the batch runner decides what goes live."""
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
        yield Lane(ModelBackend(model, transport.sender), context, provider, ceilings[model.name])
    if FunctionConfig.lane in lanes:
        # A function that calls a provider itself may quote a key.
        secrets = tuple(secret for model in models.values() for secret in model.secrets)
        backend = FunctionBackend(transport.checker, secrets)
        yield Lane(backend, context, Provider(None, []), backend.limits.ceiling)
