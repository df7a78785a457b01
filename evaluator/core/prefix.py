"""A prefix: the beginning that many calls' messages share, and that a provider may cache."""

from collections.abc import Iterable
from dataclasses import dataclass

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
        return (
            len(messages) > at
            and messages[at]["role"] == last["role"]
            and messages[at]["content"].startswith(last["content"])
            and messages[:at] == self.whole
            and (
                len(messages[at]) == len(last) == 2
                or beginning(messages[at], len(last["content"])) == last
            )
        )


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
