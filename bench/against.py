"""Processor time and memory beside another checkout, such as the last release's, in one run.

Both use this environment's packages and the same fake provider, and take turns.
"""

import shutil
from functools import partial
from pathlib import Path

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import EVALUATOR, Job, Usage, measure, provider, scratch

_HERE = Path(__file__).parents[1]


def _commands(checkout: Path, job: Job) -> dict[str, Usage]:
    out = job.folder / "run"
    commands = {
        "run": job.ours(out),
        "resume": job.ours(out),
        "report": [*EVALUATOR, "report", str(out), "-o", str(job.folder / "report.html")],
        "export": [*EVALUATOR, "export", str(out), "-o", str(job.folder / "export.jsonl")],
    }
    used = {name: measure(command, cwd=checkout) for name, command in commands.items()}
    shutil.rmtree(out)
    return used


def main() -> None:
    arguments = parser("against", __doc__)
    arguments.add_argument("other", type=Path, nargs="?", default=_HERE, help="the other checkout")
    arguments.add_argument("--calls", type=positive, default=100_000)
    options = arguments.parse_args()
    if options.tiny:
        options.calls, options.repeats = 200, 1
    with scratch() as folder, provider() as url:
        job = Job(folder, url, options.calls)
        checkouts = {"this": _HERE, "other": options.other}
        runs = interleave(
            {name: partial(_commands, path, job) for name, path in checkouts.items()},
            options.repeats,
        )
    rows: list[dict[str, object]] = []
    for command in runs["this"][0]:
        this, other = ([each[command] for each in runs[name]] for name in checkouts)
        ratios = (a.cpu_seconds / b.cpu_seconds for a, b in zip(this, other, strict=True))
        rows.append(
            {
                "command": command,
                "CPU, s": Spread.of(each.cpu_seconds for each in this),
                "/ other": Spread.of(ratios),
                "MB": max(each.peak_mb for each in this),
                "other's MB": max(each.peak_mb for each in other),
            }
        )
    publish(options, rows)


if __name__ == "__main__":
    main()
