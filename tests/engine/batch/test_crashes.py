"""Whenever a run dies, the provider is paid once for each reply."""

import shutil
import signal

import pytest

from evaluator.core.errors import InputError
from evaluator.fake import Fault
from tests.engine.batch.helpers import (
    BATCH_APIS,
    always,
    at,
    journal,
    numbers,
    replies,
    sizes,
    status,
    submit_and_leave,
    sweep,
)
from tests.lab import number_in, right_answer, wait_until


def kill_at(lab, moment, step, visit=1):
    """SIGKILL a run of the command line while the provider holds its request."""
    visits = []

    def kill(reached):
        visits.append(reached)
        if reached != step or visits.count(step) != visit:
            return None
        process.kill()
        process.wait()
        return Fault.reset()

    setattr(lab.fake.batches, moment, kill)
    process = lab.start("run", "sweep.yaml", "--batch")
    wait_until(lambda: process.returncode is not None or process.poll() is not None)
    assert visits.count(step) == visit, process.stderr.read()


def cut_off_at(lab, moment, step):
    """Leave the folder as a kill would while the provider holds a request, but in this process."""
    batches, copy = lab.fake.batches, lab.folder / "copy"

    def cut_off(reached):
        if reached == step and not copy.exists():
            # The status is being replaced meanwhile, and no start needs it.
            shutil.copytree(lab.out, copy, ignore=shutil.ignore_patterns("*status*"))
            batches.before = lambda step: Fault(401)
            return Fault(401)
        return None

    setattr(batches, moment, cut_off)
    lab.run(batch=True)
    batches.before = batches.after = lambda step: None
    shutil.rmtree(lab.out)
    copy.rename(lab.out)


def lose_the_id(lab, rows=5, api="anthropic", *, arrives=True):
    """Leave an intent without an id, as a kill would, but in this process."""
    batches = sweep(lab, rows, api, {"max_retries": 0})
    batches.held, lost = True, []

    def lose(step):
        if step == "create":
            lost.append(step)
        return Fault(500) if lost else None

    setattr(batches, "after" if arrives else "before", lose)
    lab.run(batch=True, wait=False)
    batches.before = batches.after = lambda step: None
    assert [batch["id"] for batch in journal(lab)] == [None]
    return batches


def test_after_a_kill_only_the_errors_and_the_missing_result_are_sent_again(lab):
    lab.script = lambda r: Fault(500) if number_in(r) < 3 and not r.attempt else right_answer(r)
    batches = sweep(lab, 20)
    batches.held = True
    cut_off_at(lab, "before", "get")
    (first,) = batches.created
    lab.run(batch=True, wait=False)
    assert sizes(lab.fake) == [20]

    missing = next(key for key, request in first.requests.items() if number_in(request) == 11)
    batches.edit = lambda lines: [line for line in lines if line["custom_id"] != missing]
    first.end()
    lab.run(batch=True, wait=False)
    assert len(replies(lab)) == 16
    assert [numbers(batch) for batch in batches.created[1:]] == [[0, 1, 2, 11]]

    batches.held, batches.edit = False, list
    lab.run(batch=True)
    assert sizes(lab.fake) == [20, 4]
    assert sorted(int(line["reply"]) for line in replies(lab)) == list(range(20))


@pytest.mark.parametrize(
    ("end_at", "api", "moment", "step"),
    [
        (kill_at, "openai", "after", "create"),
        (cut_off_at, "openai", "after", "upload"),
        (cut_off_at, "openai", "before", "create"),
        (cut_off_at, "openai", "before", "results"),
        (cut_off_at, "anthropic", "before", "create"),
        (cut_off_at, "anthropic", "after", "create"),
        (cut_off_at, "gemini", "after", "create"),
    ],
)
def test_a_kill_at_any_step_pays_once(lab, end_at, api, moment, step):
    sweep(lab, 20, api)
    end_at(lab, moment, step)
    assert [batch["id"] is None for batch in journal(lab)] == [step == "create"] * (
        step != "upload"
    )
    lab.run(batch=True)
    assert sizes(lab.fake) == [20]
    assert len(replies(lab)) == lab.fake.answered == 20


def test_a_kill_amid_the_results_stores_each_once(lab):
    sweep(lab, 20).after = at("results", Fault.cut())
    kill_at(lab, "before", "results", visit=2)
    assert 0 < len(replies(lab)) < 20
    assert lab.new_calls() == 0
    assert len(replies(lab)) == 20


