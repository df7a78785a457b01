"""The calls of a batch that is yet to be submitted. Their texts wait on the disk, not in memory."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from evaluator.core import jsonio
from evaluator.core.key import to_hex
from evaluator.core.request import ModelConfig, Request
from evaluator.planning.resolved_model import ResolvedModel
from evaluator.store.batches import OpenBatch
from evaluator.store.files import read_at

_CHUNK_BYTES = 2**18
# Judge calls trickle in while a live model works. They are gathered, but not for ever.
_LONGEST_GAP, _LONGEST_GATHERING = 30.0, 600.0  # seconds


class PendingBatch:
    """A batch that is being filled. Making one, or adding to it, may raise `OSError`."""

    def __init__(self, folder: Path, separator: bytes) -> None:
        self.name = f"evaluator-{secrets.token_hex(6)}"
        self.keys: list[int] = []
        self.journal_lines: list[bytes] = []
        self.size = 0
        self.max_cost: float | None = 0.0
        self.is_full = False
        self.due = self._latest = time.monotonic() + _LONGEST_GATHERING
        """When it should go, even though live lanes may bring more calls for it."""
        self._separator, self._file = separator, TemporaryFile(dir=folder)  # noqa: SIM115
        self._configs: dict[ModelConfig, int] = {}

    def add(self, call: Request, entry: bytes, max_cost: float | None) -> None:
        self.size += self._file.write(self._separator + entry if self.keys else entry)
        self._file.flush()
        self.keys.append(call.key)
        config = self._configs.setdefault(call.config, len(self._configs))
        line = {"key": to_hex(call.key), "caller": config, **call.labels, **call.config.labels}
        self.journal_lines.append(jsonio.dumps(line) + b"\n")
        known = max_cost is not None and self.max_cost is not None
        self.max_cost = (self.max_cost or 0) + (max_cost or 0) if known else None
        self._latest = 0 if call.is_first else self._latest  # only follow-ups trickle in
        self.due = min(time.monotonic() + _LONGEST_GAP, self._latest)

    def intent(self, model: ResolvedModel, after: str | None) -> OpenBatch:
        return OpenBatch(
            name=self.name,
            model=model.name,
            api=model.endpoint.api,
            url=model.endpoint.public_url,
            time=round(time.time(), 3),
            calls=len(self.keys),
            worst_usd=self.max_cost,
            callers=[{"revision": c.revision, "params": dict(c.sent)} for c in self._configs],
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
