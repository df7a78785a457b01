"""Real lanes against a modelled provider, on a clock that jumps, so that hours take moments."""

import asyncio
import random
import selectors
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import anyio

from evaluator.core.calls import Cause, Failure, Reply, Usage
from evaluator.core.messages import request_bytes
from evaluator.core.request import ModelConfig, Request
from evaluator.engine import lane
from evaluator.engine.advice import advice
from evaluator.engine.backends import base
from evaluator.engine.backends.deadlines import Deadlines
from evaluator.engine.budget import Budget
from evaluator.engine.context import RunContext
from evaluator.engine.limits.admission import SharedQuota
from evaluator.fake import quota
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.lane_limits import LaneLimits
from evaluator.providers.limits import Limits
from evaluator.providers.settings import ProviderSettings
from evaluator.store.status import LaneStatus

TRIP = 0.002  # seconds, one way, and as much again of jitter
WORK, LAG = 0.001, 0.1  # seconds


class _Jumping(selectors.SelectSelector):
    time = 0.0

    def select(self, timeout=None):
        self.time += timeout + 1e-7
        return []


def now():
    return asyncio.get_running_loop().time()


def suspend(seconds):
    """As when a laptop sleeps: time passes and nothing runs."""
    asyncio.get_running_loop()._selector.time += seconds


def run_virtually(coroutine):
    selector = _Jumping()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.time
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


class Provider:
    """Enforces the fake's quotas. `script(row)` may give a failure, or the seconds of a reply.

    On a `busy` machine each call takes its turn on a processor, and a 429 is up to `LAG` late.
    """

    def __init__(
        self, script=None, *, latency=0.2, output=0, parallel=None, busy=False, seed=0, **limits
    ):
        self._is_busy, self._free_at = busy, 0
        self.script, self.latency, self.output = script, latency, output
        self.chance = random.Random(seed)
        self.set_quota(**limits)
        self._slots = asyncio.Semaphore(parallel) if parallel else nullcontext()
        self._epoch = self.chance.uniform(0, 60)  # where the fixed windows start
        self.first_window_ends = 60 - self._epoch
        self.accepted, self.refused, self.answered = [], [], []  # times, and the first with more
        self.active = self.peak = 0

    def set_quota(self, **limits):
        self.quota = quota.Quota(**limits)
        self._gate = quota.QuotaEnforcer(self.quota)

    def count(self, start, end, *, tokens=False, model=None):
        chosen = [n for t, n, m in self.accepted if start <= t < end and model in (None, m)]
        return sum(chosen) if tokens else len(chosen)

    async def send(self, wire, messages):
        deadline, outcome = wire.deadlines.start(), None
        try:
            async with deadline:
                self._free_at = max(self._free_at, now()) + WORK * self._is_busy
                await asyncio.sleep(self._free_at - now() + TRIP * (1 + self.chance.random()))
                outcome, headers = await self._serve(wire, messages[0])
                return outcome, headers
        except TimeoutError:
            return Failure(Cause.TIMEOUT, "too slow"), None
        finally:
            wire.deadlines.end(deadline, replied=isinstance(outcome, Reply))

    async def _serve(self, wire, message):
        rules, prompt = self.quota, len(message["content"]) // 4
        headers = Limits(rules.rpm, rules.tpm) if rules.limit_headers else None
        headers = headers if rules.rpm or rules.tpm else None
        if refusal := self._gate.admit(prompt, wire.max_output, now() + self._epoch):
            self.refused.append(now())
            if self._is_busy:
                await asyncio.sleep(LAG * self.chance.uniform(0.5, 1))
            return Failure(Cause.RATE_LIMIT, "slow down", 429, refusal.retry_after), headers
        result = self.script(message["row"]) if self.script else None
        if isinstance(result, Failure):
            return result, headers
        output = self.output() if callable(self.output) else self.output
        self.accepted.append((now(), prompt + output, wire.model))
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            async with self._slots:
                await asyncio.sleep(result or self.latency)
        finally:
            self.active -= 1
        self._gate.count_output(output, now() + self._epoch)
        self.answered.append(now())
        return Reply("", usage=Usage(prompt, output)), headers


