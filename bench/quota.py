"""How much of a quota `evaluator run` uses, and how many 429s it draws on the way.

The share is of the quota's rate, from the first request on. Where the share after the limiter's
first window is lower, that one counts: a slow start costs, and an opening burst earns nothing.
A fixed window of a minute ends by the limiter's own clock, and the two whole ones after it count.
"""

import argparse
import itertools
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bench import harness
from bench.job import REPLY, Job, provider, provider_stats, scratch
from evaluator.fake import Answer, FakeProvider, Request

LATENCY = 0.2
QUOTAS = {"300 rpm": {"rpm": 300}, "6,000 rpm": {"rpm": 6000}, "120,000 tpm": {"tpm": 120_000}}
LIMITERS = {
    f"{enforce} {window} s": {"enforce": enforce, "window": window}
    for window in (60, 1)
    for enforce in ("bucket", "sliding", "fixed")
}
# What the run has to go by, with the least share and the most 429s that it is held to.
GOALS = {"told": (97, 0), "headers": (97, 1), "retry-after": (90, 5), "bare 429s": (90, 5)}
_TOKENS_A_CALL = 100  # on average
_STAGGER = 7  # seconds between cases, since a start needs a core


@dataclass(frozen=True)
class Case:
    limiter: str
    knows: str
    quota: str

    @property
    def windows(self) -> int:
        """How many it runs for at least. A limit that is not known takes one to find."""
        return 2 if self.knows in ("told", "headers") else 3

    @property
    def has_rush(self) -> bool:
        """Whether a minute's quota goes in the first seconds."""
        return self.windows == 3 and LIMITERS[self.limiter]["window"] == 60


@contextmanager
def running(job: Job, settings: dict[str, Any]) -> Iterator[subprocess.Popen[bytes]]:
    command = job.ours(job.folder / "run", provider={"concurrency": None} | settings)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.kill()


def measure_quota(case: Case, seconds: float) -> dict[str, object]:
    quota, limiter = QUOTAS[case.quota], LIMITERS[case.limiter]
    window, per_second = float(str(limiter["window"])), sum(quota.values()) / 60
    # At 300 a minute, the few 429s that find the limit would be a large share of a short run.
    seconds = max(seconds * (2 if case.quota == "300 rpm" else 1), case.windows * window)
    used: list[tuple[float, int]] = []

    def script(request: Request) -> Answer:
        output = 20 + len(used) * 37 % 61
        used.append((request.time, request.input_tokens + output if "tpm" in quota else 1))
        return Answer(REPLY, output_tokens=output)

    options: dict[str, Any] = {**quota, **limiter, "latency": LATENCY, "record": False}
    options |= {"limit_headers": case.knows == "headers", "retry_after": case.knows != "bare 429s"}
    rows = 2 * per_second * (seconds + window) / (_TOKENS_A_CALL if "tpm" in quota else 1)
    with scratch() as folder, FakeProvider(script, **options) as fake:
        job = Job(folder, fake.url(), int(rows), prompt_bytes=160)
        with running(job, quota if case.knows == "told" else {}) as run:
            while not used or time.monotonic() < used[0][0] + seconds:
                if run.poll() is not None:
                    raise RuntimeError(f"{case} ended early, with exit code {run.returncode}")
                time.sleep(0.25)

    def share_of(start: float, end: float) -> float:
        amount = sum(n for at, n in used if start <= at - used[0][0] < end)
        return 100 * amount / (per_second * (end - start))

    later = window, seconds
    if case.limiter == "fixed 60 s":
        first_end = -used[0][0] % window
        later = first_end, first_end + seconds - window
    share, refused = min(share_of(0, seconds), share_of(*later)), 100 * fake.refused / fake.calls
    least, most = GOALS[case.knows]
    return {
        "quota": case.quota,
        "limiter": case.limiter,
        "knows": case.knows,
        "share %": round(share, 1),
        "429s %": round(refused, 2),
        "calls": fake.calls,
        "goal met": share >= least and (refused < most or not refused),
    }


def measure_concurrency(concurrency: int, latency: float) -> str:
    """The ideal is `concurrency` calls in flight all the time."""
    ideal = concurrency / latency
    samples: list[tuple[float, dict[str, int]]] = []
    with scratch() as folder, provider("--latency", latency) as url:
        job = Job(folder, url, 14 * concurrency)
        with running(job, {"concurrency": concurrency}) as run:
            while run.poll() is None and (
                not samples or samples[-1][1]["calls"] < 12 * concurrency
            ):
                if (counts := provider_stats(url))["calls"]:
                    samples.append((time.monotonic(), counts))
                time.sleep(0.05)
    start, peak = samples[0][0], samples[-1][1]["peak"]
    full = next((at for at, counts in samples if counts["active"] >= 0.9 * concurrency), None)
    if full is None:
        return f"concurrency {concurrency:,} at {latency:g} s: never above {peak:,} at once"
    held = [counts["active"] for at, counts in samples if at >= full + latency]
    return (
        f"concurrency {concurrency:,} at {latency:g} s: {peak:,} at once, 90% of them after "
        f"{full - start:.1f} s, then {sum(held) / len(held) / concurrency:.1%} of the ideal "
        f"{ideal:,.0f} calls a second"
    )


def _spread_out(cases: list[Case]) -> list[Case]:
    """Put two others after each case with a rush, so that no two rushes want a core at once."""
    rushes, others = [c for c in cases if c.has_rush], [c for c in cases if not c.has_rush]
    for index, case in enumerate(rushes):
        others.insert(3 * index, case)
    return others


def _options() -> argparse.Namespace:
    parser = harness.parser("quota", __doc__, repeats=1)
    add = parser.add_argument
    add("--seconds", type=float, default=30, help="of a case at least; twice that at 300 rpm")
    add("--parallel", type=harness.positive, default=8, help="the most cases side by side")
    add("--only", nargs="+", default=[], metavar="TEXT", help="cases that have all these words")
    return parser.parse_args()


def main() -> None:
    options = _options()
    only = ["300 rpm", "bucket 1 s"] if options.tiny else options.only
    every = itertools.product(LIMITERS, GOALS, QUOTAS)
    cases = [Case(*each) for each in every if all(word in " ".join(each) for word in only)]
    seconds = 1.5 if options.tiny else options.seconds
    with ThreadPoolExecutor(options.parallel) as pool:
        started = []
        for case in _spread_out(cases) * options.repeats:
            started.append(pool.submit(measure_quota, case, seconds))
            time.sleep(0 if options.tiny else _STAGGER)
        rows = [each.result() for each in started]
    widths = [(50, 0.2)] if options.tiny else [(500, 1.0), (5000, 5.0)]
    notes = [
        measure_concurrency(*w) for w in widths if options.tiny or only in ([], ["concurrency"])
    ]
    rows.sort(key=lambda row: (list(QUOTAS).index(str(row["quota"])), str(row["limiter"])))
    harness.publish(options, rows, notes=notes)


if __name__ == "__main__":
    main()
