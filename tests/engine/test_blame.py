"""A failure is its row's while other rows get replies, and the provider's when all rows fail."""

import itertools
import re

import pytest

from evaluator.fake import Fault
from tests.engine.helpers import in_background, lane
from tests.lab import number_in, right_answer, wait_until

pytestmark = pytest.mark.usefixtures("short_waits")

BAD_ROW = {
    "a firewall": Fault.html(403),
    "a prompt that leaves no room": Fault(400, "max_tokens must be at least 1, got -186"),
    "a missing page": Fault(404, "not found"),
    "a server's crash": Fault(500, "oops"),
}


def statuses(run):
    return [row["scores"]["accuracy"]["status"] for row in run.rows()]


@pytest.mark.parametrize("fault", BAD_ROW.values(), ids=BAD_ROW)
@pytest.mark.parametrize("position", [0, 2, 4])
def test_a_bad_row_with_many_repeats_fails_alone_wherever_it_comes(lab, fault, position):
    seen = {}

    def script(request):
        is_bad = seen.setdefault(number_in(request), len(seen)) == position
        return fault if is_bad else right_answer(request)

    lab.script = script
    lab.sweep(5, repeats=16, lab={"concurrency": 8, "max_retries": 1})
    for _ in range(2):
        run = lab.run()
        assert statuses(run).count("scored") == 4 * 16
        assert lane(lab).state == "done"
    assert "pause" not in (lab.out / "events.jsonl").read_text()


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_stray_refusal_after_many_replies_is_asked_again(lab, status):
    calls = itertools.count()
    lab.script = lambda request: Fault(status) if next(calls) == 30 else right_answer(request)
    lab.sweep(60, lab={"concurrency": 8})
    assert lab.run().complete
    assert lab.fake.calls == 61


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("good", [0, 50])
def test_when_all_rows_are_refused_in_different_words_none_fails_permanently(lab, good, batch):
    calls = itertools.count()

    def script(request):
        number = next(calls)
        return right_answer(request) if number < good else Fault(400, f"bad (request {number})")

    lab.script = script
    lab.sweep(150, lab={"concurrency": 8, "batch_size": 50})
    assert not lab.run(batch=batch).complete
    assert lane(lab).state == "parked"
    assert batch or lab.fake.calls <= good + 48
    lab.script = right_answer
    assert lab.run(batch=batch).complete


def test_a_reply_that_overtook_a_refusal_does_not_make_it_permanent(lab):
    calls = itertools.count()
    lab.script = lambda request: right_answer(request) if 0 < next(calls) < 4 else Fault(400)
    lab.sweep(150, lab={"concurrency": 4})
    lab.run()
    assert lane(lab).state == "parked"
    lab.script = right_answer
    assert statuses(lab.run()) == ["scored"] * 150


@pytest.mark.parametrize("batch", [False, True])
def test_many_bad_rows_among_good_ones_all_fail_and_park_nothing(lab, batch):
    lab.script = lambda request: Fault(400) if number_in(request) % 2 else right_answer(request)
    lab.sweep(200, lab={"concurrency": 16})
    assert statuses(lab.run(batch=batch)) == ["scored", "failed"] * 100
    assert lane(lab).state == "done"
    assert lab.new_calls(batch=batch) == 0


def test_a_row_that_the_credit_does_not_cover_is_asked_again_by_the_next_run(lab):
    lab.script = lambda request: Fault(402) if number_in(request) == 7 else right_answer(request)
    lab.sweep(100, lab={"concurrency": 1})
    assert statuses(lab.run()).count("scored") == 99
    lab.script = right_answer
    assert lab.new_calls() == 1


def test_a_wrong_key_costs_a_few_calls_and_no_row(lab):
    lab.script = lambda request: Fault(401)
    lab.sweep(500)
    assert lab.new_calls() <= 8
    assert lab.log() == []


def test_a_wait_of_hours_says_until_when(lab, caplog):
    lab.script = lambda request: Fault(429, "slow down", retry_after=3 * 3600)
    lab.sweep(20)
    assert not lab.run().complete
    assert re.search(r"asks to wait 3 h 00 min, until \w+ \d\d:\d\d", caplog.text)
    assert "Check the server" not in caplog.text

    lab.sweep(lab={"outage_wait": 4 * 3600})
    in_background(lab)
    wait_until(lambda: lane(lab).state == "paused")
    assert re.match(r"asked to wait 3 h 00 min, until \w+ \d\d:\d\d", lane(lab).reason)
