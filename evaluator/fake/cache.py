"""The fake's prompt cache: it keeps what a request marks, from when its reply would begin."""

import math
import time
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
        """Count the request's marked prefix as read, or as written if it arrived too early."""
        parts = _marked_prefix(request)
        tokens = sum(count_tokens(text) for _, text in parts)
        if tokens < _MIN_TOKENS or answer.cached or answer.cache_written:
            return answer
        key = hash((request.model, *parts))
        if self._known.get(key, math.inf) < arrived:
            return replace(answer, cached=tokens)
        self._known.setdefault(key, min(time.monotonic(), arrived + _READING_SECONDS))
        return replace(answer, cache_written=tokens)


def _marked_prefix(request: Request) -> list[tuple[str, str]]:
    """Return the roles and texts up to the last mark."""
    body, parts, end = request.body, list[tuple[str, str]](), 0
    turns = body.get("messages") or body.get("input")
    if not isinstance(turns, list):
        return []
    for turn in [{"role": "system", "content": body.get("system") or ""}, *turns]:
        if not turn.get("content") or "role" not in turn:  # a tool call, or an item of Responses
            continue
        if isinstance(turn["content"], str):
            parts.append((turn["role"], turn["content"]))
            continue
        for part in turn["content"]:
            parts.append((turn["role"], part.get("text", "")))
            end = len(parts) if _MARKS & part.keys() else end
    return parts[:end]
