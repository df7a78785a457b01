"""Whole runs through the batch APIs, when nothing crashes."""

import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.fake import Answer, Fault
from evaluator.providers.batches import BATCH_APIS as FORMATS
from tests.engine.batch.helpers import (
    APIS,
    BATCH_APIS,
    PRICED,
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
from tests.lab import number_in, right_answer


@pytest.mark.parametrize("api", APIS)
def test_a_batch_fills_the_log_that_a_live_run_would(lab, api):
    sweep(lab, 12, api, {"stream": True})
    lab.run(batch=True)
    batched = {line["key"]: (line["item"], line["reply"]) for line in replies(lab)}

    assert sizes(lab.fake) == [12]
    assert not list((lab.out / "batches").iterdir())
    assert status(lab)["completion"] == 0
    assert lab.new_calls() == 0
    lab.out = lab.folder / "live"
    lab.run()
    assert {line["key"]: (line["item"], line["reply"]) for line in replies(lab)} == batched


def test_a_batch_holds_only_what_a_live_trial_left(lab):
    sweep(lab, 20)
    lab.run(limit=5)
    lab.run(batch=True)
    assert sizes(lab.fake) == [15]
    assert len(replies(lab)) == 20


def test_batches_cost_half_in_the_plan_and_in_the_log(lab):
    lab.script = lambda request: Answer("0", output_tokens=100)
    sweep(lab, 10, **PRICED)
    plans = [evaluator.plan("sweep.yaml", batch=batch).to_json() for batch in (False, True)]
    assert [plan["cost_usd"][1] for plan in plans] == pytest.approx([2, 1])
    assert lab.fake.calls == 0

    lab.run(batch=True)
    assert {line["cost_basis"] for line in replies(lab)} == {"batch"}
    assert status(lab)["spent_usd"] == pytest.approx(1)
    lab.run()
    assert status(lab)["spent_usd"] == pytest.approx(1)


@pytest.mark.parametrize("api", BATCH_APIS)
def test_batches_are_split_by_count_and_by_bytes(lab, api, monkeypatch):
    monkeypatch.setattr(FORMATS[api], "max_calls", 4)
    monkeypatch.setattr(FORMATS[api], "max_bytes", 10_000)
    pads = [0] * 10 + [4_000] * 5 + [10_001]
    rows = [{"n": n, "pad": "x" * size} for n, size in enumerate(pads)]
    batches = sweep(lab, rows, api, task={"prompts": {"plain": "Say {{ n }} {{ pad }}"}})
    lab.run(batch=True)

    assert max(sizes(lab.fake)) == 4
    assert all(sum(n >= 10 for n in numbers(batch)) <= 2 for batch in batches.created)
    assert len(replies(lab)) == lab.fake.calls == 15
    assert [line["error"]["cause"] for line in lab.log() if "error" in line] == ["too_long"]


@pytest.mark.parametrize("api", BATCH_APIS)
def test_repeated_unknown_and_garbled_results_are_ignored(lab, api):
    field = "key" if api == "gemini" else "custom_id"
    batches = sweep(lab, 6, api)
    batches.edit = lambda lines: [{**lines[0], field: "f" * 32}, *lines, {"odd": 1}, [], *lines]
    lab.run(batch=True)
    assert len(replies(lab)) == len(lab.log()) == lab.fake.calls == 6


@pytest.mark.parametrize("api", BATCH_APIS)
def test_an_expired_batch_keeps_its_replies_and_the_rest_go_again(lab, api):
    batches = submit_and_leave(lab, 10, api)
    batches.created[0].end("expired", answered=7)
    batches.held = False
    lab.run(batch=True)
    assert sizes(lab.fake) == [10, 3]
    assert len(replies(lab)) == lab.fake.answered == 10


@pytest.mark.parametrize("api", BATCH_APIS)
def test_a_rejected_call_fails_permanently_and_a_flaky_one_runs_out_of_retries(lab, api):
    faults = {3: Fault(400, "Bad row."), 4: Fault(500)}
    lab.script = lambda request: faults.get(number_in(request)) or right_answer(request)
    sweep(lab, 6, api, {"max_retries": 2})
    lab.run(batch=True)

    assert sizes(lab.fake) == [6, 1, 1]
    errors = [line["error"] for line in lab.log() if "error" in line]
    assert [(e["cause"], e["final"]) for e in errors] == [("rejected", True), ("server", False)]


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        (Fault(400, "Unsupported value: 'temperature'.", param="temperature"), "temperature: null"),
        (Fault(400, "No."), "Different rows were refused"),
    ],
)
def test_a_fault_that_is_no_rows_parks_the_model_and_fails_no_row(lab, fault, advice):
    lab.script = lambda request: fault
    sweep(lab, 10, params={"temperature": 0})
    lab.run(batch=True)
    (lane,) = status(lab)["lanes"]
    assert (lane["state"], sizes(lab.fake), journal(lab)) == ("parked", [10], [])
    assert not any(line["error"]["final"] for line in lab.log())
    assert advice in lane["reason"]


@pytest.mark.parametrize("api", ["openai", "gemini"])
def test_a_failed_batch_parks_the_model_with_the_providers_reason(lab, api):
    batches = submit_and_leave(lab, 5, api)
    batches.created[0].end("failed", error=Fault(400, "This model has no batches."))
    lab.run(batch=True)
    assert "This model has no batches" in status(lab)["lanes"][0]["reason"]
    assert (sizes(lab.fake), lab.log(), journal(lab)) == ([5], [], [])


