"""A task's scorers, ready to grade a reply from what is stored and to name what is not.

Grading never calls a model and never runs the user's code: it only reads the logs.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from statistics import fmean
from typing import Any, NamedTuple, Protocol

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import hash_messages, hash_value
from evaluator.core.request import PYTHON_LANE, Call, Check, Job, RunLogs
from evaluator.core.rows import Row
from evaluator.core.templates import MissingName, TemplateError, template
from evaluator.providers.presets import DECLARED, PRESETS
from evaluator.runs.cells import ModelConfig, revision_of, settled
from evaluator.scoring.reading.extract import extractor, lacking, without_reasoning
from evaluator.scoring.reading.verdicts import (
    judge_labels,
    judge_range,
    read_verdict,
    verdict_schema,
)
from evaluator.scoring.scorers import UNFINISHED, BuiltIn, build_scorer
from evaluator.store.folder import IMPORTED
from evaluator.store.index import ABSENT, Kind
from evaluator.sweep.prompts import Step
from evaluator.sweep.scorers import Judge, Python, ScorerSettings
from evaluator.sweep.settings import Prompt
from evaluator.trial.score import Score, Status

MAX_JUDGE_ATTEMPTS = 3
PENDING = Score(Status.PENDING)
STAND_IN = "(the reply)"  # for checking and sizing a prompt whose reply is not made yet


class Subject(NamedTuple):
    """A reply to be graded."""

    reply: Reply
    key: int
    row: Row
    names: Mapping[str, Any]
    asked: Callable[[], str]  # the last user message
    labels: Callable[[], dict[str, Any]]


class Grade(NamedTuple):
    score: Score
    gold: str | None = None
    places: Sequence[int] = ()  # of the judges' calls
    missing: Sequence[Job] = ()
    flipped: float | None = None  # the share of judges whose verdict changed with the order


class Grader(Protocol):
    name: str
    binary: bool | None  # None: only the scores can tell
    range: tuple[float, float] | None
    lanes: frozenset[str]

    def check(self, row: Row, names: Mapping[str, Any]) -> str | None:
        """Raise InputError if this row cannot be graded. Return its target, if it has one."""

    def grade(self, subject: Subject, stored: RunLogs) -> Grade: ...


def make_grader(
    name: str, settings: ScorerSettings, weights: Mapping[str, str], functions: Mapping[str, str]
) -> Grader:
    if isinstance(settings, Judge):
        return JudgeGrader(name, settings, weights)
    if isinstance(settings, Python):
        if functions[name] == IMPORTED:
            return _ImportedGrader(name, settings)
        return _PythonGrader(name, settings, functions[name])
    return _BuiltInGrader(name, settings)


def check_with_stand_in(step: Step, row: Row, names: Mapping[str, Any]) -> None:
    """Try a template whose reply does not exist yet. Only a real one shows if it can be cut up."""
    try:
        step.render(row, names)
    except MissingName:
        raise
    except TemplateError:
        if "reply" not in step.names:
            raise


class _BuiltInGrader:
    lanes: frozenset[str] = frozenset()
    range: tuple[float, float] | None = (0, 1)

    def __init__(self, name: str, settings: BuiltIn) -> None:
        self.name = name
        self._scorer = build_scorer(settings)
        self.binary: bool | None = self._scorer.binary

    def check(self, row: Row, names: Mapping[str, Any]) -> str:
        return self._scorer.gold(self._scorer.expect(row, names))

    def grade(self, subject: Subject, stored: RunLogs) -> Grade:
        scorer = self._scorer
        expected = scorer.expect(subject.row, subject.names)
        return Grade(scorer.score(expected, subject.reply, subject.asked), scorer.gold(expected))


class JudgeGrader:
    def __init__(self, name: str, settings: Judge, weights: Mapping[str, str]) -> None:
        self.name, self._settings = name, settings
        prompt = Prompt.model_validate(settings.prompt)
        if prompt.steps:
            raise TemplateError("has a prompt with steps. Run such a judge as one of the models.")
        self.step = Step(prompt)
        self._rival = template(settings.against) if settings.against else None
        for needed in ("a", "b") if self._rival else ("reply",):
            if needed not in self.step.names:
                raise TemplateError(f"has a prompt that never shows {{{{ {needed} }}}}. Add it.")
        if settings.extract:
            extractor(settings.extract)  # refuses a bad pattern
        models = [settings.model] if isinstance(settings.model, str) else settings.model
        self.callers = [self._caller(model, weights) for model in models]
        self.lanes = frozenset(models)
        self._low, self._high = judge_range(settings)
        self.range: tuple[float, float] | None = (self._low, self._high)
        lone = len(models) == 1 and self._rival is None
        self.binary: bool | None = lone and set((settings.labels or {}).values()) == {0, 1}

    def _caller(self, model: str, weights: Mapping[str, str]) -> ModelConfig:
        settings = self._settings
        structured = settings.structured
        if structured is None:
            asks_for_json = settings.extract is None or settings.extract.regex is None
            structured = (
                asks_for_json and PRESETS.get(model.partition("/")[0], DECLARED).has_schemas
            )
        revision = revision_of(model, settings.revision, weights)
        caller = ModelConfig(model, revision, settled(settings.params))
        if not structured or "json_schema" in caller.params:
            return caller
        verdicts = sorted(judge_labels(settings) or judge_range(settings))
        return replace(caller, schema=verdict_schema(settings), verdicts=verdicts)

    def scopes(
        self, row: Row, names: Mapping[str, Any], reply: str = STAND_IN
    ) -> list[dict[str, Any]]:
        """What the prompt sees: once, or with a rival once in each order."""
        scope = {**names, "reply": reply}
        if self._rival is None:
            return [scope]
        rival = self._rival.render(row, names)
        return [scope | {"a": reply, "b": rival}, scope | {"a": rival, "b": reply}]

    def check(self, row: Row, names: Mapping[str, Any]) -> None:
        check_with_stand_in(self.step, row, self.scopes(row, names)[0])

    def grade(self, subject: Subject, stored: RunLogs) -> Grade:
        text = without_reasoning(subject.reply.text)
        if unanswered := _unanswered(subject.reply, text):
            return Grade(unanswered)
        if not text.strip():
            return Grade(Score(Status.UNPARSED, note="the reply is empty"))
        try:
            scopes = self.scopes(subject.row, subject.names, text)
            orders = [self.step.render(subject.row, scope) for scope in scopes]
        except TemplateError as error:
            return Grade(Score(Status.FAILED, note=f"the judge's prompt {error}"))
        places: list[int] = []
        missing: list[Job] = []
        verdicts = []
        for caller in self.callers:
            for messages in orders:
                verdict, key = self._verdict(hash_messages(messages), caller, stored, places)
                verdicts.append(verdict)
                if key is not None:
                    labels = {**subject.labels(), **caller.identity, "judge": self.name}
                    missing.append(Call(key, caller.model, labels, caller, messages))
        if lacking_one := [each for each in verdicts if each.value is None]:
            return Grade(max(lacking_one, key=lambda each: each.status), None, places, missing)
        values = [each.value or 0.0 for each in verdicts]
        flipped = None
        if self._rival is not None:
            values[1::2] = [self._low + self._high - value for value in values[1::2]]
            flipped = fmean(a != b for a, b in zip(values[::2], values[1::2], strict=True))
        extracted = ", ".join(each.extracted or "" for each in verdicts)
        return Grade(Score(Status.SCORED, fmean(values), extracted), None, places, (), flipped)

    def _verdict(
        self, messages_hash: int, caller: ModelConfig, stored: RunLogs, places: list[int]
    ) -> tuple[Score, int | None]:
        """One judge's verdict as far as it is stored, and the key of the call to make next."""
        verdict, asked_now = PENDING, 0
        for attempt in count():
            key = messages_hash ^ (caller.context_at(attempt) if attempt else caller.context)
            place = stored.log.index.find(key)
            if place == ABSENT:
                spent = asked_now if stored.retry_failed else attempt
                return (PENDING, key) if spent < MAX_JUDGE_ATTEMPTS else (verdict, None)
            places.append(place)
            outcome = stored.log.outcome(place)
            if isinstance(outcome, Failure):
                failed = Score(Status.FAILED, note=f"judge {caller.model}: {outcome.message}")
                return failed, key if stored.wants(place) else None
            verdict = read_verdict(self._settings, outcome)
            if verdict.value is not None:
                break
            asked_now += place >= stored.log.opened_with
        return verdict, None


