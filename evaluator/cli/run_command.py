"""evaluator run"""

import gc
import os
import shlex
import signal
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaluator.cli.output import tell
from evaluator.cli.sweep_options import SweepArgument, with_sweep_options
from evaluator.core.wording import counted, duration, money

if TYPE_CHECKING:
    from evaluator.engine.start import Options, Session
    from evaluator.store.status import RunStatus
    from evaluator.sweep.load import SweepLike


class _Terminated(KeyboardInterrupt):
    """SIGTERM is handled as Ctrl-C is, but for its exit code."""


def _of_batches(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Batches")


@with_sweep_options
def command(
    sweep: SweepArgument,
    options: "Options",
    no_wait: Annotated[
        bool, _of_batches("--no-wait", "With --batch: collect what is ready, submit, and leave.")
    ] = False,
    cancel_batches: Annotated[
        bool,
        _of_batches("--cancel-batches", "Cancel open batches, keep their replies, send nothing."),
    ] = False,
    forget_batch: Annotated[
        list[str] | None,
        _of_batches("--forget-batch", "Give up a batch, and ask for its calls anew.", "NAME"),
    ] = None,
) -> None:
    """Make the calls that are missing, and print the report. Run it again to resume.

    Exits with 0 when complete, 2 for bad input, 3 if running again can go on, and 4 if some rows
    failed for good.
    """
    options = replace(
        options, wait=not no_wait, cancel_batches=cancel_batches, forget_batches=forget_batch or ()
    )
    raise typer.Exit(run_and_report(sweep, options))


def run_and_report(sweep: "SweepLike", options: "Options") -> int:
    from evaluator.engine.start import prepared
    from evaluator.report.report import make_report
    from evaluator.results.completion import Completion
    from evaluator.terminal.progress import progress

    signal.signal(signal.SIGTERM, _terminate)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    # Collections would otherwise walk over every imported module, many times a second.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    session = None
    try:
        with prepared(sweep, options) as session:
            with progress() as show:
                session.run_blocking(show)
            tell(_summary(session, session.unused))
            ending = session.finish()
            _print_if_read(str(make_report(session.plan)))
    except KeyboardInterrupt as interruption:
        if session is not None and session.status.ending == "interrupted":
            tell(_summary(session, 0))
        _tell_of_batches(session)
        tell(f"Interrupted. All that arrived is saved. To go on:\n  {_same_command()}")
        return 128 + (signal.SIGTERM if isinstance(interruption, _Terminated) else signal.SIGINT)
    _tell_of_batches(session)
    if ending is Completion.INCOMPLETE:
        is_spent = session.status.ending == "budget"
        again = f"{_same_command('--budget')} --budget USD" if is_spent else _same_command()
        tell("\n".join([*_why_incomplete(session.status), f"To go on:\n  {again}"]))
    elif ending is Completion.SOME_FAILED:
        folder = shlex.quote(str(session.plan.folder.path))
        tell(
            f"Some rows failed for good. See them with `evaluator show {folder} --status failed` "
            "and mend the cause. --retry-failed asks a provider again."
        )
    return ending


def _print_if_read(report: str) -> None:
    """Under `| head`, the exit code must still be the run's."""
    try:
        print(report, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _same_command(*without: str) -> str:
    """Without the options that are meant for one time only."""
    words, given = ["evaluator"], iter(sys.argv[1:])
    for word in given:
        name, equals, _ = word.partition("=")
        if name not in ("--forget-batch", "--cancel-batches", *without):
            words.append(word)
        elif name != "--cancel-batches" and not equals:
            next(given, None)
    return shlex.join(words)


def _tell_of_batches(session: "Session | None") -> None:
    from evaluator.engine.batch.options import described
    from evaluator.store.batches import Journal

    if batches := session and Journal(session.plan.folder).batches():
        tell(
            f"Left with the provider: {described(batches)}. Running again collects what is ready; "
            "--batch waits for it, and --cancel-batches cancels it."
        )


def _terminate(*_: Any) -> None:
    raise _Terminated


def _summary(session: "Session", unused: int) -> str:
    from evaluator.terminal.progress import spending

    status = session.status
    text = (
        f"{counted(status.new, 'new reply', 'new replies')}, {status.stored:,} stored, in "
        f"{session.plan.folder.path}. In all {duration(status.seconds)}, {spending(status)}."
    )
    if unused:
        text += (
            f"\nThe folder also holds {counted(unused, 'other reply', 'other replies')}. To report "
            "on those, run their sweep again: none is bought twice."
        )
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
    return lines if len(lines) > 1 else [f"{lines[0]} The new replies call for further ones."]
