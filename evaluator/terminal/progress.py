"""A run's status for people: live bars on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from evaluator.core.wording import counted, duration, money, printable
from evaluator.store.status import LaneStatus, RunStatus

_FIRST_LINE_AFTER, _LINE_EVERY = 5.0, 30.0  # seconds


def spending(status: RunStatus) -> str:
    if status.unpriced and not status.spent_usd:
        return "cost unknown"
    text = f"{money(status.spent_usd)} spent"
    if status.budget_usd is not None:
        text += f" of {money(status.budget_usd)}"
    if status.unpriced:
        text += f", and {counted(status.unpriced, 'reply', 'replies')} of unknown cost"
    return text


def lane_fields(lane: LaneStatus, *, live: bool = True) -> list[str]:
    """Progress, rate, errors and time left."""
    errors = sum(each.count for each in lane.errors.values())
    if lane.state == "running" and lane.left:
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


@contextmanager
def progress(*, shown: bool = True) -> Iterator[Callable[[RunStatus], None]]:
    """Gives the function to call with each new status."""
    if not shown:
        yield lambda status: None
    elif sys.stderr.isatty():
        # Live takes over stderr, so that warnings come out above the bars.
        console = Console(file=sys.stderr)
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        with live:
            yield lambda status: live.update(_bars(status, console.width), refresh=True)
    else:
        yield _lines()


def _lines() -> Callable[[RunStatus], None]:
    due = time.monotonic() + _FIRST_LINE_AFTER

    def update(status: RunStatus) -> None:
        nonlocal due
        if time.monotonic() >= due and status.ending is None:
            due = time.monotonic() + _LINE_EVERY
            for lane in (lane for lane in status.lanes if lane.wanted):
                fields = ", ".join(filter(None, [*lane_fields(lane), spending(status)]))
                line = f"{time.strftime('%H:%M:%S')} {lane.lane}: {fields}"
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
            Text(state, "red" if lane.state in ("paused", "parked") else "dim"),
        )
    return Group(grid, Text(spending(status), "dim"))
