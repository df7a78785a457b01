"""The function that a worker calls for each program.

The sandbox is found on import, so that a machine without one fails to load the function. That is
how the nodes of a Ray cluster are checked before any call.
"""

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.usercode.sandbox.launch import Program, SandboxError, find_sandbox

_SANDBOX = find_sandbox()


def run(program: Program) -> Outcome:
    try:
        problem = _SANDBOX.run(program)
    except SandboxError as error:
        return Failure(Cause.SCORER, f"the sandbox failed: {error}")
    return Reply("", value={"passed": problem is None, "note": problem})
