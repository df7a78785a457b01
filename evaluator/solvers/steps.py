"""One call, or several in turn, each of which sees the reply before it as `reply`."""

from contextlib import suppress
from functools import partial

from evaluator.core.calls import Cause, Failure
from evaluator.core.key import hash_messages, to_hex
from evaluator.core.messages import Message
from evaluator.core.request import Request
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError
from evaluator.sweep.prompt_settings import Prompt
from evaluator.trial.chat import ChatTemplate
from evaluator.trial.protocols import Names, Solver, Steps, Transcript, Trial
from evaluator.trial.reasoning import as_formerly_quoted, without_reasoning


class StepsSolver(Solver):
    """Asks each step in turn. A step that fails, is refused or is empty ends the trial."""

    def __init__(self, prompt: Prompt) -> None:
        self._chats = [ChatTemplate(step) for step in prompt.steps or [prompt]]
        self.calls = len(self._chats)
        self.templates = [each for chat in self._chats for each in chat.templates]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        first, *later = self._chats
        return [first.render(row, names), *[chat.forecast(row, names) for chat in later]]

    def solve(self, trial: Trial) -> Steps[Transcript]:
        render = partial(self._chats[0].render, trial.row, trial.names)
        request = Request(trial.first_key, trial.configs[0], render, trial.labels, is_first=True)
        step = 0
        while True:
            outcome, line, _, _ = yield request
            step += 1
            key = request.key
            if request.former_key is not None and line.get("key") == to_hex(request.former_key):
                key = request.former_key  # Python scorers' stored results are keyed by it
            transcript = Transcript(outcome, key, request.render, line)
            if step == self.calls or isinstance(outcome, Failure):
                return transcript
            reply, former = without_reasoning(outcome.text), as_formerly_quoted(outcome.text)
            if outcome.finish == "refusal" or not reply.strip():
                return transcript._replace(outcome=outcome._replace(text=""))
            try:
                following = self._request(trial, step, request, reply)
            except TemplateError as error:
                failure = Failure(Cause.REJECTED, f"step {step + 1} {error}")
                return transcript._replace(outcome=failure)
            if former != reply:
                with suppress(TemplateError):
                    following.former_key = self._request(trial, step, request, former).key
            request = following

    def _request(self, trial: Trial, step: int, last: Request, reply: str) -> Request:
        messages, config = self._next_messages(trial, step, last, reply), trial.configs[step]
        key = hash_messages(messages) ^ config.context
        return Request(key, config, messages.copy, {**trial.labels, "step": step})

    def _next_messages(self, trial: Trial, step: int, last: Request, reply: str) -> list[Message]:
        return self._chats[step].render(trial.row, {**trial.names, "reply": reply})
