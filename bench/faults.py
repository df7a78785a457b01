"""One run through mixed faults, an outage and SIGKILLs. It fails unless nothing was lost.

Three providers speak three APIs. The referee is their own record of what they were asked, held
against what the log had when each kill came.
"""

import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import evaluator
from bench import harness
from bench.job import EVALUATOR, scratch
from evaluator.fake import FakeProvider, Fault, Request
from evaluator.fake.__main__ import FAULTS
from evaluator.providers.settings import Api

APIS: tuple[Api, ...] = ("openai", "anthropic", "gemini")
CONCURRENCY = 64  # a provider


@dataclass(frozen=True)
class Ordeal:
    calls: int = 100_000
    kills: int = 20
    outage: float = 120  # seconds, of the first provider
    timeout: float = 3  # which a hang takes
    fault_share: float = 0.1
    seed: int = 0


TINY = Ordeal(calls=600, kills=2, outage=1.5, timeout=0.5)


class Referee:
    """The providers' script. A reply names its provider and its row, so a mix-up shows."""

    def __init__(self, ordeal: Ordeal) -> None:
        self._ordeal, self._chance = ordeal, random.Random(ordeal.seed)
        self.stored: set[str] = set()
        self.answered: set[str] = set()
        self.bought_again: list[str] = []
        self.faults: list[str] = []

    def __call__(self, request: Request) -> str | Fault:
        reply = f"{request.api} {re.findall('[0-9]+', request.prompt)[0]}"
        if reply in self.stored:
            self.bought_again.append(reply)
        if self._chance.random() < self._ordeal.fault_share:
            self.faults.append(kind := self._chance.choice(list(FAULTS)))
            return FAULTS[kind]
        self.answered.add(reply)
        return reply


def logged_replies(out: Path) -> Iterator[str]:
    for segment in sorted(out.glob("log/*.jsonl")):
        for line in segment.read_bytes().split(b"\n")[:-1]:
            if (reply := json.loads(line).get("reply")) is not None:
                yield reply


def write_sweep(folder: Path, fakes: list[FakeProvider], rows: int, ordeal: Ordeal) -> Path:
    (folder / "rows.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(rows)))
    # A start that falls into the outage has had no reply, and by default would soon give up.
    settings = {"concurrency": CONCURRENCY, "timeout": ordeal.timeout, "outage_wait": 600}
    task = {
        "name": "say",
        "data": "rows.jsonl",
        "prompts": {"plain": "Say {{ n }}"},
        "scorers": {"accuracy": {"type": "number", "target": "{{ n }}"}},
    }
    providers = {
        f"lab-{api}": {"api": api, "base_url": fake.url(api), **settings}
        for api, fake in zip(APIS, fakes, strict=True)
    }
    sweep = {"models": [f"{name}/m" for name in providers], "providers": providers, "tasks": [task]}
    (folder / "sweep.json").write_text(json.dumps(sweep))
    return folder / "sweep.json"


def survive(ordeal: Ordeal, folder: Path) -> dict[str, int]:
    rows, out, referee = -(-ordeal.calls // len(APIS)), folder / "run", Referee(ordeal)
    total, started = rows * len(APIS), time.monotonic()
    moments = sorted(random.Random(ordeal.seed).sample(range(1, total * 9 // 10), ordeal.kills))
    with ExitStack() as stack:
        fakes = [
            stack.enter_context(FakeProvider(referee, latency=0.02, record=False)) for _ in APIS
        ]
        command = [
            *EVALUATOR,
            "run",
            str(write_sweep(folder, fakes, rows, ordeal)),
            "--out",
            str(out),
        ]
        recovery = threading.Timer(ordeal.outage, fakes[0].start)
        stack.callback(recovery.cancel)
        kills = 0
        for moment in [*moments, None]:
            asked = sum(fake.calls for fake in fakes)
            run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.callback(run.kill)
            while run.poll() is None:
                if recovery.ident is None and fakes[0].answered >= rows // 3:
                    fakes[0].stop()
                    recovery.start()
                is_sending = sum(fake.calls for fake in fakes) > asked
                if moment is not None and is_sending and len(referee.answered) >= moment:
                    run.kill()
                time.sleep(0.005)
            kills += run.returncode < 0
            # What the dead process had sent may still be on its way to the script.
            while any(fake.active for fake in fakes):
                time.sleep(0.01)
            referee.stored = set(logged_replies(out))
    logged = Counter(logged_replies(out))
    wanted = {f"{api} {n}" for api in APIS for n in range(rows)}
    results = evaluator.load(out).report().to_json()["results"]
    return {
        "calls": total,
        "faults": len(referee.faults),
        "kills": kills,
        "seconds": round(time.monotonic() - started),
        "answered, not stored": sum(fake.answered for fake in fakes) - logged.total(),
        "exit code": run.returncode,
        "not scored": total - sum(result["counts"]["scored"] for result in results),
        "cells not all right": sum(result["estimate"] != 1 for result in results),
        "lost": len(wanted - logged.keys()),
        "stored twice": logged.total() - len(logged),
        "bought again": len(referee.bought_again),
    }


def broken_promises(counts: dict[str, int]) -> dict[str, int]:
    names = list(counts)
    return {name: counts[name] for name in names[names.index("exit code") :] if counts[name]}


def main() -> None:
    options = harness.parser("faults", __doc__, repeats=1).parse_args()
    rows = []
    for seed in range(options.repeats):
        with scratch() as folder:
            ordeal = replace(TINY if options.tiny else Ordeal(), seed=seed)
            rows.append(survive(ordeal, folder))
    harness.publish(options, rows, notes=[f"The outage lasts {ordeal.outage:g} s."])
    if broken := [each for each in map(broken_promises, rows) if each]:
        sys.exit(f"Broken: {broken}")


if __name__ == "__main__":
    main()
