import asyncio

import pytest

from evaluator.engine.limits.rate_limiter import RateLimiter
from tests.engine.limits.virtual import now, run_virtually


def times_of(amounts, per_second, before_each=None):
    async def main():
        limiter, times = RateLimiter(per_second), []
        for number, amount in enumerate(amounts):
            if before_each:
                await before_each(limiter, number)
            await limiter.take(amount)
            times.append(now())
        return times

    return run_virtually(main())


def test_each_taker_goes_once_the_one_before_is_paid_for():
    assert times_of([5, 500, 1, 1], 10) == pytest.approx([0, 0.5, 50.5, 50.6], abs=0.01)


def test_lost_time_is_made_up_for_but_no_second_holds_more_than_the_rate():
    async def stall(limiter, number):
        await asyncio.sleep(0.08 if number % 50 == 25 else 0)

    times = times_of([1] * 1000, 98.5, stall)
    assert times[-1] < 1000 / 97
    assert min(later - earlier for earlier, later in zip(times, times[100:], strict=False)) > 1


@pytest.mark.parametrize(("difference", "seconds"), [(200, 12), (-200, 8)])
def test_a_settlement_is_paid_or_refunded_without_a_burst(difference, seconds):
    async def settle(limiter, number):
        limiter.settle(difference if number == 1 else 0)

    times = times_of([10] * 101, 100, settle)
    assert times[-1] == pytest.approx(seconds, abs=0.02)
    assert times[10] > 0.7
