"""A request's body whose media go from their files to the socket, a block at a time.

So a call that waits for its reply holds none of their bytes, and media limit no concurrency.
"""

import base64
import secrets
from pathlib import Path

from aiohttp import BytesPayload, Payload
from aiohttp.abc import AbstractStreamWriter

from evaluator.core import jsonio
from evaluator.core.media import with_data
from evaluator.core.messages import Medium, Message
from evaluator.providers.wires import Wire

_BLOCK = 3 * 2**14  # a multiple of three, so that the blocks' Base64 can be joined
_MARK = secrets.token_hex(16)  # no text holds it by chance


def request_body(wire: Wire, messages: list[Message]) -> Payload:
    for message in messages:
        if "media" in message:
            return _MediaBody(wire, messages)
    return BytesPayload(jsonio.dumps(wire.body(messages)), content_type="application/json")


class _MediaBody(Payload):
    def __init__(self, wire: Wire, messages: list[Message]) -> None:
        super().__init__(None, content_type="application/json")
        media: list[Medium] = []

        def stand_in(medium: Medium) -> str:
            media.append(medium)
            return medium.get("data") or f"{_MARK}{len(media) - 1}{_MARK}"

        pieces = jsonio.dumps(wire.body(with_data(messages, stand_in))).split(_MARK.encode())
        self._texts, self._media = pieces[::2], [media[int(number)] for number in pieces[1::2]]
        encoded = sum((medium["bytes"] + 2) // 3 * 4 for medium in self._media)
        self._size = sum(map(len, self._texts)) + encoded

    async def write(self, writer: AbstractStreamWriter) -> None:
        await writer.write(self._texts[0])
        for medium, text in zip(self._media, self._texts[1:], strict=True):
            for offset in range(0, medium["bytes"], _BLOCK):
                await writer.write(_encoded_block(medium, offset))
            await writer.write(text)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        raise TypeError("a body with media is never held whole")


def _encoded_block(medium: Medium, offset: int) -> bytes:
    # Opened for each block, since the limit on open files is spent on sockets.
    with Path(medium["path"]).open("rb") as file:
        file.seek(offset)
        block = file.read(_BLOCK)
    if len(block) != min(_BLOCK, medium["bytes"] - offset):
        raise OSError(f"{medium['path']} has changed")
    return base64.b64encode(block)
