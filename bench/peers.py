"""The same job for evaluator, a bare aiohttp + orjson loop, lm-deluge, lm-eval and Inspect.

Each peer is installed from PyPI into an environment of its own. All then run in a network
namespace with no way out, against the fake provider.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from platformdirs import user_cache_path

from bench.clients import BARE, CLIENTS, INSPECT, OURS, PEERS, install
from bench.clients.trials import KILL_CONCURRENCY, SMALL_SHARE, Figures, Trials
from bench.harness import Spread, hardware, interleave, parser, positive, publish
from bench.offline import go_offline, obstacle

_PLOT = Path(__file__).parents[1] / "docs" / "peers.svg"
_TINY = {"calls": 1000, "inspect_calls": 100, "quota_seconds": 2, "kill_calls": 200}


def _options() -> argparse.Namespace:
    arguments = parser("peers", __doc__)
    add = arguments.add_argument
    add("--peers", nargs="*", choices=PEERS, help="default: all, or none with --tiny")
    for option, default, meaning in [
        ("--calls", 10_000, "in the large run for speed and memory"),
        ("--inspect-calls", 1000, "the same for Inspect, which is much slower"),
        ("--concurrency", 256, "calls in flight"),
        ("--rpm", 600, "the quota that no client is told"),
        ("--quota-seconds", 15, "how long each client runs against it"),
        ("--kill-calls", 400, "in the run that is killed halfway"),
        ("--recovery-repeats", 2, "in place of --repeats, for the quota and the kill"),
    ]:
        add(option, type=positive, default=default, help=f"{meaning} (default: %(default)s)")
    add(
        "--environments",
        type=Path,
        default=user_cache_path("evaluator") / "peers",
        metavar="DIR",
        help="where the peers are kept; delete one to get its latest (default: %(default)s)",
    )
    add(
        "--plot", type=Path, help="default: docs/peers.svg, or beside the JSON unless all peers run"
    )
    options = arguments.parse_args()
    if options.tiny:
        vars(options).update(_TINY, repeats=1, recovery_repeats=1)
    if min(options.calls, options.inspect_calls) < SMALL_SHARE:
        arguments.error(f"the small run is a fifth of the large one: give at least {SMALL_SHARE}")
    if options.peers is None:
        options.peers = [] if options.tiny else PEERS
    if options.plot is None:
        is_whole = set(options.peers) == set(PEERS) and not options.tiny
        options.plot = _PLOT if is_whole else options.json.with_suffix(".svg")
    return options


def _calls(options: argparse.Namespace, name: str) -> int:
    return int(options.inspect_calls if name == INSPECT else options.calls)


def _trials(options: argparse.Namespace, name: str) -> Trials:
    print(f"Measuring {name}", file=sys.stderr)
    return Trials(name, options.environments.absolute() / name / "bin", options.concurrency)


def _speed(options: argparse.Namespace, name: str) -> Figures:
    return _trials(options, name).speed(_calls(options, name))


def _recovery(options: argparse.Namespace, name: str) -> Figures:
    if not CLIENTS[name].recovers:
        return {}
    trials = _trials(options, name)
    return trials.quota(options.rpm, options.quota_seconds) | trials.kill(options.kill_calls)


def _spreads(rounds: list[Figures]) -> dict[str, Spread]:
    values: dict[str, list[float]] = {}
    for figure, value in (pair for figures in rounds for pair in figures.items()):
        if value is not None:
            values.setdefault(figure, []).append(value)
    return {figure: Spread.of(each) for figure, each in values.items()}


def _notes(options: argparse.Namespace, versions: dict[str, str]) -> list[str]:
    sizes = f"{options.calls:,} calls"
    if INSPECT in versions and options.inspect_calls != options.calls:
        sizes += f" (Inspect: {options.inspect_calls:,})"
    return [
        f"Median and range of {options.repeats}. Speed and CPU leave out start-up. {sizes} at "
        f"concurrency {options.concurrency}.",
        f"Median and range of {options.recovery_repeats}. Quota: {options.rpm:,} a minute for "
        f"{options.quota_seconds} s, the first second's burst included. Kill: halfway through "
        f"{options.kill_calls:,} calls, with up to {KILL_CONCURRENCY} in flight.",
        ", ".join(f"{name} {version}" for name, version in versions.items()) + "."
        if versions
        else "No peer was run.",
    ]


def main() -> None:
    options = _options()
    if reason := obstacle():
        sys.exit(f"error: {reason}")
    versions = {name: install(name, options.environments) for name in options.peers}
    go_offline()
    names = [OURS, BARE, *versions]
    runs: dict[str, list[Figures]] = {name: [] for name in names}
    for trial, repeats in ((_speed, options.repeats), (_recovery, options.recovery_repeats)):
        turns = {name: partial(trial, options, name) for name in names}
        for name, rounds in interleave(turns, repeats).items():
            runs[name] += rounds
    results = {name: _spreads(rounds) for name, rounds in runs.items()}
    rows = [{"client": name, "calls": _calls(options, name), **results[name]} for name in names]
    notes = _notes(options, versions)
    publish(options, rows, notes=notes, details=runs)

    # Only now: a child's peak memory is never less than its parent's was when it started.
    from bench.clients.plot import draw

    machine = "{cores} cores of {processor}".format(**hardware())
    draw(results, "\n".join(notes) + f" On {machine}.", options.plot)
    print(f"The plot is in {options.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()
