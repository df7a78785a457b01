"""A conversation: the model answers each user turn, and sees all that came before it."""

from evaluator.core.messages import Message
from evaluator.core.request import Request
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError
from evaluator.solvers.steps import StepsSolver
from evaluator.sweep.prompt_settings import MessageTemplate, Prompt
from evaluator.trial.chat import STAND_IN
from evaluator.trial.protocols import Names, Trial


class TurnsSolver(StepsSolver):
    """Each user turn is a step, which is sent after the history of the steps before it."""

    row_fields = ("transcript",)

    def __init__(self, prompt: Prompt) -> None:
        steps: list[Prompt] = []
        messages: list[MessageTemplate | str] = []
        for turn in prompt.turns or ():
            message = MessageTemplate(role="user", content=turn) if isinstance(turn, str) else turn
            messages.append(message)
            if message.role == "user":
                example_reply = None if steps else prompt.example_reply
                steps.append(Prompt(messages=messages, example_reply=example_reply))
                messages = []
        if messages:
            raise TemplateError("ends with a turn that is not the user's. Add one, or remove it.")
        super().__init__(Prompt(steps=steps))

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        calls = super().forecast(row, names)
        for step in range(1, len(calls)):
            calls[step] = _continued(calls[step - 1], STAND_IN, calls[step])
        return calls

    def _next_messages(self, trial: Trial, step: int, last: Request, reply: str) -> list[Message]:
        return _continued(last.input, reply, super()._next_messages(trial, step, last, reply))


def _continued(history: list[Message], reply: str, turn: list[Message]) -> list[Message]:
    return [*history, {"role": "assistant", "content": reply}, *turn]
