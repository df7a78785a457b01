"""What a scorer makes of a reply."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

# Raise this with any change that can alter a score, so that cached scores are made again.
SCORING_VERSION = 5


class Status(IntEnum):
    """What the model did counts against it; what the infrastructure did does not."""

    SCORED = 0
    UNPARSED = 1
    TRUNCATED = 2
    REFUSED = 3
    FAILED = 4
    PENDING = 5

    @property
    def label(self) -> str:
        return self.name.lower()


class Score(NamedTuple):
    """One scorer's result for one trial."""

    status: Status
    value: float | None = None  # only when scored, and then lacking only beside `parts`
    extracted: str | None = None  # the answer as it was read
    note: str | None = None  # why there is no value
    target: str | None = None  # the right answer, as people are shown it
    flipped: float | None = None  # the share of judges whose verdict changed with the order
    parts: Mapping[str, float | None] | None = None  # further scores, reported as SCORER/NAME
    vote: str | None = None  # equal for equal answers, where `extracted` is not
    counts: Sequence[int] | None = None  # what the row adds to a figure of the whole set


class ScoringError(Exception):
    """A scorer cannot score this one reply. The row fails, with the message as its note."""

    @property
    def value(self) -> Any:
        """What the scorer is taken to have returned."""
        return Score(Status.FAILED, note=str(self))


PENDING = Score(Status.PENDING)
# By the `finish` of a reply that gave no answer.
UNFINISHED = {
    "length": Score(Status.TRUNCATED, note="the token cap came before an answer: raise max_tokens"),
    "max_turns": Score(
        Status.TRUNCATED, note="the turns ran out before an answer: raise max_turns"
    ),
    "refusal": Score(Status.REFUSED, note="the model or a filter declined to answer"),
}
