"""The commands around a run: plan, run and status."""

import gc
import shlex
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import typer

import evaluator
from evaluator.cli.options import Folder, Format, argument, option
from evaluator.cli.output import print_result, tell, without_errors, write_error
from evaluator.cli.shared_options import batches, resuming, sweep_settings, transports
from evaluator.core.wording import counted, duration
from evaluator.sweep.options import RunOptions

if TYPE_CHECKING:
    from evaluator.store.status import RunStatus

_HANG_UP = getattr(signal, "SIGHUP", None)  # Windows has none
_Sweep = Annotated[str, argument("SWEEP|TASK", "A sweep file, or a built-in task's name.")]


@transports
@resuming
@sweep_settings
def plan(
    sweep: _Sweep,
    format: Format = "text",
    detail: Annotated[bool, option("--detail", "Print long prompts whole.")] = False,
    **options: Unpack[RunOptions],
) -> None:
    """Check a sweep, and show its prompts, calls, cost and time. Sends and writes nothing."""
    preview = evaluator.plan(sweep, **options)
    print_result(format, preview.to_text(detail=detail), preview.to_json())


@batches
@transports
@resuming
@sweep_settings
def run(sweep: _Sweep, **options: Unpack[RunOptions]) -> None:
    """Make the calls that are missing, and print the report. Run it again to resume.

    Exits with 0 when complete, 2 for bad input, 3 if running again can go on, and 4 if some rows
    failed permanently.
    """
    raise typer.Exit(run_and_report(sweep, options))


def status(folder: Folder, format: Format = "text") -> None:
    """Show the progress, spend and failures of a live or stopped run."""
    found = evaluator.status(folder)
    print_result(format, found, found.to_json())


def run_and_report(sweep: str, options: RunOptions) -> int:
    """Run a sweep, say how it ended and how to go on, and return the exit code."""
    from evaluator import api

    for number in (signal.SIGTERM, signal.SIGINT):  # a shell's `&` leaves the second ignored
        signal.signal(number, _interrupt)
    if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # as `nohup` leaves it
        signal.signal(_HANG_UP, _interrupt)
    sys.stdout = without_errors(sys.stdout)
    started: list[tuple[Path, RunStatus]] = []  # empty until the sweep has been checked
    # Collections would otherwise walk over every imported module, many times a second.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    began = time.time()
    try:
        run = api.run_watched(sweep, options, lambda *start: started.append(start))
        [(folder, status)] = started
        tell(f"{_summary(folder, status)}\n")
        print(run.report(), flush=True)
        if problem := write_error(sys.stdout):
            tell(
                f"The report could not be printed: {problem}. To see it:\n"
                f"  evaluator report {shlex.quote(str(folder))}"
            )
        # A start that goes on with an edit has news too, and one that does nothing has none.
        has_news = status.reused or any(lane.new for lane in status.lanes)
        if line := api.edit_line(run, since=0 if has_news else began):
            tell(f"\n{line}")
    except KeyboardInterrupt as interruption:
        for folder, status in started:
            if status.ending == "interrupted":
                tell(_summary(folder, status))
            _tell_of_batches(folder)
        tell(f"Interrupted. All that arrived is saved. To go on:\n  {_same_command()}")
        return 128 + next((n for n in interruption.args if isinstance(n, int)), signal.SIGINT)
    _tell_of_batches(folder)
    if status.completion == api.Completion.INCOMPLETE:
        is_spent = status.ending == "budget"
        again = f"{_same_command('--budget')} --budget USD" if is_spent else _same_command()
        tell(f"\n{evaluator.status(folder)}\n\nTo go on:\n  {again}")
    elif status.completion == api.Completion.SOME_FAILED:
        what, again = "Some rows failed permanently", "run again with --retry-failed"
        if status.only_scorers_failed:
            what, again = "A scorer failed on some rows", "run again, which pays for no reply"
        tell(
            f"\n{what}. Fix the cause and {again}. To see them:\n"
            f"  evaluator show {shlex.quote(str(folder))} --status failed"
        )
    return status.completion or 0


def _same_command(*without: str) -> str:
    """Spell the command that was typed, without the options that are meant for one time only."""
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

    if left := api.open_batches(folder):
        tell(
            f"Left with the provider: {left}. Running again collects what is ready; "
            "--batch waits for it, and --cancel-batches cancels it."
        )


def _interrupt(number: int, frame: object) -> None:
    """Handle a signal like Ctrl-C, but keep its number for the exit code."""
    if _HANG_UP:
        # A closing terminal sends it twice, and a second signal would give up the calls in flight.
        signal.signal(_HANG_UP, lambda *_: None)
    raise KeyboardInterrupt(number)


def _summary(folder: Path, status: "RunStatus") -> str:
    reused = f"{status.reused:,} reused, " if status.reused else ""
    text = (
        f"{counted(status.new, 'new reply', 'new replies')}, {reused}"
        f"{status.stored - status.reused:,} stored, in {folder}. "
        f"In all {duration(status.seconds)}, {status.spending}."
    )
    if (unused := status.unused) and status.ending != "interrupted":
        text += (
            f"\nThe folder also holds {counted(unused, 'other reply', 'other replies')}. For the "
            f"versions that used them:\n  evaluator history {shlex.quote(str(folder))}"
        )
    return text
