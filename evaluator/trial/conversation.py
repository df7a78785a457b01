"""A trial's messages, as a judge's prompt and `show` give them to a reader."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evaluator.core.media import readable_text
from evaluator.core.messages import call_text


class Conversation(list[dict[str, Any]]):
    """A list of messages that a template can loop over, or show whole as labelled text."""

    def __str__(self) -> str:
        return "\n\n".join(f"[{label}]\n{text}" for label, text in labelled(self))


def labelled(messages: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str, str]]:
    """Each text, tool call and tool result, with a word on who gave it."""
    for message in messages:
        calls, text = message.get("tool_calls", ()), readable_text(message)
        if message["role"] == "tool":
            yield "tool error" if message.get("is_error") else "returned", text
        elif text or not calls:
            yield message["role"], text
        yield from (("tool call", call_text(call)) for call in calls)
