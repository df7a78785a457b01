"""What a provider's headers say about its quota. A value that makes no sense is left out."""

import math
import re
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from evaluator.providers.presets import Preset

_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,12})?)(ms|s|m|h)")


class Limits(NamedTuple):
    """The quota for a minute."""

    rpm: float | None = None
    tpm: float | None = None  # of input alone, where `output_tpm` is given
    output_tpm: float | None = None


def read_limits(headers: Mapping[str, str], preset: Preset) -> Limits | None:
    """Read the quota. `headers` must find lower-case names, as those of an HTTP library do."""
    get = headers.get
    requests, tokens = get("x-ratelimit-limit-requests"), get("x-ratelimit-limit-tokens")
    output = None
    if not (requests or tokens):  # Mistral and Cerebras name the period
        requests = get("x-ratelimit-limit-req-minute") or get("x-ratelimit-limit-requests-minute")
        tokens = get("x-ratelimit-limit-tokens-minute")
    if not (requests or tokens):
        requests = get("anthropic-ratelimit-requests-limit")
        # The plain "tokens" header shows whichever limit is nearest, so it is only a fallback.
        plain = get("anthropic-ratelimit-tokens-limit")
        tokens = get("anthropic-ratelimit-input-tokens-limit", plain)
        output = get("anthropic-ratelimit-output-tokens-limit")
    rpm = None if preset.requests_per_day else _amount(requests)
    limits = Limits(rpm or None, _amount(tokens) or None, _amount(output) or None)
    return limits if limits.rpm or limits.tpm else None


def read_retry_after(headers: Mapping[str, str], now: float | None = None) -> float | None:
    """The seconds that the headers ask us to wait. `now` is a Unix time."""
    if (milliseconds := _amount(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    text = headers.get("retry-after", "")
    if (seconds := read_duration(text)) is not None:
        return seconds
    if (then := _unix_time(text)) is None:
        return None
    # The server's own clock comes first, since ours may be off.
    now = _unix_time(headers.get("date", "")) or (time.time() if now is None else now)
    return max(0.0, then - now)


def read_duration(text: str) -> float | None:
    """Seconds from `1.5`, `577ms` or `2m59.56s`."""
    text = text.strip()
    if not text or _PART.sub("", text):
        return _amount(text)
    return sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text))


def _amount(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        value = float(text)
    except ValueError:
        return None
    return value if 0 <= value < math.inf else None  # Azure says -1 for "no limit"


def _unix_time(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
