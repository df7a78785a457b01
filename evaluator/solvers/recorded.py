"""A reply that is already in the row. No call is made."""

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Reply
from evaluator.core.key import hash_value
from evaluator.core.messages import Message
from evaluator.core.rows import Row
from evaluator.core.templates import template
from evaluator.trial.protocols import Names, Solver, Steps, Transcript, Trial

_NO_REPLY = Failure(Cause.REJECTED, "no reply is recorded in this row")


class RecordedSolver(Solver):
    calls = 0

    def __init__(self, source: str, shown: Solver | None) -> None:
        """`shown` has the prompt that the reply is taken to answer, if the task has one."""
        self._reply, self._shown = template(source), shown
        self.templates = [self._reply]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        self._reply.value(row, names)
        return []

    def solve(self, trial: Trial) -> Steps[Transcript]:
        yield from ()

        def messages() -> list[Message]:
            return self._shown.forecast(trial.row, trial.names)[0] if self._shown else []

        value = self._reply.value(trial.row, trial.names)
        if value is None:
            return Transcript(_NO_REPLY, 0, messages, {})
        text = jsonio.dumps(value).decode() if isinstance(value, dict | list) else str(value)
        return Transcript(Reply(text), hash_value(text), messages, {})
