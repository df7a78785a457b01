"""The back ends of a user's own application: a Python function, or an HTTP service."""

import asyncio
from abc import abstractmethod
from contextlib import AsyncExitStack
from functools import partial

from anyio.abc import TaskGroup
from multidict import CIMultiDict

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Outcome, Reply, Usage
from evaluator.core.json_path import map_texts
from evaluator.core.request import ApplicationConfig, Request
from evaluator.engine.backends import http
from evaluator.engine.backends.base import Attempt, Backend
from evaluator.engine.backends.function import FunctionBackend
from evaluator.engine.budget import Bounds
from evaluator.engine.limits.breaker import announced_end
from evaluator.planning.applications import Application
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.redaction import MIN_KEY_LENGTH, redact
from evaluator.providers.service import read_failure, read_reply
from evaluator.providers.settings import ProviderSettings, Quota
from evaluator.store.index import Basis
from evaluator.usercode.calls import DEFAULT_TIMEOUT

_RETRIES, _SERVICE_CONCURRENCY = 2, 8
_UNAVAILABLE = (502, 503)  # what a proxy answers while the service restarts


def application_backend(application: Application, functions: FunctionBackend) -> Backend:
    if application.settings.http:
        return _Service(application, application.settings.concurrency or _SERVICE_CONCURRENCY)
    return _Function(application, functions)


class _ApplicationBackend(Backend):
    """The limits, the price and the handling of failures that both kinds have."""

    is_paid = True  # even without a price: it may well spend the user's money
    max_backing_off = 8  # or a bug would be tried on every row before the first had given up

    def __init__(self, application: Application, concurrency: int) -> None:
        self._application, model = application, application.settings
        self.name, self._usd = model.label, model.cost_usd
        settings = {
            "concurrency": concurrency,
            "rpm": model.rpm,
            "timeout": model.timeout or DEFAULT_TIMEOUT,
            "max_retries": _RETRIES if model.max_retries is None else model.max_retries,
        }
        self.limits = LaneLimits(
            ProviderSettings.model_validate(settings), Quota.model_validate({}), first_width=8
        )

    async def send(self, request: Request) -> Attempt:
        outcome = await self._call(request)
        if isinstance(outcome, Reply):
            return outcome, None
        if outcome.is_final is False and self._usd:  # it did answer, though with no reply in it
            outcome = outcome._replace(usage=Usage())
        return outcome._replace(message=redact(outcome.message, self._application.secrets)), None

    @abstractmethod
    async def _call(self, request: Request) -> Outcome: ...

    @abstractmethod
    def _fix(self, failure: Failure) -> str: ...

    def may_be_a_bug(self, failure: Failure) -> bool:
        is_outage = failure.cause in (Cause.RATE_LIMIT, Cause.UNREACHABLE)
        return not (is_outage or failure.status in _UNAVAILABLE)

    def max_cost(self, request: Request) -> Bounds:
        return Bounds(self._usd or 0, 0)

    def cost(self, usage: Usage) -> tuple[float | None, Basis]:
        return self._usd, Basis.PRICED if self._usd is None else Basis.STATED

    def advice(self, failure: Failure, request: Request) -> str:
        task, item = request.row
        return (
            f'on row {item} of task "{task}", {failure.message.rstrip(". ")}. {self._fix(failure)} '
            "Then run again: no row has failed permanently."
        )


class _Function(_ApplicationBackend):
    def __init__(self, application: Application, functions: FunctionBackend) -> None:
        assert application.config.function
        self._functions, self._function = functions, application.config.function
        super().__init__(application, functions.concurrency(self._function))
        self._keys = tuple(each for each in functions.secrets if len(each) >= MIN_KEY_LENGTH)

    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        await self._functions.open(resources, tasks)

    async def _call(self, request: Request) -> Outcome:
        outcome = await self._functions.call(self._function, *request.payload(), lane=self.name)
        if isinstance(outcome, Failure):
            was_not_made = outcome.cause is Cause.SCORER
            return outcome._replace(cause=Cause.SERVER) if was_not_made else outcome
        clean = partial(redact, secrets=self._keys)
        return outcome._replace(text=clean(outcome.text), value=map_texts(outcome.value, clean))

    def _fix(self, failure: Failure) -> str:
        return "Fix the function, or what it depends on."


class _Service(_ApplicationBackend):
    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None:
        application = self._application
        assert application.endpoint
        self._endpoint, self._headers = application.endpoint, CIMultiDict(application.headers)
        self._session = http.open_session(self._endpoint, resources)
        if application.settings.http and application.settings.http.body is not None:
            self._headers.setdefault("content-type", "application/json")

    async def _call(self, request: Request) -> Outcome:
        try:
            async with asyncio.timeout(self.limits.provider.timeout):
                return await self._exchange(request)
        except http.CONNECTION_ERRORS as error:
            return http.connection_failure(error, self._endpoint, ca_setting="SSL_CERT_FILE")
        except ValueError as error:  # its text may quote the address
            problem = f"its url and headers make no valid request ({type(error).__name__})"
            return Failure(Cause.ADDRESS, problem)

    async def _exchange(self, request: Request) -> Outcome:
        application, config = self._application, request.callee
        assert isinstance(config, ApplicationConfig) and application.settings.http
        url, body = request.payload(application.variables)
        data = None if application.settings.http.body is None else jsonio.dumps(body)
        async with self._session.request(
            "POST" if data else "GET", url, data=data, headers=self._headers, allow_redirects=False
        ) as response:
            content = await http.read_body(response)
        if content is None:
            return http.OVERSIZED
        try:
            text = content.decode(response.charset or "utf-8-sig", "replace")
        except LookupError:
            text = content.decode(errors="replace")
        if response.status >= 300:
            text = redact(text, application.secrets)
            return read_failure(response.status, response.headers, text)
        clean = partial(redact, secrets=application.secrets_in_replies)
        return read_reply(text, config.reply_path, clean)

    def _fix(self, failure: Failure) -> str:
        if until := announced_end(failure):
            return f"It asks to wait {until}."
        if failure.cause is Cause.REJECTED:
            return "Check its `body`." if failure.status else "Correct its `reply`."
        variables = " and ".join(self._application.variables)
        also = f", and the value of {variables}" if variables else ""
        fixes = {
            Cause.AUTH: f"Check its `headers`{also}.",
            Cause.ADDRESS: "Check its `url`; redirects are not followed.",
            Cause.NO_MODEL: "Check its `url`. With a `body` it is sent a POST, without a GET.",
            Cause.UNREACHABLE: "Start the service, or correct its `url`.",
            Cause.TIMEOUT: "Raise its `timeout`, or lower its `concurrency`.",
            Cause.RATE_LIMIT: "Give it an `rpm` within its quota.",
        }
        return fixes.get(failure.cause, "See the service's own log.")
