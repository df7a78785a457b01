"""Chooses what sends each lane's requests: batches, a provider, an application or functions."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlsplit

from evaluator.core.request import LIKELIHOOD
from evaluator.engine.backends.application import application_backend
from evaluator.engine.backends.base import Backend
from evaluator.engine.backends.function import FunctionBackend
from evaluator.engine.backends.likelihoods import LikelihoodBackend
from evaluator.engine.backends.model import ModelBackend
from evaluator.engine.backends.replicas import ReplicaBackend
from evaluator.engine.backends.tokens import TokenBackend
from evaluator.engine.batch.runner import BatchRunner
from evaluator.engine.context import RunContext, Runner
from evaluator.engine.lane import Lane, ServerLanes
from evaluator.engine.limits.admission import SharedQuota
from evaluator.engine.limits.open_files import fit_to_file_limit
from evaluator.planning.applications import Application
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.sweep.options import RunOptions


def make_runners(
    context: RunContext,
    models: dict[str, ResolvedModel],
    applications: dict[str, Application],
    options: RunOptions,
    backend_of: Callable[[ResolvedModel], ModelBackend],
    functions: FunctionBackend,
) -> Iterator[Runner]:
    """Yield the runners. Start each before taking the next: the first decides what goes live."""
    yield BatchRunner(context, models, options)
    lanes = context.schedule.lanes
    live = [model for name, model in models.items() if name in lanes and not model.batch]
    # A function that calls a provider itself may quote a key.
    functions.secrets = tuple(secret for model in models.values() for secret in model.secrets)
    own = [application_backend(a, functions) for name, a in applications.items() if name in lanes]
    wanted = {model.name: model.limits.ceiling for model in live}
    ceilings = fit_to_file_limit(wanted | {each.name: each.limits.ceiling for each in own})
    servers = Counter(_server(model) for model in live)
    groups: dict[tuple[str, str], ServerLanes] = {}
    for model in live:
        server = _server(model)
        shared = SharedQuota(model.endpoint.settings) if servers[server] > 1 else None
        group = groups.setdefault(server, ServerLanes(shared, []))
        yield _lane(model, backend_of, context, group, ceilings[model.name])
    for backend in own:
        yield Lane(backend, context, ServerLanes(None, []), ceilings[backend.name])
    if functions.name in lanes:
        yield Lane(functions, context, ServerLanes(None, []), functions.limits.ceiling)


def _server(model: ResolvedModel) -> tuple[str, str]:
    """Name a model's server. Local models each have one, and a cloud's differ only in the path."""
    return model.endpoint.name, urlsplit(model.endpoint.base_url).netloc


def _lane(
    model: ResolvedModel,
    backend_of: Callable[[ResolvedModel], ModelBackend],
    context: RunContext,
    server: ServerLanes,
    ceiling: int,
) -> Lane:
    async def pace() -> None:
        await lane.pace()

    if LIKELIHOOD in model.forms:
        backend_of = partial(LikelihoodBackend, backend_of=backend_of, pace=pace)
    lane = Lane(_backend(model, backend_of, context), context, server, ceiling)
    return lane


def _backend(
    model: ResolvedModel, backend_of: Callable[[ResolvedModel], ModelBackend], context: RunContext
) -> Backend:
    if model.endpoint.others:
        return ReplicaBackend(model, backend_of, context.recorder.event)
    backend = backend_of(model)
    return TokenBackend(model, backend) if model.endpoint.needs_token else backend
