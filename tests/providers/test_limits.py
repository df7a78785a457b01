import math
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.providers.limits import Limits, read_duration, read_limits, read_retry_after
from evaluator.providers.presets import PRESETS

OPENAI = {
    "x-ratelimit-limit-requests": "500",
    "x-ratelimit-limit-tokens": "30000",
    "x-ratelimit-remaining-requests": "0",
    "x-ratelimit-remaining-tokens": "29000",
}
ANTHROPIC = {
    "anthropic-ratelimit-requests-limit": "50",
    "anthropic-ratelimit-requests-remaining": "49",
    "anthropic-ratelimit-tokens-limit": "48000",
    "anthropic-ratelimit-input-tokens-limit": "40000",
    "anthropic-ratelimit-input-tokens-remaining": "39000",
    "anthropic-ratelimit-output-tokens-limit": "8000",
}


@pytest.mark.parametrize(
    ("provider", "headers", "limits"),
    [
        ("openai", OPENAI, Limits(500, 30000)),
        ("anthropic", ANTHROPIC, Limits(50, 40000, 8000)),
        (
            "mistral",
            {"x-ratelimit-limit-req-minute": "60", "x-ratelimit-limit-tokens-minute": "50000"},
            Limits(60, 50000),
        ),
        ("groq", OPENAI, Limits(tpm=30000)),  # its requests are a day's
        ("azure", dict.fromkeys(OPENAI, "-1"), None),
        ("google", {"content-type": "application/json"}, None),
    ],
)
def test_limits_are_read_per_minute(provider, headers, limits):
    assert read_limits(headers, PRESETS[provider]) == limits


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "0.25"}, 0.25),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "2", "retry-after-ms": "soon"}, 2),
        ({"retry-after": formatdate(1030, usegmt=True)}, 30),
        ({"retry-after": formatdate(900, usegmt=True)}, 0),
        ({"retry-after": formatdate(5007, usegmt=True), "date": formatdate(5000)}, 7),
        *(({"retry-after": text}, None) for text in ("", " ", "-1", "nan", "inf", "soon")),
    ],
)
def test_retry_after_takes_each_form(headers, seconds):
    assert read_retry_after(headers, now=1000) == seconds


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59_999))
def test_a_duration_is_the_sum_of_its_parts(hours, minutes, milliseconds):
    total = pytest.approx(hours * 3600 + minutes * 60 + milliseconds / 1000)
    assert read_duration(f"{hours}h{minutes}m{milliseconds / 1000}s") == total
    assert read_duration(f"{hours}h{minutes}m{milliseconds}ms") == total


values = (
    st.text()
    | st.floats().map(str)
    | st.text("0123456789.hms")
    | st.from_regex(r"Mon, \d{1,3} Jan \d{1,30} \d\d:\d\d:\d\d [+-]\d{1,30}", fullmatch=True)
)
names = st.sampled_from([*OPENAI, *ANTHROPIC, "retry-after", "retry-after-ms", "date"])


@given(st.dictionaries(names, values), values)
def test_any_headers_give_usable_numbers_or_none(headers, retry_after):
    limits = read_limits(headers, PRESETS["openai"]) or Limits()
    wait = read_retry_after({**headers, "retry-after": retry_after})
    assert all(value is None or 0 <= value < math.inf for value in (*limits, wait))
    assert 0 not in (limits.rpm, limits.tpm, limits.output_tpm)
