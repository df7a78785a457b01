"""The base of solvers that take the calls of a prompt, and answer each in their own way."""

from collections.abc import Callable
from typing import Any, TypeAlias

from evaluator.core.messages import Message
from evaluator.core.request import Request
from evaluator.core.rows import Row
from evaluator.trial.protocols import Names, Response, Solver, Steps, Transcript, Trial

Answered: TypeAlias = Steps[tuple[Request, Response]]


class WrappingSolver(Solver):
    """Holds a prompt's own solver. A subclass's `solve` runs that through `_wrapped`."""

    def __init__(self, inner: Solver) -> None:
        self._inner, self.calls, self.templates = inner, inner.calls, inner.templates

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        return self._inner.forecast(row, names)

    def _wrapped(self, trial: Trial, answer: Callable[[Request], Answered]) -> Steps[Transcript]:
        """`answer` returns a response, and a request with the key and the messages behind it."""
        steps = self._inner.solve(trial)
        response: Any = None
        while True:
            try:
                request = steps.send(response)
            except StopIteration as end:
                transcript: Transcript = end.value
                return transcript
            assert isinstance(request, Request)
            last, response = yield from answer(request)
            # The inner solver builds its transcript and its next call from its own request.
            request.key, request.render = last.key, last.render
            request.drop_input()
