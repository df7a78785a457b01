"""The seam between a lane and whatever answers its requests."""

from abc import ABC, abstractmethod
from contextlib import AsyncExitStack
from typing import TypeAlias

from anyio.abc import TaskGroup

from evaluator.core.calls import Failure, Outcome, Usage
from evaluator.core.request import Request
from evaluator.engine.budget import Bounds
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.limits import Limits
from evaluator.store.index import Basis

Attempt: TypeAlias = tuple[Outcome, Limits | None]  # with the limits that the response stated


class Backend(ABC):
    """Makes single attempts. Its lane adds concurrency, quotas, retries and progress.

    The defaults are those of a back end whose calls cost nothing.
    """

    name: str  # of its lane
    limits: LaneLimits
    secrets: tuple[str, ...] = ()
    is_paid = False
    max_backing_off = 2048  # calls that wait for a retry, before the lane takes no new ones

    @abstractmethod
    async def open(self, resources: AsyncExitStack, tasks: TaskGroup) -> None: ...

    @abstractmethod
    async def send(self, request: Request) -> Attempt:
        """Never raises: whatever goes wrong is a `Failure`."""

    def size(self, request: Request) -> tuple[int, int | None]:
        """The request's bytes and its cap on output tokens, for a quota of tokens."""
        return 0, None

    def max_cost(self, request: Request) -> Bounds:
        return Bounds(0, 0)

    def learn(self, request: Request, usage: Usage) -> None:  # noqa: B027
        """Take in what a call used, for the bounds of later calls."""

    def cost(self, usage: Usage) -> tuple[float | None, Basis]:
        return 0, Basis.PRICED

    def may_be_a_bug(self, failure: Failure) -> bool:
        """Whether many such failures point to a mistake to fix, and not to an outage."""
        return False

    def advice(self, failure: Failure, request: Request) -> str:
        """What to tell the user when this failure parks the lane."""
        return failure.message
