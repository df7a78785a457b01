"""Which media an API takes, and how a message's text and media become a list of parts."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from evaluator.core.messages import Medium, Message, base64_of
from evaluator.providers.documents import Json

MB = 2**20
WEB_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
PDF = ("application/pdf",)
_PLURALS = {"image": "images", "file": "files", "audio": "audio"}
_ELSEWHERE = {
    "image": "Use a model that does, or take the image out of the prompt.",
    "file": "Use a model that does, or send the file's text, or its pages as images.",
    "audio": "Use a model that does, over Chat Completions (`api: openai`) or Gemini.",
}


class Accepted(NamedTuple):
    """What an API takes of one kind of media."""

    types: Sequence[str]  # `*` stands for anything
    max_bytes: int  # of each
    max_count: int | None = None  # in one call


def refusal(
    messages: list[Message], owner: str, accepted: Mapping[str, Accepted], max_request: int
) -> str | None:
    """Say why `owner` cannot take these messages' media, and what to do about it."""
    media: list[Medium] = []
    for message in messages:
        for medium in message.get("media", ()):
            if reason := _refusal_of(medium, message["role"], accepted.get(medium["kind"])):
                return f"{owner} {reason}"
            media.append(medium)
    for kind, limits in accepted.items():
        number = sum(medium["kind"] == kind for medium in media)
        if limits.max_count is not None and number > limits.max_count:
            return (
                f"{owner} takes at most {limits.max_count} {_PLURALS[kind]} in a call, "
                f"and this one has {number}. Send fewer."
            )
    encoded = sum(medium["bytes"] for medium in media) * 4 // 3
    if encoded > max_request:
        return (
            f"{owner} takes requests of up to {max_request // MB} MB, and these media are "
            f"{encoded / MB:.1f} MB as Base64. Send fewer or smaller ones."
        )
    return None


def _refusal_of(medium: Medium, role: str, accepted: Accepted | None) -> str | None:
    plural = _PLURALS[medium["kind"]]
    if accepted is None:
        return f"takes no {plural}. {_ELSEWHERE[medium['kind']]}"
    if role not in ("user", "tool"):
        return f'takes no {plural} in a message with the role "{role}". Use a user message.'
    if not any(fnmatchcase(medium["type"], pattern) for pattern in accepted.types):
        types = ", ".join(accepted.types)
        return f"takes no {plural} of type {medium['type']}. Convert it to one of: {types}."
    if medium["bytes"] > accepted.max_bytes:
        return (
            f"takes {plural} of up to {accepted.max_bytes // MB} MB, and this one has "
            f"{medium['bytes'] / MB:.1f} MB. Make it smaller."
        )
    return None


def parts_of(
    message: Message, of_text: Callable[[str], Json], of_medium: Callable[[Medium], Json]
) -> list[Json]:
    """Return the message's text and media as parts, in their order. No text part is empty."""
    text, start, parts = message["content"], 0, []
    for medium in message.get("media", ()):
        if before := text[start : medium["at"]]:
            parts.append(of_text(before))
        parts.append(of_medium(medium))
        start = max(start, medium["at"])
    return [*parts, of_text(text[start:])] if text[start:] else parts


def data_url(medium: Medium) -> str:
    return f"data:{medium['type']};base64,{base64_of(medium)}"


def file_name(medium: Medium) -> str:
    """Name a file for an API that demands a name. Its own is no part of the call's key."""
    import mimetypes

    return "document" + (mimetypes.guess_extension(medium["type"]) or "")
