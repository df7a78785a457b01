"""Finds the long beginnings that the messages of sampled calls share."""

from bisect import bisect_left
from collections.abc import Iterable

from evaluator.core.messages import Message, request_bytes
from evaluator.trial.chat import STAND_IN

# The last characters of a common text may agree by chance, or be too few to split a message for.
_MARGIN = 400


def shared_prefixes(
    samples: Iterable[list[Message]], min_bytes: int, *, may_end_in_reply: bool = True
) -> list[tuple[list[Message], int]]:
    """Return each prefix of at least this size that samples share, and how many of them do.

    `may_end_in_reply` is whether a prefix may end in a message of the assistant.
    """
    groups: dict[int, tuple[list[Message], int]] = {}  # by the hash of their first bytes
    for sample in samples:
        messages = _before_reply(sample)
        if request_bytes(messages) >= min_bytes:
            head = _head(messages, min_bytes)
            common, count = groups.get(head, (messages, 0))
            groups[head] = _common(common, messages), count + 1
    found = [(_cut(each, may_end_in_reply), count) for each, count in groups.values() if count > 1]
    return [(each, count) for each, count in found if request_bytes(each) >= min_bytes]


def _before_reply(messages: list[Message]) -> list[Message]:
    """Keep what comes before the first stand-in for a reply, since real replies differ."""
    for at, message in enumerate(messages):
        if (end := message["content"].find(STAND_IN)) >= 0:
            return [*messages[:at], _shortened(message, end)]
    return messages


def _head(messages: list[Message], size: int) -> int:
    texts = []
    for message in messages:
        size -= request_bytes([_shortened(message, 0)])
        if size <= 0:
            break
        text = message["content"][:size].encode(errors="replace")[:size]
        texts.append((message["role"], text))
        size -= len(text)
    return hash(tuple(texts))


def _common(ours: list[Message], theirs: list[Message]) -> list[Message]:
    for at, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one["role"] != other["role"]:
            return ours[:at]
        if one["content"] != other["content"]:
            return [*ours[:at], _shortened(one, _common_length(one["content"], other["content"]))]
    return ours[: len(theirs)]


def _common_length(one: str, other: str) -> int:
    ends = range(1, len(one) + 1)
    return bisect_left(ends, True, key=lambda end: not other.startswith(one[:end]))


def _cut(common: list[Message], may_end_in_reply: bool) -> list[Message]:
    """End a common beginning where a message ends, or else a line, or else a word."""
    messages = common.copy()
    if messages and isinstance(messages[-1]["content"], _Shortened):
        last = messages.pop()
        text = last["content"]
        if (start := len(text) - _MARGIN) > 0:
            end = text.rfind("\n", start) + 1 or max(text.find(" ", start), start)
            messages.append({"role": last["role"], "content": text[:end]})
    while messages and (
        not messages[-1]["content"].strip()
        or (messages[-1]["role"] == "assistant" and not may_end_in_reply)
    ):
        messages.pop()
    return messages


class _Shortened(str):
    """The beginning of a message's text, and not all of it."""


def _shortened(message: Message, end: int) -> Message:
    return {"role": message["role"], "content": _Shortened(message["content"][:end])}
