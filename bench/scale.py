"""How memory and processor time grow with a run, and how full thousands of slots are kept.

Each size is run, resumed with nothing left to buy, reported on and exported, each as a command of
its own. Ratios are to the first size, or to the run itself.
"""

import argparse
import json
import shutil
from functools import partial
from pathlib import Path

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import EVALUATOR, Job, Usage, measure, provider, scratch

_RAMP_ROUNDS, _STEADY_ROUNDS = 6, 8  # of `in flight` calls each


def _life_of_a_run(calls: int, reply_bytes: int) -> dict[str, Usage]:
    with scratch() as folder, provider("--reply-bytes", reply_bytes) as url:
        out, job = folder / "run", Job(folder, url, calls)
        commands = {
            "run": job.ours(out),
            "resume": job.ours(out),
            "report": [*EVALUATOR, "report", str(out), "-o", str(folder / "report.html")],
            "export": [*EVALUATOR, "export", str(out), "-o", str(folder / "rows.jsonl")],
            "status": [*EVALUATOR, "status", str(out)],
        }
        return {name: measure(command) for name, command in commands.items()}


def _growth(options: argparse.Namespace) -> list[dict[str, object]]:
    cases = [(calls, 0) for calls in options.calls]
    cases += [(calls, options.reply_bytes) for calls in (options.calls[0] // 10, options.calls[0])]
    runs = interleave(
        {str(case): partial(_life_of_a_run, *case) for case in cases}, options.repeats
    )
    first = runs[str(cases[0])]
    rows: list[dict[str, object]] = []
    for (calls, reply_bytes), lives in zip(cases, runs.values(), strict=True):
        per_call = [life["run"].cpu_seconds / calls for life in lives]
        base = [life["run"].cpu_seconds / cases[0][0] for life in first]
        row: dict[str, object] = {"calls": calls, "reply bytes": reply_bytes or "short"}
        for name in ("run", "report", "export"):
            row[f"{name}, MB"] = max(life[name].peak_mb for life in lives)
        row["us a call"] = Spread.of(each * 1e6 for each in per_call)
        row["/ first"] = Spread.of(a / b for a, b in zip(per_call, base, strict=True)).median
        for name in ("resume", "status"):
            shares = (life[name].cpu_seconds / life["run"].cpu_seconds for life in lives)
            row[f"{name} / run"] = Spread.of(shares).median
        rows.append(row)
    return rows


def _share_of_ideal(in_flight: int, latency: float) -> float:
    """The rate over whole round trips after the ramp, over `in_flight / latency`."""
    with scratch() as folder, provider("--latency", latency) as url:
        job = Job(folder, url, in_flight * (_RAMP_ROUNDS + _STEADY_ROUNDS), in_flight)
        measure(job.ours(folder / "run"))
        times = _arrivals(folder / "run")
        shutil.rmtree(folder / "run")
    # The last round is left out, since nothing refills its slots.
    steady = in_flight * _STEADY_ROUNDS
    return _STEADY_ROUNDS * latency / (times[-in_flight] - times[-in_flight - steady])


def _arrivals(run: Path) -> list[float]:
    with next(run.glob("log/*.jsonl")).open() as log:
        return sorted(json.loads(line)["time"] for line in log)


def main() -> None:
    arguments = parser("scale", __doc__)
    arguments.add_argument("--calls", type=positive, nargs="+", default=[100_000, 1_000_000])
    arguments.add_argument("--reply-bytes", type=positive, default=10_000, help="of a long reply")
    arguments.add_argument("--in-flight", type=positive, default=5000)
    arguments.add_argument("--latency", type=float, default=5, help="with that many in flight")
    options = arguments.parse_args()
    if options.tiny:
        options.calls, options.repeats, options.in_flight, options.latency = [200], 1, 20, 0.05
    rows = _growth(options)
    shares = Spread.of(
        _share_of_ideal(options.in_flight, options.latency) for _ in range(options.repeats)
    )
    note = (
        f"{options.in_flight:,} in flight at {options.latency:g} s: {shares} of the ideal rate, "
        "once ramped up."
    )
    publish(options, rows, notes=[note], details={"share of ideal": shares})


if __name__ == "__main__":
    main()
