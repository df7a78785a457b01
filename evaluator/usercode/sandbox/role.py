"""Names `worker.run` for a request. A module of its own, so a reader looks for no sandbox."""

from functools import partial

from evaluator.core.calls import Cause, Failure, Outcome
from evaluator.core.request import Role

RUN = "evaluator.usercode.sandbox.worker:run"


def _as_returned(outcome: Outcome) -> Outcome:
    return outcome


SANDBOX = Role("sandbox", _as_returned, partial(Failure, Cause.SCORER))
