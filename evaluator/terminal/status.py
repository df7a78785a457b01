"""`evaluator status`: how far a run has come, from status.json and the log's last lines alone."""

import re
import time
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from evaluator.core.errors import listing
from evaluator.core.layout import bullets, columns, wrapped
from evaluator.core.wording import counted, duration
from evaluator.store.folder import IMPORTED
from evaluator.store.history import KeptVersion, find_version
from evaluator.store.status import LaneStatus, RunStatus
from evaluator.terminal.progress import lane_fields, silence_note

_STALE_AFTER = 30  # seconds; a live run writes its status twice a second
_BY_EXIT_CODE = {None: "killed", 0: "complete", 3: "incomplete", 4: "failed"}
_STATES = {
    "running": "is running",
    "busy": "is running, but has not reported lately: it is reading data, scoring or suspended",
    "complete": "is complete",
    "failed": "has finished, but some rows failed permanently. --retry-failed asks again",
    "imported": "was imported from another tool's logs",
    "incomplete": "is incomplete. Run it again to go on",
    "interrupted": "was interrupted. Run it again to go on",
    "budget": "stopped at its budget. Raise it with --budget to go on",
    "storage": "stopped because it could not write its folder. Fix that, and run it again to go on",
    "killed": "ended without warning. Its replies are safe: run it again to go on",
}
_SCORER_FAILED = "has finished, but a scorer failed on some rows. Fix it, and run again"


class Status:
    """A run's progress, spend and failures at one moment. Print it, or read `to_json()`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._state, self._counts = read_status(path)

    @property
    def state(self) -> str:
        """Such as running, complete, interrupted or budget."""
        return self._state

    def to_json(self) -> dict[str, Any]:
        return status_json(self._state, self._counts)

    def __repr__(self) -> str:
        return status_text(self._path, self._state, self._counts)


def status(path: str | PathLike[str]) -> Status:
    """Tell how far a live or stopped run has come, without opening its log."""
    return Status(Path(path))


def read_status(path: Path) -> tuple[str, RunStatus]:
    """The run's state, which is a key of `_STATES`, and its counts."""
    folder = find_version(path)
    tasks = folder.require_run()["tasks"].values()
    if not folder.status.exists() and all(each.get("source") == IMPORTED for each in tasks):
        return "imported", _from_log(path)
    is_live, status = folder.is_live(), RunStatus.read(folder)
    if status.log_bytes is None:
        status = _from_log(path)
    if is_live:
        is_fresh = status.ending is None and time.time() - status.updated < _STALE_AFTER
        return "running" if is_fresh else "busy", status
    for lane in status.lanes:
        lane.in_flight, lane.silent_seconds = 0, 0
    if status.ending != "finished":
        return status.ending or "killed", status
    return _BY_EXIT_CODE[status.completion], status


def _from_log(path: Path) -> RunStatus:
    """Work out the status of a folder that has no status.json, which is slow."""
    from evaluator.planning.pending import PendingWork
    from evaluator.results.completion import note_completion
    from evaluator.runs.open_run import open_run

    with closing(open_run(path)) as run:
        status = PendingWork(run).status(run)
        status.ending = "finished"
        note_completion(status, run)
        status.updated = run.folder.manifest.stat().st_mtime
    return status


def status_json(state: str, status: RunStatus) -> dict[str, Any]:
    is_live = state in ("running", "busy")
    return {
        "format": 1,
        "state": state,
        "running": is_live,
        "updated": status.updated,
        "seconds": status.seconds,
        "replies": status.stored + status.new,
        "pending": sum(lane.left for lane in status.lanes),
        "spent_usd": None if status.unpriced and not status.spent_usd else status.spent_usd,
        "unpriced": status.unpriced,
        "budget_usd": status.budget_usd,
        "lanes": [_lane_json(lane, is_live) for lane in status.lanes],
    }


def _lane_json(lane: LaneStatus, is_live: bool) -> dict[str, Any]:
    return {
        "lane": lane.lane,
        "state": lane.state if is_live or lane.state != "running" else "stopped",
        "reason": lane.reason,
        "replies": lane.stored + lane.new,
        "failed": lane.failed + lane.failed_before,
        "pending": lane.left,
        "in_flight": lane.in_flight,
        "silent_seconds": round(lane.silent_seconds, 1),
        "stalled": lane.is_stalled,
        "per_minute": lane.per_minute,
        "limit_rpm": lane.limit_rpm,
        "seconds_left": lane.seconds_left if is_live else None,
        "errors": [
            {"cause": cause, "attempts": each.count, "rows": each.rows, "message": each.message}
            for cause, each in lane.errors.items()
        ],
    }


def status_text(path: Path, state: str, status: RunStatus) -> str:
    lanes = [[lane.lane, *lane_fields(lane, live=state == "running")] for lane in status.lanes]
    blocks = [wrapped(status_summary(path, state, status)), columns(lanes) if lanes else ""]
    for lane in status.lanes:
        if problems := lane_problems(lane):
            blocks.append(f"{wrapped(lane.lane)}\n{bullets(problems)}")
    return "\n\n".join(filter(None, blocks))


def status_summary(path: Path, state: str, status: RunStatus) -> str:
    """Say in two lines what state the run is in, and what it has taken so far."""
    is_live = state == "running"
    stalled = [lane.lane for lane in status.lanes if lane.is_stalled and is_live]
    but = f", but replies from {listing(stalled)} are overdue" if stalled else ""
    clause = _SCORER_FAILED if state == "failed" and status.only_scorers_failed else _STATES[state]
    if isinstance(find_version(path), KeptVersion):  # running again would not go on with it
        clause = f"is an earlier version, which {re.split('[.:] ', clause)[0]}"
    text = f"{path} {clause}{but}.\nIn all {duration(status.seconds)}, {status.spending}."
    if not is_live:
        text += f" Last active {time.strftime('%Y-%m-%d %H:%M', time.localtime(status.updated))}."
    return text


def lane_problems(lane: LaneStatus) -> list[str]:
    """List why a lane has stopped or is silent, and its failures by cause."""
    lines = [f"{lane.state}: {lane.reason}"] if lane.reason else []
    if lane.is_silent:
        lines.append(silence_note(lane))
    for cause, each in sorted(lane.errors.items(), key=lambda pair: -pair[1].count):
        rows = f", {counted(each.rows, 'row')} failed" if each.rows else ""
        attempts = counted(each.count, "attempt") + rows
        if each.message and each.message.rstrip(". ") in (lane.reason or ""):
            lines.append(f"that error: {attempts}")
        else:
            lines.append(f"{cause.replace('_', ' ')} ({attempts}): {each.message}".rstrip(": "))
    if lane.failed_before:
        lines.append(f"{counted(lane.failed_before, 'call')} failed permanently in earlier runs")
    return lines
