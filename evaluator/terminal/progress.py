"""A run's status for people: live bars on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from evaluator.core.wording import counted, duration, printable
from evaluator.store.status import LaneStatus, RunStatus
from evaluator.terminal.stderr import writer

_FIRST_LINE_AFTER, _LINE_EVERY = 5.0, 30.0  # seconds


def lane_fields(lane: LaneStatus, *, live: bool = True) -> list[str]:
    """Progress, rate, errors and time left."""
    errors = sum(each.count for each in lane.errors.values())
    if lane.state == "running" and lane.is_stalled:
        state = "stalled"
    elif lane.state == "running" and lane.left:
        left = "" if lane.seconds_left is None else f"{duration(lane.seconds_left)} left"
        state = left if live else f"{lane.left:,} pending"
    else:
        state = "done" if lane.state == "running" else lane.state
    return [
        f"{lane.done:,}/{lane.done + lane.left:,}",
        f"{lane.per_minute:,.0f}/min" if lane.per_minute else "",
        counted(errors, "error") if errors else "",
        state,
    ]


def silence_note(lane: LaneStatus) -> str:
    """Say how many calls are out and for how long nothing has arrived, if that is long."""
    if not lane.is_silent:
        return ""
    if lane.usual_seconds is None:
        return lane.silence
    return f"{lane.silence} (most take up to {duration(max(lane.usual_seconds, 1))})"


@contextmanager
def progress(*, shown: bool = True) -> Iterator[Callable[[RunStatus], None]]:
    """Yield the function to call with each new status. Nothing here waits for stderr."""
    if not shown or sys.stderr is None or sys.stderr.closed:
        yield lambda status: None
    elif sys.stderr.isatty():
        # Live takes over stderr, so that warnings come out above the bars.
        console = Console(file=sys.stderr)
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        writer.submit(live.start)
        try:
            yield partial(_show, lambda now: live.update(_bars(now, console.width), refresh=True))
        finally:
            writer.submit(live.stop)
    else:
        yield partial(_show, _lines())


def _show(draw: Callable[[RunStatus], None], status: RunStatus) -> None:
    if writer.is_idle:  # or a frozen terminal would collect hours of old pictures
        writer.submit(partial(draw, deepcopy(status)))


def _lines() -> Callable[[RunStatus], None]:
    due, silent = time.monotonic() + _FIRST_LINE_AFTER, set[str]()

    def update(status: RunStatus) -> None:
        nonlocal due, silent
        before, silent = silent, {lane.lane for lane in status.lanes if lane.is_silent}
        if (time.monotonic() >= due or silent - before) and status.ending is None:
            due = time.monotonic() + _LINE_EVERY
            for lane in (lane for lane in status.lanes if lane.wanted):
                fields = filter(None, [*lane_fields(lane), silence_note(lane), status.spending])
                line = f"{time.strftime('%H:%M:%S')} {lane.lane}: {', '.join(fields)}"
                print(printable(line), file=sys.stderr, flush=True)

    return update


def _bars(status: RunStatus, width: int) -> Group:
    grid = Table.grid(padding=(0, 1), expand=True)
    grid.add_column(no_wrap=True)
    grid.add_column(ratio=1)
    for _ in range(4):
        grid.add_column(justify="right", no_wrap=True)
    longest = max(width // 3 - 2, 10)
    for lane in (lane for lane in status.lanes if lane.wanted):
        name = printable(lane.lane)
        name = name if len(name) <= longest else "…" + name[1 - longest :]
        counts, rate, errors, state = lane_fields(lane)
        grid.add_row(
            Text(name),
            ProgressBar(lane.done + lane.left, lane.done),
            counts,
            Text(rate, "dim"),
            Text(errors, "yellow"),
            Text(state, "red" if lane.state in ("paused", "parked") or lane.is_stalled else "dim"),
        )
    notes = [
        Text(printable(f"{lane.lane}: {silence_note(lane)}"), "red" if lane.is_stalled else "dim")
        for lane in status.lanes
        if lane.is_silent
    ]
    return Group(grid, *notes, Text(status.spending, "dim"))
