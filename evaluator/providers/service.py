"""Reads the response of a user's own HTTP service."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Outcome, Reply
from evaluator.core.json_path import map_texts, text_at
from evaluator.providers.limits import read_retry_after

_MAX_SHOWN = 200  # characters of a body, in a message
_CAUSES = {
    **dict.fromkeys(range(300, 400), Cause.ADDRESS),
    **dict.fromkeys(range(400, 500), Cause.REJECTED),
    **dict.fromkeys((401, 402, 403, 407), Cause.AUTH),
    **dict.fromkeys((404, 405, 410), Cause.NO_MODEL),
    408: Cause.TIMEOUT,
    413: Cause.TOO_LONG,
    429: Cause.RATE_LIMIT,
}


def read_failure(status: int, headers: Mapping[str, str], body: str) -> Failure:
    """Describe a response whose status is not 2xx. The body has no secret in it."""
    cause = _CAUSES.get(status, Cause.SERVER)
    return Failure(cause, f"HTTP {status}: {_shown(body)}", status, read_retry_after(headers))


def read_reply(body: str, path: str | None, redact: Callable[[str], str]) -> Outcome:
    """Take the text at `path`, or the whole body, and keep the JSON as the reply's value."""
    document = None
    with suppress(ValueError, RecursionError):
        document = map_texts(jsonio.loads(body), redact)
    if path is None and not isinstance(document, str):
        return Reply(redact(body), value=document)
    try:
        return Reply(text_at(document, path), value=document)
    except LookupError as error:
        shown = f": {_shown(redact(body))}" if document is None else ""
        return Failure(Cause.REJECTED, f"{error}{shown}", is_final=False)


def _shown(body: str) -> str:
    return " ".join(body[: _MAX_SHOWN * 10].split())[:_MAX_SHOWN] or "an empty body"
