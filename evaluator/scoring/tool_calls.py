"""The calls that the model made are those of the target."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from evaluator.core.calls import Reply
from evaluator.core.errors import InputError
from evaluator.core.messages import ToolCall, call_text
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError
from evaluator.core.tools import read_calls, sent_name
from evaluator.core.wording import shown
from evaluator.scoring.fields import field
from evaluator.sweep.scorers import ToolCalls
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.score import UNFINISHED, Score, Status


class ToolCallsScorer(Scorer):
    settings: ToolCalls

    def __init__(self, name: str, settings: ToolCalls, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        if settings.extract:
            raise InputError("reads calls, and no text to extract from. Remove `extract`.")
        self._target = field(settings.target)

    def target(self, row: Row, names: Names) -> str:
        return _spelled(self._wanted(row, names))

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        yield from ()
        wanted = self._wanted(trial.row, trial.names)
        if reply.finish in UNFINISHED:
            return UNFINISHED[reply.finish]._replace(target=_spelled(wanted))
        made = _calls_made(reply, transcript)
        ours, theirs = ([_canonical(call) for call in calls] for calls in (made, wanted))
        is_right = ours == theirs if self.settings.ordered else Counter(ours) == Counter(theirs)
        vote = str(ours if self.settings.ordered else sorted(ours))
        extracted = shown(_spelled(made))
        return Score(Status.SCORED, float(is_right), extracted, None, _spelled(wanted), vote=vote)

    def _wanted(self, row: Row, names: Names) -> list[ToolCall]:
        calls = read_calls(self._target(row, names))
        for call in calls:
            if not isinstance(call["arguments"], dict):
                raise TemplateError(
                    f'has a call to "{call["name"]}" whose arguments are no JSON object.'
                )
        return calls


def _calls_made(reply: Reply, transcript: Transcript) -> Sequence[ToolCall]:
    """An application gives its calls as the output `tool_calls`, and a recorded reply as JSON.

    A model that only writes about a call has made none.
    """
    if calls := transcript.tool_calls or reply.tool_calls:
        return calls
    with suppress(TemplateError):
        if isinstance(reply.value, dict):
            return read_calls(reply.value.get("tool_calls"))
        if not transcript.line:
            return read_calls(reply.text)
    return []


def _canonical(call: ToolCall) -> str:
    """Equal for equal calls: the order of arguments is free, and 1 is 1.0, but not true or "1"."""

    def number(text: str) -> Any:
        return int(value) if (value := float(text)).is_integer() else value

    arguments = json.loads(json.dumps(call["arguments"]), parse_float=number)
    return json.dumps([sent_name(call["name"]), arguments], sort_keys=True)


def _spelled(calls: Sequence[ToolCall]) -> str:
    return "; ".join(map(call_text, calls)) or "no call"
