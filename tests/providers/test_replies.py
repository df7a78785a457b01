import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Reply, Usage
from evaluator.fake import Answer, Request
from evaluator.fake.apis import DIALECTS
from evaluator.providers.events import EventParser
from tests.providers.helpers import APIS, lab, streamed, user, wire_for


def chat(message, reason="stop", **top):
    return {"choices": [{"message": message, "finish_reason": reason}], **top}


def request(api):
    body = {"stream_options": {"include_usage": True}}
    return Request(api, "m", user("hello"), body, stream=True)


def document(api, answer):
    return DIALECTS[api].reply(request(api), answer)


def stream(api, answer):
    dialect = DIALECTS[api]
    return b"".join(map(dialect.frame, dialect.events(request(api), answer))) + dialect.last_event


def cut_at(data, places):
    places = sorted(place % (len(data) + 1) for place in places)
    return [data[a:b] for a, b in zip([0, *places], [*places, len(data)], strict=True)]


# Each is a call with 100 tokens in, 30 of them cached, and 50 out, 20 of them reasoning.
@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        (
            "deepseek",
            """{"choices": [{"message": {"content": "x"}}], "usage": {"prompt_tokens": 100,
            "prompt_cache_hit_tokens": 30, "prompt_tokens_details": null, "completion_tokens": 50,
            "completion_tokens_details": {"reasoning_tokens": 20}}}""",
        ),
        (
            "xai",
            """{"choices": [{"message": {"content": "x"}}], "usage": {"prompt_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 30}, "completion_tokens": 30,
            "completion_tokens_details": {"reasoning_tokens": 20}}}""",
        ),
        (
            "anthropic",
            """{"content": [{"type": "text", "text": "x"}], "usage": {"input_tokens": 70,
            "cache_read_input_tokens": 30, "output_tokens": 50,
            "output_tokens_details": {"thinking_tokens": 20}}}""",
        ),
        (
            "google",
            """{"candidates": [{"content": {"parts": [{"text": "x"}]}}], "usageMetadata":
            {"promptTokenCount": 100, "cachedContentTokenCount": 30, "candidatesTokenCount": 30,
            "thoughtsTokenCount": 20}}""",
        ),
    ],
)
def test_token_counts_mean_the_same_everywhere(provider, reply):
    assert wire_for(provider).decode(200, {}, reply.encode()).usage == Usage(100, 50, 30, 0, 20)


def test_cache_writes_count_as_input():
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 95, "output_tokens": 1}
    reply = lab("anthropic").read({"content": [], "stop_reason": "end_turn", "usage": usage})
    assert reply.usage == Usage(100, 1, cache_written=95)


@pytest.mark.parametrize("usage", [None, {}, "many", {"prompt_tokens": -1, "cost": "free"}])
def test_counts_that_are_absent_or_garbled_are_unknown(usage):
    assert lab("openai").read(chat({"content": "x"}, usage=usage)) == Reply("x")


@pytest.mark.parametrize("api", APIS)
def test_a_cap_spent_on_reasoning_is_a_truncated_reply_with_its_tokens(api):
    reply = lab(api).read(document(api, Answer(finish="length", reasoning="Let me see..")))
    assert reply == Reply("", "length", Usage(2, 3, reasoning=3), "Let me see..", "m")


def test_a_self_hosted_response_that_fills_its_cap_is_truncated_whatever_it_says():
    completed = document("responses", Answer("Two tokens", output_tokens=2))
    finishes = [lab("responses", {"max_tokens": cap}).read(completed).finish for cap in (2, 3)]
    assert finishes == ["length", "stop"]


