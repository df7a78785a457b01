"""One run through all that can go wrong. It fails unless nothing was lost or overspent.

It meets a binding budget, mixed faults, rows that always fail, a scorer that crashes, an outage, a
replica that dies, and SIGKILLs. Three providers speak three APIs. The referee is their own record
of what they were asked, held against what the log had when each start ended.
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
from evaluator.fake import Answer, FakeProvider, Fault, Request
from evaluator.fake.__main__ import FAULTS
from evaluator.providers.settings import Api

APIS: tuple[Api, ...] = ("openai", "anthropic", "gemini")
CONCURRENCY = 64  # a provider
TOKENS, USD_A_CALL = 10, 0.01
BUDGET_SHARE = 0.2  # of the calls: what the first start may spend
SCORER = """
import os

def score(row, reply):
    if row["n"] % {every} == 1:
        os._exit(1)
    if row["n"] % {every} == 2:
        raise ValueError("a bug")
    return 1
"""


@dataclass(frozen=True)
class Ordeal:
    calls: int = 100_000
    kills: int = 20
    outage: float = 120  # seconds, of the first provider
    timeout: float = 3  # which a hang takes
    fault_share: float = 0.1
    seed: int = 0
    bad_every: int = 1000  # rows, of which one always fails and two break the scorer
    bad_faults: tuple[Fault, ...] = (Fault(400), Fault.html(403), Fault(500))

    def fault_of_row(self, number: int) -> Fault | None:
        turn, place = divmod(number, self.bad_every)
        return None if place else self.bad_faults[turn % len(self.bad_faults)]


# Without the row that always gets a 500, whose retries take a minute.
TINY = Ordeal(600, 2, outage=1.5, timeout=0.5, bad_every=100, bad_faults=Ordeal.bad_faults[:2])


class Referee:
    """The providers' script. A reply names its provider and its row, so a mix-up shows."""

    def __init__(self, ordeal: Ordeal) -> None:
        self._ordeal, self._chance = ordeal, random.Random(ordeal.seed)
        self.stored: set[str] = set()
        self.answered: set[str] = set()
        self.bought_again: list[str] = []
        self.faults: list[str] = []

    def __call__(self, request: Request) -> Answer | Fault:
        number = int(re.findall("[0-9]+", request.prompt)[0])
        reply = f"{request.api} {number}"
        if fault := self._ordeal.fault_of_row(number):
            return fault
        if reply in self.stored:
            self.bought_again.append(reply)
        if self._chance.random() < self._ordeal.fault_share:
            self.faults.append(kind := self._chance.choice(list(FAULTS)))
            return FAULTS[kind]
        self.answered.add(reply)
        return Answer(reply, output_tokens=TOKENS)


def logged_replies(out: Path) -> Iterator[str]:
    for segment in sorted(out.glob("log/*.jsonl")):
        for line in segment.read_bytes().split(b"\n")[:-1]:
            if (reply := json.loads(line).get("reply")) is not None:
                yield reply


