"""The journal of open batches: what a provider may be working on, and the log does not hold yet.

A batch is written here, durably, before the request that creates it, and leaves only once its
results are on the disk. Each has two files: NAME.json, and NAME.calls.jsonl with a line a call.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.errors import InputError, unknown
from evaluator.core.wording import counted
from evaluator.store.files import saving, storing, sync_folder
from evaluator.store.folder import RunFolder


@dataclass(frozen=True)
class OpenBatch:
    """A batch's entry in the journal. The names of its fields are those of the file."""

    name: str  # ours
    model: str  # provider/model
    api: str
    url: str  # without credentials
    time: float
    calls: int
    worst_usd: float | None  # None without a price or a token cap
    callers: list[dict[str, Any]]  # each a revision and parameters; a call gives one's position
    after: str | None = None  # the provider's newest batch before it, if the API keeps no names
    id: str | None = None  # the provider's; None while it is not known to have arrived


class Journal:
    """A folder's open batches. Only the holder of the folder's lock may write."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder.batches

    def batches(self, forgotten: Sequence[str] = ()) -> list[OpenBatch]:
        """List the open batches, oldest first, without those that the user gives up."""
        paths, found = {path.stem: path for path in sorted(self._folder.glob("*.json"))}, []
        for name in set(forgotten) - paths.keys():
            raise InputError(f"--forget-batch: {unknown('batch', name, paths)}")
        for path in (path for path in paths.values() if path.stem not in forgotten):
            try:
                found.append(OpenBatch(**json.loads(path.read_bytes())))
            except FileNotFoundError:  # a run has just collected it
                continue
            except (OSError, ValueError, TypeError):
                raise _damaged(path, path.stem) from None
        return sorted(found, key=lambda batch: batch.time)

    def calls(self, batch: OpenBatch) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """Each call's key, the position of its caller, and its labels."""
        path, count = self._calls_path(batch.name), 0
        with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
            for line in map(jsonio.loads, file):
                yield int(line.pop("key"), 16), line.pop("caller"), line
                count += 1
        if count != batch.calls:
            raise _damaged(path, batch.name)

    def add(self, batch: OpenBatch, calls: Iterable[bytes]) -> None:
        with storing(self._calls_path(batch.name)) as file:
            file.writelines(calls)
        sync_folder(self._folder.parent)
        self.update(batch)

    def update(self, batch: OpenBatch) -> None:
        with storing(self._folder / f"{batch.name}.json") as file:
            file.write(json.dumps(asdict(batch), indent=1).encode())
        sync_folder(self._folder)

    def remove(self, name: str) -> None:
        with saving(self._folder):
            (self._folder / f"{name}.json").unlink()
            sync_folder(self._folder)
            self._calls_path(name).unlink(missing_ok=True)

    def _calls_path(self, name: str) -> Path:
        return self._folder / f"{name}.calls.jsonl"


def described(batches: Sequence[OpenBatch]) -> str:
    calls = counted(sum(batch.calls for batch in batches), "call")
    return f"{counted(len(batches), 'open batch', 'open batches')} of {calls}"


def _damaged(path: Path, name: str) -> InputError:
    return InputError(
        f"{path} is missing or damaged, so it is not known which calls that batch holds. Restore "
        f"the file, or pass --forget-batch {name} to ask for them again, which may pay twice."
    )
