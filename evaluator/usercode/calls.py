"""One call of a user's function. Whatever it returns or raises becomes an outcome."""

import math
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.request import Role
from evaluator.usercode.functions import describe

_LONGEST_MESSAGE = 400


class Call(NamedTuple):
    """A function with its arguments."""

    function: Any  # the callable, or for a worker its `identity`
    arguments: tuple[Any, ...]
    role: Role
    timeout: float  # seconds

    def make(self, function: Any, wait: Callable[[Awaitable[Any]], Any]) -> Outcome:
        """Call `function` on this thread, and `wait` for its result if that is awaitable."""
        try:
            value = function(*self.arguments)
            return self.role.read(wait(value) if hasattr(value, "__await__") else value)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.raised(error)

    def raised(self, error: BaseException) -> Failure:
        return self.failed(f"raised {describe(error)}")

    def timed_out(self) -> Failure:
        return self.failed(f"took over {self.timeout:g} s. If it needs longer, raise its `timeout`")

    def failed(self, what: str) -> Failure:
        message = f"the {self.role.noun} {what}"[:_LONGEST_MESSAGE]
        return Failure(Cause.SCORER, message.encode(errors="replace").decode())


async def awaited(value: Awaitable[Any]) -> Any:
    return await value


def _read_score(value: Any) -> Outcome:
    if value is None:
        return Reply("")
    is_number = hasattr(value, "__float__") and not isinstance(value, str | bytes)
    if not (is_number and math.isfinite(value := float(value))):
        what = value if is_number else f"a {type(value).__name__}"
        return Failure(Cause.SCORER, f"the scorer returned {what}, not a finite number")
    return Reply(repr(value), value=value)


# Here and not in scoring/, since a worker imports it, and should start quickly.
SCORER = Role("scorer", _read_score)