def write_sweep(folder: Path, fakes: list[FakeProvider], rows: int, ordeal: Ordeal) -> Path:
    """The last of the fakes is a second replica of the one before it."""
    (folder / "rows.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(rows)))
    (folder / "scorer.py").write_text(SCORER.format(every=ordeal.bad_every))
    # A start that falls into the outage has had no reply, and by default would soon give up.
    settings = {"concurrency": CONCURRENCY, "timeout": ordeal.timeout, "outage_wait": 600}
    scorers = {
        "accuracy": {"type": "number", "target": "{{ n }}"},
        "fragile": {"type": "python", "function": "scorer.py:score"},
    }
    task = {"name": "say", "data": "rows.jsonl", "prompts": {"plain": "Say {{ n }}"}}
    urls = {api: [fake.url(api)] for api, fake in zip(APIS, fakes, strict=False)}
    urls[APIS[-1]].append(fakes[-1].url(APIS[-1]))
    providers = {f"lab-{api}": {"api": api, "base_url": urls[api], **settings} for api in APIS}
    price = {"input": 0, "output": USD_A_CALL / TOKENS * 1e6}
    prices = {f"{name}/m": price for name in providers}
    sweep = {"models": list(prices), "providers": providers, "prices": prices}
    rest = {"params": {"max_tokens": TOKENS}, "tasks": [task | {"scorers": scorers}]}
    (folder / "sweep.json").write_text(json.dumps(sweep | rest))
    return folder / "sweep.json"


def survive(ordeal: Ordeal, folder: Path) -> dict[str, int]:
    rows, out, referee = -(-ordeal.calls // len(APIS)), folder / "run", Referee(ordeal)
    total, started = rows * len(APIS), time.monotonic()
    affordable = int(total * BUDGET_SHARE)
    moments = random.Random(ordeal.seed).sample(range(affordable, total * 9 // 10), ordeal.kills)
    with ExitStack() as stack:
        fakes = [
            stack.enter_context(FakeProvider(referee, latency=0.02, record=False))
            for _ in range(len(APIS) + 1)
        ]
        sweep = write_sweep(folder, fakes, rows, ordeal)
        command = [*EVALUATOR, "run", str(sweep), "--out", str(out)]
        recovery = threading.Timer(ordeal.outage, fakes[0].start)
        stack.callback(recovery.cancel)
        living = [fakes[-1]]

        def start(*options: str, kill_at: int | None = None) -> int:
            asked, nowhere = sum(fake.calls for fake in fakes), subprocess.DEVNULL
            run = subprocess.Popen([*command, *options], stdout=nowhere, stderr=nowhere)
            stack.callback(run.kill)
            while run.poll() is None:
                if recovery.ident is None and fakes[0].answered >= rows // 3:
                    fakes[0].stop()
                    recovery.start()
                if living and living[0].answered >= rows // 4:
                    living.pop().stop()
                is_sending = sum(fake.calls for fake in fakes) > asked
                if kill_at is not None and is_sending and len(referee.answered) >= kill_at:
                    run.kill()
                time.sleep(0.005)
            # What the dead process had sent may still be on its way to the script.
            while any(fake.active for fake in fakes):
                time.sleep(0.01)
            referee.stored = set(logged_replies(out))
            return run.returncode

        start("--budget", f"{affordable * USD_A_CALL:.2f}")
        bought = len(referee.answered)
        kills = sum(start(kill_at=moment) < 0 for moment in sorted(moments))
        exit_code = start()
    logged = Counter(logged_replies(out))
    bad = {n: fault for n in range(rows) if (fault := ordeal.fault_of_row(n))}
    wanted = {f"{api} {n}" for api in APIS for n in range(rows) if n not in bad}
    may_recover = any(fault.status >= 500 for fault in bad.values())
    return {
        "calls": total,
        "faults": len(referee.faults),
        "kills": kills,
        "replicas that died": 1 - len(living),
        "seconds": round(time.monotonic() - started),
        "answered, not stored": sum(fake.answered for fake in fakes) - logged.total(),
        "budget used %": 100 * bought // affordable,
        "wrong exit code": exit_code != (3 if may_recover else 4),
        "calls over budget": max(bought - affordable, 0),
        "scored wrongly": wrong_scores(out, ordeal),
        "lost": len(wanted - logged.keys()),
        "stored twice": logged.total() - len(logged),
        "bought again": len(referee.bought_again),
    }


def wrong_scores(out: Path, ordeal: Ordeal) -> int:
    """Count the scores that are not 1, or for a row that must fail, not `failed`."""
    wrong = 0
    for row in evaluator.load(out).rows():
        place = row["data"]["n"] % ordeal.bad_every
        for name, must_fail in (("accuracy", place == 0), ("fragile", place <= 2)):
            score = row["scores"][name]
            wrong += score["status"] != "failed" if must_fail else score["value"] != 1
    return wrong


def broken_promises(counts: dict[str, int]) -> dict[str, int]:
    names = list(counts)
    return {name: counts[name] for name in names[names.index("wrong exit code") :] if counts[name]}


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
