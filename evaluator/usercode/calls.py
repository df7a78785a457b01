"""One call of a user's function. Whatever it returns or raises becomes an outcome."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from evaluator.core.calls import Cause, Failure, Outcome
from evaluator.core.request import Role
from evaluator.usercode.functions import describe

DEFAULT_TIMEOUT = 300.0  # seconds
ONE_A_CORE = 0  # as a function's `concurrency`; on Ray that is the default
_LONGEST_MESSAGE = 400


class Call(NamedTuple):
    """A function with its arguments."""

    function: Any  # the callable, or for a worker its `identity`
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    role: Role
    timeout: float  # seconds

    def make(self, function: Any, wait: Callable[[Awaitable[Any]], Any]) -> Outcome:
        """Call `function` on this thread, and `wait` for its result if that is awaitable."""
        try:
            value = self.start(function)
            return self.role.read(wait(value) if hasattr(value, "__await__") else value)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.raised(error)

    async def make_async(self, function: Any) -> Outcome:
        """Await `function` on the running event loop."""
        try:
            return self.role.read(await self.start(function))
        except BaseException as error:
            return self.raised(error)

    def start(self, function: Any) -> Any:
        """Call `function`, and return what it returns, which may be awaitable."""
        convert, keywords = self.role.convert, self.keywords
        return function(*self.arguments, **(convert(function, keywords) if convert else keywords))

    def raised(self, error: BaseException) -> Outcome:
        return self.failed(f"raised {describe(error)}")

    def timed_out(self) -> Outcome:
        return self.failed(f"took over {self.timeout:g} s. If it needs longer, raise its `timeout`")

    def failed(self, what: str) -> Outcome:
        return self.role.fail(self._message(what))

    def not_made(self, why: str) -> Failure:
        """The function is not at fault, so the next start calls it again, whatever its role."""
        return Failure(Cause.SCORER, self._message(why))

    def _message(self, what: str) -> str:
        return f"the {self.role.noun} {what}"[:_LONGEST_MESSAGE].encode(errors="replace").decode()


async def awaited(value: Awaitable[Any]) -> Any:
    return await value
