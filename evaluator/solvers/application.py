"""A user's function or HTTP service answers a prompt's calls, in place of a model.

Each request is keyed by what the application is really given, so a change that it cannot see costs
no call.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

from evaluator.core.calls import Cause, Failure, Reply
from evaluator.core.json_path import text_at
from evaluator.core.key import hash_messages, hash_value
from evaluator.core.messages import Message, last_user_text, public_form
from evaluator.core.request import ApplicationConfig, Callee, Request
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError
from evaluator.solvers.wrapping import Answered, WrappingSolver
from evaluator.sweep.service import Service
from evaluator.trial.protocols import Names, Response, Solver, Steps, Transcript, Trial
from evaluator.trial.replay import NOT_ASKED
from evaluator.usercode.applications import TEXT


class _ApplicationSolver(WrappingSolver):
    """What functions and services have in common."""

    row_fields = ("output",)

    @property
    def has_first_key(self) -> bool:
        return False

    def solve(self, trial: Trial) -> Steps[Transcript]:
        return self._wrapped(trial, partial(self._answer, trial))

    def _answer(self, trial: Trial, request: Request) -> Answered:
        config, messages = request.callee, request.input
        assert isinstance(config, ApplicationConfig)
        own = Request(0, config, messages.copy, request.labels, request.is_first)
        try:
            given, own.payload = self._given(trial.row, trial.names, messages)
        except TemplateError as error:  # of a later call, since first ones have been checked
            return own, NOT_ASKED._replace(outcome=Failure(Cause.REJECTED, f"the request {error}"))
        own.key = hash_value("application", config.revision, config.repeat, given)
        return own, self._read((yield own))

    @abstractmethod
    def _given(
        self, row: Row, names: Names, messages: list[Message]
    ) -> tuple[Any, Callable[..., Any]]:
        """Return what a call is keyed by, and the request's `payload`."""

    def _read(self, response: Response) -> Response:
        return response


class FunctionSolver(_ApplicationSolver):
    """Its payload gives the function's (args, kwargs)."""

    def __init__(
        self, inner: Solver, code: str, arguments: Sequence[str], function: Callee
    ) -> None:
        super().__init__(inner)
        self._code, self._arguments, self.callees = code, arguments, [function]

    def _given(
        self, row: Row, names: Names, messages: list[Message]
    ) -> tuple[Any, Callable[..., Any]]:
        text = (last_user_text(messages),) if TEXT in self._arguments else ()
        keyed: dict[str, Any] = {}
        keywords: dict[str, Any] = {}
        if "row" in self._arguments:
            keyed["row"] = keywords["row"] = row
        if "messages" in self._arguments:
            keyed["messages"] = f"{hash_messages(messages):x}"
            keywords["messages"] = list(map(public_form, messages))
        # A copy for each attempt, since a callable may change what it is given.
        return [self._code, text, keyed], partial(deepcopy, (text, keywords))


class ServiceSolver(_ApplicationSolver):
    """Its payload takes the environment's variables, and gives the address and the body."""

    def __init__(self, inner: Solver, service: Service) -> None:
        super().__init__(inner)
        self._service = service

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        calls = super().forecast(row, names)
        self._given(row, names, calls[0])
        return calls

    def _given(
        self, row: Row, names: Names, messages: list[Message]
    ) -> tuple[Any, Callable[..., Any]]:
        texts = [{"role": each["role"], "content": each["content"]} for each in messages]
        names = {**names, "prompt": last_user_text(messages), "messages": texts}
        return self._service.keyed(row, names), partial(self._service.sent, row, names)

    def _read(self, response: Response) -> Response:
        """The `reply` path is no part of the key, so a new one is applied to stored responses."""
        reply, path = response.outcome, self._service.reply or None
        if not isinstance(reply, Reply) or response.line.get("reply_path") == path:
            return response
        try:
            return response._replace(outcome=reply._replace(text=text_at(reply.value, path)))
        except LookupError as error:
            return response._replace(outcome=Failure(Cause.REJECTED, str(error)))
