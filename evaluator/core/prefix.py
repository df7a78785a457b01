"""A prefix: the beginning that many calls' messages share, and that a provider may cache."""

from collections.abc import Iterable
from dataclasses import dataclass

from evaluator.core.key import hash_messages
from evaluator.core.messages import Message


@dataclass(frozen=True, eq=False, slots=True)
class Prefix:
    """A shared beginning, and what to do about it. It is no part of any key."""

    whole: list[Message]  # the messages before the one that it ends in
    last: Message  # as much of that one as is shared
    tokens: int  # an estimate
    calls: int  # of the missing ones, about so many begin with it
    mark: str | None  # the field that tells the provider where it ends, if one is needed
    is_warmed: bool  # one call goes ahead of the others

    def begins(self, messages: list[Message]) -> bool:
        at, last = len(self.whole), self.last
        if len(messages) <= at or not messages[at]["content"].startswith(last["content"]):
            return False
        start = [*messages[:at], beginning(messages[at], len(last["content"]))]
        return all(map(_is_same, start, [*self.whole, last]))


def _is_same(one: Message, other: Message) -> bool:
    """A medium is the same whether it comes with its path or with its data."""
    if "media" in one and "media" in other:
        return hash_messages([one]) == hash_messages([other])
    return one == other


def beginning(message: Message, end: int) -> Message:
    """Return what a message holds before a position in its text. The call's tools come first."""
    start: Message = {"role": message["role"], "content": message["content"][:end]}
    if media := [each for each in message.get("media", ()) if each["at"] < end]:
        start["media"] = media
    if "tools" in message:
        start["tools"] = message["tools"]
    return start


def prefix_of(messages: list[Message], prefixes: Iterable[Prefix]) -> Prefix | None:
    """Return the first of the prefixes that the messages begin with."""
    for prefix in prefixes:
        if prefix.begins(messages):
            return prefix
    return None
