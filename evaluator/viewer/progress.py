"""How far a run has come, for the page. It reads what `evaluator status` does."""

from collections import defaultdict

import numpy as np

from evaluator.core.wording import money, printable
from evaluator.results.costs import paid
from evaluator.results.measure import Entry
from evaluator.runs.open_run import OpenRun
from evaluator.store.status import LaneStatus
from evaluator.terminal.progress import lane_fields
from evaluator.terminal.status import lane_problems, read_status, status_summary
from evaluator.viewer.served_run import ServedRun


def spent_by_lane(run: OpenRun) -> dict[str, float | None]:
    """Total each lane's cost over all starts. It is None if no reply has a known cost."""
    entries = run.logs.calls.index.entries
    usd, codes = paid(run), defaultdict(set)
    for config in run.all_configs():
        codes[config.lane].add(config.code)
    own = {lane: usd[np.isin(entries["model"], list(each))] for lane, each in codes.items()}
    return {
        lane: None if np.isnan(each).all() else float(np.nansum(each))
        for lane, each in own.items()
        if len(each)
    }


def progress(served: ServedRun) -> Entry:
    stamp, folder = served.stamp(), served.folder()
    found: Entry = {"stamp": stamp, "isLive": folder.is_live(), "summary": None, "lanes": []}
    if not folder.status.exists():  # working it out would open the whole run, every second
        return found
    state, status = read_status(served.address)
    if state != "complete":
        found["summary"] = printable(
            " ".join(status_summary(served.address, state, status).split())
        )
        found["lanes"] = [_lane(each, state == "running", served.spent) for each in status.lanes]
    return found


def _lane(lane: LaneStatus, is_live: bool, spent: dict[str, float | None]) -> Entry:
    done, rate, _, state = lane_fields(lane, live=is_live)
    return {
        "name": printable(lane.lane),
        "share": lane.done / max(lane.done + lane.left, 1),
        "figures": [done, rate, money(spent[lane.lane]) if lane.lane in spent else "", state],
        "problems": list(map(printable, lane_problems(lane))),
    }
