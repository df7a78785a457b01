"""Processor time a call: the whole `evaluator run` beside a bare aiohttp + orjson loop.

Marginal time is the difference between a large and a small run over the difference in calls, so
start-up cancels. Ours covers reading the data, limiters, log, checkpoint, cost, progress, scoring
and the report.
"""

import argparse
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import trustme

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import Job, measure, provider, scratch

CASES: dict[str, dict[str, Any]] = {
    "plain": {},
    "quota and budget": {
        "sweep": {"provider": {"rpm": 1e8, "tpm": 1e12}, "budget_usd": 1e6},
    },
    "TLS": {"tls": True},
    "streaming": {"job": {"stream": True}},
    "8 kB prompts": {"job": {"prompt_bytes": 8000}},
}
_SMALL_SHARE = 10

Client = Callable[[Job, Path], list[str]]


@contextmanager
def _job(options: argparse.Namespace, case: dict[str, Any]) -> Iterator[Job]:
    with scratch() as folder:
        flags, ca_file = [], None
        if case.get("tls"):
            authority, ca_file = trustme.CA(), folder / "ca.pem"
            authority.cert_pem.write_to_path(ca_file)
            issued = authority.issue_cert("127.0.0.1")
            issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
            flags = ["--cert", str(folder / "server.pem")]
        with provider(*flags) as url:
            shape = case.get("job", {})
            yield Job(folder, url, options.calls, options.concurrency, ca_file=ca_file, **shape)


def _marginal(client: Client, job: Job) -> tuple[float, float]:
    """Microseconds a call, and the large run's calls a second."""
    small = replace(job, calls=job.calls // _SMALL_SHARE)
    used = []
    for each in (small, job):
        out = job.folder / "out"
        out.mkdir()
        used.append(measure(client(each, out / "results")))
        shutil.rmtree(out)
    cpu = (used[1].cpu_seconds - used[0].cpu_seconds) / (job.calls - small.calls)
    return cpu * 1e6, job.calls / used[1].wall_seconds


def _case(options: argparse.Namespace, name: str) -> dict[str, object]:
    case = CASES[name]
    clients: dict[str, Client] = {
        "ours": partial(Job.ours, **case.get("sweep", {})),
        "bare loop": Job.bare_loop,
        "tuned loop": partial(Job.bare_loop, tuned=True),
    }
    with _job(options, case) as job:
        runs = interleave(
            {label: partial(_marginal, client, job) for label, client in clients.items()},
            options.repeats,
        )
    cpu = {label: [micros for micros, _ in each] for label, each in runs.items()}

    def over(baseline: str) -> Spread:
        return Spread.of(a / b for a, b in zip(cpu["ours"], cpu[baseline], strict=True))

    return {
        "case": name,
        **{f"{label}, us": Spread.of(each) for label, each in cpu.items()},
        "ours / bare": over("bare loop"),
        "ours / tuned": over("tuned loop"),
        "our calls/s": Spread.of(rate for _, rate in runs["ours"]).median,
    }


def main() -> None:
    arguments = parser("throughput", __doc__)
    arguments.add_argument("--calls", type=positive, default=20_000, help="in the large run")
    arguments.add_argument("--concurrency", type=positive, default=256)
    arguments.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    options = arguments.parse_args()
    if options.tiny:
        options.calls, options.repeats, options.cases = 1000, 1, ["TLS", "streaming"]
    publish(options, [_case(options, name) for name in options.cases])


if __name__ == "__main__":
    main()