class _PythonGrader:
    lanes = frozenset([PYTHON_LANE])
    binary: bool | None = None

    def __init__(self, name: str, settings: Python, fingerprint: str) -> None:
        self.name, self.range, self._function = name, settings.range, settings.function
        self._extract = settings.extract and extractor(settings.extract)
        self._lacking = lacking(settings.extract) if settings.extract else None
        self._identity = [fingerprint, settings.extract and settings.extract.model_dump()]

    def check(self, row: Row, names: Mapping[str, Any]) -> None:
        return None

    def key(self, row: Row, reply_key: int) -> int:
        return hash_value(self._identity, row) ^ reply_key

    def grade(self, subject: Subject, stored: RunLogs) -> Grade:
        text, extracted = without_reasoning(subject.reply.text), None
        if self._extract:
            found = self._extract(text)
            text = extracted = found.text if found else ""
        if unanswered := _unanswered(subject.reply, text):
            return Grade(unanswered)
        if extracted == "":
            return Grade(Score(Status.UNPARSED, note=self._lacking))
        key, scores = self.key(subject.row, subject.key), stored.scores
        place = scores.index.find(key)
        score = PENDING if place == ABSENT else self._score(scores.outcome(place), extracted)
        # Trying a scorer again costs nothing, and what made it raise may have been mended.
        if place == ABSENT or (
            place < scores.opened_with and scores.index.locate(place)[2] != Kind.REPLY
        ):
            labels = {**subject.labels(), "scorer": self.name}
            return Grade(
                score, missing=[Check(key, PYTHON_LANE, labels, self._function, subject.row, text)]
            )
        return Grade(score)

    def _score(self, outcome: Reply | Failure, extracted: str | None) -> Score:
        if isinstance(outcome, Failure):
            return Score(Status.FAILED, None, extracted, outcome.message)
        if not outcome.text:
            return Score(Status.UNPARSED, None, extracted, "the scorer returned None")
        value = float(outcome.text)
        if self.range and not self.range[0] <= value <= self.range[1]:
            note = f"the scorer returned {value:g}, outside its range {list(self.range)}"
            return Score(Status.FAILED, None, extracted, note)
        return Score(Status.SCORED, value, extracted)


class _ImportedGrader:
    """The score that another tool gave, kept in the reply's line. It stands even for a refusal."""

    lanes: frozenset[str] = frozenset()
    binary: bool | None = None

    def __init__(self, name: str, settings: Python) -> None:
        self.name, self.range = name, settings.range

    def check(self, row: Row, names: Mapping[str, Any]) -> str | None:
        target = row.get("target")
        if isinstance(target, list):
            return " | ".join(map(str, target))
        return None if target is None else str(target)

    def grade(self, subject: Subject, stored: RunLogs) -> Grade:
        line = stored.log.line(stored.log.index.find(subject.key))
        value, extracted = line["scores"].get(self.name), line["extracted"].get(self.name)
        score = Score(Status.SCORED, value, extracted)
        if value is None:
            score = Score(Status.FAILED, None, extracted, "the imported log has no score for it")
        return Grade(score, self.check(subject.row, subject.names))


def _unanswered(reply: Reply, text: str) -> Score | None:
    if reply.finish == "refusal" or not text.strip():
        return UNFINISHED.get(reply.finish)
    return None
