"""One call, in which the model continues a text. No chat template is put around it."""

from dataclasses import replace
from functools import partial

from evaluator.core.messages import Message
from evaluator.core.request import COMPLETION, FORM, ModelConfig, Request
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError, template
from evaluator.solvers.examples import Examples
from evaluator.sweep.prompt_settings import Prompt
from evaluator.trial.protocols import Names, Solver, Steps, Transcript, Trial

# Left to themselves, vLLM stops after 16 tokens and llama.cpp at the end of its context.
_MAX_TOKENS = 256


class CompletionSolver(Solver):
    def __init__(self, prompt: Prompt) -> None:
        self._text = template(prompt.completion or "")
        self._examples = Examples(prompt.example_reply, prompt.gap)
        self.templates = [self._text]

    def configs(self, model: ModelConfig) -> list[ModelConfig]:
        params = {"max_tokens": _MAX_TOKENS, **model.params, FORM: COMPLETION}
        return [replace(model, params=params)]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        return [self._messages(row, names)]

    def solve(self, trial: Trial) -> Steps[Transcript]:
        render = partial(self._messages, trial.row, trial.names)
        request = Request(trial.first_key, trial.configs[0], render, trial.labels, is_first=True)
        outcome, line, _, _ = yield request
        return Transcript(outcome, request.key, render, line)

    def _messages(self, row: Row, names: Names) -> list[Message]:
        text = self._examples.before(self._text, names) + self._text.render(row, names)
        if not text:
            raise TemplateError("has an empty completion. Fill it in, or leave the row out.")
        return [{"role": "user", "content": text}]
