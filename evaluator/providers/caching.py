"""What is known of each provider's prompt cache, and how a prefix is marked in a request."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.core.messages import Message
from evaluator.core.prefix import Prefix, prefix_of
from evaluator.providers.documents import Json
from evaluator.providers.endpoint import Endpoint

CACHE_CONTROL, BREAKPOINT = "cache_control", "prompt_cache_breakpoint"
_MARKS = {CACHE_CONTROL: {"type": "ephemeral"}, BREAKPOINT: {"mode": "explicit"}}
# Of the input price, where a mark is needed.
READ_SHARE, WRITE_SHARE = 0.1, 1.25
LIFETIME = 300  # seconds after its last use for which every provider keeps a prefix
_USUAL_MINIMUM = 1024  # tokens
_MINIMUMS = {
    r"claude-(opus-4[-.][56]|haiku-4)|gemini": 4096,
    r"claude-(opus-4[-.]7|sonnet-4[-.]6|3.*haiku)": 2048,
}
_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")  # Azure's gpt-35-turbo is no version 35
_FIRST_GPT_WITH_MARKS = (5, 6)


class CacheRules(NamedTuple):
    """How one model's prompt cache is used."""

    mark: str | None  # None if it caches unasked
    min_tokens: int  # a shorter prefix is not cached


def cache_rules(endpoint: Endpoint, model: str) -> CacheRules | None:
    """Return the rules of a model's cache, or None if it is left alone."""
    stated = endpoint.settings.prompt_cache
    if stated is False or (stated is None and endpoint.preset.self_hosted):
        return None
    is_routed, gpt, mark = endpoint.preset.routes, _GPT.match(model), None
    if endpoint.api == "anthropic" or (
        endpoint.api == "openai" and is_routed and model.startswith("anthropic/")
    ):
        mark = CACHE_CONTROL
    elif gpt and (int(gpt[1]), int(gpt[2] or 0)) >= _FIRST_GPT_WITH_MARKS:
        mark = None if endpoint.api == "gemini" else BREAKPOINT
    minimums = (tokens for pattern, tokens in _MINIMUMS.items() if re.search(pattern, model))
    return CacheRules(mark, next(minimums, _USUAL_MINIMUM))


def marked(
    body: Json, messages: list[Message], prefixes: Sequence[Prefix], field: str = "messages"
) -> Json:
    """Mark the end of the prefix that `messages` begin with, in the body that was made of them.

    The text that it ends in becomes two parts, which together are that text.
    """
    prefix = prefix_of(messages, prefixes)
    if prefix is None or prefix.mark is None:
        return body
    at, end, turns = len(prefix.whole), len(prefix.last["content"]), body[field]
    kind = "input_text" if field == "input" else "text"

    def parts(text: str, end: int) -> list[Json] | str:
        assert prefix.mark is not None
        head, rest = (
            {"type": kind, "text": text[:end], prefix.mark: _MARKS[prefix.mark]},
            text[end:],
        )
        if rest.isspace():  # such a part is refused
            return text
        return [head, {"type": kind, "text": rest}] if rest else [head]

    # An API may keep the system messages apart, joined by blank lines.
    apart = len(messages) - len(turns)
    if any(message["role"] in ("user", "assistant") for message in messages[:apart]):
        return body  # one of them comes later, and the provider puts it before the prefix
    if at < apart:
        end += sum(len(message["content"]) + 2 for message in prefix.whole)
        return {**body, "system": parts(body["system"], end)}
    turns, at = turns.copy(), at - apart
    turns[at] = {**turns[at], "content": parts(turns[at]["content"], end)}
    return {**body, field: turns}