def test_reasoning_fields_are_kept_apart_and_inline_thoughts_are_left():
    read = lab("openai").read
    assert read(chat({"content": "A", "reasoning": "hm"})) == Reply("A", reasoning="hm")
    assert read(chat({"content": "<think>hm</think>A"})) == Reply("<think>hm</think>A")
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    parts = [thought, {"type": "text", "text": "A"}]
    assert read(chat({"content": parts})) == Reply("A", reasoning="hm")


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("openai", chat({"content": None, "refusal": "No."})),
        ("openai", {"choices": [{"finish_reason": "content_filter"}]}),
        (
            "responses",
            {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]},
        ),
        ("anthropic", {"content": [], "stop_reason": "refusal"}),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}),
    ],
)
def test_a_refusal_is_a_reply(api, reply):
    assert lab(api).read(reply).finish == "refusal"


@pytest.mark.parametrize(
    ("api", "reply", "cause"),
    [
        ("openai", chat({"content": "par"}, "insufficient_system_resource"), Cause.SERVER),
        ("openai", chat({"content": None}, None), Cause.MALFORMED),
        (
            "openai",
            {"choices": [{"message": {"content": "par"}, "error": {"code": 429}}]},
            Cause.RATE_LIMIT,
        ),
        ("openai", {"error": {"code": 402, "message": "Add credits"}}, Cause.BILLING),
        ("responses", {"status": "failed", "error": {"code": "invalid_prompt"}}, Cause.REJECTED),
        ("responses", {"status": "cancelled", "output": []}, Cause.SERVER),
        ("gemini", {"candidates": [{"finishReason": "MALFORMED_RESPONSE"}]}, Cause.SERVER),
        ("gemini", {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]}, Cause.AUTH),
    ],
)
def test_a_200_can_hold_a_failure(api, reply, cause):
    assert lab(api).read(reply).cause == cause


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("body", [b"", b"\n\n", b"{}", b"null", b'{"choices":[]}', b"<p>", b"\xff"])
def test_a_200_without_a_reply_is_malformed(api, body):
    assert lab(api).decode(200, {}, body).cause == Cause.MALFORMED
    assert streamed(lab(api), body).cause == Cause.MALFORMED


def test_padding_and_lone_surrogates_do_not_lose_a_reply():
    body = b'\n\n{"choices": [{"message": {"content": "\\ud83d"}}]}'
    assert lab("openai").decode(200, {}, body).text == "\ud83d"


@pytest.mark.parametrize(
    ("provider", "api", "stop"),
    [
        ("openai", "responses", "\n"),
        ("anthropic", "anthropic", ["END", "\n"]),
        ("openai", "openai", ["1", "2", "3", "4", "\n"]),
    ],
)
def test_stops_that_an_api_cannot_take_are_applied_to_the_reply(provider, api, stop):
    wire = wire_for(provider, {"stop": stop}, api=api)
    assert b"\\n" not in jsonio.dumps(wire.body([]))
    reply = wire.read(document(api, Answer("Paris\nAnd also", finish="length")))
    assert (reply.text, reply.finish) == ("Paris", "stop")


answers = st.builds(
    Answer,
    st.text(),
    reasoning=st.text(),
    finish=st.sampled_from(["stop", "length", "refusal"]),
    cached=st.integers(0, 2),
)
line_ends = st.sampled_from([b"\n", b"\r\n", b"\r"])
places = st.lists(st.integers(0, 10_000))


@pytest.mark.parametrize("api", APIS)
@given(answer=answers, end=line_ends, places=places)
def test_a_stream_gives_the_plain_reply_however_it_is_cut(api, answer, end, places):
    wire = lab(api)
    data = (b": keep-alive\n\n" + stream(api, answer)).replace(b"\n", end)
    reply = streamed(wire, *cut_at(data, places))
    assert reply == wire.read(document(api, answer))
    assert (reply.text, reply.reasoning) == (answer.text, answer.reasoning)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_breaks_off_is_never_a_shorter_reply(api):
    wire, data = lab(api), stream(api, Answer("One two 箱子"))
    whole = streamed(wire, data)
    outcomes = {streamed(wire, data[:end]) for end in range(len(data))}
    assert {outcome.cause for outcome in outcomes - {whole}} == {Cause.CONNECTION, Cause.MALFORMED}


