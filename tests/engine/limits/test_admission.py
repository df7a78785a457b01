"""A lane fills its quota and stays within it. These run on a virtual clock."""

import asyncio
import random

import pytest

from evaluator.core.calls import Cause, Failure
from tests.engine.limits.virtual import Provider, simulate

slow = pytest.mark.slow
every_limiter = pytest.mark.parametrize(
    ("enforce", "window"),
    [
        ("bucket", 1),
        ("sliding", 60),
        *(
            pytest.param(*each, marks=slow)
            for each in [("bucket", 60), ("sliding", 1), ("fixed", 1), ("fixed", 60)]
        ),
    ],
)


def share(provider, per_minute, start, end, **options):
    return provider.count(start, end, **options) / (per_minute / 60 * (end - start))


def refused_share(provider):
    return len(provider.refused) / (len(provider.refused) + len(provider.accepted))


@every_limiter
@pytest.mark.parametrize("is_configured", [True, False])
def test_a_limit_that_is_told_or_in_headers_is_filled_without_a_429(enforce, window, is_configured):
    provider = Provider(rpm=300, enforce=enforce, window=window, limit_headers=not is_configured)
    simulate(provider, seconds=70, **{"rpm": 300} if is_configured else {})
    assert share(provider, 300, 0, 70) >= 0.97
    assert not provider.refused


@every_limiter
@pytest.mark.parametrize("retry_after", [True, False])
def test_a_limit_is_found_from_429s_alone(enforce, window, retry_after):
    provider = Provider(
        rpm=300, enforce=enforce, window=window, limit_headers=False, retry_after=retry_after
    )
    end = 4 * window + 60
    trial = simulate(provider, seconds=end)
    assert share(provider, 300, window, end) >= 0.85
    assert refused_share(provider) < 0.05
    assert not trial.failures


@slow
@pytest.mark.parametrize("enforce", ["bucket", "sliding", "fixed"])
@pytest.mark.parametrize("retry_after", [True, False])
def test_a_quota_by_the_minute_is_found_although_its_429s_come_late(enforce, retry_after):
    limits = {"enforce": enforce, "window": 60, "limit_headers": False, "retry_after": retry_after}
    provider = Provider(rpm=300, busy=True, **limits)
    simulate(provider, seconds=180)
    start = provider.first_window_ends if enforce == "fixed" else 60
    assert share(provider, 300, start, start + 120) >= 0.9
    assert refused_share(provider) < 0.05


@slow
@pytest.mark.parametrize("retry_after", [True, False])
def test_a_quota_by_the_minute_is_spread_over_it_once_it_has_run_out(retry_after):
    provider = Provider(
        rpm=1200, enforce="sliding", window=60, limit_headers=False, retry_after=retry_after
    )
    simulate(provider, seconds=240)
    assert share(provider, 1200, 60, 240) >= 0.9
    assert max(provider.count(start, start + 10) for start in range(120, 240, 10)) < 300


def test_there_is_no_opening_burst():
    provider = Provider()
    simulate(provider, seconds=2, rpm=6000)
    assert provider.count(0, 0.1) <= 10
    assert 180 < provider.count(0, 2) <= 200


def test_the_pace_follows_a_limit_that_lifts_and_falls():
    provider = Provider(rpm=300, limit_headers=False)

    async def change():
        for rpm in (1500, 300):
            await asyncio.sleep(70)
            provider.set_quota(rpm=rpm, limit_headers=False)

    trial = simulate(provider, seconds=200, meanwhile=change)
    assert share(provider, 1500, 120, 140) > 0.85
    assert share(provider, 300, 160, 200) > 0.85
    assert sum(at > 160 for at in provider.refused) < 0.07 * 200
    assert max(e["rpm"] or 0 for e in trial.events if e["event"] == "limit") > 1200


@pytest.mark.parametrize("is_configured", [True, False])
def test_tokens_are_settled_by_what_was_used_and_not_by_the_cap(is_configured):
    chance = random.Random(0)
    provider = Provider(
        tpm=60_000,
        window=10,
        limit_headers=not is_configured,
        output=lambda: chance.randint(10, 190),
    )
    simulate(provider, seconds=90, cap=4000, **{"tpm": 60_000} if is_configured else {})
    assert 0.97 <= share(provider, 60_000, 0, 90, tokens=True) <= 1
    assert not provider.refused


def test_the_cap_is_reserved_where_the_provider_counts_it():
    provider = Provider(tpm=60_000, tokens_counted="reserved", output=5)
    simulate(provider, seconds=60, cap=200, preset="openai", tpm=60_000)
    assert 0.97 * 240 <= len(provider.accepted) <= 240
    assert not provider.refused


def test_a_large_request_keeps_its_place_in_line():
    trial = simulate(
        Provider(tpm=60_000, window=60),
        rows=200,
        tokens=lambda row: 20_000 if row == 50 else 100,
        tpm=60_000,
    )
    assert list(trial.replied) == list(range(200))


def test_a_large_request_is_not_failed_for_being_crowded_out_of_an_unknown_quota():
    provider = Provider(tpm=30_000, window=10, limit_headers=False, retry_after=False)
    trial = simulate(provider, rows=700, tokens=lambda row: 4000 if row == 200 else 100)
    assert len(trial.replied) == 700


def test_a_request_above_the_whole_quota_fails_at_once_and_alone():
    provider = Provider()
    trial = simulate(provider, rows=9, tokens=lambda row: 9000 if row == 3 else 10, tpm=6000)
    assert {row: each.cause for row, each in trial.failures.items()} == {3: Cause.TOO_LONG}
    assert len(provider.accepted) == 8
    assert trial.seconds < 20


