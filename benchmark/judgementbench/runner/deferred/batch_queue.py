"""Submits one model's due calls as batches, and if asked waits for them, round after round."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from judgementbench.core.phrases import counted, money
from judgementbench.core.records import Cause, Fault, Task
from judgementbench.providers.batches.client import BatchClient, ServiceError, service_errors
from judgementbench.runner.budget import Budget
from judgementbench.runner.deferred.batch_collecting import BatchCollector, Progress
from judgementbench.runner.deferred.batch_packing import BatchPacker, CapReached
from judgementbench.runner.deferred.batch_tally import BatchTally
from judgementbench.runner.deferred.packed_batch import PackedBatch
from judgementbench.runner.job import Job, Judge
from judgementbench.runner.model_lock import holding, model_lock
from judgementbench.runner.model_queue import MAX_BACKOFF, REMEDIES, RunListener
from judgementbench.runner.throttle import wait_for
from judgementbench.runner.turns import Turns
from judgementbench.store import Vault
from judgementbench.store.batches import Batch, Stage, load_batches, open_batches, save_batch

_SHORTEST_PAUSE = 0.01
_REMEDIES = REMEDIES | {Cause.BATCH_FAILED: "Check that this model takes batches, or run it without --batch."}


class BatchQueue:
    def __init__(
        self,
        vault: Vault,
        judge: Judge,
        client: BatchClient,
        tally: BatchTally,
        budget: Budget,
        listener: RunListener,
    ) -> None:
        self.client = client
        self.totals = tally.totals
        self._vault = vault
        self._judge = judge
        self._tally = tally
        self._budget = budget
        self._notify = listener.notify
        self._collector = BatchCollector(vault, client, tally, listener.notify)
        self._packer = BatchPacker(vault, judge, client, tally, budget, listener.notify)
        self._limits = vault.workspace.config.run
        self._stopped = asyncio.Event()
        self._submits = True
        self._cap_reached: CapReached | None = None
        self._may_have_due = False
        self._parts: list[Job] = []
        """Those of the job that have had their turn, the cheapest first."""
        self._reported: dict[str, str] = {}
        self._awaited: dict[str, Batch] = {}
        self._problems = Counter[str]()

    def stop(self, reason: str) -> None:
        """Submit nothing more, and wait no longer. What is submitted stays pending."""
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
        """For the room that their batches will leave, or for its own turn."""
        is_held_up = self._budget.waiting_models if self._cap_reached else turns.is_waiting(self._judge)
        return self._submits and bool(is_held_up)

    def _lock(self) -> AbstractAsyncContextManager[bool]:
        """It is not held while waiting, so that other runs and `jb batch cancel` can go on."""
        lock = model_lock(self._vault.workspace, self._judge.model)
        return holding(lock, self._judge.name, self._notify, self._stopped.is_set)

    async def _follow(self, before: Batch) -> Batch:
        """Collect it if it has ended. Gives it as it then stands."""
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
        """Stop if a batch that this command collected shows that no other would fare better."""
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
        """False if it stopped short of their end."""
        async with self._lock() as is_locked:
            try:
                for part in parts if is_locked and self._submits else ():
                    async for packed in self._packer.pack(part, tasks, self._stopped):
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

    async def _submit(self, packed: PackedBatch, job: Job) -> bool:
        """False unless the provider is known to have it."""
        batch = packed.seal(self._vault, self._judge)
        try:
            with service_errors():
                remote_id = await self.client.service.submit(batch, packed.entries)
        except ServiceError as error:
            if refusal := _as_refusal(error.fault):
                self._collector.give_up(batch, refusal)
            else:
                # The time that it may take to be listed counts from now, however long the upload was.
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


def _as_refusal(fault: Fault) -> Fault | None:
    """What to record, if this answer to a submission shows that there is no batch."""
    if fault.cause == Cause.RATE_LIMIT:
        # One that says when to come back is about the rate of requests.
        return fault if fault.retry_after else replace(fault, cause=Cause.QUEUE_FULL)
    if fault.cause in (Cause.REJECTED, Cause.TOO_LARGE):
        # Not as a rejection, which would be taken to be about each request.
        return replace(fault, cause=Cause.BATCH_FAILED) if fault.status else None
    was_never_sent = fault.cause == Cause.CONNECTION and not fault.was_accepted
    return fault if fault.cause in REMEDIES or was_never_sent else None
