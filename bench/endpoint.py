"""Size your own server: step up the concurrency, and plot throughput and latency.

    python -m bench.endpoint --url http://127.0.0.1:8000/v1 --model my-model

This sends real requests, and stores nothing. Each has a prefix of its own, so that a prompt cache
does not flatter the server. The first step is the baseline for the speed-ups.
"""

import argparse
import asyncio
import os
import sys
import time
import uuid
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import provider
from evaluator.core.calls import Failure
from evaluator.core.errors import InputError
from evaluator.engine.backends.http import HttpSender
from evaluator.providers.endpoint import Endpoint, resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.settings import Api, ProviderSettings

_PERCENTILES = (50, 90, 99)
_NEARLY_ALL = 0.9  # of the best throughput


@dataclass(frozen=True)
class Step:
    per_second: float
    tokens_per_second: float
    latencies: list[float]
    errors: Counter[str]


async def _step(endpoint: Endpoint, options: argparse.Namespace, concurrency: int) -> Step:
    wire = make_wire(endpoint, options.model, {"max_tokens": options.max_tokens})
    latencies, tokens, errors = list[float](), list[int](), Counter[str]()

    async def work() -> float:
        """This worker's replies a second. It ends on a reply, so no call is half counted."""
        replies = 0
        while time.monotonic() < started + options.seconds:
            sent = time.monotonic()
            prompt = f"[{uuid.uuid4().hex[:8]}] {options.prompt}"
            outcome, _ = await sender.send(wire, [{"role": "user", "content": prompt}])
            if isinstance(outcome, Failure):
                errors[outcome.message] += 1
                await asyncio.sleep(min(options.seconds, 1))
            else:
                replies += 1
                latencies.append(time.monotonic() - sent)
                tokens.append(outcome.usage.output or 0)
        return replies / (time.monotonic() - started)

    async with AsyncExitStack() as resources:
        sender = HttpSender(endpoint, resources)
        started = time.monotonic()
        rate = sum(await asyncio.gather(*(work() for _ in range(concurrency))))
    return Step(rate, rate * sum(tokens) / max(len(tokens), 1), latencies, errors)


def _measure(endpoint: Endpoint, options: argparse.Namespace, concurrency: int) -> Step:
    step = asyncio.run(_step(endpoint, options, concurrency))
    if not step.latencies and concurrency == options.steps[0]:
        sys.exit(f"No request got a reply: {step.errors.most_common(1)[0][0]}")
    return step


def _percentiles(steps: list[Step]) -> list[float]:
    latencies = [latency for step in steps for latency in step.latencies] or [np.nan]
    return [float(each) for each in np.percentile(latencies, _PERCENTILES)]


def _plot(runs: dict[int, list[Step]], rates: dict[int, Spread], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    widths, spreads = list(rates), rates.values()
    left.plot(widths, [each.median for each in spreads], marker="o")
    left.fill_between(widths, [e.low for e in spreads], [e.high for e in spreads], alpha=0.2)
    lines = zip(*map(_percentiles, runs.values()), strict=True)
    for percentile, line in zip(_PERCENTILES, lines, strict=True):
        right.plot(widths, line, marker="o", label=f"p{percentile}")
    right.legend(frameon=False)
    for axes, label in ((left, "replies a second"), (right, "latency, seconds")):
        axes.set(xscale="log", xlabel="calls in flight", ylabel=label, ylim=(0, None))
        axes.set_xticks(widths, map(str, widths))
        axes.minorticks_off()
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)


def _arguments() -> argparse.Namespace:
    arguments = parser("endpoint", __doc__, repeats=2)
    add = arguments.add_argument
    add("--url", help="the base URL; --tiny starts a fake server instead")
    add("--model", default="default")
    add("--api", choices=get_args(Api), default="openai")
    add("--key-env", metavar="VARIABLE", help="that holds the key; by default none is sent")
    add("--prompt", default="Describe the water cycle.")
    add("--max-tokens", type=positive, default=128)
    add("--steps", type=positive, nargs="+", default=[1, 2, 4, 8, 16, 32, 64, 128])
    add("--seconds", type=float, default=10, help="of each step")
    add("--plot", type=Path, help="by default beside the JSON, as SVG")
    options = arguments.parse_args()
    if not (options.url or options.tiny):
        arguments.error("name your server with --url")
    if options.seconds <= 0:
        arguments.error("--seconds must be above 0")
    options.plot = options.plot or options.json.with_suffix(".svg")
    return options


def main() -> None:
    options = _arguments()
    with ExitStack() as stack:
        if options.tiny:
            options.url = stack.enter_context(provider("--latency", 0.02, "--parallel", 4))
            options.steps, options.seconds, options.repeats = [1, 4, 16], 0.3, 1
        given = {"api": options.api, "base_url": options.url, "api_key_env": options.key_env}
        try:
            endpoint = resolve_endpoint("yours", ProviderSettings.model_validate(given), os.environ)
        except InputError as error:
            sys.exit(str(error))
        if endpoint.missing:
            sys.exit(endpoint.missing)
        options.url = endpoint.public_url
        contenders = {str(n): partial(_measure, endpoint, options, n) for n in options.steps}
        runs = {int(n): steps for n, steps in interleave(contenders, options.repeats).items()}

    rates = {n: Spread.of(step.per_second for step in steps) for n, steps in runs.items()}
    rows = [
        {
            "in flight": n,
            "replies/s": rates[n],
            "speed-up": rates[n].median / rates[options.steps[0]].median,
            "output tokens/s": Spread.of(step.tokens_per_second for step in steps).median,
            **{f"p{p}, s": s for p, s in zip(_PERCENTILES, _percentiles(steps), strict=True)},
            "errors": sum(step.errors.total() for step in steps),
        }
        for n, steps in runs.items()
    ]
    best = max(each.median for each in rates.values())
    enough = min(n for n, each in rates.items() if each.median >= _NEARLY_ALL * best)
    _plot(runs, rates, options.plot)
    notes = [f"`concurrency: {enough}` gives {_NEARLY_ALL:.0%} or more of the best throughput."]
    publish(options, rows, notes=[*notes, f"The plot is in {options.plot}."])


if __name__ == "__main__":
    main()
