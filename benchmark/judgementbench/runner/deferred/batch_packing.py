"""Which of a model's due calls go out now, and in how many batches."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache

from judgementbench.core.records import Cause, RequestOption, Task, Usage
from judgementbench.providers.batches.client import BatchClient
from judgementbench.runner.budget import Budget, most_usage
from judgementbench.runner.deferred.batch_tally import BatchTally
from judgementbench.runner.deferred.outgoing import DueAsk, Outgoing
from judgementbench.runner.deferred.packed_batch import PackedBatch, size_of
from judgementbench.runner.estimate import History
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.request_options import describe_omission
from judgementbench.store import Vault
from judgementbench.store.batches import load_batches, queued_bytes
from judgementbench.store.journal import now

LEAST_QUEUE = 100_000
"""In bytes. Every account may queue more than this, so a refusal of less was not about size."""
_QUEUE_MEMORY = timedelta(days=1)


class CapReached(Exception):
    """Raised after the last batch that fits."""

    def __init__(self, most: Usage, left: float, longest_reply: int) -> None:
        """`most` is that of the request which did not fit."""
        self.most = most
        self.left = left
        self.longest_reply = longest_reply


class BatchPacker:
    def __init__(
        self,
        vault: Vault,
        judge: Judge,
        client: BatchClient,
        tally: BatchTally,
        budget: Budget,
        notify: Callable[[str], None],
    ) -> None:
        self._vault = vault
        self._judge = judge
        self._client = client
        self._tally = tally
        self._budget = budget
        self._notify = notify
        self._omitted: set[RequestOption] = set()

    async def pack(self, job: Job, tasks: Sequence[Task], stopped: asyncio.Event) -> AsyncIterator[PackedBatch]:
        """The caller holds the model's lock, and submits each batch before it takes the next."""
        rates = cache(History(self._vault, self._judge.model).rates)
        cost_of, packed, cap_reached = cache(self._judge.prices.batch_cost), PackedBatch(self._client), None
        limit, queued = self._queue_limit(), queued_bytes(self._vault, self._judge.model)
        for outgoing, due in self._due(job, tasks):
            # Building a request never waits, and a signal must still be heard.
            await asyncio.sleep(0)
            if stopped.is_set():
                return
            entry = await self._client.entry(packed.next_id(outgoing), due.request)
            size = size_of(entry)
            if not packed.has_room_for(size):
                yield packed
                packed = PackedBatch(self._client)
                entry = await self._client.entry(packed.next_id(outgoing), due.request)
                size = size_of(entry)
            if queued and queued + size > limit:
                self._notify(f"{self._judge.name}'s batch queue is full, so the other calls go when a batch has ended.")
                break
            likely, max_tokens = rates(due.entry).usage(due.request.size), self._client.max_tokens
            most = most_usage(due.request, max_tokens, cost_of) if max_tokens else None
            held = most if self._budget.is_capped else None
            if held and not self._budget.commit(packed.id, cost_of(held) or 0):
                cap_reached = CapReached(held, self._budget.left, rates(due.entry).longest_reply)
                break
            queued += size
            request = outgoing.deferred(due, packed.next_id(outgoing), held or likely, self._client.options)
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
        """As in a live run, a rejected request is not repeated, and any other only so often."""
        causes = [fault.cause for fault in self._tally.faults.get(due.identity, ())]
        counted = [cause for cause in causes if cause != Cause.OPTION_REJECTED]
        return Cause.REJECTED not in causes and len(counted) <= max(1, self._vault.workspace.config.run.retries)

    def _queue_limit(self) -> float:
        """Providers limit the tokens that an account may queue, but do not say to what. So half of what was refused."""
        refused = [
            batch.queued
            for batch in load_batches(self._vault)
            if batch.model.id == self._judge.model.id and now() - batch.updated < _QUEUE_MEMORY
            if batch.fault and batch.fault.cause == Cause.QUEUE_FULL
        ]
        return max(LEAST_QUEUE, min(refused, default=math.inf) / 2)