@pytest.mark.parametrize("api", BATCH_APIS)
def test_a_batch_too_large_for_the_queue_goes_in_parts(lab, api):
    sweep(lab, 20, api).queue_limit = 6
    lab.run(batch=True)
    assert len(replies(lab)) == lab.fake.answered == 20


@pytest.mark.parametrize("api", BATCH_APIS)
def test_a_queue_that_takes_nothing_parks_the_model(lab, api):
    sweep(lab, 4, api).queue_limit = 0
    lab.run(batch=True)
    assert "Enqueued token limit" in status(lab)["lanes"][0]["reason"]
    assert (lab.log(), journal(lab)) == ([], [])


def test_batches_grow_again_once_a_shared_queue_has_emptied(lab):
    sweep(lab, 40, settings={"max_retries": 0}).before = at("create", *[Fault(429)] * 6)
    lab.run(batch=True)
    assert sizes(lab.fake)[0] == 1
    assert len(sizes(lab.fake)) < 15
    assert len(replies(lab)) == 40


def test_leaving_with_a_full_queue_keeps_the_rest_pending(lab):
    lab.fake.batches.queue_limit = 10
    submit_and_leave(lab, 20, "anthropic", {"batch_size": 5})
    assert sizes(lab.fake) == [5, 5]
    assert status(lab)["lanes"][0]["reason"] == "2 open batches of 10 calls"


def test_steps_judges_and_python_scorers_follow_on(lab):
    (lab.folder / "own.py").write_text("def length(row, reply):\n    return len(reply)\n")
    judge = lab.provider("judge", lambda request: '{"verdict": "yes"}', api="anthropic")
    scorers = {
        "judged": {
            "type": "judge",
            "model": "judge/j",
            "prompt": "Is {{ reply }} right?",
            "labels": {"yes": 1, "no": 0},
        },
        "length": {"type": "python", "function": "own.py:length"},
    }
    prompts = {"twice": {"steps": ["Say {{ n }}", "Again: {{ reply }}"]}}
    sweep(lab, 15, task={"prompts": prompts, "scorers": scorers})
    lab.run(batch=True)
    assert (sizes(lab.fake), sizes(judge)) == ([15, 15], [15])
    assert status(lab)["completion"] == 0


@pytest.mark.parametrize("settings", [{}, {"batch": False}])
def test_a_provider_without_batches_runs_live_beside_the_others(lab, caplog, settings):
    plain = lab.provider("plain", settings=settings)
    plain.batches.before = always("list", None if settings else Fault(404))
    lab.sweep(8, models=["lab/m", "plain/m"])
    lab.run(batch=True)
    assert (sizes(lab.fake), sizes(plain), plain.calls) == ([8], [], 8)
    assert "plain/m has no batch API" in caplog.text
    assert "lab/m has no" not in caplog.text


def test_a_live_run_leaves_an_open_batch_alone_and_later_collects_it(lab, caplog):
    batches = sweep(lab, 20)
    batches.held = True
    lab.run(batch=True, wait=False, limit=12)

    assert lab.new_calls() == 8
    (lane,) = status(lab)["lanes"]
    assert (lane["state"], lane["reason"]) == ("waiting", "1 open batch of 12 calls")
    assert (lane["wanted"], lane["new"], status(lab)["completion"]) == (20, 8, 3)
    assert "1 open batch of 12 calls" in caplog.text

    batches.created[0].end("expired", answered=10)
    assert lab.new_calls() == 2
    assert (len(replies(lab)), sizes(lab.fake), status(lab)["completion"]) == (20, [12], 0)


def test_replies_are_collected_even_if_the_sweep_has_changed(lab):
    lab.script = lambda request: "kept|cut"
    stops = ["a1", "a2", "a3", "a4", "a5", "|"]  # the API takes five, and we cut at the sixth
    batches = submit_and_leave(lab, 5, "gemini", params={"stop": stops})
    batches.held = False
    sweep(lab, 1, "gemini", task={"prompts": {"other": "Tell {{ n }}"}})
    lab.run(batch=True)
    assert [line["reply"] for line in replies(lab) if line["prompt"] == "plain"] == ["kept"] * 5


def test_the_batch_of_a_model_that_left_the_sweep_is_kept(lab, caplog):
    submit_and_leave(lab, 5)
    lab.run(models=["lab/other"])
    assert [batch["model"] for batch in journal(lab)] == ["lab/m"]
    assert "is not in this sweep" in caplog.text


@pytest.mark.parametrize("api", BATCH_APIS)
def test_cancelling_keeps_what_was_made_and_sends_nothing(lab, api):
    batches = submit_and_leave(lab, 10, api)
    batches.created[0].answered = 4
    sweep(lab, 30, api)

    assert lab.new_calls(cancel_batches=True) == 0
    assert (batches.created[0].state, len(replies(lab)), journal(lab)) == ("cancelled", 4, [])
    assert status(lab)["lanes"][0]["wanted"] == 30
    assert lab.new_calls() == 26


def test_a_batch_cancelled_elsewhere_is_not_submitted_again_unasked(lab):
    submit_and_leave(lab, 5).created[0].end("cancelled")
    lab.run(batch=True)
    assert sizes(lab.fake) == [5]
    assert "was cancelled" in status(lab)["lanes"][0]["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"wait": False}, "Add --batch"),
        ({"cancel_batches": True}, "no open batch"),
        ({"forget_batches": ["x"]}, 'unknown batch "x"'),
    ],
)
def test_options_that_make_no_sense_are_refused(lab, options, words):
    sweep(lab, 3)
    with pytest.raises(InputError, match=words):
        lab.run(**options)
    assert lab.fake.calls == 0
    assert not lab.out.exists()
