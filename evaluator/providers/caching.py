"""What is known of each provider's prompt cache, and how a prefix is marked in a request."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evaluator.core.messages import SYSTEM_ROLES, Message, is_plain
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


def gpt_version(model: str) -> tuple[int, int]:
    """Return the version in a name such as gpt-5.4-mini, or (0, 0) for any other model."""
    gpt = _GPT.match(model)
    return (int(gpt[1]), int(gpt[2] or 0)) if gpt else (0, 0)


def cache_rules(endpoint: Endpoint, model: str) -> CacheRules | None:
    """Return the rules of a model's cache, or None if it is left alone."""
    stated = endpoint.settings.prompt_cache
    if stated is False or (stated is None and endpoint.preset.self_hosted):
        return None
    is_routed, mark = endpoint.preset.routes, None
    if endpoint.api == "anthropic" or (
        endpoint.api == "openai" and is_routed and model.startswith("anthropic/")
    ):
        mark = CACHE_CONTROL
    elif gpt_version(model) >= _FIRST_GPT_WITH_MARKS:
        mark = None if endpoint.api == "gemini" else BREAKPOINT
    minimums = (tokens for pattern, tokens in _MINIMUMS.items() if re.search(pattern, model))
    return CacheRules(mark, next(minimums, _USUAL_MINIMUM))


def with_end_marked(body: Json) -> Json:
    """Mark the end of the last message, so that an agent's next turn reads this one's input."""
    *earlier, last = body["messages"]
    content = last["content"]
    *parts, end = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if end["type"] == "text" and not end["text"].strip():  # such a part is refused
        return body
    parts.append({**end, CACHE_CONTROL: _MARKS[CACHE_CONTROL]})
    return {**body, "messages": [*earlier, {**last, "content": parts}]}


def with_prefix_marked(
    body: Json, messages: list[Message], prefixes: Sequence[Prefix], field: str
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
    if not is_plain(messages):
        if not _can_mark(messages, at, end):
            return body
        apart = _count_system(messages) - _count_system(turns)
    if any(message["role"] in ("user", "assistant") for message in messages[:apart]):
        return body  # one of them comes later, and the provider puts it before the prefix
    if at < apart:
        end += sum(len(message["content"]) + 2 for message in prefix.whole)
        return {**body, "system": parts(body["system"], end)}
    turns, at = turns.copy(), at - apart
    content = turns[at]["content"]
    if isinstance(content, str):
        content = parts(content, end)
    elif "text" in content[0] and isinstance(first := parts(content[0]["text"], end), list):
        content = [*first, *content[1:]]
    turns[at] = {**turns[at], "content": content}
    return {**body, field: turns}


def _can_mark(messages: list[Message], at: int, end: int) -> bool:
    """Say whether each message of the prefix is one turn, and its end lies before any medium."""
    if any("tool_calls" in message or message["role"] == "tool" for message in messages[: at + 1]):
        return False
    if any("media" in message for message in messages if message["role"] in SYSTEM_ROLES):
        return False
    return all(medium["at"] >= end for medium in messages[at].get("media", ()))


def _count_system(turns: Sequence[Mapping[str, object]]) -> int:
    return sum(turn.get("role") in SYSTEM_ROLES for turn in turns)
