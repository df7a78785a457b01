"""What Ray gains with a CPU-heavy scorer, and the driver's CPU a call, which caps a cluster.

Marginal figures are the difference between a large and a small run, so start-up cancels. Ray runs
in a network namespace with no way out.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import EVALUATOR, Job, measure, provider, scratch
from bench.offline import go_offline

_SMALL_SHARE = 10
_SCORER = """
import time

def grade(row, reply):
    end = time.thread_time() + {seconds}
    while time.thread_time() < end:
        sum(range(10_000))
    return reply == row["answer"]
"""
# The command line, which also notes its own processor time: that of Ray's processes is left out.
_DRIVER = """
import atexit, pathlib, time
from evaluator.cli import main
atexit.register(lambda: pathlib.Path("driver-cpu").write_text(str(time.process_time())))
main()
"""


class _Times(NamedTuple):
    whole_seconds: float  # of the large run
    marginal_ms: float
    driver_us: float


def _time(job: Job, flags: list[str], fields: dict[str, Any]) -> _Times:
    small = replace(job, calls=job.calls // _SMALL_SHARE)
    wall, cpu = [], []
    for each in (small, job):
        out = job.folder / "out"
        command = [sys.executable, "-c", _DRIVER, *each.ours(out, **fields)[len(EVALUATOR) :]]
        used = measure([*command, *flags], cwd=job.folder, env={"HOME": str(job.folder)})
        wall.append(used.wall_seconds)
        cpu.append(float((job.folder / "driver-cpu").read_text()))
        shutil.rmtree(out)
    more = job.calls - small.calls
    return _Times(wall[1], (wall[1] - wall[0]) / more * 1e3, (cpu[1] - cpu[0]) / more * 1e6)


def _compare(job: Job, repeats: int, **fields: Any) -> Callable[[str, str], dict[str, object]]:
    """Measure both ways, and give a maker of table rows."""
    runs = interleave(
        {
            "one process": partial(_time, job, [], fields),
            "--ray local": partial(_time, job, ["--ray", "local"], fields),
        },
        repeats,
    )

    def row(label: str, figure: str) -> dict[str, object]:
        values = {way: [getattr(times, figure) for times in each] for way, each in runs.items()}
        return {
            "figure": label,
            **{way: Spread.of(each) for way, each in values.items()},
            "gain": Spread.of(alone / ray for alone, ray in zip(*values.values(), strict=True)),
        }

    return row


def _measure(options: argparse.Namespace) -> list[dict[str, object]]:
    with scratch() as folder, provider() as url:
        (folder / "heavy.py").write_text(_SCORER.format(seconds=options.scorer_ms / 1000))
        task = {"scorers": {"accuracy": {"type": "python", "function": "heavy.py:grade"}}}
        heavy = _compare(Job(folder, url, options.rows), options.repeats, task=task)
        rows = [
            heavy("Heavy scorer: whole command, s", "whole_seconds"),
            heavy("Heavy scorer: marginal ms a row", "marginal_ms"),
        ]
        if options.calls:
            light = _compare(Job(folder, url, options.calls), options.repeats)
            rows += [
                light("Exact match: whole command, s", "whole_seconds"),
                light("Exact match: driver's marginal CPU a call, us", "driver_us"),
            ]
        else:
            rows.append(heavy("Heavy scorer: driver's marginal CPU a row, us", "driver_us"))
    return rows


def main() -> None:
    arguments = parser("cluster", __doc__)
    arguments.add_argument("--rows", type=positive, default=1500, help="for the heavy scorer")
    arguments.add_argument("--scorer-ms", type=positive, default=50, help="its CPU a row")
    arguments.add_argument(
        "--calls", type=int, default=60_000, help="for the driver's CPU; 0 leaves that run out"
    )
    options = arguments.parse_args()
    if options.tiny:
        options.rows, options.scorer_ms, options.calls, options.repeats = 50, 10, 0, 1
    if min(options.rows, options.calls or _SMALL_SHARE) < _SMALL_SHARE:
        arguments.error(f"the small run is a tenth of the large one: give at least {_SMALL_SHARE}")
    go_offline()
    publish(options, _measure(options))


if __name__ == "__main__":
    main()
