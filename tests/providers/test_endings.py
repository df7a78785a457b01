"""A reply that did not finish is not a reply, and one that did is kept."""

import json

import pytest

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Reply, Usage
from evaluator.fake import Answer, Fault
from evaluator.providers.batches.base import BatchResult
from tests.providers.helpers import APIS, KEY, streamed
from tests.providers.helpers import lab as wire_to
from tests.providers.test_replies import chat, document, stream

COUNTS = {"prompt_tokens": 5, "completion_tokens": 7}


def events(*chunks):
    return b"".join(b"data: " + jsonio.dumps(chunk) + b"\n\n" for chunk in chunks)


def chat_stream(*chunks):
    return streamed(wire_to("openai"), events(*chunks), b"data: [DONE]\n\n")


def piece(text="", reason=None, **top):
    return {"choices": [{"delta": {"content": text}, "finish_reason": reason}], **top}


def every_way(api, old, new):
    """Decode a reply in which some bytes are replaced: plain, streamed and from a batch."""
    wire, answer = wire_to(api), Answer("Half of it")
    plain, chunks = jsonio.dumps(document(api, answer)), stream(api, answer)
    assert old in plain
    assert old in chunks
    plain, chunks = plain.replace(old, new), chunks.replace(old, new)
    batched = BatchResult("id", 200, json.loads(plain.decode(errors="replace"))).outcome(wire)
    return [wire.decode(200, {}, plain), streamed(wire, chunks), batched]


@pytest.mark.parametrize(
    ("api", "normal", "reason"),
    [
        *(("openai", "stop", each) for each in ("error", "abort", "network_error")),
        *(("gemini", "STOP", each) for each in ("OTHER", "MALFORMED_RESPONSE", "A_NEW_REASON")),
        *(("anthropic", "end_turn", each) for each in ("schema_enforcement_failed", "pause_turn")),
        ("responses", "completed", "cancelled"),
    ],
)
def test_text_that_broke_off_is_a_failure_with_its_bill(api, normal, reason):
    for failure in every_way(api, f'"{normal}"'.encode(), f'"{reason}"'.encode()):
        assert failure.cause is Cause.SERVER
        assert reason in failure.message
        assert failure.usage.output > 0


def test_a_guard_that_stops_gemini_is_a_refusal():
    assert {each.finish for each in every_way("gemini", b"STOP", b"MODEL_ARMOR")} == {"refusal"}


@pytest.mark.parametrize(("api", "reason"), [("openai", b'"stop"'), ("anthropic", b'"end_turn"')])
def test_a_stream_needs_a_finish_reason_as_well_as_its_last_event(api, reason):
    chunks = stream(api, Answer("Half of it")).replace(reason, b"null")
    assert streamed(wire_to(api), chunks).cause is Cause.CONNECTION


def test_counts_end_the_stream_of_a_server_that_has_no_finish_reasons():
    text = {"choices": [{"delta": {"content": "42"}}]}
    assert chat_stream(text).cause is Cause.CONNECTION
    assert chat_stream(text, {"choices": [], "usage": COUNTS}) == Reply("42", usage=Usage(5, 7))


@pytest.mark.parametrize("reason", [None, "stop"])
def test_groq_can_stop_a_reply_with_an_error_of_its_own(reason):
    groq = {"x_groq": {"error": "over_capacity"}}
    plain = wire_to("openai").read(chat({"content": "Half"}, reason, **groq))
    for failure in (plain, chat_stream(piece("Half"), piece("", reason, **groq))):
        assert (failure.cause, failure.message) == (Cause.SERVER, "over_capacity")


def test_an_error_after_the_cap_leaves_a_truncated_reply():
    last = {"error": {"code": 400, "message": "Token limit reached"}, "usage": COUNTS}
    expected = Reply("Half", "length", Usage(5, 7))
    assert chat_stream(piece("Half", "length"), piece("", "error", **last)) == expected
    assert wire_to("openai").read(chat({"content": "Half"}, "length", **last)) == expected
    assert chat_stream(piece("Half"), piece(**last)).cause is Cause.REJECTED


def said(text, phase):
    return {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}


