import pytest

from evaluator.core.errors import InputError
from evaluator.providers.endpoint import resolve_endpoint
from evaluator.providers.formats import make_wire
from evaluator.providers.settings import ProviderSettings
from tests.providers.helpers import APIS, lab, user, wire_for

SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}}
CLOSED = {**SCHEMA, "required": ["a"], "additionalProperties": False}
VALUES = {
    "max_tokens": 77,
    "temperature": 0,
    "top_p": 0.5,
    "seed": 0,
    "stop": "END",
    "reasoning_effort": "low",
    "json_schema": CLOSED,
    "extra_body": {"top_k": 3},
}
NO_FIELD = {("responses", "seed"), ("anthropic", "seed"), ("responses", "stop")}


@pytest.mark.parametrize(
    ("api", "name"), [(a, n) for a in APIS for n in VALUES if (a, n) not in NO_FIELD]
)
def test_each_parameter_changes_the_body(api, name):
    assert lab(api, {name: VALUES[name]}).body(user("x")) != lab(api).body(user("x"))


def test_nothing_is_sent_that_was_not_set():
    assert lab("openai").body(user("x")) == {"model": "m", "messages": user("x")}
    assert lab("gemini").body(user("x")).keys() == {"contents"}


@pytest.mark.parametrize(
    ("provider", "settings", "name"),
    [
        ("anthropic", {}, "seed"),
        ("openai", {"api": "responses"}, "seed"),
        ("deepseek", {}, "seed"),
        ("deepseek", {}, "json_schema"),
    ],
)
def test_a_parameter_that_cannot_be_carried_is_refused_with_the_fix(provider, settings, name):
    with pytest.raises(InputError) as caught:
        wire_for(provider, {name: VALUES[name]}, **settings)
    assert f"params: {{{name}: null}}" in str(caught.value)
    assert f"{provider}/m" in str(caught.value)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"stop": [""]}, "is empty"),
        ({"extra_body": {"stream": True}}, "provider's settings"),
        ({"extra_body": {"messages": []}}, "the prompt"),
    ],
)
def test_parameters_that_could_not_work_are_refused(params, said):
    with pytest.raises(InputError, match=said):
        lab("openai", params)


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("openai", {"max_completion_tokens": 5, "seed": 1}),
        ("ollama", {"max_tokens": 5, "seed": 1}),
        ("mistral", {"max_tokens": 5, "random_seed": 1}),
        ("openrouter", {"max_tokens": 5, "seed": 1, "provider": {"require_parameters": True}}),
    ],
)
def test_each_dialect_has_its_own_spelling(provider, fields):
    wire = wire_for(provider, {"max_tokens": 5, "seed": 1})
    assert wire.body([]) == {"model": "m", "messages": [], **fields}


def test_only_openai_is_sent_the_developer_role():
    messages = [{"role": "developer", "content": "Be brief."}]
    assert wire_for("openai").body(messages)["messages"] == messages
    assert wire_for("vllm").body(messages)["messages"][0]["role"] == "system"
    assert wire_for("anthropic").body(messages)["system"] == "Be brief."


def test_extra_fields_are_merged_at_depth_and_can_replace_the_cap():
    extra = {"generationConfig": {"topK": 3, "maxOutputTokens": 9}}
    wire = lab("gemini", {"temperature": 1, "max_tokens": 5, "extra_body": extra})
    assert wire.body([])["generationConfig"] == {"temperature": 1, "topK": 3, "maxOutputTokens": 9}
    assert wire.max_output == 9


def test_only_anthropic_gets_a_cap_that_was_not_asked_for():
    assert [lab(api).max_output for api in APIS] == [None, None, 8192, None]
    assert {lab(api, {"max_tokens": 7}).max_output for api in APIS} == {7}


def test_a_schema_that_strict_mode_would_refuse_is_sent_loosely_with_a_warning():
    for schema, strict in [
        (CLOSED, True),
        (SCHEMA, False),
        ({**CLOSED, "$defs": {"b": SCHEMA}}, False),
    ]:
        wire = wire_for("openai", {"json_schema": schema})
        assert wire.body([])["response_format"]["json_schema"]["strict"] is strict
        assert bool(wire.warnings) is not strict


def test_a_parameter_that_is_known_to_be_ignored_draws_a_warning():
    assert wire_for("deepseek", {"max_tokens": 5}).warnings == ()
    (warning,) = wire_for("deepseek", {"temperature": 0}).warnings
    assert "ignores temperature" in warning


def test_only_calls_that_may_run_long_are_streamed_by_default():
    assert not lab("openai").streams
    assert not lab("openai", {"max_tokens": 1000, "reasoning_effort": "high"}).streams
    assert lab("openai", {"reasoning_effort": "high"}).streams
    assert lab("anthropic", {"max_tokens": 30_000}).streams
    assert not lab("anthropic", {"max_tokens": 30_000}, stream=False).streams
    assert "stream_options" not in wire_for("mistral", stream=True).body([])


@pytest.mark.parametrize(
    ("model", "thinking"),
    [
        ("gemini-2.5-pro", {"thinkingBudget": 8192}),
        ("models/gemini-2.5-flash", {"thinkingBudget": 8192}),
        ("gemini-3.6-flash", {"thinkingLevel": "MEDIUM"}),
    ],
)
def test_an_effort_is_a_budget_of_tokens_for_a_gemini_that_has_no_levels(model, thinking):
    endpoint = resolve_endpoint("google", ProviderSettings(), {})
    wire = make_wire(endpoint, model, {"reasoning_effort": "medium"})
    assert wire.body([])["generationConfig"] == {"thinkingConfig": thinking}
