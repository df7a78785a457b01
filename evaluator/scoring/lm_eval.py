"""One metric of an lm-eval task, after one of its filters.

The task's code runs behind a request, which all the scorers of a row share.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evaluator.core.calls import Failure, Reply
from evaluator.core.key import hash_value
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.rows import Row
from evaluator.stats import set_counts
from evaluator.stats._inputs import Floats
from evaluator.sweep.scorers import LmEval
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.score import Score, Status
from evaluator.usercode.lm_eval.built import SCORE, SCORING

_SECONDS = 900.0  # a task's first row waits for its data to load


def _f1(totals: Floats) -> Floats:
    """Of class 1. The columns: its right answers, its targets, and all its answers."""
    both = totals[:, 1] + totals[:, 2]
    return np.where(both > 1e-9, 2 * totals[:, 0] / np.maximum(both, 1e-9), 0.0)


# Each figure of the whole set: its formula, and how many counts a row has.
_OF_THE_SET: dict[str, tuple[set_counts.Formula, int]] = {
    "bleu": (set_counts.bleu, 10),
    "chrf": (set_counts.chrf, 18),
    "f1": (_f1, 3),
}


class LmEvalScorer(Scorer):
    """As in lm-eval, a reply is scored as it is, even if it is empty or was cut off."""

    settings: LmEval
    binary = None

    def __init__(self, name: str, settings: LmEval, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self.callees = [FunctionConfig(SCORE, {"scorer": name}, SCORING, _SECONDS)]
        self.is_of_set = settings.aggregation in _OF_THE_SET
        if self.is_of_set:
            self.formula, self.width = _OF_THE_SET[settings.aggregation]

    def target(self, row: Row, names: Names) -> str:
        return str(row["target"])

    def empty_counts(self, row: Row, names: Names) -> Sequence[int]:
        """The counts of a row without an answer."""
        return tuple(row["wrong_counts"][self.settings.metric])

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        own, doc, target = self.settings, trial.row["doc"], self.target(trial.row, trial.names)
        responses: list[Any] = [reply.text]
        if "continuations" in trial.row:
            messages = transcript.messages()
            responses = [[m["likelihood"], m["greedy"]] for m in messages if "likelihood" in m]
        key = hash_value("lm-eval", own.task, own.code_hash, doc, responses)
        arguments = (own.index, own.task, own.code_hash, doc, responses)
        outcome = (
            yield Request(key, self.callees[0], lambda: (arguments, {}), trial.labels)
        ).outcome
        if isinstance(outcome, Failure):
            return Score(Status.FAILED, note=outcome.message, target=target)
        filtered = outcome.value[own.filter]
        # Without a value, the row does not count for this metric.
        numbers = filtered["metrics"].get(own.metric, {})
        value, problem = numbers.get("value"), numbers.get("error")
        if value is not None and self.range and not self.range[0] <= value <= self.range[1]:
            problem = f"the metric gave {value:g}, after only values from 0 to 1 when it was tried"
        if problem:
            return Score(Status.FAILED, None, filtered["answer"], problem, target)
        counts = numbers.get("counts")
        return Score(Status.SCORED, value, filtered["answer"], target=target, counts=counts)
