"""The base of solvers that take the calls of a prompt, and answer each in their own way."""

from abc import abstractmethod
from typing import Any

from evaluator.core.messages import Message
from evaluator.core.request import Request
from evaluator.core.rows import Row
from evaluator.trial.protocols import Names, Response, Solver, Steps, Transcript, Trial


class WrappingSolver(Solver):
    """Runs a prompt's own solver, and passes each of its requests to `_answer`."""

    def __init__(self, inner: Solver) -> None:
        self._inner, self.calls, self.templates = inner, inner.calls, inner.templates

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        return self._inner.forecast(row, names)

    def solve(self, trial: Trial) -> Steps[Transcript]:
        steps = self._inner.solve(trial)
        response: Any = None
        while True:
            try:
                request = steps.send(response)
            except StopIteration as end:
                transcript: Transcript = end.value
                return transcript
            assert isinstance(request, Request)
            last, response = yield from self._answer(trial, request)
            # The inner solver builds its transcript and its next call from its own request.
            request.key, request.render = last.key, last.render
            request.drop_input()

    @abstractmethod
    def _answer(self, trial: Trial, request: Request) -> Steps[tuple[Request, Response]]:
        """Return a response, and a request with the key and the messages that led to it."""
