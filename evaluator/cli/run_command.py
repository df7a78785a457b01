"""evaluator run"""

import gc
import os
import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaluator.cli.output import tell
from evaluator.cli.sweep_options import SweepArgument, with_sweep_options
from evaluator.core.wording import counted, duration, money

if TYPE_CHECKING:
    from evaluator.store.status import RunStatus
    from evaluator.sweep.options import RunOptions


class _Terminated(KeyboardInterrupt):
    """SIGTERM is handled as Ctrl-C is, but for its exit code."""


def _of_batches(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Batches")


@with_sweep_options
def command(
    sweep: SweepArgument,
    options: "RunOptions",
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
    options["wait"], options["cancel_batches"] = not no_wait, cancel_batches
    options["forget_batches"] = forget_batch or ()
    raise typer.Exit(run_and_report(sweep, options))


def run_and_report(sweep: str, options: "RunOptions") -> int:
    from evaluator import api

    signal.signal(signal.SIGTERM, _terminate)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` leaves it ignored
    started: list[tuple[Path, RunStatus]] = []

    def on_start(folder: Path, status: "RunStatus") -> None:
        started.append((folder, status))

    # Collections would otherwise walk over every imported module, many times a second.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    try:
        run = api.run_watched(sweep, options, on_start)
        [(folder, status)] = started
        tell(_summary(folder, status))
        _print_if_read(str(run.report()))
    except KeyboardInterrupt as interruption:
        for folder, status in started:
            if status.ending == "interrupted":
                tell(_summary(folder, status))
            _tell_of_batches(folder)
        tell(f"Interrupted. All that arrived is saved. To go on:\n  {_same_command()}")
        return 128 + (signal.SIGTERM if isinstance(interruption, _Terminated) else signal.SIGINT)
    _tell_of_batches(folder)
    if status.completion == api.Completion.INCOMPLETE:
        is_spent = status.ending == "budget"
        again = f"{_same_command('--budget')} --budget USD" if is_spent else _same_command()
        tell("\n".join([*_why_incomplete(status), f"To go on:\n  {again}"]))
    elif status.completion == api.Completion.SOME_FAILED:
        tell(
            f"Some rows failed for good. See them with `evaluator show {shlex.quote(str(folder))} "
            "--status failed` and fix the cause. --retry-failed asks a provider again."
        )
    return status.completion or 0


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


def _tell_of_batches(folder: Path) -> None:
    from evaluator import api

    if batches := api.open_batches(folder):
        tell(
            f"Left with the provider: {batches}. Running again collects what is ready; "
            "--batch waits for it, and --cancel-batches cancels it."
        )


def _terminate(*_: Any) -> None:
    raise _Terminated


def _summary(folder: Path, status: "RunStatus") -> str:
    from evaluator.terminal.progress import spending

    text = (
        f"{counted(status.new, 'new reply', 'new replies')}, {status.stored:,} stored, in "
        f"{folder}. In all {duration(status.seconds)}, {spending(status)}."
    )
    if (unused := status.unused) and status.ending != "interrupted":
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
