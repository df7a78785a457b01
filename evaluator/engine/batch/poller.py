"""Polls one open batch until its replies are in the log, or until it has to be left open.

A batch that cannot be read stays in the journal, and the user is warned. It is never dropped.
"""

import asyncio
import logging
import math
import time
from dataclasses import replace
from typing import NamedTuple

import anyio

from evaluator.core.calls import Action, Cause, Failure
from evaluator.core.key import to_hex
from evaluator.core.request import ModelConfig, Request
from evaluator.core.wording import counted
from evaluator.engine.batch.client import BatchError, Client
from evaluator.engine.batch.reconcile import reconcile
from evaluator.engine.context import RunContext
from evaluator.engine.limits.breaker import OUTAGE_WAIT
from evaluator.providers.batches.base import BatchResult, Remote
from evaluator.store.batches import Journal, OpenBatch
from evaluator.sweep.options import RunOptions

_log = logging.getLogger("evaluator")
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 60.0  # seconds between looks
LISTING_DELAY = 30.0  # seconds that a batch may take to show in the provider's list
_SURELY_LISTED = 2 * 3600.0  # seconds after the intent, with time for the slowest upload
_NO_RESULT = Failure(Cause.MALFORMED, "the batch ended without a result for this call")


class FailedCall(NamedTuple):
    call: Request
    failure: Failure


class BatchPoller:
    """Polls one batch until it has ended, and then stores its replies."""

    def __init__(
        self, batch: OpenBatch, client: Client, context: RunContext, options: RunOptions
    ) -> None:
        self._journal, self._cancels = Journal(context.run.folder), options.get("cancel_batches")
        # A live run takes what is ready, and leaves the rest.
        self._waits = self._cancels or (options.get("batch") and options.get("wait", True))
        self.batch = batch
        self.remote: Remote | None = None  # as last seen; None if it is not known to have arrived
        self.is_busy = True  # it may be about to bring more work
        self.problem: str | None = None
        self.replies, self.cost = 0, 0.0  # of what it has stored
        self.answered: dict[str, Request] = {}  # one call for each set of parameters
        self._model, self._client, self._context = client.model, client, context
        self._ruled_out: set[str] = set()
        self._is_cancelled = False

    async def follow(self) -> list[FailedCall] | None:
        """Store the replies, and return the calls that got none. None if the batch is left open."""
        pause, last_answer = FIRST_PAUSE, time.monotonic()
        stated = self._model.endpoint.settings.outage_wait
        max_wait = OUTAGE_WAIT if stated is None else stated
        while True:
            try:
                if await self._has_ended():
                    self.is_busy = True
                    async with self._context.collecting:
                        return await self._collect()
                last_answer, self.problem = time.monotonic(), None
            except BatchError as error:
                failure = error.failure
                self._client.status.note(failure.cause, failure.message)
                self.problem = failure.message
                is_late = time.monotonic() - last_answer >= max_wait
                if failure.cause.action is not Action.RETRY or is_late:
                    return None
            # A batch that only looks like ours may be a colleague's, and is never cancelled.
            if not self._waits or (self._cancels and self.batch.id is None):
                return None
            self.is_busy = False
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)

    def warn_left_open(self) -> None:
        """Warn of a batch that is left open, if it has a problem."""
        batch = self.batch
        what = f"batch {batch.id or batch.name} of {counted(batch.calls, 'call')}"
        state = f"{what} cannot be read" if batch.id else f"it is not known whether {what} arrived"
        if self.problem:
            _log.warning(
                f"{batch.model}: {state}: {self.problem.rstrip('. ')}. Its calls are not sent "
                "again. Run again with a key of the account that submitted it. Or, if its console "
                f"shows no such batch, pass --forget-batch {batch.name} to send them anew."
            )
        elif batch.id is None:
            _log.warning(
                f"{batch.model}: {state}. The provider is working on one of that size, and its "
                "results will tell. Until then it is neither sent again nor cancelled."
            )

    async def _has_ended(self) -> bool:
        """Poll the batch once. One that never arrived counts as ended."""
        batch_id = self.batch.id
        if batch_id is None:
            found, is_certain = await self._reconcile()
            if found is None:
                return is_certain
            self.batch = replace(self.batch, id=(batch_id := found.id))
            self._journal.update(self.batch)
        self.remote = remote = await self._client.get(batch_id)
        if remote.state == "running" and self._cancels and not self._is_cancelled:
            await self._cancel(remote)
        return remote.state != "running"

    async def _reconcile(self) -> tuple[Remote | None, bool]:
        arguments = (self.batch, self._client, self._journal, self._ruled_out)
        found, is_certain = await reconcile(*arguments)
        if found or not is_certain or time.time() - self.batch.time >= _SURELY_LISTED:
            return found, is_certain
        delay = min(LISTING_DELAY, self._model.endpoint.settings.timeout)
        _log.warning(
            f"{self.batch.model}: batch {self.batch.name} seems not to have arrived. Looking "
            f"once more in {math.ceil(delay)} s, before its calls count as unsent."
        )
        await asyncio.sleep(delay)
        return await reconcile(*arguments)

    async def _cancel(self, remote: Remote) -> None:
        try:
            await self._client.cancel(remote.id)
        except BatchError as error:
            if error.failure.cause is not Cause.REJECTED:  # or else it is ending already
                raise
        self._is_cancelled = True
        _log.warning(
            f"{self.batch.model}: cancelling batch {remote.id}, and waiting for the replies that "
            "it has made."
        )

    async def _collect(self) -> list[FailedCall]:
        context, model = self._context, self._model
        calls, failures = self._open_calls(), dict[str, Failure]()
        bound = (self.batch.worst_usd or 0) / self.batch.calls if context.budget.has_limit else 0

        def take(result: BatchResult) -> None:
            call = calls.get(result.custom_id)
            if call is None:  # not ours, or answered already
                return
            outcome = result.outcome(model.wire(call.config))
            if isinstance(outcome, Failure) and result.custom_id in failures:
                return  # a download may be repeated
            spent = context.budget.spent
            failure = context.end_attempt(call, outcome, model, None, bound)
            self.cost += context.budget.spent - spent
            if failure is None:
                del calls[result.custom_id]
                self.replies += 1
                self.answered[call.config.group] = call
            else:
                failures[result.custom_id] = failure

        if self.remote is not None:
            await self._client.results(self.remote, take)
        await anyio.to_thread.run_sync(context.run.logs.calls.sync)
        return [FailedCall(call, failures.get(each, _NO_RESULT)) for each, call in calls.items()]

    def _open_calls(self) -> dict[str, Request]:
        """Read the unanswered calls, by custom id, from the journal: the sweep may have changed."""
        batch = self.batch
        configs = [
            ModelConfig(batch.model, each["revision"], each["params"]) for each in batch.callers
        ]
        return {
            to_hex(key): Request(key, configs[config], list, labels)
            for key, config, labels in self._journal.calls(batch)
            if not self._context.run.logs.calls.index.has_reply(key)
        }
