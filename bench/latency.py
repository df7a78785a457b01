"""Wall time with slow replies: from the first call to the last reply, over the ideal.

The real command runs against the fake provider, in a network namespace with no way out. On the
first job lm-eval and Inspect run too, and the whole of each command is timed.
"""

import argparse
import asyncio
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_cache_path

from bench import harness
from bench.clients import CLIENTS, INSPECT, OURS, Setup, environment, install
from bench.job import REPLY, Job, measure, scratch
from bench.offline import go_offline, obstacle
from evaluator.fake import Answer, FakeProvider, Fault, Request

PEERS = ["lm-eval", INSPECT]
SIGMA = 0.6  # of the logarithm of a latency: one call in a hundred takes four times the median
FAULT_SHARE = 0.02
FAULTS = [Fault(429), Fault(500), Fault(503), Fault.reset(), Fault.cut(), Fault.html()]
QUOTAS = {"deepseek": 400, "anthropic": 600, "openai": 2400}  # a minute; the last has the judge
_KEYS = {f"{name.upper()}_API_KEY": "made-up" for name in QUOTAS}
_PRICE = {"input": 0.1, "output": 0.3}
_STAGGER = 3  # seconds between runs that go side by side, since starting one needs a core
_IDEAL = (
    "The ideal with three quotas is a lower bound from the very latencies that were drawn. A "
    "model's n-th admitted call, faults included, cannot come before its quota allows n calls, and "
    "its row then takes that call's latency and its judge's. Nor can a provider admit all its "
    "calls sooner than its quota allows. The ideal is the latest of these times."
)


@dataclass(frozen=True)
class Sizes:
    latency: float = 20  # seconds: of every call, or the median with three quotas
    calls: int = 240
    judged_rows: int = 834  # each takes six calls
    paired_rows: int = 2000  # each takes two calls
    paired_latency: float = 5  # the median
    timeout: float = 120  # which ends the hung call
    stagger: float = _STAGGER


TINY = Sizes(0.3, 12, 4, 20, 0.05, 1, 0)


class Call(NamedTuple):
    model: str
    prompt: str
    rank: int  # among the model's admitted calls, from 0
    latency: float
    ended: float


@dataclass
class Script:
    """Answers after a latency that depends only on the call, and keeps the times."""

    median: float
    sigma: float = 0
    fault_share: float = 0
    hang_at: int | None = None  # this call of the first model gets no answer
    seed: int = 0
    started: float = math.inf
    hung: tuple[str, str] | None = None
    admitted: Counter[str] = field(default_factory=Counter)
    answered: list[Call] = field(default_factory=list)

    async def __call__(self, request: Request) -> Answer | Fault:
        model, prompt = request.model, request.prompt
        self.started, rank = min(self.started, request.time), self.admitted[model]
        self.admitted[model] += 1
        if rank == self.hang_at and self.hung is None:
            self.hung = model, prompt
            return Fault.hang()
        luck = random.Random(f"{self.seed} {model} {rank}")
        if luck.random() < self.fault_share:
            return luck.choice(FAULTS)
        chance = random.Random(f"{self.seed} {model} {prompt}")
        latency = self.median * chance.lognormvariate(0, self.sigma)
        await asyncio.sleep(latency)
        self.answered.append(Call(model, prompt, rank, latency, time.monotonic()))
        if model == "judge":
            return Answer('{"verdict": "yes"}')
        # A judge is asked once for equal replies, so they differ wherever there is one.
        return Answer(f"{model}: {prompt}" if model in QUOTAS else REPLY)

    @property
    def seconds(self) -> float:
        """From the first call to the last reply, leaving out the repeat of a hung call."""
        return max(call.ended for call in self.answered if call[:2] != self.hung) - self.started


class Timing(NamedTuple):
    seconds: float  # from the first call to the last reply
    whole: float  # of the command
    ideal: float | None = None
    refused: int = 0


def _check(script: Script, calls: int) -> None:
    if (answered := len({call[:2] for call in script.answered})) != calls:
        raise RuntimeError(f"{answered:,} different calls were answered, not {calls:,}")