def test_a_models_own_quota_lies_within_its_providers_and_leaves_it_the_rest():
    provider = Provider(rpm=600)
    simulate(provider, seconds=60, names=("a", "b"), rpm=600, models={"a": {"rpm": 60}})
    assert 57 <= provider.count(0, 60, model="a") <= 60
    assert share(provider, 600, 0, 60) >= 0.97
    assert not provider.refused


def test_a_slow_model_holds_no_shared_place_while_it_waits():
    provider = Provider()
    simulate(provider, seconds=20, names=("a", "b"), concurrency=1, models={"a": {"rpm": 6}})
    assert provider.peak == 1
    assert provider.count(0, 20, model="b") > 90


@pytest.mark.parametrize("limit_headers", [True, False])
def test_two_models_share_a_limit_that_nobody_told_them_of(limit_headers):
    provider = Provider(rpm=600, limit_headers=limit_headers)
    simulate(provider, seconds=120, names=("a", "b"))
    assert share(provider, 600, 1, 120) > 0.85
    assert min(share(provider, 600, 1, 120, model=name) for name in "ab") > 0.05  # not evenly
    assert refused_share(provider) < 0.07


@pytest.mark.parametrize("settings", [{}, {"concurrency": 500}])
@pytest.mark.parametrize(
    ("parallel", "latency", "timeout"), [(1, 0.3, 2), (4, 0.5, 3), (8, 10, 60), (1, 5, 600)]
)
def test_a_server_that_queues_is_kept_busy_without_a_timeout(parallel, latency, timeout, settings):
    provider = Provider(latency=latency, parallel=parallel)
    trial = simulate(provider, rows=300, timeout=timeout, **settings)
    assert trial.seconds < 300 * latency / parallel * 1.05
    assert not trial.lanes["m"].errors


def test_a_server_that_queues_behind_a_hosted_preset_sees_no_timeout():
    provider = Provider(latency=10, parallel=4)
    trial = simulate(provider, rows=200, timeout=60, preset="openai")
    assert provider.peak > 100
    assert not trial.lanes["m"].errors


def test_a_limit_on_concurrency_is_found_from_429s():
    too_many = Failure(Cause.RATE_LIMIT, "too many at once", 429)
    provider = Provider(lambda row: too_many if provider.active >= 50 else None, latency=5)
    trial = simulate(provider, seconds=300)
    assert provider.count(0, 300) > 0.85 * 3000
    assert trial.lanes["m"].errors["rate_limit"].count < 0.05 * 3000


def test_the_queue_of_a_self_hosted_server_stays_short():
    provider = Provider(latency=0.1, parallel=1)
    simulate(provider, rows=600)
    assert provider.peak < 100


def test_the_limit_narrows_when_a_server_slows_down():
    provider = Provider(latency=0.2, parallel=4)

    async def slow_down():
        await asyncio.sleep(10)
        provider.latency = 1.5

    trial = simulate(provider, seconds=200, timeout=10, meanwhile=slow_down)
    assert not [event for event in trial.events if event["time"] > 100]
    assert sum(at > 100 for at in provider.answered) > 0.95 * 100 * 4 / 1.5


@pytest.mark.parametrize(
    ("settings", "most"), [({"concurrency": 240}, 1.06), ({"preset": "openai"}, 1.25), ({}, 1.9)]
)
def test_a_lane_widens_without_waiting_for_slow_replies(settings, most):
    provider = Provider(latency=20)
    trial = simulate(provider, rows=240, **settings)
    assert provider.count(0, 0.5) == 4
    assert trial.seconds < 20 * most


@pytest.mark.parametrize("is_configured", [True, False])
def test_a_quota_is_filled_amid_slow_replies_and_stray_failures(is_configured):
    chance = random.Random(0)
    failures = [Failure(Cause.RATE_LIMIT, "busy", 429)] + [Failure(Cause.SERVER, "down", 503)] * 5

    def script(row):
        if chance.random() < 0.02:
            return chance.choice(failures)
        return 20 * chance.lognormvariate(0, 0.6)

    provider = Provider(script, rpm=400, limit_headers=not is_configured, busy=True)
    simulate(provider, seconds=120, preset="deepseek", **{"rpm": 400} if is_configured else {})
    assert share(provider, 400, 0, 120) > 0.95


def test_an_unknown_server_gets_a_bounded_number_of_calls_before_it_replies():
    provider = Provider(latency=100)
    simulate(provider, seconds=99)
    assert provider.peak == 256


def test_errors_do_not_widen_a_lane():
    rows = set()
    provider = Provider(lambda row: rows.add(row) or Failure(Cause.SERVER, "overloaded", 503))
    simulate(provider, seconds=5, concurrency=500)
    assert 4 <= len(rows) < 20


def test_an_error_among_the_first_calls_delays_widening_only_briefly():
    failures = [Failure(Cause.SERVER, "overloaded", 503)]
    provider = Provider(lambda row: failures.pop() if failures else None, latency=20)
    assert simulate(provider, rows=240, concurrency=240).seconds < 22


@every_limiter
@pytest.mark.parametrize("settings", [{}, {"concurrency": 1000}])
def test_headers_that_come_late_or_on_a_429_cost_little(enforce, window, settings):
    provider = Provider(rpm=300, latency=20, enforce=enforce, window=window, busy=True)
    trial = simulate(provider, rows=600, preset="openai", **settings)
    assert trial.seconds < (120 + 20) * 1.06
