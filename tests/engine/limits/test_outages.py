"""What a lane does about outages and stray errors. These run on a virtual clock."""

import asyncio
import random

import pytest

from evaluator.core.calls import Cause, Failure
from tests.engine.limits.virtual import Provider, now, simulate, suspend

STRAY_429 = Failure(Cause.RATE_LIMIT, "busy", 429, retry_after=0.1)
OVERLOADED = Failure(Cause.SERVER, "overloaded", 503)
HANG = 10**6


def down(start, end, how=OVERLOADED):
    return lambda row: how if start <= now() < end else None


def sometimes(failure, share):
    chance = random.Random(0)
    return lambda row: failure if chance.random() < share else None


@pytest.mark.parametrize(
    "how", [OVERLOADED, STRAY_429, Failure(Cause.UNREACHABLE, "refused"), HANG], ids=str
)
def test_an_hour_of_outage_is_waited_out_and_fails_no_row(how):
    provider = Provider(down(5, 3605, how))
    trial = simulate(provider, rows=1000, concurrency=16, timeout=30)
    assert len(trial.replied) == 1000
    assert trial.kinds("pause", "resume") == ["pause", "resume"]
    assert sum(each.count for each in trial.lanes["m"].errors.values()) < 420  # a probe in 10 s
    assert trial.seconds < 3605 + 90


@pytest.mark.parametrize(
    ("start", "settings", "patience"), [(5, {}, 7200), (0, {}, 30), (5, {"outage_wait": 100}, 100)]
)
def test_the_wait_is_bounded_and_leaves_the_rows_pending(start, settings, patience):
    trial = simulate(Provider(down(start, HANG)), rows=5000, concurrency=16, **settings)
    lane = trial.lanes["m"]
    assert (lane.state, lane.failed) == ("parked", 0)
    assert "outage_wait" in lane.reason
    assert patience <= trial.seconds - start < patience + 5


def test_a_sleep_is_no_part_of_the_wait():
    async def close_the_lid():
        await asyncio.sleep(20)
        suspend(10_000)

    trial = simulate(Provider(down(5, 10_060)), rows=1000, concurrency=16, meanwhile=close_the_lid)
    assert len(trial.replied) == 1000


def test_a_long_retry_after_holds_the_whole_lane():
    provider = Provider(down(5, 6, OVERLOADED._replace(retry_after=300)))
    trial = simulate(provider, rows=500, concurrency=16)
    assert provider.count(6, 305) == 0
    assert len(trial.replied) == 500


def test_a_retry_after_beyond_all_patience_parks_the_lane_at_once():
    trial = simulate(Provider(down(0, HANG, STRAY_429._replace(retry_after=86_400))), rows=100)
    assert (trial.lanes["m"].state, trial.failures) == ("parked", {})
    assert trial.seconds < 1


def test_quick_errors_among_slow_replies_are_no_outage():
    trial = simulate(Provider(sometimes(OVERLOADED, 0.1), latency=5), rows=2000, concurrency=500)
    assert not trial.kinds("pause")
    assert len(trial.replied) == 2000


@pytest.mark.parametrize("how", [OVERLOADED, STRAY_429, HANG], ids=str)
def test_rows_that_always_fail_run_out_of_retries_and_stop_no_other(how):
    provider = Provider(lambda row: how if row % 20 == 19 else None)
    trial = simulate(provider, rows=200, concurrency=16, timeout=5)
    assert sorted(trial.failures) == list(range(19, 200, 20))
    assert len(trial.replied) == 190


@pytest.mark.parametrize(
    "share", [0.1, *(pytest.param(n, marks=pytest.mark.slow) for n in (0.01, 0.3))]
)
def test_random_429s_do_not_slow_a_lane_for_long(share):
    provider = Provider(sometimes(STRAY_429, share), latency=1)
    simulate(provider, seconds=120, concurrency=20)
    assert provider.count(0, 120) > 0.7 * 20 * 120


def test_a_real_limit_is_kept_amid_random_429s():
    provider = Provider(sometimes(STRAY_429, 0.05), rpm=600, limit_headers=False)
    simulate(provider, seconds=180)
    assert provider.count(0, 180) > 0.6 * 1800
    assert len(provider.refused) < 0.1 * 1800