def stated(sizes: Sizes, client: str, environments: Path) -> Timing:
    """One wave of calls, by any client, with its concurrency set to their number."""
    script = Script(sizes.latency)
    with scratch() as folder, FakeProvider(script, record=False) as fake:
        (folder / "out").mkdir()
        job = Job(folder, fake.url(), sizes.calls, sizes.calls)
        setup = Setup(job, folder / "out", environments.absolute() / client / "bin")
        used = measure(CLIENTS[client].command(setup), env=environment(setup), cwd=setup.out)
    _check(script, sizes.calls)
    return Timing(script.seconds, used.wall_seconds, sizes.latency)


def unstated(sizes: Sizes, provider: str) -> Timing:
    """The same wave with nothing but an address. The server sends no headers about limits."""
    script, model = Script(sizes.latency), f"{provider}/m"
    with scratch() as folder, FakeProvider(script, record=False) as fake:
        command = Job(folder, fake.url(), sizes.calls).ours(
            folder / "run",
            models=[model],
            providers={provider: {"base_url": fake.url()}},
            prices={model: _PRICE},
        )
        used = measure(command, env=_KEYS)
    _check(script, sizes.calls)
    return Timing(script.seconds, used.wall_seconds, sizes.latency)


def three_quotas(sizes: Sizes, seed: int, *, is_stated: bool) -> Timing:
    script = Script(sizes.latency, SIGMA, FAULT_SHARE, seed=seed)
    models = [f"{name}/{name}" for name in QUOTAS]
    judge = {"type": "judge", "model": "openai/judge", "prompt": "Is this right?\n{{ reply }}\n"}
    with scratch() as folder, ExitStack() as servers:
        providers: dict[str, Any] = {}
        fakes = []
        for name, rpm in QUOTAS.items():
            fake = FakeProvider(script, rpm=rpm, limit_headers=not is_stated, record=False)
            fakes.append(servers.enter_context(fake))
            url = fake.url("anthropic" if name == "anthropic" else "openai")
            providers[name] = {"base_url": url} | ({"rpm": rpm} if is_stated else {})
        command = Job(folder, "", sizes.judged_rows).ours(
            folder / "run",
            models=models,
            providers=providers,
            prices=dict.fromkeys([*models, "openai/judge"], _PRICE),
            task={"scorers": {"judged": judge | {"labels": {"yes": 1, "no": 0}}}},
        )
        used = measure(command, env=_KEYS)
    _check(script, 6 * sizes.judged_rows)
    refused = sum(fake.refused for fake in fakes)
    return Timing(script.seconds, used.wall_seconds, _lower_bound(script), refused)


def _lower_bound(script: Script) -> float:
    def earliest(provider: str, rank: int) -> float:
        per_second = QUOTAS[provider] / 60
        return max(rank + 1 - math.ceil(per_second), 0) / per_second  # a bucket starts full

    judged = {c.prompt.splitlines()[1]: c.latency for c in script.answered if c.model == "judge"}
    rows = [
        earliest(call.model, call.rank) + call.latency + judged[f"{call.model}: {call.prompt}"]
        for call in script.answered
        if call.model != "judge"
    ]
    return max(*rows, earliest("openai", script.admitted["openai"] + script.admitted["judge"] - 1))


def paired(sizes: Sizes, seed: int, *, hangs: bool = False, **fields: Any) -> Timing:
    """Two equal models at a concurrency of 256 each. `fields` go into the sweep."""
    hang_at = sizes.paired_rows // 10 if hangs else None
    script, models = Script(sizes.paired_latency, SIGMA, 0, hang_at, seed), ["lab/a", "lab/b"]
    with scratch() as folder, FakeProvider(script, record=False) as fake:
        command = Job(folder, fake.url(), sizes.paired_rows).ours(
            folder / "run",
            models=models,
            provider={
                "concurrency": None,
                "timeout": sizes.timeout,
                "models": {name: {"concurrency": 256} for name in "ab"},
            },
            prices=dict.fromkeys(models, _PRICE),
            **fields,
        )
        used = measure(command)
    _check(script, 2 * sizes.paired_rows)
    return Timing(script.seconds, used.wall_seconds)


class Case(NamedTuple):
    name: str
    run: Callable[[], Timing]
    goal: float | None = None
    beside: str | None = None  # the case whose time is its ideal


