"""The user's function gives the score. It runs behind a request, so its result is logged."""

from functools import partial
from typing import Any

from evaluator.core.calls import Failure, Outcome, Reply
from evaluator.core.key import hash_value, to_hex
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.rows import Row
from evaluator.scoring.reading.extract import Extractor
from evaluator.store.lines import Line
from evaluator.sweep.scorers import Python
from evaluator.trial.protocols import Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import UNFINISHED, Score, Status
from evaluator.usercode.scores import SCORER

_MAX_SCORE = 1e50  # the statistics take powers of scores, which must stay finite


class PythonScorer(Scorer):
    binary = None

    def __init__(self, name: str, settings: Python, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._extract = Extractor(settings.extract) if settings.extract else None
        self.callees = [
            FunctionConfig(
                settings.function, {"scorer": name}, SCORER, settings.timeout, settings.concurrency
            )
        ]
        self._further = pins.arguments.get(name, {})
        self._version = [pins.code_hashes[name], settings.extract and settings.extract.model_dump()]

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        text, extracted = without_reasoning(reply.text), None
        if self._extract:
            found = self._extract.find(text)
            text = extracted = found.text if found else ""
        if reply.finish == "refusal" or (reply.finish != "stop" and not text.strip()):
            return UNFINISHED[reply.finish]
        if self._extract and not extracted:
            return Score(Status.UNPARSED, note=self._extract.lacking)
        key, text_hash = hash_value(self._version, trial.row) ^ transcript.key, hash_value(text)
        labels = {**trial.labels, "reply_hash": to_hex(text_hash)}
        arguments = partial(self._arguments, trial, text, reply, transcript)
        response = yield Request(key, self.callees[0], arguments, labels)
        if _is_stale(response.line, labels["reply_hash"], transcript.line):
            key ^= hash_value("again", text)
            response = yield Request(key, self.callees[0], arguments, labels)
        return self._checked(response.outcome, extracted)

    def _arguments(
        self, trial: Trial, text: str, reply: Reply, transcript: Transcript
    ) -> tuple[tuple[Row, str], dict[str, Any]]:
        row, output = Row(trial.row), reply.value if isinstance(reply.value, dict) else {}
        if output and "output" not in row:
            row["output"] = output
        keywords = {
            name: transcript.conversation() if given == "transcript" else output
            for name, given in self._further.items()
        }
        return (row, text), keywords

    def _checked(self, outcome: Outcome, extracted: str | None) -> Score:
        if isinstance(outcome, Failure):
            return Score(Status.FAILED, None, extracted, outcome.message)
        if outcome.value is None:
            return Score(Status.UNPARSED, None, extracted, "the scorer returned None")
        parts = outcome.value if isinstance(outcome.value, dict) else None
        for key, value in [("", outcome.value)] if parts is None else parts.items():
            if value is not None and (problem := self._problem(value)):
                named = f' for "{key}"' * bool(key)
                note = f"the scorer returned {value:g}{named}{problem}"
                return Score(Status.FAILED, None, extracted, note)
        value = outcome.value if parts is None else None
        return Score(Status.SCORED, value, extracted, parts=parts)

    def _problem(self, value: float) -> str | None:
        if self.range and not self.range[0] <= value <= self.range[1]:
            return f", outside its range {list(self.range)}"
        return f"; a score must be within ±{_MAX_SCORE:g}" if abs(value) > _MAX_SCORE else None


def _is_stale(score: Line, reply_hash: str, reply: Line) -> bool:
    """Whether a stored score is of another reply to the same request, whose line was lost."""
    if "reply_hash" in score:
        return bool(score["reply_hash"] != reply_hash)
    # Release 0.1 stored no hash, but a score cannot be older than its reply.
    return bool(score["time"] < (reply.get("time") or 0))
