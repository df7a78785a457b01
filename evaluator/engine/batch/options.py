"""What the user asks of batches, and all that can be wrong with it before anything is sent."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaluator.core.errors import InputError
from evaluator.core.wording import counted
from evaluator.planning.models import ResolvedModel
from evaluator.store.batches import Journal, OpenBatch
from evaluator.store.folder import RunFolder

_log = logging.getLogger("evaluator")


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    batch: bool = False
    wait: bool = True
    cancel_batches: bool = False
    forget_batches: Sequence[str] = ()


def open_batches(
    folder: RunFolder,
    models: Mapping[str, ResolvedModel],
    options: BatchOptions,
    *,
    same_endpoint: bool,
) -> list[OpenBatch]:
    """Those that this start has to reckon with."""
    if not options.wait and not options.batch:
        raise InputError("--no-wait is for batches, and these calls would be live. Add --batch.")
    journal = Journal(folder)
    journal.require(options.forget_batches)
    batches = journal.batches(but=options.forget_batches)
    if options.cancel_batches and not batches:
        raise InputError(f"{folder.path} has no open batch to cancel.")
    for batch in (batch for batch in batches if batch.model in models):
        endpoint = models[batch.model].endpoint
        # Asked of another server, "no such batch" would prove nothing.
        if batch.api != endpoint.api or (batch.url != endpoint.public_url and not same_endpoint):
            raise InputError(
                f"{batch.model} has an open batch at {batch.url} (api: {batch.api}), and is now "
                f"at {endpoint.public_url} (api: {endpoint.api}). Change it back to collect the "
                "batch, pass --same-endpoint if only the URL is new, or give the batch up with "
                f"--forget-batch {batch.name}."
            )
    if batches:
        _log.warning(f"Found {described(batches)}. No call in a batch is sent a second time.")
    return batches


def described(batches: Sequence[OpenBatch]) -> str:
    calls = counted(sum(batch.calls for batch in batches), "call")
    return f"{counted(len(batches), 'open batch', 'open batches')} of {calls}"
