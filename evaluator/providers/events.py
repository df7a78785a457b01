"""Server-sent events from bytes: the same events wherever the chunks are cut."""


class EventParser:
    """Yields each event's data. Names are dropped, since every API repeats them in the data."""

    def __init__(self) -> None:
        self._line: list[bytes] = []  # the pieces of an unfinished line
        self._data: list[bytes] = []
        self._after_return = False
        self._stray: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        *lines, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        if lines:
            lines[0] = b"".join((*self._line, lines[0]))
            self._line.clear()
        self._line.append(rest)

        events = []
        for line in lines:
            line = line.removeprefix(b"\xef\xbb\xbf")
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                    self._data.clear()
            elif not line.startswith((b":", b"event:", b"id:", b"retry:")):
                self._stray.append(line)
        return events

    def close(self) -> list[bytes]:
        """The last event, if the stream ended without the blank line after it."""
        return self.feed(b"\r\n\n")

    @property
    def stray(self) -> bytes:
        """The lines that belong to no event: a plain reply, or an error sent bare."""
        return b"\n".join(self._stray)
