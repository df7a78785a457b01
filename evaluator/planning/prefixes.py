"""Finds the long beginnings that the messages of sampled calls share."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import takewhile, zip_longest

from evaluator.core import jsonio
from evaluator.core.messages import BYTES_PER_TOKEN, Message, request_bytes
from evaluator.core.prefix import beginning
from evaluator.trial.chat import STAND_IN

# The last characters of a common text may agree by chance, or be too few to split a message for.
_MARGIN = 400


def shared_prefixes(
    samples: Iterable[list[Message]],
    min_bytes: int,
    *,
    may_end_in_reply: bool = True,
    is_marked: bool = False,
) -> list[tuple[list[Message], int]]:
    """Return each prefix of at least this size that samples share, and how many of them do.

    `may_end_in_reply` is whether a prefix may end in a message of the assistant. `is_marked` is
    whether its end must be a place that the wire can mark.
    """
    groups: dict[int, tuple[list[Message], int]] = {}  # by the hash of their first bytes
    for sample in samples:
        messages = _before_reply(sample)
        if request_bytes(messages) >= min_bytes:
            head = _head(messages, min_bytes)
            common, count = groups.get(head, (messages, 0))
            groups[head] = _common(common, messages), count + 1
    found = [
        (_cut(each, may_end_in_reply, is_marked), count)
        for each, count in groups.values()
        if count > 1
    ]
    return [(each, count) for each, count in found if request_bytes(each) >= min_bytes]


def _before_reply(messages: list[Message]) -> list[Message]:
    """Keep what comes before the first stand-in for a reply, since real replies differ."""
    for at, message in enumerate(messages):
        if (end := message["content"].find(STAND_IN)) >= 0:
            return [*messages[:at], _shortened(message, end)]
    return messages


def _head(messages: list[Message], size: int) -> int:
    seen = []
    for data, weight in _pieces(messages):
        seen.append(data[:size] if weight == len(data) else data)
        size -= weight
        if size <= 0:
            break
    return hash(tuple(seen))


def _pieces(messages: list[Message]) -> Iterator[tuple[bytes, int]]:
    """Yield all that the messages hold, in order, each piece with its share of their size."""
    for message in messages:
        frame = beginning(message, 0)
        yield jsonio.dumps(frame), request_bytes([frame])
        start = 0
        for medium in [*message.get("media", ()), None]:
            end = medium["at"] if medium else len(message["content"])
            text = message["content"][start:end].encode(errors="replace")
            yield text, len(text)
            if medium:
                yield medium["digest"].encode(), medium["tokens"] * BYTES_PER_TOKEN
            start = end
        if "tool_calls" in message:
            calls = jsonio.dumps(message["tool_calls"])
            yield calls, len(calls)


def _common(ours: list[Message], theirs: list[Message]) -> list[Message]:
    for at, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if beginning(one, 0) != beginning(other, 0):  # in their roles or their tools
            return ours[:at]
        if one != other:
            pairs = zip_longest(one.get("media", ()), other.get("media", ()))
            unshared = [each["at"] for a, b in pairs if a != b for each in (a, b) if each]
            end = min([_common_length(one["content"], other["content"]), *unshared])
            return [*ours[:at], _shortened(one, end)]
    return ours[: len(theirs)]


def _common_length(one: str, other: str) -> int:
    ends = range(1, len(one) + 1)
    return bisect_left(ends, True, key=lambda end: not other.startswith(one[:end]))


def _cut(common: list[Message], may_end_in_reply: bool, is_marked: bool) -> list[Message]:
    """End a common beginning where a message ends, or else a line, or else a word."""
    messages = list(takewhile(lambda each: not (is_marked and "tool_calls" in each), common))
    if messages and isinstance(messages[-1]["content"], _Shortened):
        last = messages.pop()
        text = last["content"]
        if (start := len(text) - _MARGIN) > 0:
            end = text.rfind("\n", start) + 1 or max(text.find(" ", start), start)
        else:
            end = 0
        # Media and tools are large, so a little text after them is worth a split.
        starts = [each["at"] for each in last.get("media", ())] or [0] * ("tools" in last)
        messages.append(beginning(last, len(text) if starts and end <= starts[-1] else end))
    while messages:
        last = messages.pop()
        # A prefix ends in a text. A mark can only stand before a message's first medium.
        end = last["media"][0]["at"] if is_marked and "media" in last else len(last["content"])
        may_end_here = last["role"] != "tool" and (may_end_in_reply or last["role"] != "assistant")
        if may_end_here and last["content"][:end].strip():
            return [*messages, beginning(last, end)]
    return []


class _Shortened(str):
    """The beginning of a message's text, and not all of it."""


def _shortened(message: Message, end: int) -> Message:
    return {**beginning(message, end), "content": _Shortened(message["content"][:end])}
