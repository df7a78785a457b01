"""Sweeps that mix the features at random are killed at random, and end as an unbroken run does.

To try other seeds: DRAWS=100:300 pytest tests/test_features_together.py
"""

import json
import os
import random
import signal
from collections import Counter

import pytest

import evaluator
from evaluator.fake import FakeProvider
from tests.drawn.starts import child
from tests.drawn.sweeps import Script, draw, sweep_of, tag_of
from tests.lab import wait_until

_CHOSEN = os.environ.get("DRAWS")
# Between them, these have nearly every feature.
SEEDS = range(*map(int, _CHOSEN.split(":"))) if _CHOSEN else [25, 31, 70, 88]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_sweep_survives_kills_and_pays_for_each_reply_once(seed, tmp_path):
    print(drawn := draw(seed))
    unbroken, other, out = tmp_path / "unbroken", tmp_path / "other", tmp_path / "out"
    with FakeProvider() as fake:
        starts, options = Starts(drawn, fake), {}
        events = starts.finish(unbroken)
        if drawn.reuse:
            starts.kill(other, events, limit=drawn.rows - 2)
            options |= {"reuse": other} if lines(other) else {}
        other_batches = len(fake.batches.created)
        for batch in fake.batches.created:  # or the fake would answer an open one later
            if batch.state is None:
                batch.end("cancelled")
        if drawn.history:
            starts.finish(out, limit=2)
            first_version = findings(out)
        if drawn.budget:
            options["budget_usd"] = spent(out) + spent(unbroken) / 2
        for _ in range(3):
            starts.kill(out, events // 2, **options)
        if drawn.budget:
            starts.finish(out, **options)
            assert spent(out) <= options["budget_usd"] + 1e-9
            options["budget_usd"] = 1000
        starts.finish(out, **options)

        assert findings(out) == findings(unbroken)
        run = evaluator.load(out)
        assert run.complete or drawn.bad_row
        assert run.version == 1 + drawn.history
        if drawn.history:
            assert findings(f"{out}@previous") == first_version
        logged = lines(out) + lines(out, "scores")
        assert repeated(line["key"] for line in logged) == []
        batches = fake.batches.created[other_batches:]
        assert repeated(key for batch in batches for key in batch.requests) == []

        assert starts.finish(out, **options) == 0
        assert lines(out) + lines(out, "scores") == logged


class Starts:
    """Starts one drawn sweep again and again, and checks that none pays for a stored reply."""

    def __init__(self, drawn, fake):
        self._fake, self._chance = fake, random.Random(drawn.seed)
        self._script, self._sweep = Script(drawn), sweep_of(drawn, fake)
        self._batch, self._process = drawn.batch, None
        # An event is a request, or the moment before or after a step of a batch.
        self._events, self._last_event = 0, None
        fake.script = lambda request: self._event() or self._script(request)
        fake.batches.before = fake.batches.after = lambda step: self._event()

    def finish(self, out, **options):
        """Run to the end, and return the number of events."""
        assert self._start(out, options) == 0
        return self._events

    def kill(self, out, events, **options):
        """Kill a start at one of its first `events`, or as it changes a file. It may end before."""
        if self._chance.random() < 0.6:
            code = self._start(out, options, last_event=self._chance.randint(1, events))
        else:
            code = self._start(out, options, last_change=self._chance.randint(1, 40))
        assert code in (-signal.SIGKILL, 0)

    def _start(self, out, options, last_event=None, last_change=None):
        had = stored(out) | (stored(options["reuse"]) if "reuse" in options else Counter())
        paid, needed = self._script.paid, self._script.needed
        paid.clear()
        self._events, self._last_event = 0, last_event
        options = {"out": out, "batch": self._batch} | options
        self._process = child(self._sweep, options, last_change)
        self._process.start()
        self._process.join(300)
        code = self._process.exitcode
        self._process.kill()
        wait_until(lambda: not self._fake.active)
        assert [tag for tag in paid if had[tag] + paid[tag] > needed[tag]] == []
        return code

    def _event(self):
        self._events += 1
        if self._events == self._last_event:
            self._process.kill()


def lines(folder, log="log"):
    texts = [path.read_bytes() for path in sorted(folder.glob(f"{log}/*.jsonl"))]
    return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]


def stored(folder):
    """Count a folder's replies by their tags."""
    return Counter(tag_of(line) for line in lines(folder) if "reply" in line)


def spent(folder):
    return sum(line.get("cost_usd") or 0 for line in lines(folder))


def repeated(values):
    return [value for value, times in Counter(values).items() if times > 1]


def findings(address):
    """A run's rows and figures, without what depends on time, the folder or who paid."""

    def steady(value):
        if isinstance(value, dict):
            varying = ("latency", "time", "path", "reused_from")
            return {name: steady(each) for name, each in value.items() if name not in varying}
        return [steady(each) for each in value] if isinstance(value, list) else value

    run = evaluator.load(address)
    report = run.report()
    return steady([run.complete, list(run.rows()), list(report.results), list(report.comparisons)])
