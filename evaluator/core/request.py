"""The units of work, and the question that decides each: does the log hold it already?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from evaluator.core.calls import Message
from evaluator.core.rows import Row
from evaluator.runs.cells import Cell, ModelConfig
from evaluator.store.index import ABSENT, Kind
from evaluator.store.log import Log

if TYPE_CHECKING:
    from evaluator.runs.task import CompiledTask

PYTHON_LANE = "python"  # no model's name lacks a slash


class Trial(NamedTuple):
    """One item asked in one cell, once. Reports call it a row."""

    task: "CompiledTask"
    cell: Cell
    rank: int  # the item's place in the seeded order
    repeat: int


class Call(NamedTuple):
    key: int
    lane: str
    labels: dict[str, Any]  # for the log: who wanted it first
    caller: ModelConfig
    messages: list[Message]


class Check(NamedTuple):
    """A call to a Python scorer."""

    key: int
    lane: str
    labels: dict[str, Any]
    function: Any
    row: Row
    reply: str


Job: TypeAlias = Call | Check


@dataclass(frozen=True)
class RunLogs:
    """What a run has: its log of calls, and its log of what Python scorers returned."""

    log: Log
    scores: Log
    retry_failed: bool = False

    def wants(self, place: int) -> bool:
        """Whether the call whose key is at `place` should be made now."""
        if place == ABSENT:
            return True
        if place >= self.log.opened_with:
            return False
        kind = self.log.index.locate(place)[2]
        return kind == Kind.TRANSIENT_FAILURE or (kind == Kind.FINAL_FAILURE and self.retry_failed)
