"""Finding a batch whose creation was cut short, so that it is neither lost nor sent twice."""

from evaluator.core.calls import Cause, Failure
from evaluator.core.key import to_hex
from evaluator.engine.batch.client import BatchError, Client
from evaluator.providers.batches.base import Remote
from evaluator.store.batches import Journal, OpenBatch


async def reconcile(
    batch: OpenBatch, client: Client, journal: Journal, ruled_out: set[str]
) -> tuple[Remote | None, bool]:
    """Return the provider's batch, if it is listed, and whether that answer is certain.

    It is not while a nameless batch of the same size runs: only its results will tell. The ids of
    batches that prove to be others' are added to `ruled_out`.
    """
    ruled_out.update(each.id for each in journal.batches() if each.id)
    is_certain, cursor, cursors = True, None, set[str | None]()
    while cursor not in cursors:  # None comes again after the last page
        cursors.add(cursor)
        page, cursor = await client.page(cursor)
        for each in page:
            if each.name == batch.name:
                return each, True
            if each.id == batch.after:  # the rest are older than ours
                return None, is_certain
            is_alike = not client.api.keeps_names and each.calls in (batch.calls, None)
            if not is_alike or each.id in ruled_out:
                continue
            if each.state == "running":
                is_certain = False
            elif await _is_ours(each, batch, client, journal):
                return each, True
            else:
                ruled_out.add(each.id)
    if cursor is not None:
        raise BatchError(Failure(Cause.REJECTED, "the list of batches goes in circles"))
    if batch.after is not None:
        message = f"{batch.after} has left the list of batches, so this may be another account's"
        raise BatchError(Failure(Cause.REJECTED, message))
    return None, is_certain


async def _is_ours(remote: Remote, batch: OpenBatch, client: Client, journal: Journal) -> bool:
    theirs: set[str] = set()
    await client.results(remote, lambda result: theirs.add(result.custom_id))
    ours = {to_hex(key) for key, _, _ in journal.calls(batch)}
    return bool(theirs) and theirs <= ours
