"""What a scorer makes of a reply."""

from enum import IntEnum
from typing import NamedTuple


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
    status: Status
    value: float | None = None  # only when scored
    extracted: str | None = None  # the answer as it was read
    note: str | None = None  # why there is no value
