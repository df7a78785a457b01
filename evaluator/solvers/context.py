"""The log-likelihood of each continuation of a context. Each pair is a request of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import hash_messages, hash_value
from evaluator.core.messages import Message
from evaluator.core.request import FORM, LIKELIHOOD, LOCAL, ModelConfig, Request
from evaluator.core.rows import Row, as_list
from evaluator.core.templates import Template, TemplateError, template
from evaluator.core.wording import shown
from evaluator.local.hub import in_float16
from evaluator.solvers.examples import Examples
from evaluator.sweep.prompt_settings import Prompt
from evaluator.trial.protocols import Names, Response, Solver, Steps, Transcript, Trial

# The fields of `extra_body` by which vLLM and llama.cpp steer generation.
_SAMPLING = {
    *("temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "n", "logit_bias"),
    *("repetition_penalty", "repeat_penalty", "presence_penalty", "frequency_penalty"),
    *("max_tokens", "min_tokens", "stop", "stop_token_ids", "ignore_eos", "chat_template_kwargs"),
}


class Option(NamedTuple):
    """One of the texts that a row chooses among."""

    text: str  # whichever of the two differs between a row's options, as the data has it
    context: str
    continuation: str  # with its delimiter


def likelihood_config(model: ModelConfig) -> ModelConfig:
    """Leave out all that cannot change a likelihood, so that none of it is part of a key."""
    extra = {n: v for n, v in model.params.get("extra_body", {}).items() if n not in _SAMPLING}
    params = {FORM: LIKELIHOOD, **({"extra_body": extra} if extra else {})}
    revision = model.revision
    if revision and model.provider == LOCAL:
        revision = in_float16(revision)
    return replace(model, revision=revision, params=params, repeat=0)


def likelihoods(options: Sequence[Option], trial: Trial) -> Steps[Transcript]:
    """Ask for all options side by side. The reply is the likeliest, with all as its `value`."""
    responses: list[Response] = yield [_ask(each, trial) for each in options]
    key, line = hash_value([each.line["key"] for each in responses]), responses[-1].line
    replies = [each.outcome for each in responses if isinstance(each.outcome, Reply)]
    for each in responses:
        if isinstance(each.outcome, Failure):
            return Transcript(each.outcome, key, lambda: _messages(options), each.line)
    values = [each.value["likelihood"] for each in replies]
    likeliest = options[values.index(max(values))]
    reply = Reply(likeliest.text, version=replies[0].version, value=values)
    return Transcript(reply, key, lambda: _messages(options, replies), line)


def _ask(option: Option, trial: Trial) -> Steps[Response]:
    messages, config = _messages([option]), trial.configs[0]
    key = hash_messages(messages) ^ config.context
    response: Response = yield Request(key, config, messages.copy, trial.labels, is_first=True)
    return response


def _messages(options: Sequence[Option], replies: Sequence[Reply] = ()) -> list[Message]:
    """List each continuation after its context, and with its result if there is one."""
    messages: list[Message] = []
    for number, (_, context, text) in enumerate(options):
        if not number or context != options[number - 1].context:
            messages.append({"role": "context", "content": context})
        messages.append({"role": "continuation", "content": text})
        if replies:
            messages[-1].update(replies[number].value)
    return messages


class ContextSolver(Solver):
    """Has one context and several continuations, or several contexts and one continuation."""

    row_fields = ("likelihoods",)

    def __init__(self, prompt: Prompt) -> None:
        assert prompt.context is not None
        assert prompt.continuations is not None
        self._contexts, self._continuations = _Texts(prompt.context), _Texts(prompt.continuations)
        self._delimiter, self._has_examples = prompt.gap, bool(prompt.example_reply)
        self._examples = Examples(prompt.example_reply, prompt.gap)
        self.templates = [*self._contexts.templates, *self._continuations.templates]

    @property
    def has_first_key(self) -> bool:
        return False

    def configs(self, model: ModelConfig) -> list[ModelConfig]:
        return [likelihood_config(model)]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        """Rows differ in their number of requests, so this gives all of them as one."""
        return [_messages(self.options(row, names))]

    def solve(self, trial: Trial) -> Steps[Transcript]:
        return likelihoods(self.options(trial.row, trial.names), trial)

    def options(self, row: Row, names: Names) -> list[Option]:
        texts = self._continuations.render(row, names, "continuation")
        contexts = self._contexts.render(row, names, "context", reads_cells=len(texts) == 1)
        if "" in texts:
            raise TemplateError(
                f"has nothing for continuation {texts.index('') + 1}. Fill it in, or leave it "
                "out, as in {{ [a, b, c] | select | list }}."
            )
        if len(contexts) == 1:
            context = self._examples.before(self._contexts.templates[0], names) + contexts[0]
            return [Option(text, context, self._delimiter + text) for text in texts]
        if len(texts) > 1:
            raise TemplateError(
                f"has {len(contexts)} contexts and {len(texts)} continuations. Give several of "
                "only one of them."
            )
        if self._has_examples:
            raise TemplateError(
                "has an example_reply and several contexts. Write the examples into each context, "
                "with {% for example in examples %}."
            )
        return [Option(each, each, self._delimiter + texts[0]) for each in contexts]


class _Texts:
    """A list of templates, or one that gives a text or a list of them."""

    def __init__(self, source: str | list[str]) -> None:
        self._is_list = isinstance(source, list)
        sources = source if isinstance(source, list) else [source]
        self.templates: list[Template] = list(map(template, sources))

    def render(self, row: Row, names: Names, noun: str, *, reads_cells: bool = True) -> list[str]:
        """With `reads_cells`, a text that spells a list is one, as in a table's cell."""
        values = [each.value(row, names) for each in self.templates]
        if not self._is_list and (reads_cells or not isinstance(values[0], str)):
            listed = as_list(values[0])
            values = values if listed is None else listed
        if not values:
            raise TemplateError(f"has an empty list of {noun}s. Fill it in, or leave the row out.")
        return [_text(value, noun) for value in values]


def _text(value: Any, noun: str) -> str:
    if isinstance(value, list | tuple | dict):
        raise TemplateError(
            f"needs text for each {noun} but finds {shown(str(value))}. Pick the texts out of it, "
            "as in {{ choices.text }}."
        )
    return "" if value is None else str(value)
