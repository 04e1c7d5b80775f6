"""Submits one model's due calls as batches, and if asked waits for them, round after round.

The intent to submit a batch is sealed before it is submitted. This module loads inspect-ai, so import it only for a
batched run.
"""

import asyncio
import json
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import timedelta
from functools import cache

from judgementbench.core.hooks import total_cost
from judgementbench.core.phrases import counted, money
from judgementbench.core.records import Cause, Fault, RequestOption, Task, Usage
from judgementbench.providers.batches import BatchEntry
from judgementbench.providers.batches.client import BatchClient, ServiceError, service_errors
from judgementbench.running.batch_collection import BatchCollector, Progress
from judgementbench.running.budget import Budget, most_usage
from judgementbench.running.connection import holding, model_lock
from judgementbench.running.deferred import BatchTally, DispatchId, DueAsk, Outgoing, new_group_id
from judgementbench.running.estimate import History
from judgementbench.running.job import Job, Judge
from judgementbench.running.live_requests import MAX_BACKOFF, REMEDIES, wait_for
from judgementbench.running.request_options import describe_omission
from judgementbench.running.turns import Turns
from judgementbench.store.batches import Batch, Stage, load_batches, open_batches, queued_bytes, save_batch
from judgementbench.store.journal_records import DeferredRequest, Dispatch, Route, now
from judgementbench.store.vault import Vault

_HEADROOM = 0.95
"""The share of a batch's size limit that is used, as the SDKs wrap the requests in a little JSON of their own."""

LEAST_QUEUE = 100_000
"""The bytes that every account may queue, so that a refusal of less was not about size."""
_QUEUE_MEMORY = timedelta(days=1)

_SHORTEST_PAUSE = 0.01
_REMEDIES = REMEDIES | {Cause.BATCH_FAILED: "Check that this model takes batches, or run it without --batch."}


class PackedBatch:
    """The requests of one batch, which are only in memory until `seal`."""

    def __init__(self, client: BatchClient) -> None:
        self.entries: list[BatchEntry] = []
        self.size = 0
        self.costs: list[float | None] = []
        self.id = new_group_id()
        self._client = client
        self._requests: dict[Outgoing, list[DeferredRequest]] = {}

    def next_id(self, outgoing: Outgoing) -> str:
        """Returns the id of the next request to be added. A task's requests are added together."""
        place = len(self._requests) - (outgoing in self._requests)
        return DispatchId(self.id, place).request_id(len(self.entries))

    def has_room_for(self, size: int) -> bool:
        service = self._client.service
        fits = len(self.entries) < service.max_requests and self.size + size <= _HEADROOM * service.max_bytes
        return fits or not self.entries

    def add(
        self, outgoing: Outgoing, request: DeferredRequest, entry: BatchEntry, size: int, cost: float | None
    ) -> None:
        self._requests.setdefault(outgoing, []).append(request)
        self.entries.append(entry)
        self.size += size
        self.costs.append(cost)

    def seal(self, vault: Vault, judge: Judge) -> Batch:
        """Seals the batch's record and its requests. After this, and not before, it may be submitted."""
        scaffolds = {request.entry.scaffold for requests in self._requests.values() for request in requests}
        planned = Batch(
            id=self.id,
            name=judge.name,
            model=judge.model,
            tasks=tuple(outgoing.task.id for outgoing in self._requests),
            requests=len(self.entries),
            size=self.size,
            queued=queued_bytes(vault, judge.model) + self.size,
            estimate=total_cost(self.costs),
            account=self._client.account,
            by=vault.user_name,
            scaffolds=tuple(sorted(scaffolds)),
        )
        save_batch(vault, planned)
        for place, (outgoing, requests) in enumerate(self._requests.items()):
            dispatch = Dispatch(str(DispatchId(self.id, place)), Route.BATCH, tuple(requests))
            outgoing.seal(dispatch, self._client.details, sends=True)
        return save_batch(vault, planned, stage=Stage.SUBMITTING)


