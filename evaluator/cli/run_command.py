"""evaluator run"""

import gc
import shlex
import signal
import sys
from typing import TYPE_CHECKING, Any

import typer

from evaluator.cli.output import tell
from evaluator.cli.sweep_options import SweepArgument, with_sweep_options
from evaluator.wording import counted, duration, money

if TYPE_CHECKING:
    from evaluator.engine.session import Options
    from evaluator.store.status import RunStatus
    from evaluator.sweep.load import SweepLike


class _Terminated(KeyboardInterrupt):
    """SIGTERM is handled as Ctrl-C is, but for its exit code."""


@with_sweep_options
def command(sweep: SweepArgument, options: "Options") -> None:
    """Make the calls that are missing, and print the report. Run it again to resume.

    Exits with 0 when complete, 2 for bad input, 3 if running again can go on, and 4 if some rows failed for good.
    """  # noqa: E501
    raise typer.Exit(run_and_report(sweep, options))


def run_and_report(sweep: "SweepLike", options: "Options") -> int:
    from evaluator.engine.session import prepared
    from evaluator.planning.completion import Completion, completion
    from evaluator.report.progress import progress
    from evaluator.report.report import make_report

    signal.signal(signal.SIGTERM, _terminate)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    # Collections would otherwise walk over every imported module, many times a second.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    again = shlex.join(["evaluator", *sys.argv[1:]])
    session = None
    try:
        with prepared(sweep, options) as session:
            with progress() as show:
                session.run_blocking(show)
            tell(_summary(session.status, session.unused))
            session.finish()
            ending = completion(session.plan)
            print(make_report(session.plan))
    except KeyboardInterrupt as interruption:
        if session is not None and session.status.ending == "interrupted":
            tell(_summary(session.status, 0))
        tell(f"Interrupted. All that arrived is saved. To go on:\n  {again}")
        return 128 + (signal.SIGTERM if isinstance(interruption, _Terminated) else signal.SIGINT)
    if ending is Completion.INCOMPLETE:
        tell("\n".join([*_why_incomplete(session.status), f"To go on:\n  {again}"]))
    elif ending is Completion.SOME_FAILED:
        folder = shlex.quote(str(session.plan.folder.path))
        tell(
            f"Some rows failed for good. See them with `evaluator show {folder} --status failed`, "
            "and ask again with --retry-failed."
        )
    return ending


def _terminate(*_: Any) -> None:
    raise _Terminated


def _summary(status: "RunStatus", unused: int) -> str:
    from evaluator.report.progress import spending

    text = (
        f"{counted(status.new, 'new reply', 'new replies')}, {status.stored:,} stored. "
        f"In all {duration(status.seconds)}, {spending(status)}."
    )
    if unused:
        others = counted(unused, "other reply", "other replies")
        text += f" The folder also holds {others}, which this sweep does not use."
    return text


def _why_incomplete(status: "RunStatus") -> list[str]:
    lines = ["The run is incomplete."]
    if status.ending == "budget":
        lines.append(
            f"The budget of {money(status.budget_usd)} has no room for another call. "
            "Raise it with --budget."
        )
    for lane in status.lanes:
        if lane.reason and lane.left:
            lines.append(f"{lane.lane} is {lane.state}, with {lane.left:,} pending: {lane.reason}")
        for trouble in lane.errors.values():
            if trouble.rows:
                lines.append(
                    f"{lane.lane}: {counted(trouble.rows, 'row')} failed: {trouble.message}"
                )
    return lines
