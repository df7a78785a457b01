"""Finding a batch whose creation was cut short, so that it is neither lost nor sent twice."""

from enum import Enum, auto

from evaluator.core.calls import Cause, Failure
from evaluator.core.key import to_hex
from evaluator.engine.batch.client import BatchError, Client
from evaluator.providers.batches.base import Remote
from evaluator.store.batches import Journal, OpenBatch


class Unmatched(Enum):
    ABSENT = auto()
    UNSURE = auto()  # some batch looks like it, and only its results will tell


async def reconcile(
    batch: OpenBatch, client: Client, journal: Journal, ruled_out: set[str]
) -> Remote | Unmatched:
    """`strangers` gathers the ids that were ruled out."""
    listed = await _listed_since(batch, client)
    if client.api.keeps_names:
        return next((each for each in listed if each.name == batch.name), Unmatched.ABSENT)
    ruled_out.update(each.id for each in journal.batches() if each.id)
    found = Unmatched.ABSENT
    for each in listed:
        if each.id in ruled_out or each.calls not in (batch.calls, None):
            continue
        if each.state == "running":
            found = Unmatched.UNSURE
        elif await _holds_its_calls(each, batch, client, journal):
            return each
        else:
            ruled_out.add(each.id)
    return found


async def _listed_since(batch: OpenBatch, client: Client) -> list[Remote]:
    """Newest first, and as far back as is needed."""
    listed: list[Remote] = []
    cursor, cursors = None, set[str]()
    while True:
        page, cursor = await client.page(cursor)
        for each in page:
            if batch.after == each.id:
                return listed
            if batch.name == each.name:
                return [each]
            listed.append(each)
        if cursor is None:
            break
        if cursor in cursors:
            raise BatchError(Failure(Cause.REJECTED, "the list of batches goes in circles"))
        cursors.add(cursor)
    if batch.after is not None:
        message = f"{batch.after} has left the list of batches, so this may be another account's"
        raise BatchError(Failure(Cause.REJECTED, message))
    return listed


async def _holds_its_calls(
    remote: Remote, batch: OpenBatch, client: Client, journal: Journal
) -> bool:
    theirs: set[str] = set()
    await client.results(remote, lambda result: theirs.add(result.custom_id))
    ours = {to_hex(key) for key, _, _ in journal.calls(batch)}
    return bool(theirs) and theirs <= ours