class Backend(base.Backend):
    is_paid = True

    def __init__(self, name, endpoint, provider, cap):
        self.name, self.limits, self._provider = name, LaneLimits.of(endpoint, name), provider
        deadlines = Deadlines(endpoint.settings.timeout, queues=endpoint.may_queue)
        self._wire = SimpleNamespace(model=name, max_output=cap, deadlines=deadlines)
        self._model = SimpleNamespace(name=name, own_name=name, endpoint=endpoint)

    async def open(self, resources, tasks):
        pass

    async def send(self, request):
        return await self._provider.send(self._wire, request.input)

    def size(self, request):
        return request_bytes(request.input), self._wire.max_output

    def advice(self, failure, request):
        return advice(failure, self._model)


class Trial(RunContext):
    """Stands in for a run's schedule and recorder, and keeps what the lanes tell them."""

    def __init__(self, names, rows, tokens):
        self.lanes = {name: LaneStatus(name, rows) for name in names}
        self.schedule = self.recorder = self
        self.budget, self.parked = Budget(None, 0, 0), set()
        self.replies = Counter()
        self.events, self.failures, self.replied = [], {}, {}
        self.seconds = None  # until all lanes had finished or parked
        self._rows, self._tokens = {name: iter(range(rows)) for name in names}, tokens
        self._configs = {name: ModelConfig(name, None, {}) for name in names}
        self._ended = asyncio.Event()

    async def take(self, lane):
        row = next(self._rows[lane], None)
        if row is None:
            await asyncio.Future()
        message = {"role": "user", "content": "word" * self._tokens(row), "row": row}
        return Request(row, self._configs[lane], [message].copy, {"item": row})

    def record(self, request, outcome, backend, latency, bound):
        status = self.lanes[backend.name]
        if isinstance(outcome, Reply):
            status.new += 1
            self.replied[request.key] = now()
        else:
            status.failed += 1
            self.failures[request.key] = outcome
        return 0

    def done(self, request):
        if not any(lane.left for lane in self.lanes.values()):
            self._ended.set()
        return 0

    def close(self, lane):
        self._ended.set()

    def is_new(self, request):
        return True

    def event(self, kind, **fields):
        self.events.append({"time": now(), "event": kind, **fields})

    def kinds(self, *wanted):
        return [event["event"] for event in self.events if event["event"] in wanted]


def simulate(
    provider, *, seconds=86_400, rows=10**9, names=("m",), tokens=lambda row: 50, cap=None,
    preset="lab", meanwhile=None, **settings,
):  # fmt: skip
    """Run lanes until their rows are done, one parks or `seconds` have passed."""
    settings = ProviderSettings.model_validate({"base_url": "http://127.0.0.1/v1"} | settings)
    endpoint = resolve_endpoint(preset, settings, {})
    trial = Trial(names, rows, tokens)

    async def main():
        shared = lane.ServerLanes(SharedQuota(settings) if len(names) > 1 else None, [])
        async with anyio.create_task_group() as tasks:
            if meanwhile:
                tasks.start_soon(meanwhile)
            for name in names:
                backend = Backend(name, endpoint, provider, cap)
                await lane.Lane(backend, trial, shared, backend.limits.ceiling).start(None, tasks)
            asyncio.get_running_loop().call_later(seconds, trial._ended.set)
            await trial._ended.wait()
            trial.seconds = now()
            tasks.cancel_scope.cancel()

    with mock.patch("evaluator.engine.lane.monotonic", now), mock.patch(
        "evaluator.engine.lane.random", random.Random(0)
    ):  # fmt: skip
        run_virtually(main())
    return trial