class CapReached(Exception):
    """The sign that a request does not fit under the cap. It is raised after the last batch that fits."""

    def __init__(self, most: Usage, left: float, longest_reply: int) -> None:
        """`most` is the most that the request which did not fit can use."""
        self.most = most
        self.left = left
        self.longest_reply = longest_reply


class BatchQueue:
    def __init__(
        self,
        vault: Vault,
        judge: Judge,
        client: BatchClient,
        tally: BatchTally,
        budget: Budget,
        notify: Callable[[str], None],
    ) -> None:
        self.client = client
        self.totals = tally.totals
        self._vault = vault
        self._judge = judge
        self._tally = tally
        self._budget = budget
        self._notify = notify
        self._collector = BatchCollector(vault, client, tally, notify)
        self._limits = vault.workspace.config.run
        self._stopped = asyncio.Event()
        self._submits = True
        self._cap_reached: CapReached | None = None
        self._may_have_due = False
        self._parts: list[Job] = []
        """The parts of the job that have had their turn, the cheapest first."""
        self._reported: dict[str, str] = {}
        self._awaited: dict[str, Batch] = {}
        self._problems = Counter[str]()
        self._omitted: set[RequestOption] = set()

    def stop(self, reason: str) -> None:
        """Stops submitting and waiting. What is submitted stays pending."""
        self._stop_submitting(reason, notify=False)
        self._stopped.set()

    async def run(self, job: Job, tasks: Sequence[Task], turns: Turns) -> None:
        for batch in load_batches(self._vault):
            self._stop_if_hopeless(batch)
        try:
            await self._submit_due(job, tasks, turns)
            if job.wait:
                await self._wait(job, tasks, turns)
                turns.finish(self._judge)
        finally:
            self._budget.waiting_models.discard(self._judge.name)
        if reached := self._cap_reached:
            name, cost_of = self._judge.name, self._judge.prices.batch_cost
            self._stop_submitting(self._budget.turn_away(name, reached.most, cost_of, reached.longest_reply))
        elif turns.is_waiting(self._judge):
            self._budget.is_reached = True
            self._stop_submitting("--max-cost is kept for the later rounds of cheaper entries. Repeat the command.")

    async def _wait(self, job: Job, tasks: Sequence[Task], turns: Turns) -> None:
        pause = max(self._limits.backoff, _SHORTEST_PAUSE)
        while self._awaited or self._can_submit_more(turns) or self._waits_for_others(turns):
            await wait_for(self._stopped, pause)
            if self._stopped.is_set():
                return
            pause = min(MAX_BACKOFF, 1.5 * pause)
            for batch in list(self._awaited.values()):
                async with self._lock() as is_locked:
                    if is_locked:
                        await self._follow(batch)
            if self._can_submit_more(turns):
                await self._submit_due(job, tasks, turns)
            if not self._awaited:
                self._budget.waiting_models.discard(self._judge.name)
                if not self._cap_reached and not self._may_have_due:
                    turns.finish(self._judge)

    def _can_submit_more(self, turns: Turns) -> bool:
        if self._cap_reached:
            return self._submits and (self._may_have_due or self._budget.left > self._cap_reached.left)
        return self._submits and (self._may_have_due or turns.has_turn(self._judge))

    def _waits_for_others(self, turns: Turns) -> bool:
        """Returns whether it waits for its own turn, or for the money that other models' batches will leave."""
        is_held_up = self._budget.waiting_models if self._cap_reached else turns.expects_more(self._judge)
        return self._submits and bool(is_held_up)

    def _lock(self) -> AbstractAsyncContextManager[bool]:
        """Holds the model's lock. It is let go between polls, so that other runs and `jb batch cancel` can go on."""
        lock = model_lock(self._vault.workspace, self._judge.model)
        return holding(lock, self._judge.name, self._notify, self._stopped.is_set)

    async def _follow(self, before: Batch) -> Batch:
        """Collects a batch if it has ended, and returns it as it then stands."""
        progress = await self._collector.collect(before.id)
        batch = self._awaited[before.id] = progress.batch
        self._report(progress)
        self._problems[batch.id] += not progress.is_transient
        if batch.stage == Stage.CLOSED or self._problems[batch.id] > self._limits.retries:
            del self._awaited[batch.id]
        if before.is_pending and (cost := self._tally.cost(batch)) is not None:
            self._budget.settle_batch(batch.id, cost)
        if before.is_pending and not batch.is_pending:
            self._may_have_due = True
            if batch.was_cancelled or batch.fault == Fault(Cause.BATCH_CANCELLED):
                self._stop_submitting(f"batch {batch.id} was cancelled. Run again to submit its calls anew.")
            self._stop_if_hopeless(batch)
        return batch

    def _report(self, progress: Progress) -> None:
        if progress.batch.stage != Stage.CLOSED and self._reported.get(progress.batch.id) != str(progress):
            self._reported[progress.batch.id] = str(progress)
            self._notify(str(progress))

    def _stop_if_hopeless(self, batch: Batch) -> None:
        """Stops submitting if a batch that this command collected shows that no other would fare better."""
        if self._tally.model_change:
            self._stop_submitting(self._tally.model_change)
        if (fault := self._tally.only_fault(batch)) and fault.cause in _REMEDIES and fault.cause != Cause.REJECTED:
            self._stop_submitting(f"{fault}. {_REMEDIES[fault.cause]}")

    def _stop_submitting(self, reason: str, *, notify: bool = True) -> None:
        if self._submits and notify:
            self._notify(f"Stopped {self._judge.name}: {reason}")
        self._submits = False
        self.totals.stopped = self.totals.stopped or reason

    async def _submit_due(self, job: Job, tasks: Sequence[Task], turns: Turns) -> None:
        self._may_have_due, self._cap_reached = False, None
        self._budget.waiting_models.add(self._judge.name)
        can_go_on = await self._submit_parts(self._parts, tasks)
        while can_go_on:
            turns.submitted(self._judge)
            # A run that waits has batches to collect meanwhile, and comes back.
            if (job.wait and not turns.has_turn(self._judge)) or not (part := await turns.take(self._judge)):
                return
            self._parts.append(part)
            can_go_on = await self._submit_parts([part], tasks)
        if not self._submits:
            turns.leave(self._judge)

    async def _submit_parts(self, parts: Sequence[Job], tasks: Sequence[Task]) -> bool:
        """Submits the due calls of these parts of the job. Returns False if it stopped short of their end."""
        async with self._lock() as is_locked:
            try:
                for part in parts if is_locked and self._submits else ():
                    async for packed in self._pack(part, tasks):
                        if not await self._submit(packed, part):
                            return False
                return is_locked and self._submits
            except CapReached as reached:
                self._cap_reached = reached
                return False
            finally:
                # Noted under the lock, so that one which another process then collects is still seen to end.
                for batch in open_batches(self._vault, self._judge.model):
                    if self._problems[batch.id] <= self._limits.retries:
                        self._awaited.setdefault(batch.id, batch)

    async def _pack(self, job: Job, tasks: Sequence[Task]) -> AsyncIterator[PackedBatch]:
        """Yields the due calls in batches. The caller holds the model's lock, and submits each before taking more."""
        rates = cache(History(self._vault, self._judge.model).rates)
        cost_of, packed, cap_reached = cache(self._judge.prices.batch_cost), PackedBatch(self.client), None
        limit, queued = self._queue_limit(), queued_bytes(self._vault, self._judge.model)
        for outgoing, due in self._due(job, tasks):
            # Building a request never waits, and a signal must still be heard.
            await asyncio.sleep(0)
            if self._stopped.is_set():
                return
            entry = await self.client.entry(packed.next_id(outgoing), due.request)
            size = size_of(entry)
            if not packed.has_room_for(size):
                yield packed
                packed = PackedBatch(self.client)
                entry = await self.client.entry(packed.next_id(outgoing), due.request)
                size = size_of(entry)
            if queued and queued + size > limit:
                self._notify(f"{self._judge.name}'s batch queue is full, so the other calls go when a batch has ended.")
                break
            likely, max_tokens = rates(due.called).usage(due.request.size), self.client.max_tokens
            most = most_usage(due.request, max_tokens, cost_of) if max_tokens else None
            held = most if self._budget.is_capped else None
            if held and not self._budget.commit(packed.id, cost_of(held) or 0):
                cap_reached = CapReached(held, self._budget.left, rates(due.called).longest_reply)
                break
            queued += size
            request = outgoing.deferred(due, packed.next_id(outgoing), held or likely, self.client.options)
            packed.add(outgoing, replace(request, most=most), entry, size, cost_of(likely))
        if packed.entries:
            yield packed
        if cap_reached:
            raise cap_reached

    def _due(self, job: Job, tasks: Sequence[Task]) -> Iterator[tuple[Outgoing, DueAsk]]:
        for task in tasks:
            outgoing = Outgoing(self._vault, job, self._judge, task, tried=self._tally.faults)
            for due in outgoing.due():
                if not outgoing.journal.pending(due.request.call) and self._is_worth_asking(due):
                    for option in sorted(due.request.omitted - self._omitted):
                        self._notify(f"{self._judge.name} {describe_omission(option)}")
                    self._omitted |= due.request.omitted
                    yield outgoing, due

    def _is_worth_asking(self, due: DueAsk) -> bool:
        """Returns whether to submit a call. As in a live run, a rejection is final, and other faults have a limit."""
        causes = [fault.cause for fault in self._tally.faults.get(due.identity, ())]
        counted = [cause for cause in causes if cause != Cause.OPTION_REJECTED]
        return Cause.REJECTED not in causes and len(counted) <= max(1, self._limits.retries)

    def _queue_limit(self) -> float:
        """Returns the bytes that may be queued: half of what was refused, as providers do not state their limit."""
        refused = [
            batch.queued
            for batch in load_batches(self._vault)
            if batch.model.id == self._judge.model.id and now() - batch.updated < _QUEUE_MEMORY
            if batch.fault and batch.fault.cause == Cause.QUEUE_FULL
        ]
        return max(LEAST_QUEUE, min(refused, default=math.inf) / 2)

    async def _submit(self, packed: PackedBatch, job: Job) -> bool:
        """Seals and submits one batch. Returns False unless the provider is known to have it."""
        batch = packed.seal(self._vault, self._judge)
        try:
            with service_errors():
                remote_id = await self.client.service.submit(batch, packed.entries)
        except ServiceError as error:
            if refusal := _as_refusal(error.fault):
                self._collector.give_up(batch, refusal)
            else:
                # Saving restarts the wait for the batch to appear in the provider's list, after a long upload.
                save_batch(self._vault, batch)
            if (await self._follow(batch)).remote_id:
                return True
            self._may_have_due = True
            if not job.wait:
                self._stop_submitting(f"submitting its batch failed: {error}. Run again to go on.")
            return False
        save_batch(self._vault, batch, stage=Stage.SUBMITTED, remote_id=remote_id)
        cost = "" if batch.estimate is None else f", for about {money(batch.estimate)}"
        self._notify(f"Submitted batch {batch.id} of {batch.name}: {counted(batch.requests, 'request')}{cost}.")
        return True


def size_of(entry: BatchEntry) -> int:
    return len(json.dumps(entry)) + 1


def _as_refusal(fault: Fault) -> Fault | None:
    """Returns the fault to record, if this answer to a submission shows that there is no batch."""
    if fault.cause == Cause.RATE_LIMIT:
        # One that says when to come back is about the rate of requests.
        return fault if fault.retry_after else replace(fault, cause=Cause.QUEUE_FULL)
    if fault.cause in (Cause.REJECTED, Cause.TOO_LARGE):
        # Recorded as a failed batch, since a rejection would blame each of its requests.
        return replace(fault, cause=Cause.BATCH_FAILED) if fault.status else None
    was_never_sent = fault.cause == Cause.CONNECTION and not fault.was_accepted
    return fault if fault.cause in REMEDIES or was_never_sent else None