def _side_by_side(sizes: Sizes, seed: int) -> list[Case]:
    wave = f"{sizes.calls} calls of {sizes.latency:g} s"
    judged, quotas = f"{6 * sizes.judged_rows:,} calls", partial(three_quotas, sizes, seed)
    plain, pair = "two equal models", partial(paired, sizes, seed)
    in_step = partial(pair, early_stop=True, budget_usd=1000)
    both = f"{plain}, early stopping and a budget"
    return [
        Case(f"{wave}, hosted preset", partial(unstated, sizes, "openai"), 1.3),
        Case(f"{wave}, unknown server", partial(unstated, sizes, "lab"), 2.2),
        Case(f"{judged}, three quotas, stated", partial(quotas, is_stated=True), 1.1),
        Case(f"{judged}, three quotas, in headers", partial(quotas, is_stated=False), 1.1),
        Case(plain, pair),
        Case(f"{plain}, early stopping", partial(pair, early_stop=True), 2, plain),
        Case(f"{plain}, a budget", partial(pair, budget_usd=1000), 1.2, plain),
        Case(both, in_step, 2, plain),
        Case(f"{both}, one hung call", partial(in_step, hangs=True), 1.1, both),
    ]


def _row(case: Case, timings: dict[str, list[Timing]]) -> dict[str, object]:
    own, spread = timings[case.name], harness.Spread.of
    ideals = [t.seconds for t in timings[case.beside]] if case.beside else [t.ideal for t in own]
    ratios = [t.seconds / ideal for t, ideal in zip(own, ideals, strict=True) if ideal]
    return {
        "job": case.name,
        "first call to last reply, s": spread(t.seconds for t in own),
        "ideal, s": spread(filter(None, ideals)) if ratios else None,
        "over the ideal": spread(ratios) if ratios else None,
        "goal": case.goal,
        "goal met": case.goal and spread(ratios).median <= case.goal,
        "whole command, s": spread(t.whole for t in own),
        "429s": max(t.refused for t in own),
    }


def _options() -> argparse.Namespace:
    parser = harness.parser("latency", __doc__, repeats=1)
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, help="default: both, or none with --tiny")
    add("--only", default="", metavar="TEXT", help="jobs with this in their name")
    add("--seed", type=int, default=0, help="of the latencies and faults in the first repeat")
    add(
        "--environments",
        type=Path,
        default=user_cache_path("evaluator") / "peers",
        metavar="DIR",
        help="where the peers are kept (default: %(default)s)",
    )
    options = parser.parse_args()
    if options.peers is None:
        options.peers = [] if options.tiny else PEERS
    return options


def main() -> None:
    options = _options()
    sizes = TINY if options.tiny else Sizes()
    if reason := obstacle():
        sys.exit(f"error: {reason}")
    versions = {name: install(name, options.environments) for name in options.peers}
    go_offline()
    wave = f"{sizes.calls} calls of {sizes.latency:g} s, concurrency stated"
    alone = [Case(wave, partial(stated, sizes, OURS, options.environments), 1.1)] + [
        Case(f"{wave}: {name} {version}", partial(stated, sizes, name, options.environments))
        for name, version in versions.items()
    ]
    alone = [case for case in alone if options.only in case.name]
    # Whole commands are compared, so these have the processor to themselves.
    turns = {case.name: case.run for case in alone}
    timings = harness.interleave(turns, options.repeats) if turns else {}
    for seed in range(options.seed, options.seed + options.repeats):
        cases = _side_by_side(sizes, seed)
        wanted = {name for c in cases if options.only in c.name for name in (c.name, c.beside)}
        wanted |= {case.beside for case in cases if case.name in wanted}
        cases, started = [case for case in cases if case.name in wanted], {}
        with ThreadPoolExecutor(len(cases) or 1) as pool:
            for case in cases:
                started[case.name] = pool.submit(case.run)
                time.sleep(sizes.stagger)
        for name, future in started.items():
            timings.setdefault(name, []).append(future.result())
    notes = [
        f"Three quotas: {', '.join(f'{rpm:,}' for rpm in QUOTAS.values())} requests a minute, the "
        f"last shared with the judge; {FAULT_SHARE:.0%} faults; log-normal latency with a median "
        f"of {sizes.latency:g} s and a sigma of {SIGMA}.",
        _IDEAL,
        f"Two equal models: {sizes.paired_rows:,} rows, a median of {sizes.paired_latency:g} s, "
        "and a budget that is not reached. The ideal is the same run without the last thing "
        f"named. The hung call times out after {sizes.timeout:g} s, and its own reply is left out.",
    ]
    harness.publish(options, [_row(case, timings) for case in alone + cases], notes=notes)


if __name__ == "__main__":
    main()
