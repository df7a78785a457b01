"""Quotas in whole runs, over real sockets."""

import asyncio

from tests.lab import right_answer

JUDGE = {"type": "judge", "model": "lab/judge", "prompt": "Is {{ reply }} right?"}


def test_a_judge_shares_its_providers_quota_and_another_provider_is_not_slowed(lab):
    lab.script = lambda r: '{"verdict": "yes"}' if r.model == "judge" else right_answer(r)
    lab.fake.set_quota(rpm=120, limit_headers=False)
    other = lab.provider("other")
    task = {"scorers": {"judged": JUDGE | {"labels": {"yes": 1, "no": 0}}}}
    lab.sweep(3, task=task, lab={"rpm": 120}, models=["lab/m", "other/m"])
    assert lab.run().complete
    assert (lab.fake.calls, lab.fake.refused) == (6, 0)  # the same reply is judged once
    assert other.requests[-1].time < lab.fake.requests[-1].time


def test_hundreds_of_calls_are_in_flight_at_once_and_none_times_out_in_line(lab):
    async def script(request):
        for _ in range(100 if lab.fake.calls > 200 else 1):  # a busy machine is slow to send them
            await asyncio.sleep(0.1)
            if lab.fake.peak >= 450:
                break
        return right_answer(request)

    lab.script = script
    lab.sweep(1000, lab={"concurrency": 500, "max_retries": 0})
    assert lab.run().complete
    assert 450 <= lab.fake.peak <= 500
    assert lab.fake.calls == 1000
