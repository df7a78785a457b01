"""Takes secrets out of text, in every form in which a server is known to echo them."""

import base64
import html
import json
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote, quote_plus

REDACTED = "[redacted]"
MIN_KEY_LENGTH = 16  # a shorter secret could be an ordinary word of a reply

_SHORTEST = 4  # below this a value gives nothing away, and would match all over
_WORD_LENGTH = 8  # below this a value could be part of an ordinary word
_PART_LENGTH = 16  # so many of a secret's first or last characters do not match by chance
_MASKED = re.compile(r"(?<![\w*•-])([\w-]*+)(?:[*•]++|\.{3,}+|…)([\w-]*+)")


def redact(text: str, secrets: tuple[str, ...]) -> str:
    secrets = tuple(secret for secret in secrets if len(secret) >= _SHORTEST)
    if not secrets:
        return text

    def if_secret(masked: re.Match[str]) -> str:
        start, end = masked.groups()
        shows_one = len(start) + len(end) >= _SHORTEST and any(
            secret.startswith(start) and secret.endswith(end) for secret in secrets
        )
        return REDACTED if shows_one else masked[0]

    whole, part = _patterns(secrets)
    return part.sub(REDACTED, _MASKED.sub(if_secret, whole.sub(REDACTED, text)))


@lru_cache
def _patterns(secrets: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Build a pattern for whole secrets, and one for secrets that were cut short."""
    # Longest first, so that a secret which holds another goes as a whole.
    forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len, reverse=True)
    whole = [
        re.escape(form) if len(form) >= _WORD_LENGTH else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in forms
    ]
    long = [secret for secret in secrets if len(secret) > _PART_LENGTH]
    starts = [re.escape(secret[:_PART_LENGTH]) + r"[\w-]*" for secret in long]
    ends = [re.escape(secret[-_PART_LENGTH:]) for secret in long]
    return re.compile("|".join(whole), re.IGNORECASE), re.compile("|".join(starts + ends) or "(?!)")


def _forms(secret: str) -> Iterable[str]:
    raw = secret.encode(errors="replace")
    return (
        secret,
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        html.escape(secret),
        json.dumps(secret)[1:-1],
        json.dumps(secret)[1:-1].replace("/", r"\/"),
        base64.b64encode(raw).decode().rstrip("="),
    )
