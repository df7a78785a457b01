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
from evaluator.core.calls import Action, Cause, Failure, request_bytes
from evaluator.core.key import to_hex
from evaluator.core.request import Call
from evaluator.core.wording import counted
from evaluator.engine.backends.advice import advice
from evaluator.engine.batch.client import BatchError, Client
from evaluator.engine.batch.office import Office
from evaluator.engine.batch.pending import PendingBatch
from evaluator.engine.batch.poller import BatchPoller, BatchResults
from evaluator.planning.models import ResolvedModel
from evaluator.runs.cells import ModelConfig
from evaluator.store.batches import OpenBatch

_log = logging.getLogger("evaluator")
_REJECTIONS_TO_PARK = 8
_MAX_SETBACKS = 2  # each has had its retries
_REGROWTH = 1.5
_NO_ROOM = (Cause.RATE_LIMIT, Cause.TOO_LONG)  # of a batch: the queue is full, or it is too large
_NEVER_ARRIVED = Failure(Cause.CONNECTION, "the batch never arrived")


class BatchLane:
    tasks: TaskGroup

    def __init__(
        self, model: ResolvedModel, client: Client, office: Office, *, submits: bool
    ) -> None:
        """Without `submits` it only collects, and a live lane sends what is left."""
        self.model, self.submits = model, submits
        self.status = office.recorder.lanes[model.name]
        self.pending: PendingBatch | None = None
        self.pollers: list[BatchPoller] = []
        self.left_open: list[BatchPoller] = []
        self.is_creating = False
        self._client, self._office = client, office
        self._is_closed = not submits
        self._largest = min(
            client.api.max_calls, model.endpoint.settings.batch_size or client.api.max_calls
        )
        # What the provider's queue is thought to have room for. Others may share it.
        self._max_calls, self._max_open = self._largest, math.inf
        self._setbacks = 0  # batches in a row that did not get through
        self._tries: Counter[int] = Counter()

    @property
    def takes_calls(self) -> bool:
        return not self._is_closed and len(self.pollers) + len(self.left_open) < self._max_open

    def max_cost(self, call: Call) -> float | None:
        return self.model.max_cost(call.caller, request_bytes(call.messages))

    def add(self, call: Call) -> bool:
        """Put a call into the bundle, or back if that is full. False if the budget lacks room."""
        api, office, pending = self._client.api, self._office, self.pending
        body = self.model.wire(call.caller).body(call.messages)
        entry, worst = jsonio.dumps(api.entry(to_hex(call.key), body)), self.max_cost(call)
        if len(entry) > api.max_bytes:
            self._fail(call, Failure(Cause.TOO_LONG, "the request is larger than a whole batch"))
        elif pending and pending.size + len(api.separator) + len(entry) > api.max_bytes:
            pending.is_full = True
            office.schedule.put_back(call)
        elif office.reserve(worst, is_more=pending is not None):
            self.pending = pending = pending or PendingBatch(office.plan.folder.path, api.separator)
            pending.add(call, entry, worst)
            pending.is_full = len(pending.keys) >= self._max_calls
        else:
            office.schedule.put_back(call)
            return False
        return True

    async def submit(self) -> None:
        pending, self.pending = self.pending, None
        assert pending is not None
        try:
            pending.seal()
            batch = None if self._is_closed else await self._create(pending)
        except BatchError as error:
            self._set_back(error.failure, len(pending.keys))
            batch = None
        finally:
            pending.close()
        if batch is None:
            self._office.settle(pending.worst_usd, 0)
            for key in pending.keys:
                self._office.schedule.again(self.model.name, key)
        else:
            self._office.schedule.away.update(pending.keys)
            self.poller(batch, reserved=batch.worst_usd)

    def poller(self, batch: OpenBatch, reserved: float | None) -> None:
        self.pollers.append(BatchPoller(batch, self.model, self._client, self._office))
        self.tasks.start_soon(self._follow, self.pollers[-1], reserved)

    def close(self) -> None:
        """Submit nothing more. Open batches are still collected."""
        self._is_closed = True
        if self.submits:
            self._office.schedule.close(self.model.name)

    async def _create(self, pending: PendingBatch) -> OpenBatch | None:
        client, journal = self._client, self._office.journal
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

        # A lasting 429 means that the queue is full, which a smaller batch may mend.
        return await client.retrying(attempt, max_rate_limits=2)

    async def _follow(self, poller: BatchPoller, reserved: float | None) -> None:
        results = await poller.follow()
        self.pollers.remove(poller)
        if results is None:
            self.left_open.append(poller)
            self._office.settle(reserved, max((reserved or 0) - poller.cost, 0))
            return
        self._sort_out(results, poller.batch)
        self._office.journal.remove(poller.batch.name)
        self._office.settle(reserved, 0)
        state = results.remote.state if results.remote else "absent"
        self._event("collect", poller.batch, state=state, replies=results.replies)

    def _sort_out(self, results: BatchResults, batch: OpenBatch) -> None:
        """Each call without a reply fails for good, or is handed out again."""
        remote, failures = results.remote, results.failures
        whole = remote and remote.error and remote.error.outcome(self._client.api.wire)
        if remote is None or (isinstance(whole, Failure) and not results.replies):
            self._set_back(whole if isinstance(whole, Failure) else _NEVER_ARRIVED, batch.calls)
        elif remote.state == "cancelled":
            self._park(f"batch {remote.id} was cancelled. Running again sends what it left.")
        elif fault := self._fault_of_lane(failures):
            self.status.note(fault[1].cause, fault[1].message)
            self._park(advice(fault[1], self.model, fault[0]))
        else:
            self._setbacks, self._max_open = 0, self._max_open + 1
            self._max_calls = min(math.ceil(self._max_calls * _REGROWTH), self._largest)
            failures = [each for each in failures if not self._gives_up(*each)]
        for call, _ in failures:
            self._office.schedule.again(call.lane, call.key)

    def _fault_of_lane(self, failures: list[tuple[Call, Failure]]) -> tuple[Call, Failure] | None:
        """A failure that is no row's fault, so that none must be marked as failed for good."""
        for call, failure in failures:
            if failure.cause.action in (Action.PARK_MODEL, Action.PARK_PROVIDER):
                return call, failure
        rejections = [each for each in failures if each[1].cause is Cause.REJECTED]
        alike = len({failure.message for _, failure in rejections}) == 1
        has_replied = self.status.stored or self.status.new
        is_many = len(rejections) >= _REJECTIONS_TO_PARK
        return rejections[0] if alike and is_many and not has_replied else None

    def _gives_up(self, call: Call, failure: Failure) -> bool:
        self._tries[call.key] += 1
        is_retried = self._tries[call.key] <= self.model.endpoint.settings.max_retries
        if failure.cause.action is Action.RETRY and (is_retried or not self.submits):
            self.status.note(failure.cause, failure.message)
            return False
        self._fail(call, failure)
        return True

    def _fail(self, call: Call, failure: Failure) -> None:
        self.status.note(failure.cause, failure.message)
        self._office.recorder.record(call, self.model, failure, None)
        self._office.schedule.landed(call)

    def _set_back(self, failure: Failure, calls: int) -> None:
        """A whole batch did not get through, at no cost."""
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
        self._setbacks += 1
        is_passing = failure.cause.action is Action.RETRY
        if not is_passing or self._setbacks > _MAX_SETBACKS:
            self._park(self._advice(failure))

    def _advice(self, failure: Failure) -> str:
        name = self.model.name
        if failure.cause.action is Action.PARK_PROVIDER:
            return advice(failure, self.model, Call(0, name, {}, ModelConfig(name, None, {}), []))
        return (
            f"A batch was not accepted: {failure.message.rstrip('. ')}. To call this provider "
            f"live, set providers.{self.model.endpoint.name}.batch to false."
        )

    def _park(self, reason: str) -> None:
        if self.submits and self.status.state != "parked":
            self.close()
            self.status.state, self.status.reason = "parked", reason
            self._office.recorder.event("park", lane=self.model.name, reason=reason)
            _log.warning(f"{self.model.name} is parked: {reason}")

    def _event(self, kind: str, batch: OpenBatch, **fields: object) -> None:
        self._office.recorder.event(
            kind, lane=batch.model, batch=batch.name, id=batch.id, calls=batch.calls, **fields
        )