@pytest.mark.parametrize("api", APIS)
def test_a_server_may_answer_a_stream_request_plainly(api):
    plain = jsonio.pretty(document(api, Answer("data: x"))).encode()
    assert streamed(lab(api), plain[:9], plain[9:]).text == "data: x"


def test_an_error_may_follow_events_bare():
    first = stream("gemini", Answer("Some words")).split(b"\n\n")[0]
    error = b'\n\n{\n "error": {\n  "code": 429,\n  "message": "Slow down"\n }\n}\n'
    assert streamed(lab("gemini"), first, error).cause == Cause.RATE_LIMIT


def test_an_unreadable_event_is_not_skipped():
    first, rest = stream("openai", Answer("Some words")).split(b"\n\n", 1)
    assert streamed(lab("openai"), first, b'\n\ndata: {"cho\n\n', rest).cause == Cause.MALFORMED


@given(st.lists(st.sampled_from([b"data:", b" ", b"x", b":", b"\r", b"\n", b"\xe7"])), places)
def test_events_do_not_depend_on_where_chunks_end(tokens, places):
    def parse(chunks):
        parser = EventParser()
        return [e for chunk in chunks for e in parser.feed(chunk)] + parser.close(), parser.stray

    data = b"".join(tokens)
    assert parse(cut_at(data, places)) == parse([data])


def test_data_lines_of_one_event_are_joined():
    assert EventParser().feed(b"event: e\ndata: a\ndata:b\n\ndata: c\n") == [b"a\nb"]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["error", "message", "code", "type", "details", "metadata", "param"]),
            inner,
            max_size=4,
        )
    ),
    max_leaves=8,
)


def assert_sound(outcome):
    if isinstance(outcome, Failure):
        assert len(outcome.message.splitlines()) == 1
        assert len(outcome.message) <= 400
    else:
        assert {type(outcome.text), type(outcome.reasoning)} == {str}
        assert all(count is None or count >= 0 for count in outcome.usage)


@given(st.sampled_from(APIS), st.sampled_from([200, 302, 400, 403, 429, 500]), json_values)
def test_any_json_decodes_to_an_outcome(api, status, value):
    wire, body = lab(api, {"temperature": 0}), jsonio.dumps(value)
    assert_sound(wire.decode(status, {}, body))
    assert_sound(streamed(wire, b"data: %b\n\ndata: [DONE]\n\n" % body))


def damaged(node, value):
    """Every copy of `node` in which one part is replaced by `value`."""
    yield value
    if isinstance(node, dict):
        for name, child in node.items():
            yield from ({**node, name: other} for other in damaged(child, value))
    elif isinstance(node, list):
        for at, child in enumerate(node):
            yield from ([*node[:at], other, *node[at + 1 :]] for other in damaged(child, value))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("value", [None, True, -1, 1e300, "x", [], [1], {}, {"x": 1}], ids=repr)
def test_a_reply_damaged_anywhere_decodes_to_an_outcome(api, value):
    wire, answer = lab(api, {"stop": "\n"}), Answer("text", reasoning="why", cached=1, cost_usd=1)
    for reply in damaged(document(api, answer), value):
        assert_sound(wire.read(reply))
    for events in damaged(list(DIALECTS[api].events(request(api), answer)), value):
        chunks = [b"data: %b\n\n" % jsonio.dumps(e) for e in events] if type(events) is list else []
        assert_sound(streamed(wire, *chunks, b"data: [DONE]\n\n"))


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("depth", [900, 1020, 100_000])
def test_deep_nesting_is_a_failure_like_any_other(status, depth):
    body = b'{"error":{"message":{"a":' + b"[" * depth + b"]" * depth + b"}}}"
    assert isinstance(lab("openai").decode(status, {}, body), Failure)
