"""status.json: how far a run has come, rewritten about once a second. Nothing depends on it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Literal, Self

from evaluator.core import jsonio
from evaluator.core.errors import StorageError
from evaluator.core.request import FunctionConfig
from evaluator.core.wording import counted, duration, money
from evaluator.store.files import storing
from evaluator.store.folder import RunFolder

Ending = Literal["finished", "interrupted", "budget", "storage"]
_MAX_VERSIONS = 20
_SILENT_AFTER = 30.0  # seconds without a reply, from which people are told of them
_STALLED_AFTER_USUAL = 3  # times as long as most replies take
_STALLED_AFTER_UNKNOWN = 300.0  # seconds, for a model that has never replied


@dataclass
class ErrorCount:
    count: int = 0  # attempts
    rows: int = 0  # those that ended a job
    message: str = ""  # the latest


@dataclass
class LaneStatus:
    """What people are shown of one lane. The engine writes it, and decides nothing by it."""

    lane: str  # provider/model
    wanted: int = 0  # jobs that this start set out to do
    stored: int = 0  # replies that it found
    new: int = 0
    failed: int = 0
    failed_before: int = 0  # permanently, in earlier starts
    in_flight: int = 0
    per_minute: float = 0
    limit_rpm: float | None = None
    state: Literal["running", "paused", "parked", "waiting", "done"] = "running"
    reason: str | None = None  # why it is paused, parked or waiting
    errors: dict[str, ErrorCount] = field(default_factory=dict)  # by cause
    silent_seconds: float = 0  # for which it has had calls out, or been paused, with no reply
    usual_seconds: float | None = None  # that most replies take; known once it has been silent

    @property
    def done(self) -> int:
        return self.stored + self.new + self.failed + self.failed_before

    @property
    def left(self) -> int:
        return max(0, self.wanted - self.new - self.failed)

    @property
    def seconds_left(self) -> float | None:
        moving = self.state == "running" and self.per_minute > 0 and not self.is_stalled
        return self.left / self.per_minute * 60 if moving else None

    @property
    def is_silent(self) -> bool:
        return self.silent_seconds >= _SILENT_AFTER and bool(
            self.in_flight or self.state == "paused"
        )

    @property
    def is_stalled(self) -> bool:
        """Whether it has been silent for far longer than this model's replies take."""
        usual = self.usual_seconds
        longest = _STALLED_AFTER_UNKNOWN if usual is None else usual * _STALLED_AFTER_USUAL
        return self.is_silent and self.silent_seconds >= longest

    @property
    def silence(self) -> str:
        return (
            f"{counted(self.in_flight, 'call')} out, no reply for {duration(self.silent_seconds)}"
        )

    def note(self, cause: str, message: str) -> ErrorCount:
        errors = self.errors.setdefault(cause, ErrorCount())
        errors.count += 1
        errors.message = message
        return errors


@dataclass
class RunStatus:
    """The content of status.json."""

    lanes: list[LaneStatus] = field(default_factory=list)
    updated: float = field(default_factory=time.time)
    seconds: float = 0  # spent running, over all starts
    spent_usd: float = 0  # over all starts, of the replies whose cost is known
    unpriced: int = 0  # replies whose cost is not
    budget_usd: float | None = None
    ending: Ending | None = None  # None while it runs, or if it was killed
    completion: int | None = None  # the exit code of a run that has ended and been scored
    only_scorers_failed: bool = False  # of a run that ended with failed rows: no model's call did
    log_bytes: int | None = None  # that these counts cover
    versions: dict[str, list[str]] = field(default_factory=dict)  # that each model's replies named
    unused: int = 0  # stored replies that this sweep does not need
    reused: int = 0  # of the stored replies, those that this start took from other runs

    @property
    def new(self) -> int:
        """Replies that this start got from models and applications."""
        return sum(lane.new for lane in self.lanes if lane.lane != FunctionConfig.lane)

    @property
    def stored(self) -> int:
        return sum(lane.stored for lane in self.lanes)

    @property
    def spending(self) -> str:
        if self.unpriced and not self.spent_usd:
            return "cost unknown"
        text = f"{money(self.spent_usd)} spent"
        if self.budget_usd is not None:
            text += f" of {money(self.budget_usd)}"
        if self.unpriced:
            text += f", and {counted(self.unpriced, 'reply', 'replies')} of unknown cost"
        return text

    def add_version(self, model: str, revision: str | None, version: str | None) -> str | None:
        """Note the version that a reply names. If it is a change, return the one before."""
        if version is None:
            return None
        seen = self.versions.setdefault(f"{model}@{revision}" if revision else model, [])
        if version in seen or len(seen) >= _MAX_VERSIONS:
            return None
        seen.append(version)
        return seen[-2] if len(seen) > 1 else None

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        """Read status.json, if it can be, and add the log's lines that it does not cover."""
        try:
            fields = json.loads(folder.status.read_bytes())
            for lane in fields["lanes"]:
                lane["errors"] = {c: ErrorCount(**each) for c, each in lane["errors"].items()}
            status = cls(**fields | {"lanes": [LaneStatus(**lane) for lane in fields["lanes"]]})
        except (OSError, ValueError, KeyError, TypeError):
            status = cls()
        lanes = {lane.lane: lane for lane in status.lanes}
        for data in _lines_after(folder, status.log_bytes or 0):
            with suppress(ValueError, KeyError, TypeError):
                line = jsonio.loads(data)
                status.add_version(line["model"], line.get("revision"), line.get("version"))
                if "reused" in line:
                    lanes[line["model"]].stored += 1
                    continue
                lanes[line["model"]].new += "reply" in line
                lanes[line["model"]].failed += "reply" not in line
                status.add_cost(line.get("cost_usd", 0))
        return status

    def add_cost(self, usd: float | None) -> None:
        self.unpriced += usd is None
        self.spent_usd += usd or 0


def _lines_after(folder: RunFolder, skip: int) -> Iterator[bytes]:
    for segment in folder.segments(folder.log):
        with suppress(FileNotFoundError), segment.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(min(skip, size))
            skip = max(skip - size, 0)
            yield from file


def write_status(folder: RunFolder, status: RunStatus) -> None:
    # Windows refuses while a reader has it open. A full disk shows in the log.
    with suppress(StorageError), storing(folder.status, durable=False) as file:
        file.write(json.dumps(asdict(status)).encode())
