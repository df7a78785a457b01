"""What a provider's error means, judged by its body as well as its status."""

import html
import re
from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.providers.limits import read_duration, read_retry_after
from evaluator.providers.tools import malformed_call

_MAX_TEXT_READ = 20_000
_MAX_DAILY_WAIT = 3600  # seconds; a daily quota that frees a call sooner is waited for
_STATED_WAIT = re.compile(
    r'(?:"retrydelay":"|(?:try again|retry) (?:in|after) )'
    r"((?:[0-9.]{1,25} ?(?:ms|milliseconds?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?)(?![a-z]) ?)+)"
)
# Gemini's day ends at a fixed hour, whatever delay it names. A limit of 0 never frees a call.
_FIXED_QUOTA = r"perday|limit:? 0\b(?!\.\d)"
# By how often a host lacks them.
_OPTIONAL_PARAMETERS = (
    *("logprobs", "tool_choice", "json_schema", "reasoning_effort"),
    *("seed", "stop", "top_p", "temperature"),
)
_NEEDS_RESPONSES = r"tools.* not supported.*/v1/responses"
_NO_TOOLS = "it takes no tools together with reasoning on this API."
USE_RESPONSES = (
    "Set `api: responses` in that provider's settings, or `reasoning_effort: none` on the model."
)


class _Rule(NamedTuple):
    statuses: Container[int]
    pattern: str
    meaning: Cause | Reply


_BAD_REQUEST = (400, 422)
_ANY_4XX = range(400, 500)

# The first match wins. "You exceeded your current quota" is not here: Gemini says it of any 429.
_RULES = (
    _Rule((402,), "openrouter_in_flight_budget", Cause.RATE_LIMIT),
    _Rule(
        _ANY_4XX,
        "insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
        "|credit balance is too low|^you have reached your specified|billing_(error|hard|not)"
        "|key limit exceeded|used all available credits",
        Cause.BILLING,
    ),
    _Rule((400,), "api_key_invalid|api key (not valid|expired)|incorrect api key", Cause.AUTH),
    _Rule((400,), "failed_precondition.*billing|billing.*failed_precondition", Cause.BILLING),
    _Rule((400,), "failed_precondition", Cause.AUTH),
    _Rule(
        _BAD_REQUEST,
        "content_filter|content_policy_violation|content exists risk|flagged as potentially"
        "|blocked by content filtering",
        Reply("", "refusal"),
    ),
    _Rule(
        (400, 403, 422),
        r"\b(cyber|bio)_policy\b|policy_violation\b|(policy|policies|safety).* invalid_prompt\b",
        Reply("", "refusal"),
    ),
    _Rule((403,), r"metadata\.(reasons|patterns)|safety_check_type", Reply("", "refusal")),
    _Rule((400,), "could not finish the message because max_tokens", Reply("", "length")),
    _Rule((429,), rf"{_FIXED_QUOTA}|per day|\([rt]pd\)|-per-day", Cause.DAILY_QUOTA),
    _Rule((429,), "request too large for", Cause.TOO_LONG),
    _Rule(
        _BAD_REQUEST,
        "context[ _](length|size|window|limit)|(prompt|input) (is )?too long|string_above_max"
        "|maximum (model|prompt) length|input token count|reduce the length|`inputs` tokens",
        Cause.TOO_LONG,
    ),
    _Rule(
        (400, 403, 422),
        "model_not_(found|available)|model_decommissioned|invalid[ _]model|not a valid model"
        "|model not (exist|found)|unknown[ _]model",
        Cause.NO_MODEL,
    ),
    # An error in what the model wrote, although the message may name the schema or the cap.
    _Rule((400,), "json_validate_failed", Cause.REJECTED),
    _Rule((404,), "can handle the requested parameters", Cause.PARAMETER),
    # An empty pattern matches any message, so the status alone decides.
    _Rule((401, 403, 407), "", Cause.AUTH),
    _Rule((402,), "", Cause.BILLING),
    _Rule((404, 405, 410), "", Cause.NO_MODEL),
    _Rule((408,), "", Cause.TIMEOUT),
    _Rule((413,), "", Cause.TOO_LONG),
    _Rule((429,), "", Cause.RATE_LIMIT),
    # 498: Groq is out of capacity. 499: Gemini cancelled the call.
    _Rule((409, 425, 498, 499), "", Cause.SERVER),
)

# The status that an error inside a 200 stands for, where it gives no number.
_IMPLIED_STATUS = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "content_filter": 400,
    "content_policy_violation": 400,
    "image_content_policy_violation": 400,
    "misalignment_policy_violation": 400,
    "cyber_policy": 400,
    "bio_policy": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}


