"""The calls of a batch that is yet to be submitted. Their texts wait on the disk, not in memory."""

import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from evaluator.core import jsonio
from evaluator.core.key import to_hex
from evaluator.core.request import Call
from evaluator.planning.models import ResolvedModel
from evaluator.runs.cells import ModelConfig
from evaluator.store.batches import OpenBatch
from evaluator.store.files import cannot_write, read_at

_CHUNK_BYTES = 2**18
# Judge calls trickle in while a live model works. They are gathered, but not for ever.
_LONGEST_LULL, _LONGEST_GATHERING = 30.0, 600.0  # seconds


class PendingBatch:
    def __init__(self, folder: Path, separator: bytes) -> None:
        self.name = f"evaluator-{secrets.token_hex(6)}"
        self.keys: list[int] = []
        self.journal_lines: list[bytes] = []
        self.size = 0
        self.worst_usd: float | None = 0.0
        self.is_full = False
        self._folder, self._separator = folder, separator
        self._callers: dict[ModelConfig, int] = {}
        self._has_first_calls = False
        self._started = self._grown = time.monotonic()
        with self._storing():
            self._file = TemporaryFile(dir=folder)  # noqa: SIM115

    @property
    def is_due(self) -> bool:
        """Whether it should go even though live lanes may bring more calls for it."""
        now = time.monotonic()
        return (
            self._has_first_calls
            or now > self._grown + _LONGEST_LULL
            or now > self._started + _LONGEST_GATHERING
        )

    def add(self, call: Call, entry: bytes, worst: float | None) -> None:
        with self._storing():
            self.size += self._file.write(self._separator + entry if self.keys else entry)
        self.keys.append(call.key)
        caller = self._callers.setdefault(call.caller, len(self._callers))
        line = {"key": to_hex(call.key), "caller": caller, **call.labels}
        self.journal_lines.append(jsonio.dumps(line) + b"\n")
        known = worst is not None and self.worst_usd is not None
        self.worst_usd = (self.worst_usd or 0) + (worst or 0) if known else None
        self._has_first_calls |= call.labels.keys().isdisjoint(("judge", "step"))
        self._grown = time.monotonic()

    def seal(self) -> None:
        with self._storing():
            self._file.flush()

    def intent(self, model: ResolvedModel, after: str | None) -> OpenBatch:
        return OpenBatch(
            name=self.name,
            model=model.name,
            api=model.endpoint.api,
            url=model.endpoint.public_url,
            time=round(time.time(), 3),
            calls=len(self.keys),
            worst_usd=self.worst_usd,
            callers=[{"revision": c.revision, "params": dict(c.sent)} for c in self._callers],
            after=after,
        )

    async def stream(self, head: bytes, tail: bytes) -> AsyncIterator[bytes]:
        yield head
        for offset in range(0, self.size, _CHUNK_BYTES):
            yield read_at(self._file.fileno(), _CHUNK_BYTES, offset)
        yield tail

    def close(self) -> None:
        with suppress(OSError):  # flushing to a full disk what is no longer wanted
            self._file.close()

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise cannot_write(self._folder, error) from None
