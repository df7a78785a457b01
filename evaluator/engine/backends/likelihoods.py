"""Makes the HTTP requests of each likelihood, one after another, through another back end.

An attempt that fails is taken up again at the request that failed, so none is paid for twice.
"""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import cache

from anyio.abc import TaskGroup

from evaluator.core.calls import Action, Cause, Failure, Outcome, Reply, Usage
from evaluator.core.messages import Message
from evaluator.core.request import LIKELIHOOD, ModelConfig, Request
from evaluator.engine.backends.base import Attempt
from evaluator.engine.backends.model import ModelBackend
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.providers.documents import WRONG_SHAPE
from evaluator.providers.formats.likelihood import ECHO, STEP
from evaluator.providers.likelihoods import Step, Steps, by_echo, by_next_token, is_llama_cpp

_MAX_UNFINISHED = 4096  # that are kept for a retry
_MALFORMED = Failure(Cause.MALFORMED, "the response holds no readable log-probabilities", 200)


@dataclass
class _Progress:
    steps: Steps[Outcome]
    step: Step  # to be sent next
    usage: Usage | None = None  # of its echoes, as far as the lane has not been told
    version: str | None = None


class LikelihoodBackend(ModelBackend):
    """Sends a model's likelihoods to one server, and passes its other calls on."""

    def __init__(
        self,
        model: ResolvedModel,
        backend_of: Callable[[ResolvedModel], ModelBackend],
        pace: Callable[[], Awaitable[None]],
    ) -> None:
        """`pace` waits until the lane's quota has room for one more request."""
        super().__init__(model)
        self._plain, self._pace = backend_of(model), pace
        self._scoring = backend_of(model.scoring) if model.scoring else self._plain
        self._is_llama_cpp = model.endpoint.preset.likelihoods == "llama.cpp"
        self._unfinished: dict[int, _Progress] = {}
        self._config_at: Callable[[ModelConfig, str], ModelConfig] = cache(
            lambda config, route: replace(config, params={**config.params, STEP: route})
        )

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        for backend in dict.fromkeys([self._plain, self._scoring]):
            await backend.open(resources, tasks)

    async def send(self, request: Request) -> Attempt:
        if request.config.form != LIKELIHOOD:
            return await self._plain.send(request)
        progress = self._unfinished.pop(request.key, None) or self._begin(request)
        while True:
            outcome, limits = await self._scoring.send(self._request_for(progress.step, request))
            try:
                if progress.step.route == ECHO and is_llama_cpp(outcome):
                    self._is_llama_cpp = True
                    progress = self._begin(request)
                elif isinstance(outcome, Failure):
                    return self._interrupted(request, progress, outcome), limits
                else:
                    if progress.step.route == ECHO:
                        progress.usage = _sum(progress.usage, outcome.usage)
                    progress.version = outcome.version or progress.version
                    progress.step = progress.steps.send(outcome.value)
            except StopIteration as end:
                return _finished(end.value, progress), limits
            except WRONG_SHAPE:
                return _MALFORMED._replace(usage=progress.usage), limits
            await self._pace()

    def _begin(self, request: Request) -> _Progress:
        context, continuation = (message["content"] for message in request.input)
        steps = (by_next_token if self._is_llama_cpp else by_echo)(context, continuation)
        return _Progress(steps, next(steps))

    def _request_for(self, step: Step, request: Request) -> Request:
        messages: list[Message] = [{"role": STEP, "content": "", "native": step.body}]
        config = self._config_at(request.config, step.route)
        return Request(request.key, config, messages.copy, request.labels)

    def _interrupted(self, request: Request, progress: _Progress, failure: Failure) -> Failure:
        if failure.cause.action is not Action.RETRY:
            return failure._replace(usage=progress.usage)
        if len(self._unfinished) >= _MAX_UNFINISHED:
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[request.key] = progress
        billed, progress.usage = progress.usage, progress.usage and Usage(0, 0)
        return failure._replace(usage=billed)


def _finished(outcome: Outcome, progress: _Progress) -> Outcome:
    if isinstance(outcome, Reply):
        return outcome._replace(usage=progress.usage or outcome.usage, version=progress.version)
    return outcome._replace(usage=progress.usage)


def _sum(before: Usage | None, usage: Usage) -> Usage:
    if before is None or before == Usage(0, 0):
        return usage
    pairs = zip(before[:-1], usage[:-1], strict=True)
    totals = [None if a is None or b is None else a + b for a, b in pairs]
    return Usage._make([*totals, usage.tier])
