"""Tool calls, media and log-probabilities through each wire and the fake, and back again."""

import json

import pytest

from evaluator.core.calls import Cause, Reply, assistant_turn
from evaluator.core.errors import InputError
from evaluator.core.prefix import Prefix
from evaluator.fake import Answer, FakeProvider, Fault
from evaluator.fake.agent import play
from evaluator.providers.batches.base import BatchResult
from tests.lab import right_answer
from tests.providers.helpers import ADD, APIS, IMAGE, PDF, SOUND, call, lab, wire_for

ASK = {"role": "user", "content": "Add 2 and 3.", "tools": [ADD]}
CALLS = [{"name": "add", "arguments": {"a": 2, "b": "三"}}, {"name": "add", "arguments": {}}]
BUILT_IN = {
    "choices": [{"message": {"tool_calls": [{"type": "custom"}]}, "finish_reason": "tool_calls"}]
}


@pytest.fixture(scope="module")
def fake():
    with FakeProvider() as fake:
        yield fake


def results(reply):
    return [
        {"role": "tool", "content": "5", "tool_call_id": each["id"], "name": each["name"]}
        for each in reply.tool_calls
    ]


@pytest.mark.parametrize("api", APIS)
def test_signed_parallel_calls_are_the_same_streamed_and_must_come_back_whole(fake, api):
    fake.script = lambda request: Answer("Wait.", reasoning="I should add.", tool_calls=CALLS)
    wire = lab(api, fake=fake)
    reply = call(wire, [ASK])
    assert call(lab(api, fake=fake, stream=True), [ASK]) == reply
    assert [(c["name"], c["arguments"]) for c in reply.tool_calls] == [
        (c["name"], c["arguments"]) for c in CALLS
    ]
    turn = assistant_turn(reply)
    assert isinstance(call(wire, [ASK, turn, *results(reply)]), Reply)
    unsigned = assistant_turn(reply._replace(native=None))
    assert fake.requests[-1].messages[1:] == [unsigned, *results(reply)]
    assert fake.requests[-1].tools == [ADD]
    assert "missing or was changed" in call(wire, [ASK, unsigned, *results(reply)]).message
    assert "not followed by its result" in call(wire, [ASK, turn, results(reply)[0]]).message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_broken_arguments_are_kept_as_text_and_the_conversation_goes_on(fake, api, stream):
    fake.script = lambda request: Answer(tool_calls=[{"name": "add", "arguments": '{"a": 2,'}])
    wire = lab(api, fake=fake, stream=stream)
    reply = call(wire, [ASK])
    assert (reply.text, reply.finish, reply.tool_calls[0]["arguments"]) == ("", "stop", '{"a": 2,')
    assert isinstance(call(wire, [ASK, assistant_turn(reply), *results(reply)]), Reply)
    fake.script = lambda request: Answer(tool_calls=CALLS, finish="length")
    assert call(wire, [ASK]).finish == "length"


@pytest.mark.parametrize("api", APIS)
def test_a_turn_from_elsewhere_is_sent_in_the_neutral_form(fake, api):
    fake.script = play
    reply = Reply("", tool_calls=[{"id": "", **each} for each in CALLS], native={"other": [1]})
    assert call(lab(api, fake=fake), [ASK, assistant_turn(reply), *results(reply)]).text == "5"


def test_the_default_script_fills_in_arguments_from_the_prompt(fake):
    fake.script = play
    assert call(lab("openai", fake=fake), [ASK]).tool_calls[0]["arguments"] == {"a": 2, "b": 3}


def test_a_call_that_groq_cannot_parse_is_the_models_wrong_call():
    error = {"error": {"code": "tool_use_failed", "failed_generation": "<function=add"}}
    reply = BatchResult("id", 400, error).outcome(wire_for("groq"))
    assert reply.tool_calls == [{"id": "", "name": "malformed_call", "arguments": "<function=add"}]


def test_tools_with_reasoning_at_openai_name_the_other_api():
    wire = wire_for("openai", {"reasoning_effort": "low", "extra_body": {"model": "gpt-5.4"}})
    assert "api: responses" in wire.refuses([ASK])
    said = "Function tools with reasoning_effort are not supported. Please use /v1/responses."
    failure = BatchResult("id", 400, {"error": {"message": said}}).outcome(wire)
    assert failure.cause is Cause.PARAMETER
    assert "api: responses" in failure.message


