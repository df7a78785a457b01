"""One model's batches: filling and submitting them, and what to do about those that come back.

The intent is journalled before the request that creates a batch. Only a clear refusal takes it out
again: after any other failure the batch may exist, and is looked for.
"""

import logging
import math
from collections import Counter
from dataclasses import replace

from anyio.abc import TaskGroup

from evaluator.core import jsonio
from evaluator.core.calls import Action, Cause, Failure
from evaluator.core.errors import StorageError
from evaluator.core.key import to_hex
from evaluator.core.request import Request
from evaluator.core.wording import counted
from evaluator.engine.advice import advice
from evaluator.engine.batch.client import BatchError, Client
from evaluator.engine.batch.pending import PendingBatch
from evaluator.engine.batch.poller import BatchPoller, FailedCall
from evaluator.engine.blame import Blame, Refusal
from evaluator.engine.context import RunContext
from evaluator.store.batches import Journal, OpenBatch
from evaluator.store.files import saving
from evaluator.sweep.options import RunOptions

_log = logging.getLogger("evaluator")
_MAX_FAILED_BATCHES = 2  # each has had its retries
_REGROWTH = 1.5
_NO_ROOM = (Cause.RATE_LIMIT, Cause.TOO_LONG)  # of a batch: the queue is full, or it is too large
_NEVER_ARRIVED = Failure(Cause.CONNECTION, "the batch never arrived")
_TOO_LARGE = Failure(Cause.TOO_LONG, "the request is larger than a whole batch")


