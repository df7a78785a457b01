"""Measures how long each lane has waited for a reply, and how long its replies usually take."""

import numpy as np

from evaluator.runs.open_run import OpenRun
from evaluator.store.index import Kind
from evaluator.store.status import LaneStatus

_RECENT_REPLIES = 1000
_USUAL_SHARE = 0.9


def note_silence(run: OpenRun, lane: LaneStatus, seconds: float, *, has_replied: bool) -> None:
    """Account for the last `seconds`.

    Only time with calls out or in a pause counts: not a wait for a batch or for another lane.
    """
    was_silent = lane.is_silent
    if has_replied or lane.state in ("waiting", "parked") or not (lane.left or lane.in_flight):
        lane.silent_seconds = 0
    elif lane.in_flight or lane.state == "paused":
        lane.silent_seconds += seconds
    if lane.is_silent and not was_silent:  # so a healthy run never pays for this
        lane.usual_seconds = _usual_seconds(run, lane.lane)


def _usual_seconds(run: OpenRun, lane: str) -> float | None:
    """Return the time within which most of a lane's recent replies came, in any start."""
    entries = run.logs.calls.index.entries
    codes = list({config.code for config in run.all_configs() if config.lane == lane})
    latencies = entries["latency"][
        np.isin(entries["model"], codes) & (entries["kind"] == Kind.REPLY)
    ]
    recent = latencies[np.isfinite(latencies)][-_RECENT_REPLIES:]
    return round(float(np.quantile(recent, _USUAL_SHARE)), 3) if len(recent) else None