def test_commentary_is_not_part_of_the_answer():
    read, aside = wire_to("responses").read, said("Checking 3", "commentary")
    assert read({"output": [aside, said("42", "final_answer")]}) == Reply(
        "42", reasoning="Checking 3"
    )
    assert read({"output": [aside]}).cause is Cause.SERVER
    assert read({"output": [aside], "status": "incomplete"})[:2] == ("", "length")


def test_a_response_is_truncated_only_by_the_cap():
    ending = {"status": "incomplete", "incomplete_details": {"reason": "steered"}}
    failure = wire_to("responses").read({"output": [said("Half", None)], **ending})
    assert failure.cause is Cause.SERVER


@pytest.mark.parametrize("api", APIS)
def test_half_a_character_does_not_lose_a_reply(api):
    assert {each.text for each in every_way(api, b"Ha", b"\xe7\xae")} == {"\ufffdlf of it"}


def test_half_a_character_is_paid_for_once(lab):
    body = jsonio.dumps(chat({"content": "0 X"}, "length")).replace(b"X", b"\xe7\xae")
    lab.script = lambda request: Fault.raw(200, body)
    lab.sweep(1)
    assert (lab.new_calls(), lab.new_calls()) == (1, 0)
    assert [line["reply"] for line in lab.log()] == ["0 \ufffd"]


@pytest.mark.parametrize("batch", [False, True])
def test_a_key_echoed_as_the_models_name_is_not_stored(lab, monkeypatch, batch):
    monkeypatch.setenv("LAB_KEY", KEY)
    lab.script = lambda request: Answer("0", version=f"m for {KEY}")
    lab.sweep(1, lab={"api_key_env": "LAB_KEY", "batch": True})
    lab.run(batch=batch)
    assert [line["version"] for line in lab.log()] == ["m for [redacted]"]
    files = [path for path in lab.out.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


BROKEN_OFF = chat({"content": "0"}, "error", usage={"prompt_tokens": 5, "completion_tokens": 100})


def break_off(lab, batch, times):
    """Make the first replies break off, at ten cents each. Whole ones cost a tenth of a cent."""
    turns = iter(range(times))

    def live(request):
        is_whole = batch or next(turns, None) is None
        return Answer("0", output_tokens=1) if is_whole else Fault.raw(200, json.dumps(BROKEN_OFF))

    response = {"response": {"status_code": 200, "body": BROKEN_OFF}}
    lab.script = live
    lab.fake.batches.edit = lambda lines: [
        line if next(turns, None) is None else line | response for line in lines
    ]
    prices = {"lab/m": {"input": 0, "output": 2000 if batch else 1000}}
    return {"lab": {"batch": True}, "params": {"max_tokens": 100}, "prices": prices}


@pytest.mark.parametrize("batch", [False, True])
def test_a_reply_that_broke_off_is_asked_for_again_and_both_are_paid_for(lab, batch):
    lab.sweep(1, **break_off(lab, batch, 1))
    run = lab.run(batch=batch)
    assert [row["scores"]["accuracy"]["value"] for row in run.rows()] == [1]
    assert run.report().run["cost_usd"] == pytest.approx(0.101)
    assert (lab.new_calls(batch=batch), len(lab.log())) == (0, 2)


@pytest.mark.parametrize("batch", [False, True])
def test_replies_that_break_off_cannot_overspend_a_budget(lab, batch):
    lab.sweep(2, **break_off(lab, batch, 100), budget_usd=0.35)
    assert (lab.new_calls(batch=batch), lab.new_calls(batch=batch)) == (3, 0)
    assert not any("reply" in line for line in lab.log())


@pytest.mark.parametrize("batch", [False, True])
def test_replies_without_the_logprobs_asked_for_are_paid_for_and_park_the_model(lab, caplog, batch):
    lab.script = lambda request: Answer("0", output_tokens=100, logprobs=[])
    prices = {"lab/m": {"input": 0, "output": 2000 if batch else 1000}}
    settings = {"batch": True, "batch_size": 10}
    lab.sweep(10, lab=settings, params={"logprobs": 1}, prices=prices)
    run = lab.run(batch=batch)
    assert "lab/m is parked" in caplog.text
    assert "logprobs: null" in caplog.text
    assert run.report().run["cost_usd"] == pytest.approx(lab.fake.answered / 10)
