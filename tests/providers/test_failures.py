import pytest

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Reply
from tests.providers.helpers import KEY, lab


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def decode(status, body, headers=None, api="openai", params=None):
    data = body.encode() if isinstance(body, str) else jsonio.dumps(body)
    return lab(api, params).decode(status, headers or {}, data)


def quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "41.5s"}]
    return error("You exceeded your current quota", status="RESOURCE_EXHAUSTED", details=details)


SPENT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
)

TABLE = {
    Cause.REJECTED: [
        (400, error("messages: roles must alternate")),
        (422, {"detail": [{"loc": ["body"], "msg": "Bad", "input": "my context length"}]}),
        (400, error("max_tokens reached before valid JSON", code="json_validate_failed")),
        (418, ""),
    ],
    Cause.TOO_LONG: [
        (400, error(code="context_length_exceeded")),
        (400, error(type="exceed_context_size_error")),
        (400, error("prompt is too long: 210000 tokens > 200000 maximum")),
        (400, error("input length and `max_tokens` exceed context limit: 199000 + 4000")),
        (400, error("The input token count (2000000) exceeds the maximum number of tokens")),
        (
            400,
            error(
                "'max_tokens' is too large: 50. This model's maximum context length is 4096 tokens",
                param="max_tokens",
            ),
        ),
        (413, "<html>Too large</html>"),
        (429, error("Request too large for m on tokens per min (TPM)", code="rate_limit_exceeded")),
    ],
    Cause.BILLING: [
        (400, error("Your credit balance is too low to access the API.")),
        (400, error("You have reached your specified API usage limits.")),
        (400, error("Please enable billing.", status="FAILED_PRECONDITION")),
        (402, error(type="billing_error")),
        (402, error(status="RESOURCE_EXHAUSTED")),
        (403, error("Key limit exceeded (total limit).")),
        (429, error(type="insufficient_quota", code="never_seen_before")),
        *((429, error(code=code)) for code in SPENT),
        (429, error(details={"error_code": "enforced_spend_limit_reached"})),
    ],
    Cause.AUTH: [
        (400, [error(details=[{"reason": "API_KEY_INVALID"}])]),
        (400, error("User location is not supported.", status="FAILED_PRECONDITION")),
        (400, {"code": "Client specified an invalid argument", "error": "Incorrect API key: x"}),
        (401, error()),
        (403, error(type="permission_error")),
        (407, ""),
    ],
    Cause.NO_MODEL: [
        (404, {"error": "model 'm' not found"}),
        (404, "404 page not found"),
        (400, error("m is not a valid model ID")),
        (403, error(code="model_not_found")),
    ],
    Cause.RATE_LIMIT: [
        (429, error("See https://provider.test/settings/billing", code="rate_limit_exceeded")),
        (429, error(code="slow_down")),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel")),
        (429, error("Limit 0.5, Used 1")),
        (402, error(metadata={"limit_source": "openrouter_in_flight_budget"})),
    ],
    Cause.DAILY_QUOTA: [
        (429, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")),
        (429, error("Quota exceeded for metric: requests, limit: 0, model: m")),
        (429, error("Rate limit reached on requests per day (RPD): Limit 200")),
        (429, error("Rate limit exceeded: free-models-per-day")),
    ],
    Cause.TIMEOUT: [(408, error())],
    Cause.SERVER: [
        (409, error()),
        *((status, "<h1>Oops</h1>") for status in (500, 502, 503, 504)),
        (529, {"type": "error", **error(type="overloaded_error")}),
    ],
    Cause.ADDRESS: [(status, "") for status in (301, 302, 307, 308)],
}


@pytest.mark.parametrize(
    ("cause", "status", "body"), [(cause, *row) for cause, rows in TABLE.items() for row in rows]
)
def test_an_error_is_classified_by_body_as_well_as_status(cause, status, body):
    failure = decode(status, body, params={"max_tokens": 50})
    assert (failure.cause, failure.status, failure.parameter) == (cause, status, None)


@pytest.mark.parametrize(
    ("status", "body", "finish"),
    [
        (400, error(code="content_filter", param="prompt"), "refusal"),
        (403, error(metadata={"reasons": ["violence"], "flagged_input": "x"}), "refusal"),
        (403, error(metadata={"patterns": ["x"]}), "refusal"),
        (400, error("Could not finish the message because max_tokens was reached."), "length"),
    ],
)
def test_what_a_filter_or_the_cap_did_is_a_reply(status, body, finish):
    assert decode(status, body) == Reply("", finish)


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize(
    "body",
    [
        error(code="cyber_policy"),
        error(code="bio_policy"),
        error(code="misalignment_policy_violation"),
        error("We've limited access to this content for safety reasons.", code="invalid_prompt"),
        error("Your prompt violates our usage policy.", code="invalid_prompt"),
    ],
)
def test_a_policy_error_is_a_refusal(status, body):
    for api in ("openai", "responses"):
        assert decode(status, body, api=api) == Reply("", "refusal")


@pytest.mark.parametrize(
    ("advice", "headers", "cause", "wait"),
    [
        ("Please try again in 8.64s. Need more?", {}, Cause.RATE_LIMIT, 8.64),
        ("Please try again in 7m12s.", {}, Cause.RATE_LIMIT, 432),
        ("Please try again in 250ms", {}, Cause.RATE_LIMIT, 0.25),
        ("Retry after 20 seconds.", {}, Cause.RATE_LIMIT, 20),
        ("Try again in 2 minutes 5 seconds.", {}, Cause.RATE_LIMIT, 125),
        ("Please try again in 8.64s.", {"Retry-After": "9"}, Cause.RATE_LIMIT, 9),
        ("Please try again in 3h1m.", {}, Cause.DAILY_QUOTA, 10_860),
        ("Please try again in 1 month.", {}, Cause.DAILY_QUOTA, None),
        ("Limit 0. Please try again in 1s.", {}, Cause.DAILY_QUOTA, 1),
    ],
)
def test_a_daily_quota_that_names_a_short_wait_is_a_rate_limit(advice, headers, cause, wait):
    failure = decode(429, error(f"Rate limit reached on requests per day (RPD). {advice}"), headers)
    assert (failure.cause, failure.retry_after) == (cause, wait)


def test_parameters_that_no_host_takes_are_named():
    body = error("No endpoints found that can handle the requested parameters.", code=404)
    failure = decode(404, body, params={"max_tokens": 5, "temperature": 0, "seed": 1})
    assert (failure.cause, failure.parameter) == (Cause.PARAMETER, "seed")
    assert "were sent (seed, temperature, max_tokens)" in failure.message
    assert decode(404, body).cause is Cause.NO_MODEL


PARAMS = {
    "max_tokens": 50,
    "temperature": 0,
    "top_p": 1,
    "stop": "x",
    "reasoning_effort": "low",
    "extra_body": {"top_k": 3},
}


@pytest.mark.parametrize(
    ("api", "body", "name"),
    [
        ("openai", error("With reasoning_effort set, no.", param="temperature"), "temperature"),
        ("openai", error("max_tokens is too large: at most 16 completion tokens"), "max_tokens"),
        ("openai", error("Unrecognized request argument supplied: top_k"), "extra_body"),
        ("openai", {"message": {"detail": [{"loc": ["body", "stop"], "msg": "No"}]}}, "stop"),
        ("openai", error("Provider returned error", metadata={"raw": "Bad topP"}), "top_p"),
        ("responses", error(param="reasoning.effort"), "reasoning_effort"),
        ("responses", error(param="max_output_tokens"), "max_tokens"),
        ("anthropic", error("`temperature` and `top_p` cannot both be specified"), "temperature"),
        ("anthropic", error("stop_sequences: too many"), "stop"),
        ("gemini", error("Invalid value at 'generation_config.max_output_tokens'"), "max_tokens"),
        ("gemini", error("Thinking level is not supported for this model."), "reasoning_effort"),
    ],
)
def test_a_refused_parameter_is_given_our_name(api, body, name):
    failure = decode(400, body, api=api, params=PARAMS)
    assert (failure.cause, failure.parameter) == (Cause.PARAMETER, name)


def test_a_parameter_that_was_not_sent_or_is_only_mentioned_is_not_blamed():
    assert decode(400, error("Bad seed"), params=PARAMS).cause == Cause.REJECTED
    assert decode(400, error("stop", param="messages"), params=PARAMS).cause == Cause.REJECTED


def test_the_wait_comes_from_the_headers_or_else_the_body():
    assert decode(429, quota("PerMinute"), {"Retry-After": "3"}).retry_after == 3
    assert decode(429, quota("PerMinute")).retry_after == 41.5
    assert decode(429, error("Please try again in 9m38s. Or pay.")).retry_after == 578
    assert decode(429, error()).retry_after is None


def test_a_server_can_ask_for_a_retry():
    assert decode(400, error(), {"x-should-retry": "true"}).cause == Cause.SERVER


def test_a_message_is_one_plain_line():
    assert decode(502, "<h1>Bad\n gateway</h1> <p>a &amp; b\x1b</p>").message == "Bad gateway a & b"


@pytest.mark.parametrize("status", [200, 401])
def test_a_key_is_redacted_wherever_the_cut_falls(status):
    for padding in range(370, 402):
        message = decode(status, error("x" * padding + f" {KEY} and more" * 2)).message
        assert KEY[:4] not in message
        assert len(message) <= 400


def test_a_redirect_names_its_target_without_the_query():
    message = decode(307, "", {"Location": "https://new.test/v1?token=abc"}).message
    assert "https://new.test/v1. " in message
