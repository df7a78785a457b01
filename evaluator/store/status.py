"""status.json: how far a run has come, rewritten about once a second. Nothing depends on it."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from evaluator.core.errors import StorageError
from evaluator.store.files import replacing
from evaluator.store.folder import RunFolder

Ending = Literal["finished", "interrupted", "budget", "storage"]


@dataclass
class Trouble:
    count: int = 0  # attempts
    rows: int = 0  # those that ended a job
    message: str = ""  # the latest


@dataclass
class LaneStatus:
    lane: str  # provider/model
    wanted: int = 0  # jobs that this start set out to do
    stored: int = 0  # replies that it found
    new: int = 0
    failed: int = 0
    failed_before: int = 0  # for good, in earlier starts
    in_flight: int = 0
    per_minute: float = 0
    limit_rpm: float | None = None
    state: Literal["running", "paused", "parked", "waiting", "done"] = "running"
    reason: str | None = None  # why it is paused, parked or waiting
    errors: dict[str, Trouble] = field(default_factory=dict)  # by cause

    @property
    def done(self) -> int:
        return self.stored + self.new + self.failed + self.failed_before

    @property
    def left(self) -> int:
        return max(0, self.wanted - self.new - self.failed)

    @property
    def seconds_left(self) -> float | None:
        moving = self.state == "running" and self.per_minute > 0
        return self.left / self.per_minute * 60 if moving else None

    def note(self, cause: str, message: str) -> Trouble:
        trouble = self.errors.setdefault(cause, Trouble())
        trouble.count += 1
        trouble.message = message
        return trouble


@dataclass
class RunStatus:
    lanes: list[LaneStatus] = field(default_factory=list)
    updated: float = field(default_factory=time.time)
    seconds: float = 0  # spent running, over all starts
    spent_usd: float = 0  # over all starts, of the replies whose cost is known
    unpriced: int = 0  # replies whose cost is not
    budget_usd: float | None = None
    ending: Ending | None = None  # None while it runs, or if it was killed
    completion: int | None = None  # the exit code of a run that has ended and been graded
    log_bytes: int | None = None  # that these counts cover
    versions: dict[str, list[str]] = field(default_factory=dict)  # that each model's replies named

    @property
    def new(self) -> int:
        """Replies bought by this start. Only the lane of Python scorers has no slash."""
        return sum(lane.new for lane in self.lanes if "/" in lane.lane)

    @property
    def stored(self) -> int:
        return sum(lane.stored for lane in self.lanes)

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        try:
            fields = json.loads(folder.status.read_bytes())
            for lane in fields["lanes"]:
                lane["errors"] = {cause: Trouble(**each) for cause, each in lane["errors"].items()}
            return cls(**fields | {"lanes": [LaneStatus(**lane) for lane in fields["lanes"]]})
        except (OSError, ValueError, KeyError, TypeError):
            return cls()

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def catch_up(status: RunStatus, folder: RunFolder) -> None:
    """Count the lines that reached the log after the status was written, as before a kill."""
    lanes, skip = {lane.lane: lane for lane in status.lanes}, status.log_bytes or 0
    for segment in sorted(folder.log.glob("*.jsonl")):
        with segment.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(min(skip, size))
            skip = max(skip - size, 0)
            for data in file:
                with suppress(ValueError, KeyError, TypeError):
                    line = json.loads(data)
                    lane = lanes[line["model"]]
                    if "reply" not in line:
                        lane.failed += 1
                        continue
                    lane.new += 1
                    status.unpriced += line["cost_usd"] is None
                    status.spent_usd += line["cost_usd"] or 0


def write_status(folder: RunFolder, fields: dict[str, Any]) -> None:
    # Windows refuses while a reader has it open. A full disk shows in the log.
    with suppress(StorageError), replacing(folder.status, durable=False) as file:
        file.write(json.dumps(fields).encode())
