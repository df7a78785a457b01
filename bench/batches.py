"""Peak memory and processor time of `evaluator run --batch`, beside the same run made live."""

import shutil
from functools import partial

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import Job, Usage, measure, provider, scratch


def _run(job: Job, *flags: str) -> Usage:
    out = job.folder / "out"
    used = measure([*job.ours(out), *flags])
    shutil.rmtree(out)
    return used


def _case(calls: int, text_bytes: int, repeats: int) -> dict[str, object]:
    with scratch() as folder, provider("--reply-bytes", text_bytes) as url:
        job = Job(folder, url, calls, prompt_bytes=text_bytes)
        ways = {"batch": partial(_run, job, "--batch"), "live": partial(_run, job)}
        runs = interleave(ways, repeats)
    return {
        "calls": calls,
        "bytes a prompt and a reply": text_bytes,
        **{f"{way}, MB": Spread.of(each.peak_mb for each in runs[way]) for way in ways},
        **{f"{way}, CPU s": Spread.of(each.cpu_seconds for each in runs[way]) for way in ways},
    }


def main() -> None:
    arguments = parser("batches", __doc__, repeats=1)
    arguments.add_argument("--calls", type=positive, default=60_000, help="in the largest run")
    options = arguments.parse_args()
    calls = 240 if options.tiny else options.calls
    shapes = [(calls // 12, 100), (calls // 12, 20_000), (calls, 100)]
    publish(options, [_case(*shape, options.repeats) for shape in shapes])


if __name__ == "__main__":
    main()
