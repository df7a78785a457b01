"""The fake's prompt cache: it keeps what a request marks, from when its reply would begin."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

from evaluator.fake.script import Answer, Request, count_tokens

_MARKS = {"cache_control", "prompt_cache_breakpoint"}
_MIN_TOKENS = 1024
_READING_SECONDS = 1  # a slow reply begins so long after its request arrived


class PromptCache:
    """Holds each model's marked prefixes. They do not expire."""

    def __init__(self) -> None:
        self._known: dict[int, float] = {}  # since when, by the hash of a model and a prefix

    def bill(self, request: Request, answer: Answer, arrived: float = math.inf) -> Answer:
        """Count the longest beginning that was cached in time as read.

        The rest, up to the request's last mark, is written.
        """
        key, tokens, known, read, marked = hash(request.model), 0, 0, 0, 0
        for role, text, is_marked in _parts(request):
            key, tokens = hash((key, role, text)), tokens + count_tokens(text)
            if self._known.get(key, math.inf) < arrived:
                known = tokens
            if is_marked and tokens >= _MIN_TOKENS:
                self._known.setdefault(key, min(time.monotonic(), arrived + _READING_SECONDS))
                read, marked = known, tokens
        if not marked or answer.cached or answer.cache_written:
            return answer
        return replace(answer, cached=read, cache_written=marked - read)


def _parts(request: Request) -> Iterator[tuple[str, str, bool]]:
    """Yield the role and the text of each part of a request, and whether it has a mark."""
    body = request.body
    turns = body.get("messages") or body.get("input")
    if not isinstance(turns, list):
        return
    for turn in [{"role": "system", "content": body.get("system")}, *turns]:
        content = turn.get("content")
        if content and "role" in turn:  # or it is a tool call, or an item of Responses
            for part in [{"text": content}] if isinstance(content, str) else content:
                text = part.get("text") or part.get("content") or ""  # a tool's result has the last
                yield str(turn["role"]), str(text), not _MARKS.isdisjoint(part)
