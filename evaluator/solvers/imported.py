"""A reply that another tool got. Its line in the log also holds the messages that were sent."""

from evaluator.core.request import Request
from evaluator.solvers.steps import StepsSolver
from evaluator.trial.protocols import Steps, Transcript, Trial


class ImportedSolver(StepsSolver):
    """Its prompt only names the item, which gives the key that the reply was stored under."""

    def solve(self, trial: Trial) -> Steps[Transcript]:
        outcome, line, _, _ = yield Request(trial.first_key, trial.configs[0], list, trial.labels)
        return Transcript(outcome, trial.first_key, lambda: line["messages"], line)