def test_a_crash_after_the_last_result_stores_each_once(lab):
    submit_and_leave(lab).held = False
    shutil.copytree(lab.out / "batches", lab.folder / "copy")
    lab.run(batch=True)
    shutil.copytree(lab.folder / "copy", lab.out / "batches", dirs_exist_ok=True)
    assert lab.new_calls(batch=True) == 0
    assert (len(replies(lab)), journal(lab)) == (20, [])


def test_ctrl_c_leaves_the_batch_running_and_says_how_to_go_on(lab):
    batches = sweep(lab, 5)
    batches.held = True
    process = lab.start("run", "sweep.yaml", "--batch")
    wait_until(lambda: batches.created and (lab.out / "status.json").exists())
    wait_until(lambda: status(lab)["lanes"][0]["reason"] == "1 open batch of 5 calls")
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=60)

    assert (process.returncode, batches.created[0].ending) == (130, None)
    assert "Left with the provider: 1 open batch of 5 calls" in stderr
    assert stderr.endswith("evaluator run sweep.yaml --batch\n")
    stderr = lab.command("run", "sweep.yaml", "--cancel-batches", expect=3).stderr
    assert batches.created[0].state == "cancelled"
    assert stderr.endswith("evaluator run sweep.yaml\n")


@pytest.mark.parametrize("api", BATCH_APIS)
def test_a_lost_batch_is_found_on_a_later_page_among_others_of_its_size(lab, api):
    ours, lab.out = lab.out, lab.folder / "earlier"
    sweep(lab, 5, api)
    lab.run(batch=True)  # the very same calls, but before ours
    lab.out = ours
    batches = lose_the_id(lab, 5, api)
    for other in ("a", "b", "c"):
        lab.run(batch=True, wait=False, out=lab.folder / other, models=[f"lab/{other}"])
    batches.held, batches.page_size = False, 2
    lab.script = lambda request: "new"

    assert lab.new_calls(batch=True) == 0
    assert [line["reply"] for line in replies(lab)] == ["new"] * 5


def test_a_batch_that_only_looks_like_ours_is_neither_cancelled_nor_trusted(lab, caplog):
    batches = lose_the_id(lab, arrives=False)
    lab.run(batch=True, wait=False, out=lab.folder / "other", models=["lab/other"])

    assert lab.new_calls(cancel_batches=True) == lab.new_calls() == 0
    assert batches.created[0].ending is None
    assert "its results will tell" in caplog.text
    batches.held = False
    assert lab.new_calls(batch=True) == 5
    assert {line["model"] for line in replies(lab)} == {"lab/m"}


def test_a_batch_that_is_late_in_the_list_is_not_sent_again(lab):
    batches = lose_the_id(lab, api="openai")
    batches.held, batches.before = False, at("list", Fault.raw(200, '{"data": []}'))
    assert lab.new_calls(batch=True) == 0
    assert len(replies(lab)) == 5


def test_the_list_of_another_account_proves_nothing(lab, caplog):
    sweep(lab, 2, "anthropic")
    lab.run(batch=True)
    batches = lose_the_id(lab, 7)
    batches.before = always("list", Fault.raw(200, '{"data": []}'))
    assert lab.new_calls(batch=True) == 0
    assert "another account" in caplog.text


@pytest.mark.parametrize(("step", "fault"), [("list", Fault(403)), ("get", Fault(404))])
def test_what_cannot_be_found_out_is_put_to_the_user(lab, caplog, step, fault):
    batches = lose_the_id(lab, api="openai")
    batches.before = always(step, fault)
    assert lab.new_calls(batch=True) == lab.new_calls() == 0
    name = journal(lab)[0]["name"]
    assert f"--forget-batch {name}" in caplog.text

    assert lab.new_calls(forget_batches=[name]) == 5
    assert not list((lab.out / "batches").iterdir())


@pytest.mark.parametrize("pattern", ["*.json", "*.calls.jsonl"])
def test_a_damaged_journal_stops_the_run_before_any_call(lab, pattern):
    submit_and_leave(lab, 5)
    name = journal(lab)[0]["name"]
    (path,) = (lab.out / "batches").glob(pattern)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"--forget-batch {name}"):
        lab.run()
    assert lab.fake.calls == 5
    assert lab.new_calls(forget_batches=[name]) == 5


def test_an_open_batch_is_not_looked_for_at_another_address(lab):
    submit_and_leave(lab, 5)
    other = lab.provider("other")
    sweep(lab, 5, settings={"base_url": other.url()})
    with pytest.raises(InputError, match="has an open batch at"):
        lab.run(batch=True)
    assert other.calls == 0
