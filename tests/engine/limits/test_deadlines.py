"""When a call times out; mostly on a clock that jumps."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from evaluator.engine.backends.deadlines import Deadlines
from evaluator.engine.backends.http import HttpSender
from evaluator.fake import FakeProvider
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.settings import ProviderSettings
from tests.engine.limits.virtual import now, run_virtually, suspend
from tests.providers.helpers import user

NEVER = 1e6


def timeouts(calls, *, queues):
    """Make each (sent, replied) call with a timeout of 10 s, and say which timed out when."""
    ended = {}

    async def call(deadlines, number, sent, replied):
        await asyncio.sleep(sent)
        deadline = deadlines.start()
        try:
            async with deadline:
                await asyncio.sleep(replied - sent)
        except TimeoutError:
            ended[number] = now()
        deadlines.end(deadline, replied=number not in ended)

    async def main():
        deadlines = Deadlines(10, queues=queues)
        await asyncio.gather(*(call(deadlines, n, *each) for n, each in enumerate(calls)))

    run_virtually(main())
    return pytest.approx(ended, abs=0.01)


def test_calls_that_wait_in_line_time_out_only_where_the_server_is_not_known_to_queue():
    line = [(0, 3 * (n + 1)) for n in range(300)]
    assert timeouts(line, queues=True) == {}
    assert timeouts(line, queues=False) == dict.fromkeys(range(3, 300), 10)


def test_calls_that_are_sent_together_may_be_served_in_any_order():
    assert timeouts([(n / 500, 3 * (100 - n)) for n in range(100)], queues=True) == {}


def test_a_call_that_hangs_times_out_although_later_ones_get_replies():
    calls = [(0, 4), (1, NEVER), *((n, n + 1) for n in range(2, 100))]
    assert timeouts(calls, queues=True) == {1: 14}


def test_a_line_that_stops_moving_times_out():
    calls = [(0, 8), (1, 16), (2, NEVER), (3, NEVER), (20, NEVER)]
    assert timeouts(calls, queues=True) == {2: 26, 3: 26, 4: 30}


def test_a_reply_that_arrived_while_the_process_slept_is_still_read():
    async def main():
        async with Deadlines(10, queues=False).start():
            suspend(1000)
            return await asyncio.sleep(0.1, "read")

    assert run_virtually(main()) == "read"


@pytest.mark.slow
async def test_a_real_queue_that_outlasts_the_timeout_loses_no_call():
    with FakeProvider(lambda _: "yes", latency=0.1, parallel=1) as fake:
        endpoint = resolve_endpoint("lab", ProviderSettings(base_url=fake.url(), timeout=2), {})
        wire = make_wire(endpoint, "m", {})
        async with AsyncExitStack() as resources:
            sender = HttpSender(endpoint, resources)
            attempts = await asyncio.gather(*(sender.send(wire, user("hi")) for _ in range(30)))
    assert [outcome.text for outcome, _ in attempts] == ["yes"] * 30
