import pytest

from evaluator.core.errors import InputError
from evaluator.fake.quota import Quota, QuotaEnforcer

every_way = pytest.mark.parametrize("enforce", ["bucket", "sliding", "fixed"])


def admitted(enforcer, times, tokens=0):
    return [now for now in times if enforcer.admit(tokens, None, now) is None]


@every_way
@pytest.mark.parametrize(("rpm", "window"), [(30, 1), (90, 1), (600, 1), (600, 60)])
def test_a_greedy_client_gets_the_quota_and_one_burst_at_most(enforce, rpm, window):
    enforcer = QuotaEnforcer(Quota(rpm=rpm, enforce=enforce, window=window))
    taken = len(admitted(enforcer, (tick / 50 for tick in range(6000))))
    assert 2 * rpm * 0.97 <= taken <= 2 * rpm + rpm * window / 60 + 1


@every_way
def test_an_evenly_paced_client_is_never_refused(enforce):
    times = [1000.01 + tick * 0.201 for tick in range(1000)]
    assert admitted(QuotaEnforcer(Quota(rpm=300, enforce=enforce)), times) == times


@pytest.mark.parametrize(("enforce", "wait"), [("bucket", 30), ("sliding", 60), ("fixed", 10)])
def test_the_stated_wait_is_exactly_enough(enforce, wait):
    enforcer = QuotaEnforcer(Quota(rpm=2, enforce=enforce, window=60))
    assert admitted(enforcer, [50, 50]) == [50, 50]
    assert enforcer.admit(0, None, 50).retry_after == pytest.approx(wait)
    assert admitted(enforcer, [49.9 + wait, 50 + wait]) == [50 + wait]


def test_a_bucket_holds_the_chosen_burst():
    assert len(admitted(QuotaEnforcer(Quota(rpm=60, burst=7)), [0] * 20)) == 7


@every_way
def test_a_large_request_passes_a_short_window_alone(enforce):
    enforcer = QuotaEnforcer(Quota(tpm=600, enforce=enforce))
    assert admitted(enforcer, [0, 0.5], tokens=300) == [0]


@pytest.mark.parametrize(("counted", "left"), [("used", 970), ("reserved", 890), ("input", 990)])
def test_tokens_are_counted_as_the_provider_would(counted, left):
    enforcer = QuotaEnforcer(Quota(tpm=1000, tokens_counted=counted))
    enforcer.admit(10, 100, now=0)
    enforcer.count_output(20, now=0)
    assert enforcer.statuses(now=0)["tokens"].left == left


@pytest.mark.parametrize("options", [{"rpm": 0}, {"window": -1}, {"enforce": "slide"}])
def test_a_quota_that_makes_no_sense_is_refused(options):
    with pytest.raises(InputError):
        Quota(**options)