def classify(
    status: int, headers: Mapping[str, str], document: Any, sent: Mapping[str, str]
) -> Outcome:
    """Classify an error, given as parsed JSON or as text. The message is not redacted yet.

    `sent` maps the fields of the request to our names for the parameters.
    """
    if 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0] or "another address"
        advice = "Redirects are not followed, since the key would go along: correct base_url."
        return Failure(Cause.ADDRESS, f"redirected to {target}. {advice}", status)

    error = _innermost(document)
    message = _message(error) or f"HTTP {status} with no message"
    meant = _implied_status(error) if status < 300 else status
    evidence = " ".join((message[:_MAX_TEXT_READ], *_labels(error))).lower()
    if error.get("code") == "tool_use_failed":  # Groq could not parse the model's call
        written = str(error.get("failed_generation") or message)
        return Reply("", tool_calls=[malformed_call(written)])
    if meant in _BAD_REQUEST and re.search(_NEEDS_RESPONSES, evidence):
        message = f"{_NO_TOOLS} {USE_RESPONSES} It said: {message}"
        return Failure(Cause.PARAMETER, message, status, parameter="reasoning_effort")
    meaning = next(
        (r.meaning for r in _RULES if meant in r.statuses and re.search(r.pattern, evidence)), None
    )
    if isinstance(meaning, Reply):
        return meaning
    if meaning is Cause.PARAMETER:
        return _no_host_takes(sent, message, status)
    if meaning is None:
        if meant in _BAD_REQUEST and (name := _named_parameter(error, message, sent)):
            return Failure(Cause.PARAMETER, message, status, parameter=name)
        is_permanent = meant in _ANY_4XX and headers.get("x-should-retry") != "true"
        meaning = Cause.REJECTED if is_permanent else Cause.SERVER
    wait = read_retry_after(headers)
    if wait is None:
        wait = _stated_wait(evidence)
    is_short = wait is not None and wait <= _MAX_DAILY_WAIT
    if meaning is Cause.DAILY_QUOTA and is_short and not re.search(_FIXED_QUOTA, evidence):
        meaning = Cause.RATE_LIMIT
    return Failure(meaning, message, status, wait)


def _no_host_takes(sent: Mapping[str, str], message: str, status: int) -> Failure:
    """OpenRouter does not say which parameter its hosts lack, so name all, the likeliest first."""
    order = (*_OPTIONAL_PARAMETERS, "extra_body", "max_tokens")
    names = [name for name in order if name in sent.values()]
    if not names:
        return Failure(Cause.NO_MODEL, message, status)
    message = f"no host takes all the parameters that were sent ({', '.join(names)}): {message}"
    return Failure(Cause.PARAMETER, message, status, parameter=names[0])


def _innermost(document: Any) -> dict[str, Any]:
    """The object that describes the error, out of whichever envelopes hold it."""
    if isinstance(document, list) and document:
        document = document[0]
    if not isinstance(document, dict):
        return {"message": document}
    while isinstance(document.get("error"), dict):
        document = document["error"]
    return dict(document)


def _message(error: dict[str, Any]) -> str:
    message = error.get("message") or error.get("error") or error.get("detail")
    if isinstance(message, dict):
        message = message.get("detail", message)
    if isinstance(message, list):  # from a validator, which also echoes the input
        entries = (entry for entry in message if isinstance(entry, dict))
        message = "; ".join(f"{entry.get('loc')}: {entry.get('msg')}" for entry in entries)
    text = str(message or error.get("code") or error.get("type") or "")
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and isinstance(metadata.get("raw"), str):
        text += f": {metadata['raw']}"  # OpenRouter passes on what the host said
    if text.lstrip().startswith("<"):
        text = html.unescape(re.sub(r"<[^<>]*>", " ", text))
    return text.strip()


def _labels(error: dict[str, Any]) -> list[str]:
    """The machine-readable parts, without any that echo the prompt."""
    labels = [str(error.get(field) or "") for field in ("type", "code", "status")]
    if details := error.get("details"):
        labels.append(jsonio.dumps(details).decode()[:_MAX_TEXT_READ])
    if isinstance(metadata := error.get("metadata"), dict):
        labels += [f"metadata.{field}" for field in metadata]
        labels += [str(metadata.get(field) or "") for field in ("error_type", "limit_source")]
    return labels


def _implied_status(error: dict[str, Any]) -> int:
    code, kind = str(error.get("code")), str(error.get("type"))
    if re.fullmatch("[45][0-9][0-9]", code):
        return int(code)
    return _IMPLIED_STATUS.get(code) or _IMPLIED_STATUS.get(kind, 500)


def _named_parameter(error: dict[str, Any], message: str, sent: Mapping[str, str]) -> str | None:
    """The parameter that the error names first, of those that were sent."""
    if not sent:
        return None
    param = error.get("param")
    text = param if isinstance(param, str) and param else message[:_MAX_TEXT_READ]
    # An API may quote a field in another case style than it takes, or as separate words.
    by_letters = {re.sub("[_ ]", "", field).lower(): name for field, name in sent.items()}
    fields = "|".join("[_ ]?".join(map(re.escape, letters)) for letters in by_letters)
    named = re.search(rf"\b(?:{fields})\b", text, re.IGNORECASE | re.ASCII)
    return by_letters[re.sub("[_ ]", "", named[0]).lower()] if named else None


def _stated_wait(evidence: str) -> float | None:
    stated = _STATED_WAIT.search(evidence)
    if not stated:
        return None
    short_units = re.sub(r"(ms|[smh])[a-z]*", r"\1", stated[1].replace("milli", "m"))
    return read_duration(short_units.replace(" ", ""))
