"""Makes one message of parts: texts, and cells or paths that stand for media."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from evaluator.core.messages import Medium, Message
from evaluator.core.templates import MEDIA, TemplateError


class MediumError(TemplateError):
    """A medium cannot be sent, whatever the replies are."""


class MediumPart(NamedTuple):
    """A medium as a prompt or a row gives it."""

    kind: str  # image, audio, or file for any
    value: Any  # a path, a data URL or a dataset's cell
    is_example: bool = False  # its path starts from the examples' file


class MediaFinder(Protocol):
    """What `names[MEDIA]` holds."""

    def find(self, part: MediumPart, at: int) -> Medium: ...


def message_of(role: str, parts: Iterable[str | MediumPart], names: Mapping[str, Any]) -> Message:
    """Join the texts, with a line break where two would touch, and place the media among them."""
    text = ""
    media: list[Medium] = []
    for part in parts:
        if isinstance(part, MediumPart):
            finder: MediaFinder = names[MEDIA]
            media.append(finder.find(part, len(text)))
            continue
        follows_medium = bool(media) and media[-1]["at"] == len(text)
        touches = text[-1:].strip() and part[:1].strip() and not follows_medium
        text += f"\n{part}" if touches else part
    if media:
        return {"role": role, "content": text, "media": media}
    return {"role": role, "content": text}
