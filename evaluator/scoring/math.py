"""The reply's final answer is mathematically equal to a target.

SymPy may never finish with a short answer, so it runs behind a request that is logged.
"""

import re

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import hash_value
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.wording import shown
from evaluator.scoring.reading.expressions import as_latex, read_expression
from evaluator.scoring.rule import Asked, Rule
from evaluator.sweep.scorers import Math
from evaluator.trial.protocols import Pins, Steps, Transcript, Trial
from evaluator.trial.score import Score, Status
from evaluator.usercode.algebra_role import ALGEBRA, CHECK

_RULE_VERSION = 1  # raise it with any change to what `check` returns
_SECONDS = 10.0
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_OR = "\n"  # between the answers that a reply offers; none of them has a line break


class MathScorer(Rule):
    _unclear = "the reply states no final answer"

    def __init__(self, name: str, settings: Math, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self.callees = [FunctionConfig(CHECK, {"scorer": name}, ALGEBRA, _SECONDS)]

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        given = self.expect(trial.row, trial.names)
        read = self.apply(given, reply, transcript.question)._replace(target=self.spell(given))
        if read.status != Status.PENDING:
            return read
        answers, targets = str(read.extracted).split(_OR), [as_latex(each) for each in given]
        read = read._replace(extracted=shown(" or ".join(answers)))
        # All right answers vote together.
        right = read._replace(status=Status.SCORED, value=1.0, vote=f"= {targets[0]}")
        wrong = read._replace(status=Status.SCORED, value=0.0)
        if len(answers) == 1 and answers[0] in targets:
            return right
        if len(answers) == 1 and all(map(_INTEGER.fullmatch, answers + targets)):
            return wrong._replace(vote=answers[0])
        key = hash_value("math", _RULE_VERSION, answers, targets)
        request = Request(key, self.callees[0], lambda: ((answers, targets), {}), trial.labels)
        outcome = (yield request).outcome
        if isinstance(outcome, Failure):  # the worker did not start
            return read._replace(status=Status.FAILED, note=outcome.message)
        if "gave_up" in outcome.value:
            note = f"the answer could not be worked out within {_SECONDS:g} s"
            return read._replace(status=Status.UNPARSED, note=note)
        if outcome.value["equal"]:
            return right
        if outcome.value["form"] is None:
            return read._replace(status=Status.UNPARSED, note="the reply offers several answers")
        return wrong._replace(vote=outcome.value["form"])

    def _read(self, targets: tuple[str, ...], text: str, asked: Asked, cut: bool) -> Score | None:
        """Give the answer as a pending score, for `score` to check."""
        answers = read_expression(text, asked, cut=cut)
        return Score(Status.PENDING, None, _OR.join(answers)) if answers else None
