"""Following a trial through the log: its steps, then its scorers, as far as they are stored.

The engine asks where a trail breaks off, and makes that call. The report asks where it ends.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Message, Outcome, Reply
from evaluator.core.key import hash_messages, hash_value
from evaluator.core.request import Call, Job, RunLogs, TrialRef
from evaluator.core.templates import TemplateError
from evaluator.planning.graders import PENDING, Grade, Grader, Subject
from evaluator.scoring.reading.extract import without_reasoning
from evaluator.store.index import ABSENT
from evaluator.trial.score import Score, Status


class Answer(NamedTuple):
    outcome: Outcome | None  # None while it is pending
    key: int
    places: Sequence[int]  # of its steps in the log
    missing: Call | None = None


class Trail:
    __slots__ = ("_earlier", "_stored", "item", "names", "trial")

    def __init__(self, trial: TrialRef, stored: RunLogs) -> None:
        self.trial, self._stored = trial, stored
        self.item = trial.task.item(trial.rank)
        self.names: Mapping[str, Any] = trial.task.names(self.item.row, trial.cell.variant.vars)
        self._earlier: tuple[int, str] | None = None  # the step reached, and the reply before it

    def messages(self) -> list[Message]:
        """What was, or will be, sent in the step that `answer` reached."""
        steps = self.trial.cell.variant.steps
        if self._earlier is None:
            return steps[0].render(self.item.row, self.names) if steps else []
        step, reply = self._earlier
        return steps[step].render(self.item.row, {**self.names, "reply": reply})

    def answer(self) -> Answer:
        task, cell, rank, repeat = self.trial
        if cell.recorded is not None:
            return _recorded(cell.recorded.value(self.item.row, self.names))
        log, callers = self._stored.log, cell.callers[repeat]
        key, places = task.first_key(cell, rank, repeat), list[int]()
        while True:
            place, step = log.index.find(key), len(places)
            if place == ABSENT:
                return Answer(None, key, places, self.call(key, step))
            places.append(place)
            outcome = log.outcome(place)
            if isinstance(outcome, Failure):
                again = self.call(key, step) if self._stored.wants(place) else None
                return Answer(outcome, key, places, again)
            if len(places) == len(callers):
                return Answer(outcome, key, places)
            text = without_reasoning(outcome.text)
            if outcome.finish == "refusal" or not text.strip():
                return Answer(outcome._replace(text=""), key, places)
            self._earlier = (step + 1, text)
            try:
                key = hash_messages(self.messages()) ^ callers[step + 1].context
            except TemplateError as error:
                self._earlier = None
                return Answer(Failure(Cause.REJECTED, f"step {step + 2} {error}"), key, places)

    def grades(self, answer: Answer, graders: Sequence[Grader]) -> list[Grade]:
        outcome = answer.outcome
        if isinstance(outcome, Reply):
            subject = Subject(
                outcome, answer.key, self.item.row, self.names, self.asked, self.labels
            )
            return [grader.grade(subject, self._stored) for grader in graders]
        score = PENDING if outcome is None else Score(Status.FAILED, note=outcome.message)
        return [Grade(score, grader.check(self.item.row, self.names)) for grader in graders]

    def call(self, key: int, step: int) -> Call:
        caller = self.trial.cell.callers[self.trial.repeat][step]
        labels = self.labels()
        labels |= caller.identity
        if step:
            labels["step"] = step
        return Call(key, caller.model, labels, caller, self.messages())

    def asked(self) -> str:
        return next((m["content"] for m in reversed(self.messages()) if m["role"] == "user"), "")

    def labels(self) -> dict[str, Any]:
        task, cell, _, repeat = self.trial
        return {
            "task": task.name,
            "item": self.item.id,
            "model": cell.model,
            "prompt": cell.variant.prompt,
            "repeat": repeat,
        }


def has_sequel(trial: TrialRef) -> bool:
    """Whether a trial's first reply leads to further jobs."""
    return bool(trial.task.grading_lanes) or len(trial.cell.variant.steps) > 1


def missing_jobs(trial: TrialRef, stored: RunLogs) -> Sequence[Job]:
    """The jobs that can be done for a trial now."""
    task, cell, rank, repeat = trial
    if cell.recorded is None and not has_sequel(trial):
        key = task.first_key(cell, rank, repeat)
        wanted = stored.wants(stored.log.index.find(key))
        return (Trail(trial, stored).call(key, 0),) if wanted else ()
    trail = Trail(trial, stored)
    answer = trail.answer()
    if answer.missing is not None:
        return (answer.missing,)
    grades = trail.grades(answer, [grader for grader in task.graders if grader.lanes])
    return [job for grade in grades for job in grade.missing]


def _recorded(value: Any) -> Answer:
    if value is None:
        return Answer(Failure(Cause.REJECTED, "no reply is recorded in this row"), 0, ())
    text = jsonio.dumps(value).decode() if isinstance(value, dict | list) else str(value)
    return Answer(Reply(text), hash_value(text), ())
