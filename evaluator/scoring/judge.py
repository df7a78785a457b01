"""A model, or a panel of them, gives the score. Against a rival, both orders are asked."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from statistics import fmean
from typing import Any

from jinja2 import ChainableUndefined

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import hash_messages
from evaluator.core.messages import Message
from evaluator.core.request import ModelConfig, Request, merged_params, revision_of
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError, template
from evaluator.providers.presets import DECLARED, PRESETS
from evaluator.scoring.reading.extract import Extractor
from evaluator.scoring.reading.verdicts import (
    judge_labels,
    judge_range,
    read_verdict,
    verdict_schema,
)
from evaluator.sweep.prompt_settings import Prompt
from evaluator.sweep.scorers import Judge
from evaluator.trial.chat import STAND_IN, ChatTemplate
from evaluator.trial.conversation import Conversation
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.reasoning import as_formerly_quoted, without_reasoning
from evaluator.trial.replay import NOT_ASKED
from evaluator.trial.score import PENDING, UNFINISHED, Score, Status

MAX_ATTEMPTS = 3  # at a verdict that can be read
_OF_THE_REPLY = frozenset({"transcript", "output"})  # that a prompt sees, beside `reply`


class JudgeScorer(Scorer):
    settings: Judge
    callees: list[ModelConfig]
    range: tuple[float, float]

    def __init__(self, name: str, settings: Judge, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        prompt = Prompt.model_validate(settings.prompt)
        if not prompt.messages:
            raise TemplateError(
                f"has a prompt with {prompt.form}. Run such a judge as one of the models."
            )
        self._chat = ChatTemplate(prompt)
        self._rival = template(settings.against) if settings.against else None
        shown = self._chat.names | ({"reply"} if self._chat.names & _OF_THE_REPLY else set())
        for needed in ("a", "b") if self._rival else ("reply",):
            if needed not in shown:
                raise TemplateError(f"has a prompt that never shows {{{{ {needed} }}}}. Add it.")
        if settings.extract:
            Extractor(settings.extract)  # refuses a bad pattern
        self.templates = self._chat.templates
        self.verdicts, self.range = judge_labels(settings), judge_range(settings)
        self.callees = [self._config(model, pins) for model in settings.models]
        is_lone = len(self.callees) == 1 and self._rival is None
        self.binary = is_lone and set((settings.labels or {}).values()) == {0, 1}

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        made = {"transcript": Conversation([{"role": "assistant", "content": STAND_IN}])}
        names = {**self._further(row, made | {"output": ChainableUndefined()}), **names}
        if not self._rival and not {"reply", *names.keys() & _OF_THE_REPLY} & self._chat.names:
            raise TemplateError("has a prompt that never shows {{ reply }}. Add it.")
        return [self._chat.forecast(row, scope) for scope in self._scopes(row, names, STAND_IN)]

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        text, former_text = without_reasoning(reply.text), as_formerly_quoted(reply.text)
        names = trial.names
        if self._chat.names & _OF_THE_REPLY:
            output = reply.value if isinstance(reply.value, dict) else {}
            made = {"transcript": _as_judged(transcript), "output": output}
            names = {**self._further(trial.row, made), **names}
        has_acted = reply.finish == "stop" and transcript.tool_calls and "transcript" in names
        if reply.finish == "refusal" or not (text.strip() or has_acted):
            return UNFINISHED.get(reply.finish) or Score(Status.UNPARSED, note="the reply is empty")
        try:
            orders = former = self._orders(trial.row, names, text)
            if former_text != text:
                # Release 0.1 showed the judge this reasoning. A verdict that it paid for stands.
                with suppress(TemplateError):
                    former = self._orders(trial.row, names, former_text)
        except TemplateError as error:
            return Score(Status.FAILED, note=f"the judge's prompt {error}")
        verdicts: list[Score] = yield [
            self._verdict(trial, judge, *messages)
            for judge in self.callees
            for messages in zip(orders, former, strict=True)
        ]
        if failure := next((each for each in verdicts if each.value is None), None):
            return failure
        values = [each.value or 0.0 for each in verdicts]
        flipped = None
        if self._rival is not None:
            values[1::2] = [sum(self.range) - value for value in values[1::2]]
            flipped = fmean(a != b for a, b in zip(values[::2], values[1::2], strict=True))
        extracted = ", ".join(each.extracted or "" for each in verdicts)
        return Score(Status.SCORED, fmean(values), extracted, flipped=flipped)

    def evidence(self, trial: Trial, reply: str, has_prompt: bool) -> Iterator[tuple[str, Any]]:
        row, scope = trial.row, self._scopes(trial.row, trial.names, reply)[0]
        answers = {"a": "answer A", "b": "answer B"} if self._rival else {"reply": "reply"}
        for name in sorted(self._chat.names - {"reply", *answers}):
            if name in scope or name in row:
                yield f"data.{name}", scope.get(name, row.get(name))
            elif name == "row":
                yield from ((f"data.{column}", value) for column, value in row.items())
        yield from ((column, scope[name]) for name, column in answers.items())

    def _verdict(
        self, trial: Trial, judge: ModelConfig, messages: list[Message], former: list[Message]
    ) -> Steps[Score]:
        """Ask one judge until it gives a verdict. Each --retry-failed allows as many tries anew."""
        messages_hash, verdict, asked_now = hash_messages(messages), PENDING, 0
        for attempt in count():
            context = judge.context_at(attempt) if attempt else judge.context
            request = Request(messages_hash ^ context, judge, messages.copy, trial.labels)
            request.is_optional = attempt >= MAX_ATTEMPTS
            if former is not messages:
                request.former_key = hash_messages(former) ^ context
            response = yield request
            if response is NOT_ASKED:
                break
            if isinstance(response.outcome, Failure):
                return Score(Status.FAILED, note=f"judge {judge.model}: {response.outcome.message}")
            verdict = read_verdict(self.settings, response.outcome)
            asked_now += response.is_new
            if verdict.value is not None or asked_now == MAX_ATTEMPTS:
                break
        return verdict

    def _further(self, row: Row, made: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `made` that the prompt uses. A column of the same name comes first."""
        return {name: made[name] for name in made if name in self._chat.names and name not in row}

    def _orders(self, row: Row, names: Names, reply: str) -> list[list[Message]]:
        return [self._chat.render(row, scope) for scope in self._scopes(row, names, reply)]

    def _scopes(self, row: Row, names: Names, reply: str) -> list[dict[str, Any]]:
        """What the prompt sees: once, or with a rival once in each order."""
        scope = {**names, "reply": reply}
        if self._rival is None:
            return [scope]
        rival = self._rival.render(row, names)
        return [scope | {"a": reply, "b": rival}, scope | {"a": rival, "b": reply}]

    def _config(self, model: str, pins: Pins) -> ModelConfig:
        settings = self.settings
        revision = revision_of(model, settings.revision, pins.weights)
        config = ModelConfig(model, revision, merged_params(settings.params), judge=self.name)
        structured = settings.structured
        if structured is None:
            asks_for_json = settings.extract is None or settings.extract.regex is None
            structured = asks_for_json and PRESETS.get(config.provider, DECLARED).has_schemas
        if not structured or "json_schema" in config.params:
            return config
        allowed = sorted(self.verdicts or self.range)
        return replace(config, schema=verdict_schema(settings), verdicts=allowed)


def _as_judged(transcript: Transcript) -> Conversation:
    """Return the trial's messages without the reasoning in the model's turns."""
    messages = Conversation(transcript.conversation())
    for message in messages:
        if message["role"] == "assistant":
            message["content"] = without_reasoning(message["content"])
    return messages
