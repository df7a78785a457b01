"""Quotas in whole runs, over real sockets."""

import asyncio

from tests.engine.helpers import until
from tests.lab import right_answer

JUDGE = {"type": "judge", "model": "lab/judge", "prompt": "Is {{ reply }} right?"}


def test_a_judge_shares_its_providers_quota_and_another_provider_is_not_slowed(lab):
    async def script(request):
        await until(lambda: other.answered == 3)
        await asyncio.sleep(0.01)  # for another call to overlap this one, if it may
        return '{"verdict": "yes"}' if request.model == "judge" else right_answer(request)

    lab.script, other = script, lab.provider("other")
    task = {"scorers": {"judged": JUDGE | {"labels": {"yes": 1, "no": 0}}}}
    lab.sweep(3, task=task, lab={"concurrency": 1, "timeout": 60}, models=["lab/m", "other/m"])
    assert lab.run().complete
    assert (lab.fake.calls, lab.fake.peak) == (6, 1)  # the same reply is judged once


def test_hundreds_of_calls_are_in_flight_at_once_and_none_times_out_in_line(lab):
    full = asyncio.Event()

    async def script(request):
        if lab.fake.active == 300:
            full.set()
        await full.wait()
        return right_answer(request)

    lab.script = script
    lab.sweep(400, lab={"concurrency": 300, "max_retries": 0, "timeout": 60})
    assert lab.run().complete
    assert (lab.fake.peak, lab.fake.calls) == (300, 400)