class BatchLane:
    """Fills and submits one model's batches, and follows those that are open."""

    def __init__(
        self,
        client: Client,
        context: RunContext,
        tasks: TaskGroup,
        options: RunOptions,
        submits: bool,
    ) -> None:
        """Without `submits` it only collects, and a live lane sends what is left."""
        self.model, self.status, self.submits = client.model, client.status, submits
        self._tasks, self._options, self._journal = tasks, options, Journal(context.run.folder)
        self.pending: PendingBatch | None = None
        self.pollers: list[BatchPoller] = []
        self.left_open: list[BatchPoller] = []
        self.is_creating = False
        self._client, self._context = client, context
        self._is_closed = not submits
        size = self.model.endpoint.settings.batch_size or client.api.max_calls
        self._largest = min(size, client.api.max_calls)
        # What the provider's queue is thought to have room for. Others may share it.
        self._max_calls, self._max_open = self._largest, math.inf
        self._failed_batches = 0  # batches in a row that did not get through
        self._tries: Counter[int] = Counter()
        self.blame = Blame(context, self.model, self._park_for)

    @property
    def takes_calls(self) -> bool:
        return not self._is_closed and len(self.pollers) + len(self.left_open) < self._max_open

    def add(self, call: Request) -> bool:
        """Add a call to the pending batch, or put it back. False if the budget lacks room."""
        api, context, pending = self._client.api, self._context, self.pending
        try:
            body = self.model.wire(call.config).body(call.input)
        except OSError as error:
            raise StorageError(
                f"Cannot read {error.filename}: {error.strerror}. Run the same command again."
            ) from None
        entry = jsonio.dumps(api.entry(to_hex(call.key), body))
        max_cost = self.model.max_cost_of(call)
        if len(entry) > api.max_bytes:
            self._gives_up(call, _TOO_LARGE)
        elif pending and pending.size + len(api.separator) + len(entry) > api.max_bytes:
            pending.is_full = True
            context.schedule.put_back(call)
        elif context.budget.try_reserve(max_cost, adds_to_one=pending is not None):
            folder = context.run.folder.path
            with saving(folder):
                self.pending = pending = pending or PendingBatch(folder, api.separator)
                pending.add(call, entry, max_cost)
            pending.is_full = len(pending.keys) >= self._max_calls
        else:
            context.schedule.put_back(call)
            return False
        return True

    async def submit(self) -> None:
        """Submit the pending batch. If it is refused, its calls are handed out again."""
        pending = self.pending
        assert pending is not None
        try:
            batch = None if self._is_closed else await self._create(pending)
        except BatchError as error:
            self._batch_failed(error.failure, len(pending.keys))
            batch = None
        finally:
            pending.close()
            self.pending = None
        if batch is None:
            self._context.budget.release(pending.max_cost)
            for key in pending.keys:
                self._context.schedule.again(self.model.name, key)
        else:
            self._context.schedule.set_aside.update(pending.keys)
            self.follow(batch, reserved=batch.worst_usd)

    def follow(self, batch: OpenBatch, reserved: float | None) -> None:
        poller = BatchPoller(batch, self._client, self._context, self._options)
        self.pollers.append(poller)
        self._tasks.start_soon(self._follow, poller, reserved)

    def close(self) -> None:
        """Submit nothing more. Open batches are still collected."""
        self._is_closed = True
        if self.submits:
            self._context.schedule.close(self.model.name)

    async def _create(self, pending: PendingBatch) -> OpenBatch | None:
        client, journal = self._client, self._journal
        creation = await client.upload(pending)
        newest = [] if client.api.keeps_names else (await client.page())[0][:1]
        batch = pending.intent(self.model, newest[0].id if newest else None)

        async def attempt() -> OpenBatch | None:
            if self._is_closed:
                return None
            journal.add(batch, pending.journal_lines)
            self.is_creating = True
            try:
                created = replace(batch, id=(await client.create(creation, pending)).id)
            except BatchError as error:
                if error.is_refusal:
                    journal.remove(batch.name)
                    raise
                self.status.note(error.failure.cause, error.failure.message)
                return batch
            finally:
                self.is_creating = False
            journal.update(created)
            self._event("submit", created)
            _log.warning(
                f"{batch.model}: submitted {counted(batch.calls, 'call')} as batch {created.id}."
            )
            return created

        # A lasting 429 means that the queue is full, which a smaller batch may fix.
        return await client.retrying(attempt, max_429s=2)

    async def _follow(self, poller: BatchPoller, reserved: float | None) -> None:
        failures = await poller.follow()
        self.pollers.remove(poller)
        if failures is None:
            self.left_open.append(poller)
            poller.warn_left_open()
            self._context.budget.release(reserved, max((reserved or 0) - poller.cost, 0))
            return
        self._handle_failures(poller, failures)
        self._journal.remove(poller.batch.name)
        self._context.budget.release(reserved)
        state = poller.remote.state if poller.remote else "absent"
        self._event("collect", poller.batch, state=state, replies=poller.replies)

    def _handle_failures(self, poller: BatchPoller, failures: list[FailedCall]) -> None:
        """Store the failure of each call that got no reply, or hand the call out again."""
        remote, batch = poller.remote, poller.batch
        whole = remote and remote.error and remote.error.outcome(self._client.api.wire)
        if remote is None or (isinstance(whole, Failure) and not poller.replies):
            self._batch_failed(whole if isinstance(whole, Failure) else _NEVER_ARRIVED, batch.calls)
        elif remote.state == "cancelled":
            self._park(f"batch {remote.id} was cancelled. Running again sends what it left.")
        else:
            self._failed_batches, self._max_open = 0, self._max_open + 1
            self._max_calls = min(math.ceil(self._max_calls * _REGROWTH), self._largest)
            refused = [each for each in failures if each.failure.cause.action is not Action.RETRY]
            others = [each for each in failures if each.failure.cause.action is Action.RETRY]
            failures = [each for each in others if not self._gives_up(*each)]
            failures += self._blame_refusals(refused, poller)
        for call, _ in failures:
            self._context.schedule.again(self.model.name, call.key)

    def _blame_refusals(self, refused: list[FailedCall], poller: BatchPoller) -> list[FailedCall]:
        """Pass the refusals to `Blame`. Return those that are left for a live lane to retry."""
        if not self.submits:
            return refused
        refusals = [Refusal(call, failure, self.blame.sending(call)) for call, failure in refused]
        # A batch has no order, so each of its replies counts as sent after its refusals.
        for call in poller.answered.values():
            self.blame.answered(call, self.blame.sending(call))
        for refusal in refusals:
            self.status.note(refusal.failure.cause, refusal.failure.message)
            self.blame.refused(refusal)
        return []

    def _gives_up(self, call: Request, failure: Failure) -> bool:
        """Store the failure, unless the call is worth another try."""
        self.status.note(failure.cause, failure.message)
        self._tries[call.key] += 1
        is_retried = self._tries[call.key] <= self.model.endpoint.settings.max_retries
        if failure.cause.action is Action.RETRY and (is_retried or not self.submits):
            return False
        self._context.store(call, failure, self.model)
        return True

    def _batch_failed(self, failure: Failure, calls: int) -> None:
        """Handle a batch that failed as a whole, at no cost: try smaller or later, or park."""
        self.status.note(failure.cause, failure.message)
        others = len(self.pollers) + len(self.left_open)
        can_wait = others and failure.cause is Cause.RATE_LIMIT
        if can_wait or (failure.cause in _NO_ROOM and calls > 1):
            if failure.cause is Cause.RATE_LIMIT:
                self._max_open = max(others, 1)
            if not can_wait:
                self._max_calls = min(self._max_calls, math.ceil(calls / 2))
            _log.warning(
                f"{self.model.name}: no room for a batch of {counted(calls, 'call')}, so they go "
                f"later or in smaller ones: {failure.message}"
            )
            return
        self._failed_batches += 1
        if failure.cause.action is Action.PARK_PROVIDER:
            self._park(advice(failure, self.model))
        elif failure.cause.action is not Action.RETRY or self._failed_batches > _MAX_FAILED_BATCHES:
            self._park(
                f"A batch was not accepted: {failure.message.rstrip('. ')}. To call this provider "
                f"live, set providers.{self.model.endpoint.name}.batch to false."
            )

    def _park_for(self, failure: Failure, call: Request) -> None:
        self._park(advice(failure, self.model, call.config))

    def _park(self, reason: str) -> None:
        if self.submits:
            self.close()
            self._context.park(self.model.name, reason)

    def _event(self, kind: str, batch: OpenBatch, **fields: object) -> None:
        self._context.recorder.event(
            kind, lane=batch.model, batch=batch.name, id=batch.id, calls=batch.calls, **fields
        )
