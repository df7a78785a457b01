"""An agent's processor time a turn beside a plain call's, and what kills cost it.

Each agent calls one tool a turn. Processor time includes the tools' worker processes.
"""

import json
import random
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import evaluator
from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import REPLY, Job, measure, scratch
from evaluator.fake import Answer, FakeProvider, Request

_TOOL = '''
def step(question: str, turn: int) -> str:
    """Take one step."""
    with open({file!r}, "a") as calls:
        calls.write(".")
    return f"Step {{turn}} is done."
'''
_CONCURRENCY = 64


def _agent(turns: int, request: Request) -> Answer:
    turn = sum(message["role"] == "assistant" for message in request.messages) + 1
    if not request.tools or turn == turns:
        return Answer(REPLY)
    arguments = {"question": request.prompt, "turn": turn}
    return Answer(tool_calls=[{"name": "step", "arguments": arguments}])


def _command(folder: Path, fake: FakeProvider, items: int, turns: int) -> list[str]:
    """With one turn it is a plain call."""
    shutil.rmtree(folder / "run", ignore_errors=True)
    (folder / "tools.py").write_text(_TOOL.format(file=str(folder / "tool-calls")))
    (folder / "tool-calls").write_text("")
    fake.script = partial(_agent, turns)
    task = {"tools": ["tools.py:step"], "max_turns": turns} if turns > 1 else {}
    return Job(folder, fake.url(), items, _CONCURRENCY).ours(folder / "run", task=task)


def _cpu(folder: Path, fake: FakeProvider, calls: int, turns: int) -> float:
    return measure(_command(folder, fake, calls // turns, turns)).cpu_seconds


def _rows(run: Path) -> list[Any]:
    return [(row["transcript"], row["scores"]) for row in evaluator.load(run).rows()]


def _killed(folder: Path, fake: FakeProvider, items: int, turns: int, kills: int) -> dict[str, Any]:
    measure(_command(folder, fake, items, turns))
    unbroken, command = _rows(folder / "run"), _command(folder, fake, items, turns)
    before, calls = fake.calls, items * turns
    for point in sorted(random.Random(0).sample(range(calls * 9 // 10), kills)):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            start = fake.calls
            while run.poll() is None and (fake.calls - before < point or fake.calls == start):
                time.sleep(0.002)
            run.kill()
    measure(command)
    found = {
        "kills": kills,
        "equal to an unbroken run": _rows(folder / "run") == unbroken,
        "model calls repeated": fake.calls - before - calls,
        "tool calls repeated": (folder / "tool-calls").stat().st_size - items * (turns - 1),
    }
    if not found["equal to an unbroken run"] or fake.calls - before > calls + kills * _CONCURRENCY:
        raise SystemExit(f"Kills lost work: {json.dumps(found)}")
    return found


def main() -> None:
    arguments = parser("agents", __doc__)
    arguments.add_argument("--items", type=positive, default=1000)
    arguments.add_argument("--turns", type=positive, nargs="+", default=[10, 40])
    arguments.add_argument("--kills", type=positive, default=10)
    options = arguments.parse_args()
    if options.tiny:
        options.items, options.turns, options.kills, options.repeats = 20, [3], 1, 1
    calls = options.items * options.turns[0]
    with scratch() as folder, FakeProvider(record=False) as fake:
        cases = {
            str(turns): partial(_cpu, folder, fake, calls, turns) for turns in [1, *options.turns]
        }
        seconds = interleave(cases, options.repeats)
        killed = _killed(folder, fake, options.items, options.turns[0], options.kills)
    rows = [
        {
            "turns": int(turns),
            "us a turn": Spread.of(each / calls * 1e6 for each in own),
            "/ plain call": Spread.of(a / b for a, b in zip(own, seconds["1"], strict=True)),
        }
        for turns, own in seconds.items()
    ]
    notes = [f"{name}: {value}" for name, value in killed.items()]
    publish(options, rows, notes=notes, details=killed)


if __name__ == "__main__":
    main()
