"""The back end of a model behind a provider's API."""

from contextlib import AsyncExitStack

from anyio.abc import TaskGroup

from evaluator.core.calls import Failure, Usage
from evaluator.core.messages import request_bytes
from evaluator.core.request import Request
from evaluator.engine.advice import advice
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.engine.backends.http import HttpSender
from evaluator.engine.budget import Bounds
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.store.index import Basis


class ModelBackend(Backend):
    """Sends one model's calls over HTTP, and prices them."""

    is_paid = True

    def __init__(self, model: ResolvedModel) -> None:
        self.name, self.limits, self.secrets = model.name, model.limits, model.secrets
        self._model = model

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        self._sender = HttpSender(self._model.endpoint, resources)

    def use(self, model: ResolvedModel) -> None:
        """Send from now on with this model's headers. Its address must be the same."""
        self._model = model

    async def send(self, request: Request) -> Attempt:
        return await self._sender.send(self._model.wire(request.config), request.input)

    def size(self, request: Request) -> tuple[int, int | None]:
        return request_bytes(request.input), self._model.wire(request.config).max_output

    def max_cost(self, request: Request) -> Bounds:
        model = self._model
        return Bounds(model.max_cost_of(request) or 0, model.max_cost_beyond_cap(request) or 0)

    def learn(self, request: Request, usage: Usage) -> None:
        self._model.learn(request, usage)

    def cost(self, usage: Usage) -> tuple[float | None, Basis]:
        return self._model.cost(usage)

    def advice(self, failure: Failure, request: Request) -> str:
        return advice(failure, self._model, request.config)