@pytest.mark.parametrize("api", APIS)
def test_tool_choice_goes_only_with_tools_and_must_name_one(api):
    wire, plain = lab(api, {"tool_choice": "sum"}), [{"role": "user", "content": "Hi"}]
    assert wire.body(plain) == lab(api).body(plain)
    assert "no such tool" in wire.refuses([ASK])


@pytest.mark.parametrize(
    ("provider", "role", "media", "reason"),
    [
        ("anthropic", "user", [SOUND], "takes no audio"),
        ("ollama", "user", [PDF], "takes no files"),
        ("openai", "system", [IMAGE], "Use a user message"),
        ("openai", "user", [IMAGE | {"type": "image/tiff"}], "Convert it"),
        ("anthropic", "user", [IMAGE | {"bytes": 6 << 20}], "up to 5 MB"),
        ("anthropic", "user", [IMAGE] * 601, "at most 600"),
        ("google", "user", [PDF | {"bytes": 40 << 20}] * 2, "requests of up to 100 MB"),
    ],
)
def test_media_that_cannot_be_sent_are_named_and_never_dropped(provider, role, media, reason):
    wire, messages = wire_for(provider), [{"role": role, "content": "See.", "media": media}]
    assert reason in wire.refuses(messages)
    assert json.dumps(wire.body(messages)).count(media[0]["data"]) == len(media)


@pytest.mark.parametrize("api", ["openai", "responses", "anthropic"])
def test_a_cache_mark_changes_nothing_else_of_a_call_with_tools_and_media(fake, api):
    fake.script = play
    system = {"role": "system", "content": "Be brief.", "tools": [ADD]}
    reply = Reply("", tool_calls=[{"id": f"c{n}", **each} for n, each in enumerate(CALLS)])
    asked = {"role": "user", "content": "Look at this.", "media": [IMAGE | {"at": 7}]}
    messages, wire = [system, asked, assistant_turn(reply), *results(reply)], lab(api, fake=fake)
    call(wire, messages)
    shared = {"role": "user", "content": "Look"}
    wire.prefixes = [Prefix([system], shared, 2000, 9, "cache_control", is_warmed=False)]
    call(wire, messages)
    assert fake.requests[-1].messages == fake.requests[-2].messages
    assert '"text": "Look", "cache_control"' in json.dumps(fake.requests[-1].body)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("alternatives", [0, 2])
@pytest.mark.parametrize("api", ["openai", "responses", "gemini"])
def test_logprobs_are_read_and_their_absence_is_a_failure(fake, api, alternatives, stream):
    top = [{"token": "A", "logprob": -0.1}, {"token": "B", "logprob": -3.0}]
    wire = lab(api, {"logprobs": alternatives}, fake=fake, stream=stream)
    fake.script = lambda request: Answer("A", logprobs=[{**top[0], "top": top}])
    assert call(wire).logprobs == [{**top[0], "top": top[:alternatives]}]
    fake.script = lambda request: Answer("A", logprobs=[])
    assert call(wire).parameter == "logprobs"


@pytest.mark.parametrize("provider", ["anthropic", "groq"])
def test_logprobs_are_refused_where_there_are_none(provider):
    with pytest.raises(InputError, match="logprobs: null"):
        wire_for(provider, {"logprobs": 0})


def test_rows_that_only_call_a_built_in_tool_fail_once_and_the_model_goes_on(lab):
    def script(request):
        if lab.fake.calls <= 20:
            return Fault.raw(200, json.dumps(BUILT_IN))
        return right_answer(request)

    lab.script = script
    lab.sweep(30, lab={"concurrency": 1})
    assert (lab.new_calls(), lab.new_calls()) == (30, 0)
    assert sum("tool_call" in json.dumps(line) for line in lab.log()) == 20


@pytest.mark.parametrize("batch", [False, True])
def test_the_budget_counts_what_such_replies_cost(lab, batch):
    body = BUILT_IN | {"usage": {"prompt_tokens": 5, "completion_tokens": 100}}
    if batch:
        response = {"response": {"status_code": 200, "body": body}}
        lab.fake.batches.edit = lambda lines: [line | response for line in lines]
    else:
        lab.script = lambda request: Fault.raw(200, json.dumps(body))
    prices = {"lab/m": {"input": 0, "output": 2000 if batch else 1000}}
    lab.sweep(30, lab={"batch": True}, params={"max_tokens": 100}, prices=prices, budget_usd=1)
    run = lab.run(batch=batch)
    assert run.report().run["cost_usd"] == pytest.approx(1)
    assert (len(lab.log()), lab.new_calls(batch=batch)) == (10, 0)
